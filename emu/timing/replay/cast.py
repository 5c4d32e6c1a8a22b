"""The waves that a replay times: their workgroups, their places and their paths, as a capture shows them."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from _rdnasim.jit.records import Array
from emu.engine.dispatch import Dispatch
from emu.paths import PathSource
from emu.timing.building import Setup, simd_index
from emu.timing.chips.cores import chip_of
from emu.timing.chips.gpus import Gpu, gpu_for
from emu.timing.constants import NOBODY, SLOTS
from emu.timing.core.dispatcher import Placement, Script
from emu.timing.core.neighbour import NeighbourIssue
from emu.timing.core.operations import Action, operations_of
from emu.timing.replay.recorded import RecordedPath, RecordedPaths, neighbour_issues, recording_of
from emu.timing.simulation import Simulation
from isa.classes import Unit
from isa.targets import MAX_LDS_BYTES
from sqtt.capture import Capture

_MOST_GROUP_WAVES = 32


class Cast:
    """A wave goes by its row in the capture's wave table. If `anchored`, only the traced waves are timed."""

    def __init__(self, capture: Capture, gpu: str | None, *, anchored: bool) -> None:
        self.capture, self.anchored, dispatch = capture, anchored, _dispatch_of(capture)
        self._operations = operations = operations_of(dispatch.kernel, chip_of(capture.target))
        if not capture.waves or not (operations["action"] == Action.END).any():
            raise InputError(
                f"{capture.label}: there is no wave to replay: the trace shows no instructions of a whole kernel"
            )
        table, self._card = capture.wave_table, _card_of(capture, gpu)
        # A capture does not give the buffers. They are taken to hold the widest access of each thread.
        widest = int(operations["lane_bytes"][operations["unit"] == Unit.VMEM].max(initial=0))
        self.dispatch = replace(dispatch, buffer_bytes=int(table["threads"].sum()) * widest)
        self.groups = _workgroups(table, dispatch)
        traced = zip(np.flatnonzero(table["count"] > 0).tolist(), capture.waves, strict=True)
        self.paths = {row: recording_of(wave, operations, anchored=anchored) for row, wave in traced}
        # With the capture's memory, only the banks of LDS are left for addresses to decide.
        addressed = np.isin(operations["unit"], [Unit.LDS] if anchored else [Unit.LDS, Unit.VMEM, Unit.SMEM])
        self.needs_addresses = any(addressed[path.steps["instruction"]].any() for path in self.paths.values())

    def time_along(self, paths: dict[int, RecordedPath]) -> Capture:
        groups, known = self.groups, [paths[row] for row in sorted(paths)]
        if self.anchored:
            groups = [rows for group in groups if (rows := [row for row in group if row in paths])]
        followed = [_paths_of(group, index, paths, known) for index, group in enumerate(groups)]
        return self.time(RecordedPaths(followed, anchored=self.anchored), groups)

    def time(self, source: PathSource, groups: list[list[int]]) -> Capture:
        capture, engines = self.capture, self.capture.traced_engines
        setup = Setup(
            gpu=self._card,
            cold=True,
            traced={engine: capture.traced(engine) for engine in engines},
            groups=len(groups),
            script=_script(capture.wave_table, groups, self._card, self.anchored),
            neighbours=self._neighbours() if self.anchored else None,
        )
        simulation = Simulation(self.dispatch, source, setup)
        simulation.run()
        replayed = simulation.capture()
        assert replayed is not None
        return replayed

    def _neighbours(self) -> dict[int, Array[NeighbourIssue]]:
        capture = self.capture
        return {engine: neighbour_issues(capture.tokens(engine), self._operations) for engine in capture.traced_engines}


def _dispatch_of(capture: Capture) -> Dispatch:
    kernel, launch = capture.kernel, capture.launch
    base = (
        capture.load_base if capture.load_base is not None else launch.address - kernel.entry_address if launch else 0
    )
    lds_bytes = min(max(kernel.descriptor.lds_bytes, launch.lds_bytes if launch else 0), MAX_LDS_BYTES)
    dispatch = Dispatch(kernel, capture.grid or (1, 1, 1), capture.block, lds_bytes, base)
    if not 1 <= dispatch.waves_per_group <= _MOST_GROUP_WAVES:
        raise InputError(f"{capture.label}: a workgroup cannot have {dispatch.waves_per_group} waves")
    return dispatch


def _card_of(capture: Capture, name: str | None) -> Gpu:
    """The preset, widened to every place that the capture shows, in a host like those of the captures."""
    card, table = gpu_for(capture.target, name), capture.wave_table
    wgps = int((2 * table["wgp"] + table["sa"]).max()) + 1
    engines = max(card.engines, max(capture.streams) + 1)
    return replace(card.as_captured(), engines=engines, wgps_per_engine=max(card.wgps_per_engine, wgps))


def _workgroups(table: NDArray[Any], dispatch: Dispatch) -> list[list[int]]:
    """Rows of the wave table, a list for each workgroup: its waves start in a row in their WGP. Engines take turns."""
    filling: dict[tuple[int, int, int], list[int]] = {}
    by_engine: dict[int, list[list[int]]] = {}
    for row, wgp in enumerate(zip(*(table[name].tolist() for name in ("engine", "sa", "wgp")), strict=True)):
        if wgp not in filling or len(filling[wgp]) == dispatch.waves_per_group:
            filling[wgp] = []
            by_engine.setdefault(wgp[0], []).append(filling[wgp])
        filling[wgp].append(row)
    ranked = [(rank / len(groups), group) for groups in by_engine.values() for rank, group in enumerate(groups)]
    return [group for _, group in sorted(ranked)]


def _paths_of(
    group: list[int], index: int, recordings: dict[int, RecordedPath], known: list[RecordedPath]
) -> list[RecordedPath]:
    """An untraced wave follows a traced one of its workgroup, or else any."""
    leader = next((recordings[row] for row in group if row in recordings), known[index % len(known)])
    return [recordings.get(row, leader) for row in group]


def _script(table: NDArray[Any], groups: list[list[int]], card: Gpu, anchored: bool) -> Script:
    waves = table[np.concatenate(groups)]
    placements = Placement.array(len(waves))
    placements["simd"] = simd_index(card, *(waves[name].astype(np.int64) for name in ("engine", "sa", "wgp", "simd")))
    owners = np.repeat(np.arange(len(groups)), [*map(len, groups)])
    if np.unique(owners << 32 | placements["simd"], return_counts=True)[1].max() > SLOTS:
        raise InputError(f"the trace is damaged: it puts more than {SLOTS} waves of a workgroup on one SIMD")
    placements["slot"], placements["threads"] = waves["slot"], waves["threads"]
    placements["start"] = waves["start"] if anchored else NOBODY
    return Script(np.cumsum([0, *map(len, groups)]), placements)
