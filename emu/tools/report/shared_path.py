"""The path to LDS and vector memory, which two SIMDs share: who used it, and how long instructions queued for it."""

from collections import Counter, defaultdict

import numpy as np
from numpy.typing import NDArray

from emu.timing.chips.cores import chip_of
from emu.tools.report.account import Account, Entries, executes
from isa.classes import Unit, class_of
from sqtt import Kind
from sqtt.ops import inst_op
from sqtt.scan import NONE

_EXEC_SOURCES = {Unit.LDS: 0, Unit.VMEM: 2}  # VMEMEXEC's, for the traced SIMD's own instructions
_MOST_QUEUED = 1 << 16  # more than any card holds: the trace leaves the exec tokens out
_OPS = 256


class SharedPath:
    def __init__(self, account: Account) -> None:
        self._capture = account.capture
        self._units = np.array([*(class_of(each).unit for each in account.instructions), NONE])
        self._latency = chip_of(self._capture.target).parameters["memory_latency"].value
        self._own_ops, self._seen_ops = np.zeros((2, _OPS), np.int64)
        self._due = defaultdict[tuple[int, Unit], NDArray[np.int64]](lambda: np.zeros(0, np.int64))  # by engine too
        self._free = Counter[int]()  # by engine: the cycle of its last exec token
        self._queued = dict.fromkeys(_EXEC_SOURCES, 0)
        table = self._capture.traced_table
        self._lives = {
            engine: [np.sort(table[name][table["engine"] == engine]) for name in ("start", "end")]
            for engine in self._capture.traced_engines
        }

    def add(self, engine: int, entries: Entries) -> None:
        ops, tokens, (starts, ends) = entries.moves["op"], entries.tokens.of(Kind.INST), self._lives[engine]
        during = np.searchsorted(starts, tokens.cycle, "right") > np.searchsorted(ends, tokens.cycle)
        self._seen_ops += np.bincount(tokens.field("op")[during], minlength=_OPS)
        self._own_ops += np.bincount(ops[ops != NONE], minlength=_OPS)
        self._add_waits(engine, entries)

    def _add_waits(self, engine: int, entries: Entries) -> None:
        """The nth exec token of a unit is that of its nth issue."""
        moves, tokens = entries.moves, entries.tokens.of(Kind.VMEMEXEC)
        units, sources = np.where(executes(moves), self._units[moves["instruction"]], NONE), tokens.field("source")
        # Both units share one queue, so a wait counts only for the instruction at its head.
        own = np.isin(sources, list(_EXEC_SOURCES.values()))
        free = np.append(self._free[engine], tokens.cycle[own])
        self._free[engine], executed, sources = int(free[-1]), free[1:], sources[own]
        for unit in list(self._queued):
            served = np.flatnonzero(sources == _EXEC_SOURCES[unit])
            due = np.append(self._due[engine, unit], moves["cycle"][units == unit] + self._latency)
            if 0 <= len(due) - len(served) <= _MOST_QUEUED:
                due, self._due[engine, unit] = np.split(due, [len(served)])
                self._queued[unit] += int((executed[served] - np.maximum(due, free[served])).clip(0).sum())
            else:
                del self._queued[unit]

    @property
    def queued(self) -> dict[Unit, int]:
        """For how long an instruction waited for each unit whose exec tokens match its issues.

        This shows what the instructions alone do not: bank conflicts, uncoalesced accesses and a full miss queue.
        """
        unserved = {unit for (_, unit), due in self._due.items() if len(due)}
        return {unit: cycles for unit, cycles in self._queued.items() if unit not in unserved}

    @property
    def own_issues(self) -> int:
        generation = self._capture.target.generation
        return sum(int(n) for op, n in enumerate(self._own_ops) if inst_op(generation, op).unit in ("LDS", "VMEM"))

    @property
    def neighbour_issues(self) -> Counter[str]:
        """By unit, while the traced SIMD held a wave."""
        counts = Counter[str]()
        for op, count in enumerate(self._seen_ops.tolist()):
            if unit := inst_op(self._capture.target.generation, op).neighbour_uses:
                counts[unit] += count
        return counts
