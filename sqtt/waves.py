"""The waves of one stream, and what is wrong with it."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isa.kernel import Program
from sqtt.layout import Kind, Place
from sqtt.route import NO_ROUTE, NONE, Route, route_of
from sqtt.scan import ISSUE, Scan
from sqtt.survey import Survey, survey_of
from sqtt.tokens import Tokens

# What the hardware can be told to leave out although it moves a wave on, likeliest first.
_IMMEDIATES, _VALU = (Kind.IMMEDIATE, Kind.IMM_ONE), (Kind.VALUINST,)
_EXCLUSIONS = (_IMMEDIATES, _VALU, _IMMEDIATES + _VALU)

Pieces = Callable[[], Iterator[Tokens]]


@dataclass(frozen=True, eq=False)
class Wave:
    """A wave whose instructions were traced.

    `issues` has a record for each issue token: its `cycle`; the `instruction`, as an index into the kernel's program
    (-1 if unknown); how many `hints` without a token ran just before it; the token's `kind`; and INST's `op` (else -1).
    """

    engine: int
    place: Place
    slot: int
    start: int
    end: int | None  # None if the trace stops first
    issues: NDArray[Any]
    closing: range  # the instructions after the last issue, up to `s_endpgm`; empty unless the whole path is known
    misfit: int | None = None  # the instruction that a token contradicted, so that the rest of its path is unknown

    @property
    def last_cycle(self) -> int:
        """Its end or, if the trace stops first, its last issue."""
        return int(self.issues["cycle"][-1]) if self.end is None else self.end

    def path(self) -> NDArray[np.int32]:
        """Every instruction that the wave is known to have run, in order, those without a token too."""
        known = self.issues[self.issues["instruction"] != NONE]
        lengths = known["hints"].astype(np.int64) + 1
        steps = np.repeat(known["instruction"] - np.cumsum(lengths) + 1, lengths) + np.arange(lengths.sum())
        return np.concatenate([steps, np.asarray(self.closing, np.int64)]).astype(np.int32)

    def __repr__(self) -> str:
        return f"<wave of SE {self.engine}, slot {self.slot}: {len(self.issues):,} issues, {self.start} to {self.end}>"


class Piece(NamedTuple):
    """A stretch of one stream."""

    engine: int
    tokens: Tokens
    moves: NDArray[Any]  # MOVE records in time order. `wave` counts the traced waves, as `Capture.waves` does


@dataclass(frozen=True)
class StreamWaves:
    """A stream's waves without their issues, which are found again whenever they are wanted."""

    engine: int
    pieces: Pieces
    survey: Survey
    route: Route
    table: NDArray[Any]  # WAVE_ROW records, the untraced waves too
    closes: NDArray[Any]  # the closing MOVE of each traced wave
    misfits: NDArray[Any]  # the MOVE records that contradict the code
    orphans: int
    misplaced: int

    @property
    def first_cycle(self) -> int:
        return int(self.table["start"][0]) if len(self.table) else 0

    @property
    def last_cycle(self) -> int:
        return max(int(each.max(initial=0)) for each in (self.table["start"], self.table["end"], self.closes["cycle"]))

    def follow(self, first_wave: int = 0) -> Iterator[Piece]:
        rows = self.closes["wave"].copy()
        for tokens, moves in Scan(self.survey, self.route).follow(self.pieces()) if len(rows) else ():
            moves["wave"] = first_wave + np.searchsorted(rows, moves["wave"])
            yield Piece(self.engine, tokens, moves)

    def traced_table(self) -> NDArray[Any]:
        table: NDArray[Any] = self.table[self.closes["wave"]]
        table["end"] = self.closes["cycle"]
        return table

    def traced(self) -> list[Wave]:
        """With all their issues."""
        bounds = np.append(0, np.cumsum(self.closes["number"] + 1))
        issues = np.zeros(bounds[-1], ISSUE)
        for _, _, moves in self.follow():
            places = bounds[moves["wave"]] + moves["number"]
            for name in ISSUE.names or ():
                issues[name][places] = moves[name]
        misfits = dict(self.misfits[["wave", "misfit"]].tolist())
        lives = self.table[self.closes["wave"]][["slot", "start", "end"]].tolist()
        closes = self.closes[["wave", "instruction", "hints"]].tolist()
        return [
            Wave(
                self.engine,
                self.survey.traced,
                slot,
                start,
                None if end == NONE else end,
                issues[first : stop - 1],
                range(0) if last == NONE else range(last - hints, last + 1),
                misfits.get(row),
            )
            for (slot, start, end), (row, last, hints), first, stop in zip(
                lives, closes, bounds, bounds[1:], strict=False
            )
        ]

    def problems(self, *, is_replay: bool) -> Iterator[str]:
        """The replay of a wave that was cut off ends where the cut was, which says nothing against the code."""
        survey = self.survey
        misfits = self.misfits[self.misfits["kind"] != Kind.WAVE_END] if is_replay else self.misfits
        if not survey.counts.any():
            yield "it is cut short inside its header" if survey.tail_bytes else "it is empty"
        if survey.unreadable:
            unread = f"its last {survey.tail_bytes:,} bytes are unread"
            yield f"no known token follows cycle {survey.last_cycle:,}, so {unread}"
        if survey.lost_at is not None:
            yield (
                f"the hardware lost packets, first at cycle {survey.lost_at:,}; "
                "the later instructions of the waves then running are unknown"
            )
        if unfinished := np.count_nonzero(self.table["end"] == NONE):
            cause = "it is cut short, as when the trace buffer fills: " if survey.lost_at is None else ""
            yield f"{cause}{unfinished:,} of its {len(self.table):,} waves have no end"
        if self.misplaced:
            yield f"it is damaged: {self.misplaced:,} wave starts are left out, because no SIMD has their slot"
        if self.orphans:
            yield f"{self.orphans:,} issue tokens are left out, because it does not show their wave's start"
        if len(misfits):
            address = self.route.waypoints["address"][misfits["misfit"][0]]
            yield (
                f"the tokens of {len(misfits):,} waves do not fit the code, first at {address:#x}; "
                "is it the kernel that was traced?"
            )


def read_waves(engine: int, pieces: Pieces, program: Program | None, load_base: int) -> StreamWaves:
    """Follow each traced wave through `program`, if there is one."""
    survey = survey_of(pieces())

    def attempt(excluded: Collection[Kind]) -> StreamWaves:
        route = route_of(program, load_base, excluded, survey.shows_barrier_waits) if program else NO_ROUTE
        scan = Scan(survey, route)
        notable = np.concatenate(
            [moves[(moves["kind"] == Kind.WAVE_END) | (moves["misfit"] != NONE)] for _, moves in scan.follow(pieces())]
        )
        scan.waves["engine"] = engine
        closes, misfits = notable[notable["kind"] == Kind.WAVE_END], notable[notable["misfit"] != NONE]
        if (scan.waves["end"] == NONE).any():  # the last token before a cut may be half written, and filled with zeros
            misfits = misfits[misfits["cycle"] < survey.last_cycle]
        closes = closes[np.argsort(closes["wave"])]
        return StreamWaves(engine, pieces, survey, route, scan.waves, closes, misfits, scan.orphans, scan.misplaced)

    plain = attempt(())
    retries = (attempt(kinds) for kinds in _EXCLUSIONS if len(plain.misfits) and not survey.counts[list(kinds)].any())
    return next((retry for retry in retries if not len(retry.misfits)), plain)
