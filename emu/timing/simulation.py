"""Sets the model up for a dispatch, and serves its requests for paths and for room in its buffers."""

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from emu.engine.dispatch import Dispatch
from emu.paths import PathSource
from emu.timing import machine
from emu.timing.accounting.sidecar import SIDECAR, SidecarWriter
from emu.timing.accounting.stalls import RUN, TALLY, Cause
from emu.timing.chips.cores import chip_of
from emu.timing.chips.evidence import as_record, values_of
from emu.timing.chips.gpus import Gpu
from emu.timing.core.dispatcher import NO_SCRIPT, Script, new_dispatcher, require_room, resident_groups
from emu.timing.core.operations import operations_of
from emu.timing.loop import advance
from emu.timing.machine import HISTORY, NEVER, NOBODY, SIMDS_PER_WGP, SLOTS, Machine, Records, Request, cu_of, records
from emu.timing.memory.hierarchy import new_hierarchy
from isa.classes import Unit
from sqtt.capture import Capture
from sqtt.layout import ISSUE_KINDS, Kind, Place
from sqtt.writer import EVENT, Launch, TraceWriter

_BUFFER_RECORDS = 1 << 16
_SPARE_SLOTS = 256  # so that the source starts workgroups in batches
_FEW_WAVES = 64  # a short kernel with so few is timed sooner than the loop is compiled


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What one simulation is of, besides its dispatch and its paths."""

    gpu: Gpu
    cold: bool = False
    traced: Mapping[int, Place] = field(default_factory=dict)  # by engine; with none, there is no trace
    first_place: Place = field(default_factory=Place)  # of the first wave
    exclude: Collection[Kind] = ()
    groups: int | None = None  # how many the source gives, if not all of the dispatch's
    script: Script = NO_SCRIPT
    # With these, the world outside the traced SIMDs is a capture's: what their neighbours sent, by engine.
    foreign: Mapping[int, Records] | None = None


def simd_index(gpu: Gpu, engine: Any, sa: Any, wgp: Any, simd: Any) -> Any:
    """Of numbers or of arrays. An engine's WGPs alternate between its two shader arrays."""
    return (engine * gpu.wgps_per_engine + 2 * wgp + sa) * SIMDS_PER_WGP + simd


class Simulation:
    def __init__(self, dispatch: Dispatch, source: PathSource, setup: Setup) -> None:
        self.dispatch, self.setup, self._source = dispatch, setup, source
        gpu, resident = setup.gpu, resident_groups(dispatch, setup.gpu)
        for place in (setup.first_place, *setup.traced.values()):
            _check_place(gpu, place)
        if setup.script is NO_SCRIPT:
            require_room(dispatch)
        self.groups = dispatch.groups if setup.groups is None else setup.groups
        slots = min(self.groups, resident + min(resident // 4, _SPARE_SLOTS) + gpu.engines)
        self.machine = _new_machine(dispatch, source, setup, slots)
        first_simd = simd_index(gpu, 0, *setup.first_place)
        self._dispatcher = new_dispatcher(dispatch, gpu, self.groups, slots, first_simd, setup.script)
        self.control = self.machine.control.view(np.ndarray)[0]
        bind = advance.bind_lazily if self.groups * dispatch.waves_per_group <= _FEW_WAVES else advance.bind
        self._advance = bind(self.machine, self._dispatcher)
        self._writer = _new_writer(dispatch, setup) if setup.traced else None
        if self._writer and setup.foreign:
            self._writer.write(
                np.concatenate([_foreign_events(*sent) for sent in setup.foreign.items()], dtype=EVENT), until=0
            )
        self._sidecar = SidecarWriter()

    @property
    def finished(self) -> bool:
        return bool(self.control["groups_ended"] == self.groups)

    def run(self, until: int = NEVER, progress: Callable[[int, int], None] | None = None) -> None:
        """Run every cycle before `until`. `progress` is told of the workgroups and instructions done."""
        control, waves, report_at = self.control, self.machine.waves.view(np.ndarray), 0.0
        control["until"] = until
        while self._advance():
            requests = int(control["requests"])
            if requests & Request.REFILL:
                for slot in sorted(set(waves["group"][self.machine.starved[: control["starved_count"]]].tolist())):
                    self._source.refill(slot)
            if requests & Request.START_GROUPS:
                self._start_groups()
            if requests & Request.FLUSH:
                self._flush()
            if progress and time.monotonic() >= report_at:
                report_at = time.monotonic() + 0.1
                progress(int(control["groups_ended"]), int(control["instructions"]))
        if not self.finished and control["now"] < until and control["horizon"] < until:
            raise RuntimeError(f"the timing model has no wave left that can go on, at cycle {control['now']:,}")

    def _start_groups(self) -> None:
        self._source.start_groups()
        launch, slot_of, numbers = self._dispatcher.launch, self._dispatcher.slot_of, self.machine.paths.group
        fresh = np.flatnonzero(numbers >= launch.available[0])
        if len(fresh) == 0:
            raise RuntimeError(f"the path source ends after {launch.available[0]:,} of {self.groups:,} workgroups")
        slot_of[numbers[fresh] % len(slot_of)] = fresh
        launch.available += len(fresh)

    def _flush(self) -> None:
        control, m = self.control, self.machine
        if self._writer:
            self._writer.write(m.events.view(np.ndarray)[: control["event_count"]], until=int(control["now"]))
        self._sidecar.add(m.runs.view(np.ndarray)[: control["run_count"]])
        control["event_count"] = control["run_count"] = 0

    def stalls(self) -> dict[Cause, int]:
        """Wave-cycles by cause, largest first."""
        totals = self.machine.stalls.sum(axis=0).tolist()
        return {cause: totals[cause] for cause in sorted(Cause, key=lambda cause: -totals[cause]) if totals[cause]}

    def capture(self) -> Capture | None:
        """The trace of a finished simulation. It can be had once."""
        if self._writer is None:
            return None
        self._flush()
        kernel, lists_every_issue = self.dispatch.kernel, set(ISSUE_KINDS).isdisjoint(self.setup.exclude)
        return Capture(
            arch=kernel.target.name,
            kernel_name=kernel.name,
            code_object=kernel.file,
            streams=self._writer.finish(),
            grid=self.dispatch.grid,
            block=self.dispatch.block,
            wave_size=kernel.descriptor.wave_size,
            load_base=self.dispatch.load_base,
            synthetic=True,
            notes={"gpu": self.setup.gpu.name, "clock_mhz": self.setup.gpu.clock_mhz},
            sidecars={SIDECAR: self._finish_sidecar()} if lists_every_issue else {},
        )

    def _finish_sidecar(self) -> bytes:
        m = self.machine
        waves = m.simds.traced_waves.reshape(self.setup.gpu.engines, -1).sum(axis=1).tolist()
        wave_cycles = int(m.stalls.sum() + self.control["instructions"])
        barrier_share = int(m.stalls[:, Cause.BARRIER].sum()) / max(wave_cycles, 1)
        return self._sidecar.finish(waves, m.tallies.view(np.ndarray), None if self.setup.foreign else barrier_share)


def _check_place(gpu: Gpu, place: Place) -> None:
    exists = place.sa in (0, 1) and 0 <= place.simd < SIMDS_PER_WGP and place.wgp >= 0
    if not exists or 2 * place.wgp + place.sa >= gpu.wgps_per_engine:
        raise InputError(
            f"the {gpu.name} has no SIMD {place.simd} in WGP {place.wgp} of shader array {place.sa}: an engine has "
            f"{gpu.wgps_per_engine} WGPs in 2 arrays, and a WGP has {SIMDS_PER_WGP} SIMDs"
        )


def _new_writer(dispatch: Dispatch, setup: Setup) -> TraceWriter:
    kernel, descriptor = dispatch.kernel, dispatch.kernel.descriptor
    launch = Launch(dispatch.load_base + kernel.entry_address, dispatch.grid, dispatch.block, descriptor.wave_size)
    launch = replace(launch, rsrc1=descriptor.rsrc1, rsrc2=descriptor.rsrc2, rsrc3=descriptor.rsrc3)
    return TraceWriter(
        kernel.target.generation,
        engines=range(setup.gpu.engines),
        traced=setup.traced,
        launch=replace(launch, lds_bytes=dispatch.lds_bytes),
        exclude=setup.exclude,
    )


def _foreign_events(engine: int, entries: Records) -> NDArray[Any]:
    events = np.zeros(len(entries), EVENT)
    events["kind"], events["engine"], events["cycle"], events["value"] = Kind.INST, engine, entries.issued, entries.op
    return events


def _new_machine(dispatch: Dispatch, source: Any, setup: Setup, slots: int) -> Machine:
    gpu, chip, paths = setup.gpu, chip_of(dispatch.kernel.target), source.open(slots)
    wgps = gpu.wgps
    simds, operations = _new_simds(gpu, setup.traced), operations_of(dispatch.kernel, chip)
    control = records(1, machine.CONTROL)
    control.wgp, control.entry, control.load_base = wgps, dispatch.kernel.program.entry, dispatch.load_base
    control.group_waves = dispatch.waves_per_group
    control.anchored, control.warm_code = setup.foreign is not None, not setup.cold
    memory_paths, wgp_next = records(2 * wgps, machine.MEMORY_PATH), np.full(wgps, NEVER)
    memory_paths.next, sent = NEVER, 0
    for engine, entries in (setup.foreign or {}).items():
        simd = simd_index(gpu, engine, *setup.traced[engine])
        path, wgp_next[simd // SIMDS_PER_WGP] = memory_paths[cu_of(simd)], 0
        path.next, path.foreign_next, path.foreign_end = 0, sent, sent + len(entries)
        sent += len(entries)
    foreign = np.concatenate([records(0, machine.FOREIGN_ENTRY), *(setup.foreign or {}).values()])
    values = values_of(chip.parameters)
    buffered = _BUFFER_RECORDS if setup.traced else 0
    return Machine(
        chip=as_record(values),
        control=control,
        operations=operations,
        paths=paths._replace(steps=paths.steps.view(np.recarray)),
        anchors=source.anchors if setup.foreign is not None else np.zeros((0, 0, 0), np.int64),
        waves=records(len(simds) * SLOTS, machine.WAVE),
        simds=simds,
        valu_entries=records((len(simds), HISTORY), machine.VALU_ENTRY),
        salu_entries=records((len(simds), HISTORY), machine.SALU_ENTRY),
        memory_entries=records((len(simds), HISTORY), machine.MEMORY_ENTRY),
        memory_paths=memory_paths,
        foreign=foreign.astype(machine.FOREIGN_ENTRY).view(np.recarray),
        groups=records(slots, machine.GROUP),
        code_cache=records((wgps, values["code_cache_bytes"] // values["code_fill_bytes"]), machine.CODE_BLOCK),
        wgp_next=wgp_next,
        wgp_now=np.zeros(wgps, np.int64),
        starved=np.zeros(len(simds) * SLOTS, np.int64),
        hierarchy=new_hierarchy(gpu, dispatch.buffer_bytes, cold=setup.cold),
        stalls=np.zeros((len(operations), len(Cause)), np.int64),
        busy=np.zeros(len(Unit), np.int64),
        tallies=records((len(operations), 2), TALLY),
        events=records(buffered, EVENT),
        runs=records(buffered, RUN),
    )


def _new_simds(gpu: Gpu, traced: Mapping[int, Place]) -> Records:
    simds = records(gpu.wgps * SIMDS_PER_WGP, machine.SIMD)
    simds.id = np.arange(len(simds))
    wgp, simds.number = np.divmod(simds.id, SIMDS_PER_WGP)
    simds.engine, in_engine = np.divmod(wgp, gpu.wgps_per_engine)
    simds.wgp, simds.sa = np.divmod(in_engine, 2)
    simds.next, simds.owner, simds.grace, simds.last_issue = NEVER, NOBODY, NOBODY, NOBODY
    simds.valu_jam = Cause.VALU_BUSY
    simds.traced[[simd_index(gpu, engine, *place) for engine, place in traced.items()]] = True
    return simds
