"""The compiled pass that gives each wave its tokens, and each token its instruction."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import entry, jit
from sqtt.bits import Words, extract
from sqtt.layout import SPAN, WAVE32_COUNT_BASE, Kind
from sqtt.ops import BRANCH_NOT_TAKEN, BRANCH_TAKEN, JUMP, other_simd_ops
from sqtt.tokens import Tokens

NONE = -1

WAVE = np.dtype(
    [
        ("start", np.int64),
        ("end", np.int64),  # NONE if the stream does not show it
        ("first", np.int64),  # its rows among the stream's issues
        ("count", np.int64),
        ("next", np.int64),  # the instruction after its last issue, or NONE once its path is lost
        ("astray_at", np.int64),  # the instruction that a token contradicted, or NONE
        *[(name, np.uint8) for name in ("engine", "sa", "wgp", "simd", "slot", "threads")],
    ],
    align=True,
)
ISSUE = np.dtype(
    [
        ("cycle", np.int64),
        ("instruction", np.int32),  # an index into the program, or NONE
        ("hints", np.int32),  # this many instructions just before it ran without a token
        ("op", np.int16),  # NONE unless the token is an INST
        ("kind", np.uint8),  # INST, VALUINST or IMMEDIATE, which stands for IMM_ONE too
        ("second_half", np.uint8),
    ],
    align=True,
)
# An instruction, as far as following a wave goes. `accepts` is a set of the bits below; a hint has none.
WAYPOINT = np.dtype([("address", np.int64), ("next", np.int32), ("target", np.int32), ("accepts", np.int64)])
ACCEPTS_BRANCH, ACCEPTS_INST, ACCEPTS_VALUINST, ACCEPTS_IMMEDIATE, ACCEPTS_END = 1, 2, 4, 8, 16

_FIELD_NAMES = ("sa", "wgp", "simd", "slot", "op", "mask", "pc", "count", "lost", "second_half")
_FIELDS = np.dtype([(f"{name}_at", SPAN) for name in _FIELD_NAMES], align=True)
_SLOTS, _PLACES = 32, 2 * 16 * 4
_FIRST_RESTORE, _LAST_RESTORE = 66, 89  # WAVE_START counts that mean a context save or restore
_INST, _VALUINST, _IMMEDIATE, _IMM_ONE = int(Kind.INST), int(Kind.VALUINST), int(Kind.IMMEDIATE), int(Kind.IMM_ONE)
_START, _START_EXT, _END = int(Kind.WAVE_START), int(Kind.WAVE_START_EXT), int(Kind.WAVE_END)
_NEW_PC, _TIMESTAMP = int(Kind.NEW_PC), int(Kind.TIMESTAMP)


class Route(NamedTuple):
    """A program, as far as following a wave goes."""

    waypoints: NDArray[Any]
    entry: int
    load_base: int


NO_ROUTE = Route(np.zeros(0, WAYPOINT), NONE, 0)


class _Stream(NamedTuple):
    kinds: NDArray[np.uint8]
    cycles: NDArray[np.int64]
    bits: Words
    fields: NDArray[Any]
    other_simd: NDArray[np.bool_]
    traced: int


def scan(tokens: Tokens, route: Route) -> tuple[NDArray[Any], NDArray[Any], int]:
    """The stream's WAVE records, its ISSUE records wave after wave, and how many issues belong to no wave."""
    fields = np.zeros(len(Kind), _FIELDS)
    for name in _FIELD_NAMES:
        fields[f"{name}_at"] = tokens.layout.spans(name)
    sa, wgp, simd = tokens.traced
    traced = (sa * 16 + wgp) * 4 + simd
    stream = _Stream(tokens.kind, tokens.cycle, tokens.bits, fields, other_simd_ops(tokens.generation), traced)
    waves = np.zeros(np.count_nonzero((tokens.kind == _START) | (tokens.kind == _START_EXT)), WAVE)
    # Once to count each wave's rows, and once to fill them in.
    orphans = _scan(stream, NO_ROUTE, np.full((_PLACES, _SLOTS), NONE), waves, np.zeros(0, ISSUE))
    waves["first"] = np.cumsum(waves["count"]) - waves["count"]
    issues = np.zeros(waves["count"].sum(), ISSUE)
    if len(issues):
        _scan(stream, route, np.full((_PLACES, _SLOTS), NONE), waves, issues)
    return waves, issues, orphans


@entry
def _scan(stream: _Stream, route: Route, live: NDArray[np.int64], waves: NDArray[Any], issues: NDArray[Any]) -> int:
    started = orphans = 0
    here = live[stream.traced]
    for index in range(len(stream.kinds)):
        kind, bits, cycle = int(stream.kinds[index]), stream.bits[index], stream.cycles[index]
        fields = stream.fields[kind]
        slot = extract(bits, fields.slot_at)
        if kind in (_INST, _VALUINST, _IMM_ONE):
            op = extract(bits, fields.op_at) if kind == _INST else NONE
            if kind == _INST and stream.other_simd[op]:
                continue
            if here[slot] == NONE:
                orphans += 1
                continue
            half = extract(bits, fields.second_half_at)
            _issue(route, waves[here[slot]], issues, cycle, _IMMEDIATE if kind == _IMM_ONE else kind, op, half)
        elif kind == _IMMEDIATE:
            mask = extract(bits, fields.mask_at)
            for member in range(16):
                if mask >> member & 1:
                    if here[member] == NONE:
                        orphans += 1
                    else:
                        _issue(route, waves[here[member]], issues, cycle, _IMMEDIATE, NONE, 0)
        elif kind in (_START, _START_EXT, _END):
            sa, wgp, simd = extract(bits, fields.sa_at), extract(bits, fields.wgp_at), extract(bits, fields.simd_at)
            slots = live[(sa * 16 + wgp) * 4 + simd]
            if kind != _END:
                wave, count = waves[started], extract(bits, fields.count_at)
                wave.sa, wave.wgp, wave.simd, wave.slot = sa, wgp, simd, slot
                wave.start, wave.end, wave.count, wave.astray_at = cycle, NONE, 0, NONE
                wave.threads = count - WAVE32_COUNT_BASE if count > WAVE32_COUNT_BASE else count
                wave.next = NONE if _FIRST_RESTORE <= count <= _LAST_RESTORE else route.entry
                slots[slot] = started
                started += 1
            elif slots[slot] != NONE:
                waves[slots[slot]].end = cycle
                if waves[slots[slot]].count:
                    _advance(route, waves[slots[slot]], ACCEPTS_END)
                slots[slot] = NONE
        elif kind == _NEW_PC and here[slot] != NONE and waves[here[slot]].astray_at == NONE:
            _jump(route, waves[here[slot]], issues, extract(bits, fields.pc_at) * 4 - route.load_base)
        elif kind == _TIMESTAMP and extract(bits, fields.lost_at):
            for member in range(_SLOTS):
                if here[member] != NONE:
                    waves[here[member]].next = NONE
    return orphans


@jit
def _advance(route: Route, wave: Any, token: int) -> int:
    """The instruction that a wave's next token stands for. If it cannot give such a token, the wave is astray."""
    index = int(wave.next)
    while index != NONE and route.waypoints[index].accepts == 0:
        index = int(route.waypoints[index].next)
    if wave.next != NONE and (index == NONE or not route.waypoints[index].accepts & token):
        wave.astray_at, wave.next = wave.next if index == NONE else index, NONE
        return NONE
    return index


@jit
def _issue(route: Route, wave: Any, issues: NDArray[Any], cycle: int, kind: int, op: int, second_half: int) -> None:
    wave.count += 1
    if len(issues) == 0:
        return
    if kind == _INST:
        token = ACCEPTS_BRANCH if op in (BRANCH_TAKEN, BRANCH_NOT_TAKEN) else ACCEPTS_INST
    else:
        token = ACCEPTS_VALUINST if kind == _VALUINST else ACCEPTS_IMMEDIATE
    index, row = _advance(route, wave, token), issues[wave.first + wave.count - 1]
    row.cycle, row.instruction, row.op, row.kind, row.second_half = cycle, index, op, kind, second_half
    if index != NONE:
        row.hints = index - wave.next
        waypoint = route.waypoints[index]
        wave.next = waypoint.target if op in (BRANCH_TAKEN, JUMP) else waypoint.next


@jit
def _jump(route: Route, wave: Any, issues: NDArray[Any], address: int) -> None:
    """Go where a NEW_PC token says, if the wave's path is known up to the jump."""
    if len(issues) == 0 or wave.count == 0 or issues[wave.first + wave.count - 1].instruction == NONE:
        return
    low, high = 0, len(route.waypoints) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if route.waypoints[middle].address < address else (low, middle)
    if route.waypoints[low].address == address:
        wave.next = low
    else:
        wave.astray_at, wave.next = issues[wave.first + wave.count - 1].instruction, NONE
