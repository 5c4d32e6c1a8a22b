"""A model at the start of a dispatch."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from _rdnasim.jit.records import Array
from emu.engine.dispatch import Dispatch
from emu.paths import MOST_LINES
from emu.timing.accounting.events import new_event_log
from emu.timing.accounting.ledger import SUMS, new_ledger
from emu.timing.accounting.stalls import Cause
from emu.timing.chips.cores import chip_of
from emu.timing.chips.gpus import Gpu
from emu.timing.constants import NEVER, NOBODY, QUEUE_RING, SIMDS_PER_WGP, cu_of
from emu.timing.core.barriers import Workgroup
from emu.timing.core.counters import new_counted_accesses
from emu.timing.core.dispatcher import NO_SCRIPT, Script
from emu.timing.core.fetch import new_code_caches
from emu.timing.core.neighbour import NeighbourIssue
from emu.timing.core.operations import operations_of
from emu.timing.core.outbox import OUTBOX_ACCESSES, Outbox
from emu.timing.core.pools import CuMask
from emu.timing.core.wave import ResidentWave
from emu.timing.memory.contents import Contents, Warmth
from emu.timing.memory.hierarchy import new_hierarchy
from emu.timing.model import ComputeUnit, DispatchFacts, Model, Progress, Rings, Simd, Wgp
from emu.timing.workers import Crew, Position, Worker, address_of_yield
from isa.kernel import allocated_vgprs
from sqtt.layout import Kind, Place

_BUFFER_RECORDS = 1 << 16
_QUEUED_LINES = 16 * MOST_LINES  # for more instructions than a memory queue holds


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What one simulation is of, besides its dispatch and its paths."""

    gpu: Gpu
    caches: Contents | Warmth = field(default_factory=Warmth)  # a device's own are changed in place
    cold: bool = False
    first_cycle: int = 0  # the device's clock, from which a kernel's clocks go on
    traced: Mapping[int, Place] = field(default_factory=dict)  # by engine; with none, there is no trace
    first_place: Place = field(default_factory=Place)  # of the first wave
    cu_mask: CuMask | None = None
    exclude: Collection[Kind] = ()
    threads: int = 1  # with more, the simulation can only be run to its end in one go
    groups: int | None = None  # how many the source gives, if not all of the dispatch's
    script: Script = NO_SCRIPT
    # With these, the world outside the traced SIMDs is a capture's: what their neighbours sent, by engine.
    neighbours: Mapping[int, Array[NeighbourIssue]] | None = None


def simd_index(gpu: Gpu, engine: Any, sa: Any, wgp: Any, simd: Any) -> Any:
    """Of numbers or of arrays. An engine's WGPs alternate between its two shader arrays."""
    return (engine * gpu.wgps_per_engine + 2 * wgp + sa) * SIMDS_PER_WGP + simd


def new_model(dispatch: Dispatch, source: Any, setup: Setup, slots: int, wgp_count: int, workers: int) -> Model:
    """As worker 0 sees it. It has the first `wgp_count` WGPs of the card."""
    gpu, chip, paths = setup.gpu, chip_of(dispatch.kernel.target), source.open(slots)
    simds, operations = _new_simds(setup, wgp_count), operations_of(dispatch.kernel, chip)
    entry, anchored = dispatch.kernel.program.entry, setup.neighbours is not None
    cus, wgps = ComputeUnit.array(2 * wgp_count), Wgp.array(wgp_count)
    cus["path"]["next"] = wgps["next"] = NEVER
    # In a replay, the capture's first issue says when the kernel's first lines came.
    first_line = operations[entry].first_line
    warm = (0, NEVER) if not setup.cold else (first_line, first_line + chip.values[0].fetch_ahead if anchored else -1)
    buffered, waves = _BUFFER_RECORDS if setup.traced else 0, paths.written.size
    return Model(
        chip=chip.values,
        job=DispatchFacts.of(
            entry=entry,
            load_base=dispatch.load_base,
            group_waves=paths.steps.shape[1],
            wgp_mode=dispatch.kernel.descriptor.wgp_mode,
            anchored=anchored,
        ),
        progress=Progress.array(1),
        operations=operations,
        paths=paths,
        rings=Rings(
            *(each.reshape(waves, *each.shape[2:]) for each in (paths.steps, paths.written, paths.taken, paths.lines))
        ),
        anchors=source.anchors if anchored else np.zeros((0, 0, 0), np.int64),
        neighbour_issues=_attach_neighbours(setup, cus, wgps),
        waves=ResidentWave.array(waves),
        vgprs=np.zeros((waves, allocated_vgprs(dispatch.kernel)), np.int64),
        counted=new_counted_accesses(waves),
        starved=np.zeros(waves, np.int64),
        queued_steps=np.zeros((len(simds), QUEUE_RING), paths.steps.dtype),
        queued_lines=np.empty((len(simds), _QUEUED_LINES), np.int64),
        groups=Workgroup.array(slots),
        simds=simds,
        cus=cus,
        wgps=wgps,
        code=new_code_caches(chip.values[0], wgp_count, *warm),
        hierarchy=new_hierarchy(gpu, setup.caches, dispatch.buffer_bytes, cold=setup.cold),
        crew=Crew(Worker.of(wgp=wgp_count, is_first=True), Position.array(workers), address_of_yield()),
        outbox=Outbox.of(due=NEVER),
        outbox_steps=np.zeros(OUTBOX_ACCESSES, paths.steps.dtype),
        ledger=new_ledger(len(operations), buffered),
        log=new_event_log(buffered),
    )


def for_helper(model: Model, number: int) -> Model:
    """The same model, as a further worker sees it."""
    ledger = model.ledger
    sums: dict[str, Any] = {name: np.zeros_like(getattr(ledger, name)) for name in SUMS}
    model.crew.positions[number].turn = 1 + number
    return model._replace(
        crew=model.crew._replace(own=Worker.of(number=number, wgp=len(model.wgps))),
        starved=np.zeros_like(model.starved),
        outbox=Outbox.of(due=NEVER),
        outbox_steps=np.zeros_like(model.outbox_steps),
        ledger=ledger._replace(**sums),
    )


def _attach_neighbours(setup: Setup, cus: Array[ComputeUnit], wgps: Array[Wgp]) -> Array[NeighbourIssue]:
    """All engines' issues in one array, of which each traced SIMD's CU is given its range."""
    by_engine = setup.neighbours or {}
    joined, first = NeighbourIssue.array(sum(map(len, by_engine.values()))), 0
    for engine, issues in by_engine.items():
        simd = simd_index(setup.gpu, engine, *setup.traced[engine])
        cu = cus[cu_of(simd)]
        cu.path.next = wgps[simd // SIMDS_PER_WGP].next = 0
        cu.neighbour.next, cu.neighbour.end = first, first + len(issues)
        joined[first : first + len(issues)] = issues
        first += len(issues)
    return joined


def _new_simds(setup: Setup, wgps: int) -> Array[Simd]:
    simds = Simd.copy_of(_idle_simds(wgps, setup.gpu.wgps_per_engine))
    for engine, place in setup.traced.items():
        simds["place"]["traced"][simd_index(setup.gpu, engine, *place)] = True
    return simds


@lru_cache(16)
def _idle_simds(wgps: int, wgps_per_engine: int) -> Array[Simd]:
    simds = Simd.array(wgps * SIMDS_PER_WGP)
    places, contests = simds["place"], simds["contest"]
    simds["id"] = np.arange(len(simds))
    wgp, places["number"] = np.divmod(simds["id"], SIMDS_PER_WGP)
    places["engine"], in_engine = np.divmod(wgp, wgps_per_engine)
    places["wgp"], places["sa"] = np.divmod(in_engine, 2)
    contests["gates"]["owner"] = contests["gates"]["grace"] = contests["gates"]["last_issue"] = NOBODY
    contests["next"] = contests["first_distant"] = NEVER
    contests["occupants"], simds["valu"]["jam"] = NOBODY, Cause.VALU_BUSY
    return simds
