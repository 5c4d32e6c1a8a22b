"""The model's whole state. Each unit declares its own record; here they are put together."""

from enum import IntEnum
from typing import Any, NamedTuple

from numpy.typing import NDArray

from _rdnasim.jit import jit
from _rdnasim.jit.records import Array, Ints, Record
from emu.paths import Paths
from emu.timing.accounting.events import EventLog, SimdPlace
from emu.timing.accounting.ledger import Ledger
from emu.timing.accounting.waste import PathWaste
from emu.timing.chips.parameters import CoreParameters
from emu.timing.core.barriers import Workgroup
from emu.timing.core.fetch import CodeCaches
from emu.timing.core.gates import Contest
from emu.timing.core.memory_path import MemoryPath
from emu.timing.core.memory_queue import MemoryQueue
from emu.timing.core.neighbour import Neighbour, NeighbourIssue
from emu.timing.core.operand_cache import SgprCache
from emu.timing.core.operations import Operation
from emu.timing.core.salu import Salu
from emu.timing.core.valu import Valu
from emu.timing.core.wave import ResidentWave
from emu.timing.memory.hierarchy import Hierarchy
from emu.timing.memory.lds import Lds

_HEADROOM = 2048  # records that a buffer keeps spare: more than one cycle of a WGP, or one launch, adds


class Simd(Record):
    id: int
    groups_ended: int  # those whose last wave ended here
    sleep_phase: int  # of the clock whose ticks s_sleep counts
    place: SimdPlace
    contest: Contest
    sgpr_cache: SgprCache
    valu: Valu
    salu: Salu
    memory_queue: MemoryQueue


class ComputeUnit(Record):
    path: MemoryPath
    lds: Lds
    neighbour: Neighbour
    waste: PathWaste
    sampler_free: int


class Wgp(Record):
    next: int  # the first cycle in which something may happen
    now: int  # the last cycle that it has run


class Request(IntEnum):
    """What the model wants of its path source, a bit each."""

    REFILL = 1
    START_GROUPS = 2


class Progress(Record):
    requests: int
    starved: int  # how many of `Model.starved` count
    is_refilled: bool  # Python has been asked to refill the last of them
    instructions: int  # of the waves that have ended
    waves_started: int
    waves_ended: int
    groups_started: int
    groups_ended: int
    last_end: int


class DispatchFacts(Record):
    """What stays the same throughout a dispatch."""

    entry: int  # the first instruction
    load_base: int
    group_waves: int
    wgp_mode: bool
    anchored: bool  # a capture gives the cycles of what happens outside the traced SIMDs


class Model(NamedTuple):
    chip: Array[CoreParameters]
    job: Array[DispatchFacts]
    progress: Array[Progress]
    operations: Array[Operation]
    paths: Paths
    anchors: Ints  # like `paths.steps`: a cycle before which a capture says the step is not over
    neighbour_issues: Array[NeighbourIssue]
    waves: Array[ResidentWave]  # `job.group_waves` for each slot of the paths
    starved: Ints  # waves whose ring is empty
    queued_steps: NDArray[Any]  # [SIMD, HISTORY]: copies of the steps in its memory queue
    queued_lines: Ints  # [SIMD, ring]: and of their lines
    groups: Array[Workgroup]  # by their slot in the paths
    simds: Array[Simd]
    cus: Array[ComputeUnit]
    wgps: Array[Wgp]
    code: CodeCaches
    hierarchy: Hierarchy
    ledger: Ledger
    log: EventLog


@jit
def wave_in(m: Model, simd: Simd, slot: int) -> ResidentWave:
    return m.waves[int(simd.contest.occupants[slot])]


@jit
def needs_flush(m: Model) -> bool:
    """Whether the buffers of a traced run are nearly full."""
    room = len(m.log.events)
    return room > 0 and max(m.log.cursor[0].count, int(m.ledger.run_count[0])) > room - _HEADROOM
