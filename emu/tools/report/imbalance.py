"""Work that is spread unevenly: within workgroups, between them, and at the end of the dispatch."""

from math import prod

import numpy as np
from numpy.typing import NDArray

from emu.timing.constants import SIMDS_PER_WGP
from emu.tools.report.result import Imbalance
from emu.tools.report.shared_path import SharedPath
from sqtt import Capture
from sqtt.scan import NONE

NOTABLE = 0.2  # a share of time
_UNEVEN = 2  # a ratio
_FEW_ISSUES = 50


def imbalance_of(capture: Capture, barrier: float, path: SharedPath) -> Imbalance:
    size = min(max(-(-prod(capture.block) // capture.wave_size), 1), capture.wave_count + 1)
    starts, ends = _workgroups(capture, size)
    lifetimes = ends[:, -1] - starts
    alone = int((ends[:, -1] - ends[:, -2]).sum()) / max(int(lifetimes.sum()), 1) if size > 1 else 0.0
    issues, cycles = _spread(capture.traced_table["count"]), _spread(lifetimes)
    tail, findings = _tail(capture), []
    if alone >= NOTABLE:
        findings.append(f"For {alone:.0%} of a workgroup's time, one wave works on after the rest have ended.")
    if issues[2] >= _UNEVEN * issues[0] + _FEW_ISSUES:
        findings.append(f"The busiest traced wave issues {issues[2]:,} instructions, and the least busy {issues[0]:,}.")
    own, theirs = path.own_issues, path.neighbour_issues.total()
    # A workgroup with a wave for each SIMD has as many on the neighbour as on the traced one.
    if size >= SIMDS_PER_WGP and theirs and max(own, theirs) >= _UNEVEN * min(own, theirs) + _FEW_ISSUES:
        findings.append(f"The traced SIMD issues {own:,} memory instructions, and its neighbour {theirs:,}.")
    if barrier >= NOTABLE:
        findings.append(
            f"Waves spend {barrier:.0%} of their time at barriers, waiting for the rest of their workgroup."
        )
    # The first round of workgroups meets cold caches, which is no imbalance.
    is_later = starts >= ends[:, -1].min(initial=np.iinfo(np.int64).max)
    _, median, slowest = _spread(lifetimes[is_later]) if is_later.any() else cycles
    if slowest > _UNEVEN * median:
        finding = f"slowest workgroup takes {slowest:,} cycles, and the median one {median:,}."
        if is_later.any():
            cold = lifetimes[~is_later].max(initial=0)
            finding = f"first workgroups meet cold caches and take up to {cold:,} cycles. After them, the {finding}"
        findings.append(f"The {finding}")
    if tail >= NOTABLE and len(starts) > 1:
        findings.append(f"The last {tail:.0%} of the dispatch runs with under half of its peak number of waves.")
    return Imbalance(findings, alone, barrier, tail, issues, cycles)


def _spread(values: NDArray[np.int64]) -> tuple[int, int, int]:
    ordered = np.sort(values) if len(values) else [0]
    return int(ordered[0]), int(ordered[(len(ordered) - 1) // 2]), int(ordered[-1])


def _workgroups(capture: Capture, size: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The start, and the last two ends of waves, of each workgroup that finished.

    No token names a wave's workgroup, but the waves of one start in a row on one WGP.
    """
    starts, ends = [np.zeros(0, np.int64)], [np.zeros((0, min(size, 2)), np.int64)]
    for engine in capture.streams:
        table, origin = capture.waves_of(engine), capture.first_cycle(engine)
        wgps = 2 * table["wgp"] + table["sa"]
        for wgp in np.unique(wgps):
            rows = np.flatnonzero(wgps == wgp)
            groups = rows[: len(rows) // size * size].reshape(-1, size)
            groups = groups[(table["end"][groups] != NONE).all(axis=1)]
            starts.append(table["start"][groups[:, 0]] - origin)
            ends.append(np.sort(table["end"][groups] - origin, axis=1)[:, -2:])
    return np.concatenate(starts), np.concatenate(ends)


def _tail(capture: Capture) -> float:
    tables = [(capture.waves_of(engine), capture.first_cycle(engine)) for engine in capture.streams]
    if not capture.cycles or any((table["end"] == NONE).any() for table, _ in tables):
        return 0.0
    starts, ends = (np.concatenate([table[name] - origin for table, origin in tables]) for name in ("start", "end"))
    starts.sort()
    ends.sort()
    resident = np.searchsorted(starts, ends, "right")
    resident -= np.arange(len(ends))  # just before each end
    return 1 - int(ends[resident >= resident.max() / 2][-1]) / capture.cycles
