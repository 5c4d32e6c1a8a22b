"""Timing a capture's waves again."""

from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from emu.engine.dispatch import Dispatch
from emu.timing.accounting.sidecar import SIDECAR, read_sidecar
from emu.timing.accounting.stalls import RUN, Stalls
from emu.timing.building import Setup, simd_index
from emu.timing.chips.cores import chip_of
from emu.timing.chips.gpus import Gpu, gpu_for
from emu.timing.constants import NOBODY
from emu.timing.core.dispatcher import Placement, Script
from emu.timing.core.operations import Action, operations_of
from emu.timing.replay.recorded import RecordedPath, RecordedPaths, neighbour_issues, recording_of
from emu.timing.simulation import Simulation
from isa.classes import Unit
from isa.targets import MAX_LDS_BYTES
from sqtt.capture import Capture
from sqtt.errors import warn

Memory = Literal["captured", "model"]
MOST_REPLAYED_BYTES = 4 << 20  # to infer stalls: a replay takes about 50 times the memory of its streams
_MOST_GROUP_WAVES = 32


def replay(capture: Capture, *, memory: Memory = "captured", gpu: str | None = None) -> Capture:
    """The trace that the model gives for a capture's code, launch, and waves: their places and their paths.

    With `memory="model"` no time is taken from the capture: the whole dispatch is predicted from a cold start, with
    the untraced waves following the traced ones' paths. With `memory="captured"` only the traced SIMDs run, and the
    capture gives the cycles of what happens outside them: wave starts, first issues, the end of each wait for scalar
    or vector memory, barrier releases, and the neighbouring SIMD's memory instructions.
    """
    if memory not in get_args(Memory):
        raise InputError(f"memory is {memory!r}; it must be 'captured' or 'model'")
    anchored, dispatch = memory == "captured", _dispatch_of(capture)
    operations = operations_of(dispatch.kernel, chip_of(capture.target))
    if not capture.waves or not (operations["action"] == Action.END).any():
        raise InputError(
            f"{capture.label}: there is no wave to replay: the trace shows no instructions of a whole kernel"
        )
    table, card = capture.wave_table, _card_of(capture, gpu)
    # A capture does not give the buffers. They are taken to hold the widest access of each thread.
    widest = int(operations["lane_bytes"][operations["unit"] == Unit.VMEM].max(initial=0))
    dispatch = replace(dispatch, buffer_bytes=int(table["threads"].sum()) * widest)
    traced_rows = np.flatnonzero(table["count"] > 0).tolist()
    known = [recording_of(wave, operations, anchored=anchored) for wave in capture.waves]
    recordings = dict(zip(traced_rows, known, strict=True))
    groups = _workgroups(table, dispatch)
    if anchored:
        groups = [rows for group in groups if (rows := [row for row in group if row in recordings])]
    source = RecordedPaths(
        [_paths_of(group, index, recordings, known) for index, group in enumerate(groups)], anchored=anchored
    )
    engines = sorted({wave.engine for wave in capture.waves})
    setup = Setup(
        gpu=card,
        cold=True,
        traced={engine: capture.traced(engine) for engine in engines},
        groups=len(groups),
        script=_script(table, groups, card, anchored),
        neighbours={engine: neighbour_issues(capture.tokens(engine)) for engine in engines} if anchored else None,
    )
    simulation = Simulation(dispatch, source, setup)
    simulation.run()
    replayed = simulation.capture()
    assert replayed is not None
    return replace(
        replayed,
        streams={engine: replayed.streams[engine] for engine in capture.streams},
        notes={**replayed.notes, "replay": memory},
        **{name: getattr(capture, name) for name in ("kernel_name", "code_object", "grid", "abi", "name", "code_hash")},
    )


def stalls_of(capture: Capture) -> Stalls:
    """Why the traced waves did not issue. A capture from a card does not say, so there they come from a replay."""
    if capture.synthetic and SIDECAR in capture.sidecars:
        try:
            stored = _stored(capture)
            if all(_fit(runs, capture).all() for runs in stored.blocks()):
                return stored
            reason = "it does not fit the trace"
        except ValueError as error:
            reason = str(error)
        warn(f"{capture.label}: {SIDECAR} is ignored, and stall causes are inferred, because {reason}")
    head = capture.head(MOST_REPLAYED_BYTES)
    runs = _stored(replay(head, memory="captured")).runs if head.traced_engines else np.zeros(0, RUN)
    runs = runs[_fit(runs, head)]
    numbers = np.flatnonzero(np.isin(_identities(capture), _identities(head)))
    runs["wave"] = numbers[runs["wave"]]
    replayed, issues = (int(each.traced_table["count"].sum()) for each in (head, capture))
    return Stalls(lambda: iter([runs]), inferred=True, replayed_share=replayed / issues if issues else 1)


def _identities(capture: Capture) -> NDArray[np.int64]:
    """A number for each traced wave that does not depend on how much of the streams is read."""
    rows = (engine << 32 | np.flatnonzero(capture.waves_of(engine)["count"]) for engine in capture.traced_engines)
    return np.concatenate([np.zeros(0, np.int64), *rows])


def _stored(capture: Capture) -> Stalls:
    table = capture.traced_table
    cycles = int((table["end"] - table["start"]).sum())
    return read_sidecar(capture.sidecars[SIDECAR], len(capture.kernel.program.instructions), cycles + len(table))


def _fit(runs: NDArray[Any], capture: Capture) -> NDArray[np.bool_]:
    issues = capture.traced_table["count"]
    fits: NDArray[np.bool_] = (runs["wave"] >= 0) & (runs["wave"] < len(issues)) & (runs["cycles"] > 0)
    fits[fits] = (runs["issue"][fits] >= 0) & (runs["issue"][fits] <= issues[runs["wave"][fits]])
    return fits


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
    placements["slot"], placements["threads"] = waves["slot"], waves["threads"]
    placements["start"] = waves["start"] if anchored else NOBODY
    return Script(np.cumsum([0, *map(len, groups)]), placements)
