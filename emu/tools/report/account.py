"""Every cycle of every traced wave, put down to an issue or to a cause of the stall before it, a piece at a time."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from emu.timing.accounting.stalls import RUN, Cause, Stalls
from emu.tools.replay.stalls import stalls_of
from isa.classes import Unit, class_of
from sqtt import Capture, Kind, Tokens
from sqtt.errors import warn
from sqtt.scan import NONE

UNEXPLAINED = len(Cause)
CAUSE_LABELS = [*(cause.label for cause in Cause), "unexplained"]
CAUSE_DESCRIPTIONS = [*(cause.description for cause in Cause), "The model gives no reason for a stall here."]

PART = np.dtype([("row", np.int64), ("cycles", np.int64), ("cause", np.int64)])
_PLAUSIBLE_FACTOR, _PLAUSIBLE_SLACK = 2, 4
# Waits for what happens outside the SIMD, which may take any time.
_OPEN_ENDED = [Cause.FETCH, Cause.SCALAR_MEMORY, Cause.VECTOR_LOAD, Cause.VECTOR_STORE, Cause.LDS, Cause.BARRIER]


class Entries(NamedTuple):
    """A piece of one stream, explained."""

    tokens: Tokens
    moves: NDArray[Any]  # MOVE records in time order
    parts: NDArray[Any]  # PART records, by row of `moves` and then in time order; a row's add up to its stall


class _Habits(NamedTuple):
    """How the model stalls each instruction. The last entry is for unknown ones."""

    commonest: NDArray[np.int64]
    longest: NDArray[np.int64]


def labelled(causes: NDArray[np.int64]) -> dict[str, int]:
    """Cycles by cause, largest first."""
    return {
        CAUSE_LABELS[cause]: int(causes[cause])
        for cause in sorted(np.flatnonzero(causes), key=lambda each: -causes[each])
    }


def stall_of(moves: NDArray[Any]) -> NDArray[np.int64]:
    """The cycles before each move in which its wave did not issue."""
    stall: NDArray[np.int64] = np.maximum(moves["cycle"] - moves["since"] - 1, 0)
    return stall


def executes(moves: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether it runs in a unit: it is a known instruction, no wait, no end, and was not skipped for EXEC = 0."""
    kind = moves["kind"]
    runs: NDArray[np.bool_] = (kind != Kind.IMMEDIATE) & (kind != Kind.WAVE_END) & (moves["instruction"] != NONE)
    return runs


class Account:
    def __init__(self, capture: Capture) -> None:
        self.capture, self.warnings = capture, list[str]()
        self.instructions = capture.program.instructions if capture.program else ()
        self.stalls = Stalls(lambda: iter(()), inferred=not capture.synthetic)
        if len(capture.traced_table) and capture.program:
            try:
                self.stalls = stalls_of(capture)
            except InputError as error:
                self.warnings.append(f"stalls are left unexplained, because the capture cannot be replayed: {error}")
        if self.stalls.replayed_share < 1:
            self.warnings.append(
                f"the capture is large, so only the first {self.stalls.replayed_share:.1%} of its issues are replayed; "
                "a later stall gets the cause that its instruction had most in those"
            )
        for warning in self.warnings:
            warn(warning)

    def entries(self, engine: int) -> Iterator[Entries]:
        has_stored = np.zeros(len(self.capture.traced_table), np.bool_)
        for tokens, moves, parts in self._modelled(engine):
            has_stored[moves["wave"][self._is_store[moves["instruction"]]]] = True
            stall, modelled = stall_of(moves), np.bincount(parts["row"], parts["cycles"], len(moves)).astype(np.int64)
            if not np.array_equal(modelled, stall):
                drains = (moves["kind"] == Kind.WAVE_END) & has_stored[moves["wave"]]
                usual = np.where(drains, Cause.VECTOR_STORE, self._usual_causes(moves["instruction"], stall))
                parts = _fitted(parts, modelled, stall, usual)
            yield Entries(tokens, moves, _merged(parts))

    @cached_property
    def _is_store(self) -> NDArray[np.bool_]:
        """A wave ends only when these are acknowledged, which a replay with the capture's memory does not model."""
        stores = ("store" in each.opcode.traits and class_of(each).unit is Unit.VMEM for each in self.instructions)
        return np.array([*stores, False])

    def _usual_causes(self, instruction: NDArray[np.int32], stall: NDArray[np.int64]) -> NDArray[np.int64]:
        """An instruction's commonest cause if that is open-ended, or if the model stalls it about as long elsewhere."""
        commonest, longest = self._habits.commonest[instruction], self._habits.longest[instruction]
        plausible = np.isin(commonest, _OPEN_ENDED) | (stall <= _PLAUSIBLE_FACTOR * longest + _PLAUSIBLE_SLACK)
        return np.where(plausible & (longest > 0) & (instruction != NONE), commonest, UNEXPLAINED)

    @cached_property
    def _habits(self) -> _Habits:
        totals = np.zeros((len(self.instructions) + 1, len(CAUSE_LABELS)), np.int64)
        longest = np.zeros(len(totals), np.int64)
        for engine in self.capture.traced_engines:
            for _, moves, parts in self._modelled(engine):
                instruction = moves["instruction"][parts["row"]]
                np.add.at(totals, (instruction, parts["cause"]), parts["cycles"])
                modelled = np.bincount(parts["row"], parts["cycles"]).astype(np.int64)
                np.maximum.at(longest, instruction, modelled[parts["row"]])
        return _Habits(totals.argmax(axis=1), longest)

    def _modelled(self, engine: int) -> Iterator[Entries]:
        """With the model's stalls as they are. Those come in time order too, so few of them wait for their piece."""
        own = self.capture.traced_table["engine"] == engine
        blocks, waiting = (block[own[block["wave"]]] for block in self.stalls.blocks()), np.zeros(0, RUN)
        for _, tokens, moves in self.capture.follow(engine):
            finder, wanted = _RowFinder(moves), int(stall_of(moves).sum())
            runs, rows = [waiting], [finder.rows_of(waiting)]
            while (wanted := wanted - int(runs[-1]["cycles"][rows[-1] != NONE].sum())) > 0:
                if (block := next(blocks, None)) is None:
                    break
                runs.append(block)
                rows.append(finder.rows_of(block))
            run, row = np.concatenate(runs), np.concatenate(rows)
            due = np.flatnonzero(row != NONE)
            due, waiting = due[np.argsort(row[due], kind="stable")], run[row == NONE]
            parts = np.empty(len(due), PART)
            parts["row"], parts["cycles"], parts["cause"] = row[due], run["cycles"][due], run["cause"][due]
            yield Entries(tokens, moves, parts)


class _RowFinder:
    """Finds a wave's nth move in a piece."""

    def __init__(self, moves: NDArray[Any]) -> None:
        self._order = np.append(np.argsort(moves["wave"], kind="stable"), NONE)
        waves = moves["wave"][self._order[:-1]]
        firsts = np.flatnonzero(np.diff(waves, prepend=NONE))
        self._waves, self._firsts = (
            np.append(waves[firsts], np.iinfo(np.int32).max),
            np.append(firsts, [len(moves)] * 2),
        )
        self._numbers = np.append(moves["number"][self._order[firsts]], 0)

    def rows_of(self, runs: NDArray[Any]) -> NDArray[np.int64]:
        """NONE for a run of another piece."""
        wave = np.searchsorted(self._waves, runs["wave"])
        place = self._firsts[wave] + runs["issue"] - self._numbers[wave]
        found = (self._waves[wave] == runs["wave"]) & (place >= self._firsts[wave]) & (place < self._firsts[wave + 1])
        return self._order[np.where(found, place, NONE)]


def _fitted(
    parts: NDArray[Any], modelled: NDArray[np.int64], stall: NDArray[np.int64], usual: NDArray[np.int64]
) -> NDArray[Any]:
    """A stall that the model makes too long shrinks in proportion. What it leaves out goes to the usual cause."""
    short = np.flatnonzero(stall > modelled)
    extra = np.zeros(len(short), PART)
    extra["row"], extra["cycles"], extra["cause"] = short, (stall - modelled)[short], usual[short]
    row = parts["row"]
    until = np.cumsum(parts["cycles"]) - (np.cumsum(modelled) - modelled)[row]
    scale = np.minimum(stall[row] / modelled[row], 1)
    parts["cycles"] = np.rint(until * scale) - np.rint((until - parts["cycles"]) * scale)
    parts = np.concatenate([parts[parts["cycles"] > 0], extra])
    return parts.take(np.argsort(parts["row"], kind="stable"))


def _merged(parts: NDArray[Any]) -> NDArray[Any]:
    firsts = np.flatnonzero(np.diff(parts["row"] * len(CAUSE_LABELS) + parts["cause"], prepend=NONE))
    merged = parts.take(firsts)
    merged["cycles"] = np.add.reduceat(parts["cycles"], firsts)
    return merged
