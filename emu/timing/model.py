"""The model's whole state. Each unit declares its own record; here they are put together."""

from enum import IntEnum
from typing import Annotated, Any, NamedTuple

from numpy.typing import NDArray

from _rdnasim.jit import jit
from _rdnasim.jit.records import Array, Ints, Record
from emu.paths import Paths
from emu.timing.accounting.events import EventLog, SimdPlace
from emu.timing.accounting.ledger import Ledger
from emu.timing.accounting.waste import PathWaste
from emu.timing.chips.parameters import CoreParameters
from emu.timing.constants import HISTORY
from emu.timing.core.barriers import Workgroup
from emu.timing.core.contest import Contest
from emu.timing.core.counters import CountedAccesses
from emu.timing.core.fetch import CodeCaches
from emu.timing.core.memory_path import MemoryPath
from emu.timing.core.memory_queue import MemoryQueue
from emu.timing.core.neighbour import Neighbour, NeighbourIssue
from emu.timing.core.operand_cache import SgprCache
from emu.timing.core.operations import Operation
from emu.timing.core.outbox import Outbox
from emu.timing.core.salu import Salu, SaluEntry
from emu.timing.core.valu import Valu, ValuEntry
from emu.timing.core.wave import ResidentWave
from emu.timing.memory.hierarchy import Hierarchy
from emu.timing.memory.lds import Lds
from emu.timing.workers import Crew

_HEADROOM = 2048  # records that a buffer keeps spare: more than one cycle of a WGP, or one launch, adds


class AluHistory(Record):
    """A traced SIMD's latest instructions, by their number, for stepping."""

    vector: Annotated[Array[ValuEntry], HISTORY]
    scalar: Annotated[Array[SaluEntry], HISTORY]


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
    history: AluHistory


class ComputeUnit(Record):
    path: MemoryPath
    lds: Lds
    neighbour: Neighbour
    waste: PathWaste
    sampler_free: int
    apart: Annotated[Ints, 8]  # from the next WGP's, which another thread may have, in the host's caches


class Wgp(Record):
    next: int  # the first cycle in which something may happen
    now: int  # the last cycle that it has run


class Request(IntEnum):
    """What the model wants of its path source, a bit each."""

    REFILL = 1
    START_GROUPS = 2


class Progress(Record):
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


class Rings(NamedTuple):
    """Views of the paths' arrays, by a wave's index."""

    steps: NDArray[Any]
    written: Ints
    taken: Ints
    lines: Ints


class Model(NamedTuple):
    chip: Array[CoreParameters]
    job: Array[DispatchFacts]
    progress: Array[Progress]
    operations: Array[Operation]
    paths: Paths
    rings: Rings
    anchors: Ints  # like `paths.steps`: a cycle before which a capture says the step is not over
    neighbour_issues: Array[NeighbourIssue]
    waves: Array[ResidentWave]  # `job.group_waves` for each slot of the paths
    vgprs: Ints  # [wave, register]: when it has its latest value
    counted: CountedAccesses
    queued_steps: NDArray[Any]  # [SIMD, QUEUE_RING]: copies of the steps in its memory queue
    queued_lines: Ints  # [SIMD, ring]: and of their lines
    groups: Array[Workgroup]  # by their slot in the paths
    simds: Array[Simd]
    cus: Array[ComputeUnit]
    wgps: Array[Wgp]
    code: CodeCaches
    hierarchy: Hierarchy
    log: EventLog
    # Each worker has its own of these.
    crew: Crew
    starved: Ints  # waves whose ring is empty
    outbox: Array[Outbox]
    outbox_steps: NDArray[Any]
    ledger: Ledger


@jit
def needs_flush(m: Model) -> bool:
    """Whether the buffers of a traced run are nearly full. That is the concern of the worker that filled them."""
    room = len(m.log.events) * m.crew.own[0].is_first
    return room > 0 and max(m.log.cursor[0].count, int(m.ledger.run_count[0])) > room - _HEADROOM
