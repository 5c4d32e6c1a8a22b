"""How busy each unit of the traced SIMDs was."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emu.timing.accounting.stalls import IN_BANKS
from emu.timing.chips.cores import chip_of
from emu.timing.core.operations import operations_of
from emu.tools.report.account import Account
from emu.tools.report.result import Access, UnitUse
from isa.classes import Unit
from isa.kernel import Kernel
from sqtt import Capture, Kind
from sqtt.ops import inst_op
from sqtt.scan import NONE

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
_EXEC_SOURCES = {Unit.LDS: 0, Unit.VMEM: 2}  # VMEMEXEC's, for the traced SIMD's own instructions


class Costs(NamedTuple):
    """The model's figures, by instruction."""

    unit: NDArray[np.int64]
    busy: NDArray[np.int64]  # cycles for which it holds its unit
    latency: NDArray[np.int64]  # to an ALU result; 0 for other instructions


def costs_of(kernel: Kernel, account: Account) -> Costs:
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
    if account.tallies is not None:
        accesses, cycles = (account.tallies[name].sum(axis=1) for name in ("accesses", "busy"))
        busy = np.maximum(busy, np.rint(cycles / accesses.clip(1)))
    return Costs(*(column.astype(np.int64) for column in (table["unit"], busy, table["latency"])))


def access_of(account: Account, index: int) -> Access | None:
    """Of a flat instruction that reaches both LDS and memory, the larger part."""
    if account.tallies is None or not account.tallies[index]["accesses"].any():
        return None
    kind = int(account.tallies[index]["work"].argmax())
    accesses, work, fewest, _ = account.tallies[index, kind].tolist()
    return Access(
        UNIT_LABELS[Unit.LDS if kind == IN_BANKS else Unit.VMEM], work / max(accesses, 1), fewest / max(accesses, 1)
    )


def occupied_cycles(capture: Capture) -> int:
    """For how long the traced SIMDs held a wave, summed over the shader engines."""
    total, engine, until = 0, NONE, 0
    for wave in capture.waves:
        until = until if wave.engine == engine else 0
        total += max(wave.last_cycle - max(wave.start, until), 0)
        engine, until = wave.engine, max(until, wave.last_cycle)
    return total


def unit_use(capture: Capture, account: Account, costs: Costs, neighbours: Counter[str | None]) -> list[UnitUse]:
    """Two SIMDs share LDS and VMEM. The neighbour's instructions count too, at the mean cost of the traced SIMD's."""
    hits = np.bincount(executed_rows(capture, account)[0]["instruction"], minlength=len(costs.unit))
    occupied, uses, queued = max(occupied_cycles(capture), 1), [], _queued_cycles(capture, account, costs)
    for unit, label in UNIT_LABELS.items():
        own = hits * (costs.unit == unit)
        if unit is not Unit.SEQUENCER and (count := int(own.sum())):
            busy = int(own @ costs.busy) * (count + neighbours[label]) // count
            backlog = min(queued[unit] / occupied, 1.0) if unit in queued else None
            uses.append(UnitUse(label, count, busy, min(busy / occupied, 1.0), backlog))
    return sorted(uses, key=lambda use: -use.busy)


def _queued_cycles(capture: Capture, account: Account, costs: Costs) -> dict[Unit, int]:
    """For how long an instruction waited for each memory unit. The nth exec token of a unit is that of its nth issue.

    This shows what the instructions alone do not: bank conflicts, uncoalesced accesses and a full miss queue.
    """
    rows, engines = executed_rows(capture, account)
    units, queued = costs.unit[rows["instruction"]], dict.fromkeys(_EXEC_SOURCES, 0)
    latency = chip_of(capture.target).parameters["memory_latency"].value
    for engine in np.unique(engines).tolist():
        tokens = capture.tokens(engine).of(Kind.VMEMEXEC)
        served = [np.zeros((0, 3), np.int64)]
        for unit in list(queued):
            due = np.sort(rows["cycle"][(engines == engine) & (units == unit)]) + latency
            executed = tokens.cycle[tokens.field("source") == _EXEC_SOURCES[unit]]
            if len(executed) == len(due):
                served.append(np.column_stack([executed, due, np.full(len(due), unit)]))
            else:
                del queued[unit]
        # Both units share one queue, so a wait counts only for the instruction at its head.
        queue = np.concatenate(served)
        executed, due, unit_of = queue[np.argsort(queue[:, 0], kind="stable")].T
        waits = (executed - np.maximum(due, np.append(0, executed)[:-1])).clip(0)
        for unit in queued:
            queued[unit] += int(waits[unit_of == unit].sum())
    return queued


def executed_rows(capture: Capture, account: Account) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """The rows of the known instructions that ran in a unit, and the shader engine of each."""
    rows = account.rows[account.rows["executes"] & (account.rows["instruction"] != NONE)]
    return rows, np.array([wave.engine for wave in capture.waves], np.int64)[rows["wave"]]


def neighbour_ops(capture: Capture) -> Counter[str | None]:
    """By unit, while the traced SIMD held a wave."""
    counts: Counter[str | None] = Counter()
    for engine in {wave.engine for wave in capture.waves}:
        starts, ends = np.sort([(wave.start, wave.last_cycle) for wave in capture.waves if wave.engine == engine], 0).T
        tokens = capture.tokens(engine).of(Kind.INST)
        during = np.searchsorted(starts, tokens.cycle, "right") > np.searchsorted(ends, tokens.cycle)
        for op, count in enumerate(np.bincount(tokens.field("op")[during]).tolist()):
            counts[inst_op(capture.target.generation, op).neighbour_uses] += count
    return counts
