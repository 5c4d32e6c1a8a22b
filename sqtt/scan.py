"""The compiled pass that gives each wave its tokens, and each token its instruction, a piece of a stream at a time."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import entry, jit
from sqtt.bits import Words, extract
from sqtt.layout import SPAN, START_KINDS, WAVE32_COUNT_BASE, WAVE_SLOTS, Kind, layout_of
from sqtt.ops import BRANCH_NOT_TAKEN, BRANCH_TAKEN, JUMP, TRAP, TRAP_RETURN, other_simd_ops
from sqtt.route import (
    ACCEPTS_BRANCH,
    ACCEPTS_END,
    ACCEPTS_IMMEDIATE,
    ACCEPTS_INST,
    ACCEPTS_NEW_PC,
    ACCEPTS_TRAP,
    ACCEPTS_VALUINST,
    NONE,
    Route,
)
from sqtt.survey import SLOT_NUMBERS, Survey
from sqtt.tokens import Tokens

__all__ = ["ISSUE", "MOVE", "NONE", "WAVE_ROW", "Scan"]

WAVE_ROW = np.dtype(
    [
        ("start", np.int64),
        ("end", np.int64),  # NONE if the stream does not show it
        ("count", np.int64),  # of its issues
        *[(name, np.uint8) for name in ("engine", "sa", "wgp", "simd", "slot", "threads")],
    ],
    align=True,
)
_ISSUE_FIELDS = [
    ("cycle", np.int64),
    ("instruction", np.int32),  # an index into the program, or NONE
    ("hints", np.int32),  # this many instructions just before it ran without a token
    ("op", np.int16),  # NONE unless the token is an INST
    ("kind", np.uint8),  # INST, VALUINST or IMMEDIATE, which stands for IMM_ONE too
    ("second_half", np.uint8),
]
ISSUE = np.dtype(_ISSUE_FIELDS, align=True)
# An issue or, of kind WAVE_END, the close of a traced wave: at its end, or else at its last issue. It tells enough of
# the move before it that a long wave need not be held whole.
MOVE = np.dtype(
    [
        *_ISSUE_FIELDS,
        ("wave", np.int32),
        ("number", np.int64),  # within its wave
        ("since", np.int64),  # the cycle of the move before it; for the first, the one before the wave's start
        ("before", np.int32),  # that move's instruction
        ("misfit", np.int32),  # the instruction that this token contradicts, or NONE
    ],
    align=True,
)

# A slot of the traced SIMD. `next` is the instruction after its wave's last issue, or NONE once its path is lost.
# `reached` and `taken` index the survey's destinations: the stream has come to the one, and the wave to the other.
_RUNNER = np.dtype(
    [(name, np.int64) for name in ("wave", "next", "before", "since", "misfit", "in_trap", "reached", "taken")]
)
_TALLY = np.dtype([(name, np.int64) for name in ("waves", "moves", "orphans", "misplaced")])
_FIELD_NAMES = ("sa", "wgp", "simd", "slot", "op", "mask", "count", "lost", "second_half")
_FIELDS = np.dtype([(f"{name}_at", SPAN) for name in _FIELD_NAMES], align=True)
_PLACES = 2 * 16 * 4
_ADDRESS_MASK = (1 << 48) - 1
_FIRST_RESTORE, _LAST_RESTORE = 66, 89  # WAVE_START counts that mean a context save or restore
_INST, _VALUINST, _IMMEDIATE, _IMM_ONE = int(Kind.INST), int(Kind.VALUINST), int(Kind.IMMEDIATE), int(Kind.IMM_ONE)
_START, _START_EXT, _END = int(Kind.WAVE_START), int(Kind.WAVE_START_EXT), int(Kind.WAVE_END)
_NEW_PC, _TIMESTAMP = int(Kind.NEW_PC), int(Kind.TIMESTAMP)


class _State(NamedTuple):
    fields: NDArray[Any]
    other_simd: NDArray[np.bool_]
    traced: int
    route: Route
    destinations: NDArray[np.int64]
    live: NDArray[np.int64]  # [place, slot]: a row of `waves`
    runners: NDArray[Any]
    waves: NDArray[Any]
    tally: NDArray[Any]


class Scan:
    """One pass through a stream. Its properties are complete at its end."""

    def __init__(self, survey: Survey, route: Route) -> None:
        sa, wgp, simd = survey.traced
        runners = np.zeros(SLOT_NUMBERS, _RUNNER)
        runners["wave"], runners["next"] = NONE, NONE
        runners["reached"] = runners["taken"] = survey.first_destinations
        self._state = _State(
            fields=_fields(survey.generation),
            other_simd=other_simd_ops(survey.generation),
            traced=(sa * 16 + wgp) * 4 + simd,
            route=route,
            destinations=survey.destinations,
            live=np.full((_PLACES, SLOT_NUMBERS), NONE),
            runners=runners,
            waves=np.zeros(survey.counts[list(START_KINDS)].sum(), WAVE_ROW),
            tally=np.zeros(1, _TALLY),
        )

    @property
    def waves(self) -> NDArray[Any]:
        return self._state.waves[: self._state.tally["waves"][0]]

    @property
    def misplaced(self) -> int:
        """Wave starts that name a slot which no SIMD has."""
        return int(self._state.tally["misplaced"][0])

    @property
    def orphans(self) -> int:
        """Issues of no known wave."""
        return int(self._state.tally["orphans"][0])

    def follow(self, pieces: Iterable[Tokens]) -> Iterator[tuple[Tokens, NDArray[Any]]]:
        """Each piece with its MOVE records in time order, whose `wave` is a row of `waves`."""
        remaining = iter(pieces)
        piece = next(remaining, None)
        while piece is not None:
            following = next(remaining, None)
            moves = np.empty(len(piece) + WAVE_SLOTS * np.count_nonzero(piece.kind == _IMMEDIATE) + SLOT_NUMBERS, MOVE)
            yield piece, moves[: _scan(self._state, piece.kind, piece.cycle, piece.bits, following is None, moves)]
            piece = following


@cache
def _fields(generation: int) -> NDArray[Any]:
    fields = np.zeros(len(Kind), _FIELDS)
    for name in _FIELD_NAMES:
        fields[f"{name}_at"] = layout_of(generation).spans(name)
    return fields


@entry
def _scan(
    state: _State, kinds: NDArray[np.uint8], cycles: NDArray[np.int64], words: Words, is_last: int, moves: NDArray[Any]
) -> int:
    state.tally[0].moves = 0
    for index in range(len(kinds)):
        kind, bits, cycle = int(kinds[index]), words[index], cycles[index]
        fields = state.fields[kind]
        runner = state.runners[extract(bits, fields.slot_at)]
        if kind in (_INST, _VALUINST, _IMM_ONE):
            op = extract(bits, fields.op_at) if kind == _INST else NONE
            if kind != _INST or not state.other_simd[op]:
                half = extract(bits, fields.second_half_at)
                _issue(state, runner, moves, cycle, _IMMEDIATE if kind == _IMM_ONE else kind, op, half)
        elif kind == _IMMEDIATE:
            for slot in range(WAVE_SLOTS):
                if extract(bits, fields.mask_at) >> slot & 1:
                    _issue(state, state.runners[slot], moves, cycle, _IMMEDIATE, NONE, 0)
        elif kind in (_START, _START_EXT, _END):
            _start_or_end(state, moves, kind, bits, cycle)
        elif kind == _NEW_PC:
            if runner.reached == runner.taken:  # no jump has looked ahead to it
                _jump(state, runner, NONE)
            runner.reached += 1
        elif kind == _TIMESTAMP and extract(bits, fields.lost_at):
            for slot in range(SLOT_NUMBERS):
                state.runners[slot].next, state.runners[slot].in_trap = NONE, False
    for slot in range(SLOT_NUMBERS if is_last else 0):
        _close(state, state.runners[slot], moves, NONE)
    return int(state.tally[0].moves)


@jit
def _start_or_end(state: _State, moves: NDArray[Any], kind: int, bits: Any, cycle: int) -> None:
    fields, tally = state.fields[kind], state.tally[0]
    sa, wgp, simd = extract(bits, fields.sa_at), extract(bits, fields.wgp_at), extract(bits, fields.simd_at)
    place, slot = (sa * 16 + wgp) * 4 + simd, extract(bits, fields.slot_at)
    if slot >= WAVE_SLOTS:
        tally.misplaced += kind != _END
        return
    runner = state.runners[slot]
    if place == state.traced:
        _close(state, runner, moves, cycle if kind == _END else NONE)
    if kind == _END:
        if state.live[place, slot] != NONE:
            state.waves[state.live[place, slot]].end = cycle
        state.live[place, slot] = NONE
        return
    wave, count = state.waves[tally.waves], extract(bits, fields.count_at)
    wave.sa, wave.wgp, wave.simd, wave.slot, wave.start, wave.end = sa, wgp, simd, slot, cycle, NONE
    wave.threads = count - WAVE32_COUNT_BASE if count > WAVE32_COUNT_BASE else count
    state.live[place, slot] = tally.waves
    if place == state.traced:
        runner.wave, runner.before, runner.since, runner.misfit = tally.waves, NONE, cycle - 1, NONE
        runner.next = NONE if _FIRST_RESTORE <= count <= _LAST_RESTORE else state.route.entry
        runner.reached += 1
        runner.taken, runner.in_trap = runner.reached, False
    tally.waves += 1


@jit
def _close(state: _State, runner: Any, moves: NDArray[Any], end: int) -> None:
    if runner.wave != NONE and state.waves[runner.wave].count:
        if end == NONE or runner.in_trap:
            runner.next = NONE
        _move(state, runner, moves, runner.since if end == NONE else end, _END, ACCEPTS_END)
    runner.wave, runner.next = NONE, NONE


@jit
def _issue(state: _State, runner: Any, moves: NDArray[Any], cycle: int, kind: int, op: int, second_half: int) -> None:
    """A trap handler's tokens are not the kernel's, and nor is the trap itself unless `s_trap` caused it."""
    if runner.wave == NONE:
        state.tally[0].orphans += 1
        return
    if runner.in_trap:
        runner.in_trap = op != TRAP_RETURN
        if op in (JUMP, TRAP_RETURN):
            _jump(state, runner, NONE)
        return
    waypoints, runner.in_trap = state.route.waypoints, op == TRAP
    if op == TRAP:
        due = _due(state.route, runner)
        if due == NONE or not waypoints[due].accepts & ACCEPTS_TRAP:
            return
    if kind == _INST:
        token = ACCEPTS_BRANCH if op in (BRANCH_TAKEN, BRANCH_NOT_TAKEN) else ACCEPTS_INST
    else:
        token = ACCEPTS_VALUINST if kind == _VALUINST else ACCEPTS_IMMEDIATE
    move = _move(state, runner, moves, cycle, kind, token)
    move.op, move.second_half = op, second_half
    state.waves[runner.wave].count += 1
    if move.instruction != NONE:
        waypoint = waypoints[move.instruction]
        runner.next = waypoint.target if op in (BRANCH_TAKEN, JUMP) else waypoint.next
        if waypoint.accepts & ACCEPTS_NEW_PC:
            runner.next = move.instruction
            if not _jump(state, runner, waypoint.target):
                runner.next = waypoint.target


@jit
def _due(route: Route, runner: Any) -> int:
    """The wave's next instruction that gives a token."""
    index = int(runner.next)
    while index != NONE and route.waypoints[index].accepts == 0:
        index = int(route.waypoints[index].next)
    return index


@jit
def _move(state: _State, runner: Any, moves: NDArray[Any], cycle: int, kind: int, token: int) -> Any:
    """Add the move of a token. If the instruction that is due cannot give such a token, the wave's path is lost."""
    index, move = _due(state.route, runner), moves[state.tally[0].moves]
    if runner.next != NONE and (index == NONE or not state.route.waypoints[index].accepts & token):
        runner.misfit, runner.next, index = runner.next if index == NONE else index, NONE, NONE
    move.cycle, move.instruction, move.hints, move.kind = cycle, index, index - runner.next, kind
    move.wave, move.number, move.op, move.second_half = runner.wave, state.waves[runner.wave].count, NONE, 0
    move.since, move.before, move.misfit = runner.since, runner.before, runner.misfit
    runner.since, runner.before, runner.misfit = cycle, index, NONE
    state.tally[0].moves += 1
    return move


@jit
def _jump(state: _State, runner: Any, expected: int) -> bool:
    """Take the wave's next NEW_PC, if there is one. A call takes none but its own, to instruction `expected`."""
    waypoints, destination = state.route.waypoints, state.destinations[runner.taken]
    address = (destination - state.route.load_base) & _ADDRESS_MASK
    if destination == NONE or (expected != NONE and waypoints[expected].address != address):
        return False
    runner.taken += 1
    if runner.next != NONE and not runner.in_trap:
        low, high = 0, len(waypoints) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if waypoints[middle].address < address else (low, middle)
        if waypoints[low].address == address:
            runner.next = low
        else:
            runner.misfit, runner.next = runner.next, NONE
    return True
