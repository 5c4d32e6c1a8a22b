"""A wave in its slot: who it is, and each unit's record of it."""

from typing import Annotated

from _rdnasim.jit.records import Array, Record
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
    simd: int
    slot: int
    group: int  # its workgroup's slot in the paths
    member: int  # its number there
    age: int  # its rank among all waves by start, from 1; 0 once it has ended
    started: int
    first_step: int
    priority: int
    starved: bool  # its ring is empty
    head: Head
    turnaround: Turnaround
    clause: Clause
    barrier: BarrierTicket
    delays: DelayTimers
    interlocks: Interlocks
    fetch: FetchBuffer
    registers: Scoreboard
    counters: Annotated[Array[WaitCounter], len(Counter)]
