"""Work that is spread unevenly: within workgroups, between them, and at the end of the dispatch."""

from collections import Counter
from collections.abc import Sequence
from math import prod

import numpy as np
from numpy.typing import NDArray

from emu.timing.constants import SIMDS_PER_WGP
from emu.tools.report.result import Imbalance
from sqtt import Capture
from sqtt.ops import inst_op
from sqtt.scan import NONE

NOTABLE = 0.2  # a share of time
_UNEVEN = 2  # a ratio
_FEW_ISSUES = 50


def imbalance_of(capture: Capture, barrier: float, neighbours: Counter[str | None]) -> Imbalance:
    starts, ends = _workgroups(capture)
    lifetimes = ends[:, -1] - starts
    alone = int((ends[:, -1] - ends[:, -2]).sum()) / max(int(lifetimes.sum()), 1) if ends.shape[1] > 1 else 0.0
    issues, cycles = _spread([len(wave.issues) for wave in capture.waves]), _spread(lifetimes.tolist())
    tail, findings = _tail(capture), []
    if alone >= NOTABLE:
        findings.append(f"For {alone:.0%} of a workgroup's time, one wave works on after the rest have ended.")
    if issues[2] >= _UNEVEN * issues[0] + _FEW_ISSUES:
        findings.append(f"The busiest traced wave issues {issues[2]:,} instructions, and the least busy {issues[0]:,}.")
    own, theirs = _memory_issues(capture), neighbours["LDS"] + neighbours["VMEM"]
    # A workgroup with a wave for each SIMD has as many on the neighbour as on the traced one.
    if ends.shape[1] >= SIMDS_PER_WGP and theirs and max(own, theirs) >= _UNEVEN * min(own, theirs) + _FEW_ISSUES:
        findings.append(f"The traced SIMD issues {own:,} memory instructions, and its neighbour {theirs:,}.")
    if barrier >= NOTABLE:
        findings.append(
            f"Waves spend {barrier:.0%} of their time at barriers, waiting for the rest of their workgroup."
        )
    # The first round of workgroups meets cold caches, which is no imbalance.
    later = lifetimes[starts >= ends[:, -1].min(initial=np.iinfo(np.int64).max)]
    _, median, slowest = _spread(later.tolist()) if len(later) else cycles
    if slowest > _UNEVEN * median:
        findings.append(f"The slowest workgroup takes {slowest:,} cycles, and the median one {median:,}.")
    if tail >= NOTABLE and len(starts) > 1:
        findings.append(f"The last {tail:.0%} of the dispatch runs with under half of its peak number of waves.")
    return Imbalance(findings, alone, barrier, tail, issues, cycles)


def _memory_issues(capture: Capture) -> int:
    is_memory = np.array([inst_op(capture.target.generation, op).unit in ("LDS", "VMEM") for op in range(256)])
    return sum(int(is_memory[wave.issues["op"].clip(0)].sum()) for wave in capture.waves)


def _spread(values: Sequence[int]) -> tuple[int, int, int]:
    ordered = sorted(values) or [0]
    return ordered[0], ordered[(len(ordered) - 1) // 2], ordered[-1]


def _workgroups(capture: Capture) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The start, and the sorted ends of the waves, of each workgroup that finished.

    No token names a wave's workgroup, but the waves of one start in a row on one WGP.
    """
    table = capture.wave_table
    size = min(max(-(-prod(capture.block) // capture.wave_size), 1), len(table) + 1)
    table = table[np.lexsort((table["wgp"], table["sa"], table["engine"]))]
    places = table[["engine", "sa", "wgp"]]
    runs = np.split(table, np.flatnonzero(places[1:] != places[:-1]) + 1)
    groups = np.concatenate([run[: len(run) // size * size] for run in runs]).reshape(-1, size)
    groups = groups[(groups["end"] != NONE).all(axis=1)]
    origins = _origins(capture)[groups["engine"]]
    return (groups["start"] - origins)[:, 0], np.sort(groups["end"] - origins, axis=1)


def _origins(capture: Capture) -> NDArray[np.int64]:
    origins = np.zeros(max(capture.streams, default=0) + 1, np.int64)
    origins[list(capture.streams)] = [capture.first_cycle(engine) for engine in capture.streams]
    return origins


def _tail(capture: Capture) -> float:
    table, origins = capture.wave_table, _origins(capture)
    if not capture.cycles or (table["end"] == NONE).any():
        return 0.0
    starts, ends = (np.sort(table[name] - origins[table["engine"]]) for name in ("start", "end"))
    resident = np.searchsorted(starts, ends, "right") - np.arange(len(ends))  # just before each end
    return 1 - int(ends[2 * resident >= resident.max()][-1]) / capture.cycles
