"""How busy each unit of the traced SIMDs was."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emu.timing.accounting.stalls import IN_BANKS, Stalls
from emu.timing.chips.cores import chip_of
from emu.timing.core.operations import operations_of
from emu.tools.report.result import Access, UnitUse
from emu.tools.report.shared_path import SharedPath
from isa.classes import Unit
from isa.kernel import Kernel
from sqtt import Capture

UNIT_LABELS = {
    Unit.VALU: "VALU",
    Unit.TRANSCENDENTAL: "transcendental",
    Unit.F64: "f64",
    Unit.WMMA: "WMMA",
    Unit.SALU: "SALU",
    Unit.SMEM: "SMEM",
    Unit.LDS: "LDS",
    Unit.VMEM: "VMEM",
    Unit.EXPORT: "export",
    Unit.BRANCH: "branch",
    Unit.MESSAGE: "message",
    Unit.SEQUENCER: "wait or hint",
}


class Costs(NamedTuple):
    """The model's figures, by instruction."""

    unit: NDArray[np.int64]
    busy: NDArray[np.int64]  # cycles for which it holds its unit
    latency: NDArray[np.int64]  # to an ALU result; 0 for other instructions


def costs_of(kernel: Kernel, stalls: Stalls) -> Costs:
    """A memory instruction takes what the run's accesses took or, if they are unknown, the least that it can."""
    table = operations_of(kernel, chip_of(kernel.target))
    moves_data = np.isin(table["unit"], (Unit.LDS, Unit.VMEM))
    passes = np.select(
        [moves_data, table["unit"] == Unit.TRANSCENDENTAL],
        [np.maximum(table["transfers"], table["lane_bytes"] // 4), table["transcendental"]],
        table["busy"],
    )
    per_lane = moves_data | np.isin(table["unit"], (Unit.VALU, Unit.TRANSCENDENTAL, Unit.F64))
    busy = passes.clip(1) * np.where(per_lane, table["halves"], 1)
    if stalls.tallies is not None:
        accesses, cycles = (stalls.tallies[name].sum(axis=1) for name in ("accesses", "busy"))
        busy = np.maximum(busy, np.rint(cycles / accesses.clip(1)))
    return Costs(*(column.astype(np.int64) for column in (table["unit"], busy, table["latency"])))


def access_of(stalls: Stalls, index: int) -> Access | None:
    """Of a flat instruction that reaches both LDS and memory, the larger part."""
    if stalls.tallies is None or not stalls.tallies[index]["accesses"].any():
        return None
    kind = int(stalls.tallies[index]["work"].argmax())
    accesses, work, fewest, _ = stalls.tallies[index, kind].tolist()
    return Access(
        UNIT_LABELS[Unit.LDS if kind == IN_BANKS else Unit.VMEM], work / max(accesses, 1), fewest / max(accesses, 1)
    )


def occupied_cycles(capture: Capture) -> int:
    """For how long the traced SIMDs held a wave, summed over the shader engines."""
    total, table = 0, capture.traced_table
    for engine in capture.traced_engines:
        starts, ends = (table[name][table["engine"] == engine] for name in ("start", "end"))
        total += int((ends - np.maximum(starts, np.maximum.accumulate(np.append(0, ends[:-1])))).clip(0).sum())
    return total


def unit_use(capture: Capture, executions: NDArray[np.int64], costs: Costs, path: SharedPath) -> list[UnitUse]:
    """Two SIMDs share LDS and VMEM. The neighbour's instructions count too, at the mean cost of the traced SIMD's."""
    occupied, uses, queued, neighbours = max(occupied_cycles(capture), 1), [], path.queued, path.neighbour_issues
    for unit, label in UNIT_LABELS.items():
        own = executions * (costs.unit == unit)
        if unit is not Unit.SEQUENCER and (count := int(own.sum())):
            busy = int(own @ costs.busy) * (count + neighbours[label]) // count
            backlog = min(queued[unit] / occupied, 1.0) if unit in queued else None
            uses.append(UnitUse(label, count, busy, min(busy / occupied, 1.0), backlog))
    return sorted(uses, key=lambda use: -use.busy)
