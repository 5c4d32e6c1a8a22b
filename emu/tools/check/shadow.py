"""What the compiled checks keep beside the machine, and how they pass on what they find."""

from enum import IntEnum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import jit
from emu.codegen.state import record
from emu.engine.machine import Machine
from emu.engine.page_table import Tables
from isa.instruction import VGPR0

REGISTERS = VGPR0 + 256
MAX_WAVES = 32  # of a workgroup
ARRIVALS = 4  # a split barrier lets waves be two apart
LOG_LENGTH = 1 << 12


class Event(IntEnum):
    UNDEFINED_ADDRESS = 0
    UNDEFINED_STORE = auto()
    UNDEFINED_BRANCH = auto()
    UNDEFINED_EXEC = auto()
    UNDEFINED_MODE = auto()
    LDS_OUT_OF_RANGE = auto()
    LDS_RACE = auto()


EVENT = record(
    ("kind", np.int64),
    ("pc", np.int64),  # an index into the program, like all here
    ("cause", np.int64),  # the origin of an undefined value, or the other instruction of a race
    ("group", np.int64),
    ("wave", np.int64),
    ("lane", np.int64),  # the rest are for LDS
    ("address", np.int64),
    ("other_wave", np.int64),
    ("barrier", np.int64),  # that the other wave reached with its access under way, or -1
)

CURSOR = record(
    ("events", np.int64),  # in the log
    ("stretches", np.int64),
    ("started", np.int64),  # workgroups
    ("pc", np.int64),  # the instruction being checked
)

# A wave numbers its LDS operations from 1, and goes on counting in the slot's next workgroup.
WATCH = record(
    ("stretch_start", np.int64),
    ("issued", np.int64),
    ("done", np.int64),  # those that a wait has covered
    ("signals", np.int64),  # barriers reached
    ("waits", np.int64),  # barriers waited for
    ("passed", np.int64),  # barriers whose order `seen` has taken in
    ("issued_at", np.int64, ARRIVALS),  # at the latest signals
    ("done_at", np.int64, ARRIVALS),
    ("barrier_at", np.int64, ARRIVALS),
    ("seen", np.int64, MAX_WAVES),  # each other wave's operations that are certain to come before this one's next
    ("origins", np.int64, REGISTERS),
)

TOUCH = record(("number", np.int64), ("pc", np.int32), ("wave", np.int16), ("access", np.int16))


class Shadow(NamedTuple):
    cursor: NDArray[Any]  # one CURSOR
    events: NDArray[Any]
    stretches: NDArray[np.int64]  # a row of waves, and one of the stretches of code that they ran
    plans: NDArray[Any]
    watches: NDArray[Any]  # [slot, wave]
    sample: NDArray[np.int64]  # the workgroups to run and then the size of the grid; empty to run all
    tables: Tables  # of the launch's memory, and of its twin's
    twin_tables: Tables
    # For `undefined`
    junk: NDArray[np.uint32]
    given_sgprs: NDArray[np.bool_]
    lds_origins: NDArray[np.int64]  # [slot, dword]
    scratch_origins: NDArray[np.int64]  # [slot, wave, dword]
    stored: NDArray[np.uint8]  # [twin, byte]: room for what one lane stores
    # For `lds`
    lds_bytes: int
    touches: NDArray[Any]  # [slot, cell]: its last write, and its last reads by two different waves
    written: NDArray[np.int64]  # [slot, cell]: what the last write left
    cell_shifts: NDArray[np.int64]  # [slot]: a cell is a dword, until an access needs it to be a byte
    banks: NDArray[Any]  # one STEP


@jit
def log_event(machine: Machine, shadow: Shadow, kind: int, cause: int) -> Any:
    """The event, for the caller to add to. A repeat of the last, or one too many, goes to a spare record."""
    cursor, control = shadow.cursor[0], machine.control[0]
    event = shadow.events[max(cursor.events - 1, 0)]
    if cursor.events and event.kind == kind and event.pc == cursor.pc and event.cause == cause:
        return shadow.events[LOG_LENGTH]
    event = shadow.events[cursor.events]
    cursor.events = min(cursor.events + 1, LOG_LENGTH)
    event.kind, event.pc, event.cause = kind, cursor.pc, cause
    event.group, event.wave = machine.paths.group[control.slot], control.wave
    return event
