"""Every cycle of every traced wave, put down to an issue or to a cause of the stall before it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from emu.timing.accounting.stalls import RUN, Cause, Stalls
from emu.timing.replay.replay import stalls_of
from sqtt import Capture, Kind
from sqtt.errors import warn
from sqtt.scan import NONE

UNEXPLAINED = len(Cause)
CAUSE_LABELS = [*(cause.label for cause in Cause), "unexplained"]
CAUSE_DESCRIPTIONS = [*(cause.description for cause in Cause), "The model gives no reason for a stall here."]

# An issue, or a wave's end. `own` is the cycle of the issue itself: 0 for an end, and where the next issue shares it.
ROW = np.dtype(
    [
        *((name, np.int64) for name in ("cycle", "stall")),
        *((name, np.int32) for name in ("wave", "instruction")),
        ("own", np.uint8),
        ("executes", np.bool_),  # in a unit: it is no wait, no end, and was not skipped for EXEC = 0
    ],
    align=True,
)
PART = np.dtype([("row", np.int64), ("cycles", np.int64), ("cause", np.int64)])
_PLAUSIBLE_FACTOR, _PLAUSIBLE_SLACK = 2, 4
# Waits for what happens outside the SIMD, which may take any time.
_OPEN_ENDED = [Cause.FETCH, Cause.SCALAR_MEMORY, Cause.VECTOR_LOAD, Cause.VECTOR_STORE, Cause.LDS, Cause.BARRIER]


@dataclass(frozen=True)
class Account:
    rows: NDArray[Any]  # ROW records, wave after wave; a wave's `stall` and `own` add up to its lifetime
    firsts: NDArray[np.int64]  # each wave's first row, and then the number of rows
    parts: NDArray[Any]  # PART records in time order; those of a row add up to its `stall`
    inferred: bool
    tallies: NDArray[Any] | None  # these two as in `Stalls`
    barrier_share: float | None
    warnings: list[str]

    def rows_of(self, wave: int) -> NDArray[Any]:
        return self.rows[self.firsts[wave] : self.firsts[wave + 1]]

    def causes_by_instruction(self, count: int) -> NDArray[np.int64]:
        """Cycles as [instruction, cause]. The last row is for the issues whose instruction is unknown."""
        return _by_instruction(self.rows, self.parts, count)

    def cycles_by_instruction(self, count: int) -> NDArray[np.int64]:
        cycles = np.zeros(count + 1, np.int64)
        np.add.at(cycles, self.rows["instruction"], self.rows["stall"] + self.rows["own"])
        return cycles[:count]


def account_of(capture: Capture) -> Account:
    firsts = np.cumsum([0, *(len(wave.issues) + 1 for wave in capture.waves)])
    rows = np.zeros(firsts[-1], ROW)
    for number, wave in enumerate(capture.waves):
        own = rows[firsts[number] : firsts[number + 1]]
        own["wave"], own["cycle"] = number, np.append(wave.issues["cycle"], wave.last_cycle)
        own["instruction"] = np.append(wave.issues["instruction"], wave.closing[-1] if wave.closing else NONE)
        own["executes"][:-1] = wave.issues["kind"] != Kind.IMMEDIATE
        own["own"][:-1] = np.diff(own["cycle"]) > 0
        own["stall"] = own["cycle"] - np.append(wave.start, (own["cycle"] + own["own"])[:-1])
    stalls, warnings = Stalls(np.zeros(0, RUN), inferred=not capture.synthetic), []
    if capture.waves and capture.program:
        try:
            stalls = stalls_of(capture)
        except InputError as error:
            warnings.append(f"stalls are left unexplained, because the capture cannot be replayed: {error}")
            warn(warnings[0])
    count = len(capture.program.instructions) if capture.program else 0
    parts = _merged(_fitted(rows, _parts_of(stalls.runs, firsts), count))
    return Account(rows, firsts, parts, stalls.inferred, stalls.tallies, stalls.barrier_share, warnings)


def _parts_of(runs: NDArray[Any], firsts: NDArray[np.int64]) -> NDArray[Any]:
    parts = np.zeros(len(runs), PART)
    parts["row"], parts["cycles"], parts["cause"] = firsts[runs["wave"]] + runs["issue"], runs["cycles"], runs["cause"]
    return parts[np.argsort(parts["row"], kind="stable")]


def _fitted(rows: NDArray[Any], parts: NDArray[Any], count: int) -> NDArray[Any]:
    """The model's stalls, fitted to the capture's.

    A stall that the model makes too long shrinks in proportion. What the model leaves out goes to the instruction's
    commonest cause if that is open-ended, or if the model stalls it about as long elsewhere; else it is unexplained.
    """
    stall, instruction = rows["stall"], rows["instruction"]
    modelled = np.bincount(parts["row"], parts["cycles"], len(rows)).astype(np.int64)
    if np.array_equal(modelled, stall):
        return parts
    totals, longest = _by_instruction(rows, parts, count), np.zeros(count + 1, np.int64)
    np.maximum.at(longest, instruction, modelled)
    commonest = totals.argmax(axis=1)[instruction]
    plausible = np.isin(commonest, _OPEN_ENDED) | (stall <= _PLAUSIBLE_FACTOR * longest[instruction] + _PLAUSIBLE_SLACK)
    plausible &= (longest[instruction] > 0) & (instruction != NONE)
    short = np.flatnonzero(stall > modelled)
    extra = np.zeros(len(short), PART)
    extra["row"], extra["cycles"] = short, (stall - modelled)[short]
    extra["cause"] = np.where(plausible[short], commonest[short], UNEXPLAINED)
    row = parts["row"]
    until = np.cumsum(parts["cycles"]) - (np.cumsum(modelled) - modelled)[row]
    scale = np.minimum(stall[row] / modelled[row], 1)
    parts["cycles"] = np.rint(until * scale) - np.rint((until - parts["cycles"]) * scale)
    parts = np.concatenate([parts[parts["cycles"] > 0], extra])
    return parts[np.argsort(parts["row"], kind="stable")]


def _merged(parts: NDArray[Any]) -> NDArray[Any]:
    firsts = np.flatnonzero(np.diff(parts["row"] * len(CAUSE_LABELS) + parts["cause"], prepend=NONE))
    merged = parts[firsts]
    merged["cycles"] = np.add.reduceat(parts["cycles"], firsts)
    return merged


def _by_instruction(rows: NDArray[Any], parts: NDArray[Any], count: int) -> NDArray[np.int64]:
    table = np.zeros((count + 1, len(CAUSE_LABELS)), np.int64)
    np.add.at(table, (rows["instruction"][parts["row"]], parts["cause"]), parts["cycles"])
    return table
