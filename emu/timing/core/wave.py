"""A wave in its slot: who it is, and each unit's record of it."""

from typing import Annotated

from _rdnasim.jit.records import Array, Int8, Int32, Record
from emu.timing.core.barriers import BarrierTicket
from emu.timing.core.counters import WaitCounter
from emu.timing.core.delays import DelayTimers
from emu.timing.core.fetch import FetchBuffer
from emu.timing.core.gates import Clause
from emu.timing.core.hazards import Interlocks
from emu.timing.core.head import Head
from emu.timing.core.operand_cache import Scoreboard
from isa.classes import Counter


class Turnaround(Record):
    """What the wave's last issue leaves for the sequencer's next step."""

    immediate_at: int  # when a wait, nop or clause may follow
    can_fold: bool  # whether a hint may follow for free
    jumped_at: int  # the cycle of a traced jump whose target has yet to be shown, or 0


class ResidentWave(Record):
    """What every issue needs comes first, to keep to few of the host's cache lines."""

    index: Int32  # among all waves, and of its ring in the paths
    simd: Int32
    slot: Int8
    rank: Int8  # in the SIMD's contest
    parked: bool  # it takes no part in that, since it waits for something whose cycle is not known yet
    starved: bool  # its ring is empty
    priority: Int8
    member: Int8  # its number in its workgroup
    group: Int32  # the workgroup's slot in the paths
    head: Head
    turnaround: Turnaround
    clause: Clause
    barrier: BarrierTicket
    delays: DelayTimers
    interlocks: Interlocks
    counters: Annotated[Array[WaitCounter], len(Counter)]
    fetch: FetchBuffer
    registers: Scoreboard
    age: int  # its place among all waves by start, from 1
    is_live: bool
    started: int
    first_step: int
