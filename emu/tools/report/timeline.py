"""A capture as strips of painted segments: one strip for each wave, and one for each unit of a traced SIMD."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emu.tools.report.account import Account, Entries, executes
from emu.tools.report.units import UNIT_LABELS, Costs, costs_of
from isa.classes import Unit
from sqtt import Kind
from sqtt.layout import WAVE_SLOTS
from sqtt.scan import NONE

MAX_ISSUES = 1_500_000  # on a timeline, which a browser must hold

# Paints: 0 for nothing, then one for each unit, one for an unknown instruction, and one for each cause.
_FIRST_UNIT_PAINT = 1
FIRST_CAUSE_PAINT = _FIRST_UNIT_PAINT + len(Unit) + 1
_SHOWN_UNITS: list[Unit] = [unit for unit in Unit if unit not in (Unit.SEQUENCER, Unit.BRANCH, Unit.MESSAGE, Unit.SMEM)]
ROWS = [
    *({"label": UNIT_LABELS[unit], "wave": False} for unit in _SHOWN_UNITS),
    *({"label": f"slot {slot}", "wave": True} for slot in range(WAVE_SLOTS)),
]

SEGMENT = np.dtype([("start", np.int64), ("instruction", np.int32), ("paint", np.uint8)])


class Strip(NamedTuple):
    engine: int
    row: int
    wave: int | None
    pieces: list[NDArray[Any]]  # of segments. Each lasts until the next; the last only marks the end


class Track:
    """Its strips can be taken once. After that, `shown_until` tells whether they stop before the capture does."""

    def __init__(self, account: Account) -> None:
        self._account, capture = account, account.capture
        nothing = np.zeros(0, np.int64)
        self._costs = costs_of(capture.kernel, account.stalls) if capture.program else Costs(nothing, nothing, nothing)
        self.shown_until: int | None = None

    def strips(self) -> Iterator[Strip]:
        capture = self._account.capture
        counts = np.bincount(capture.traced_table["engine"], capture.traced_table["count"])
        for engine in capture.traced_engines:
            room = MAX_ISSUES * counts[engine] / counts.sum() if counts.sum() > MAX_ISSUES else np.inf
            yield from self._strips_of(engine, room)

    def _strips_of(self, engine: int, room: float) -> Iterator[Strip]:
        table, origin = self._account.capture.traced_table, self._account.capture.first_cycle(engine)
        waves, units = defaultdict[int, list[NDArray[Any]]](list), defaultdict[Unit, list[NDArray[Any]]](list)
        now = origin
        for entries in self._account.entries(engine):
            if room <= 0 and len(entries.moves):
                self.shown_until = min(self.shown_until or now - origin, now - origin)
                break
            room -= len(entries.moves)
            now = int(entries.moves["cycle"].max(initial=now))
            for wave, segments in self._wave_segments(entries):
                waves[wave].append(segments)
            self._add_unit_segments(entries.moves[executes(entries.moves)], units)
        for wave in sorted(waves):
            last = waves[wave][-1][-1]
            cut = np.array([(last["start"] + 1, NONE, 0)] * bool(last["paint"]), SEGMENT)
            yield Strip(engine, len(_SHOWN_UNITS) + int(table["slot"][wave]), wave, [*waves.pop(wave), cut])
        for unit in list(units):
            yield Strip(engine, _SHOWN_UNITS.index(unit), None, units.pop(unit))

    def _wave_segments(self, entries: Entries) -> Iterator[tuple[int, NDArray[Any]]]:
        """Each move's stalls and then its issue, which lasts until the next move's first stall."""
        moves, parts = entries.moves, entries.parts
        units = np.append(self._costs.unit, len(Unit))[moves["instruction"]]
        units[moves["kind"] == Kind.IMMEDIATE] = Unit.SEQUENCER
        issue_paints = np.where(moves["kind"] == Kind.WAVE_END, 0, _FIRST_UNIT_PAINT + units)
        elapsed = np.append(0, np.cumsum(parts["cycles"]))
        left = elapsed[np.searchsorted(parts["row"], parts["row"], "right")] - elapsed[:-1]
        rows = np.append(parts["row"], np.arange(len(moves)))
        segments = np.empty(len(rows), SEGMENT)
        segments["start"] = np.append(moves["cycle"][parts["row"]] - left, moves["cycle"])
        segments["instruction"] = moves["instruction"][rows]
        segments["paint"] = np.append(FIRST_CAUSE_PAINT + parts["cause"], issue_paints)
        owners = moves["wave"][rows]
        order = np.lexsort((rows, owners))
        waves, firsts = np.unique(owners[order], return_index=True)
        yield from zip(waves.tolist(), map(segments.take, np.split(order, firsts[1:])), strict=False)

    def _add_unit_segments(self, moves: NDArray[Any], units: defaultdict[Unit, list[NDArray[Any]]]) -> None:
        """Busy and idle in turn. A unit takes each instruction at its issue, or as soon after as it is free."""
        for unit in _SHOWN_UNITS:
            if len(own := np.flatnonzero(self._costs.unit[moves["instruction"]] == unit)):
                free = units[unit][-1]["start"][-1] if units[unit] else 0
                issued, busy = np.maximum(moves["cycle"][own], free), self._costs.busy[moves["instruction"][own]]
                work = np.cumsum(busy)
                done = work + np.maximum.accumulate(issued - work + busy)
                breaks = np.flatnonzero(done[:-1] < (done - busy)[1:])
                segments = np.zeros((len(breaks) + 1, 2), SEGMENT)
                segments["start"] = np.column_stack(
                    [(done - busy)[np.append(0, breaks + 1)], done[np.append(breaks, -1)]]
                )
                segments["instruction"], segments["paint"][:, 0] = NONE, _FIRST_UNIT_PAINT + unit
                units[unit].append(segments.ravel())
