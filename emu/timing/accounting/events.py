"""The events from which a trace is written."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import jit
from _rdnasim.jit.records import Array, Ints, Record
from sqtt.layout import Kind
from sqtt.writer import EVENT

SALU_EXECUTED, VALU_EXECUTED = 1, 2  # ALUEXEC's bits
_RECENT_CYCLES = 512


class SimdPlace(Record):
    """Where a SIMD is, as a trace names it."""

    traced: bool
    engine: int
    sa: int
    wgp: int
    number: int
    traced_waves: int  # so far


class _Cursor(Record):
    count: int
    alu_events: Annotated[Ints, _RECENT_CYCLES]  # by cycle, where an ALUEXEC event may stand that another can share


class EventLog(NamedTuple):
    events: NDArray[Any]  # EVENT records; with no trace, there is room for none
    cursor: Array[_Cursor]


def new_event_log(room: int) -> EventLog:
    return EventLog(np.empty(room, EVENT), _Cursor.array(1))


@jit
def emit(log: EventLog, place: SimdPlace, kind: int, cycle: int, slot: int, value: int) -> None:
    event = log.events[log.cursor[0].count]
    event.kind, event.cycle, event.slot, event.value, event.second_half = kind, cycle, slot, value, 0
    event.engine, event.sa, event.wgp, event.simd = place.engine, place.sa, place.wgp, place.number
    log.cursor[0].count += 1


@jit
def emit_alu_exec(log: EventLog, place: SimdPlace, cycle: int, unit_bit: int) -> None:
    """The SALU and the VALU share a token when they execute in the same cycle."""
    cursor = log.cursor[0]
    index = cursor.alu_events[cycle % _RECENT_CYCLES]
    event = log.events[index]
    shares = index < cursor.count and event.kind == Kind.ALUEXEC.value
    if shares and event.cycle == cycle and event.engine == place.engine:
        event.value |= unit_bit
    else:
        cursor.alu_events[cycle % _RECENT_CYCLES] = cursor.count
        emit(log, place, Kind.ALUEXEC.value, cycle, 0, unit_bit)
