"""A capture's waves as a path source, and the few of its cycles that a replay may use."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit.records import Array
from emu.paths import BRANCH_TAKEN, EXEC_ZERO, FREE, SKIPPED, STEP, Paths, SourceCall
from emu.timing.core.gates import clause_length
from emu.timing.core.neighbour import NeighbourIssue
from emu.timing.core.operations import NO_LIMIT, Action, Gate, Operation
from isa.classes import Counter, Unit
from sqtt import ops
from sqtt.layout import Kind
from sqtt.tokens import Tokens
from sqtt.waves import Wave

_RING = 512


class RecordedPath(NamedTuple):
    """One wave's path."""

    steps: NDArray[Any]
    anchors: NDArray[np.int64]  # for each step, the capture's cycle or 0


def recording_of(wave: Wave, operations: Array[Operation], *, anchored: bool) -> RecordedPath:
    """A path that the trace does not show to its end is closed with an s_endpgm."""
    path = wave.path()
    if len(path) == 0 or operations["action"][path[-1]] != Action.END:
        path = np.append(path, np.flatnonzero(operations["action"] == Action.END)[-1:])
    issues = wave.issues[wave.issues["instruction"] >= 0]
    issued = np.cumsum(issues["hints"] + 1) - 1
    steps, anchors = np.zeros(len(path), STEP), np.zeros(len(path), np.int64)
    steps["instruction"] = path
    skipped = (issues["kind"] == Kind.IMMEDIATE) & (operations["skippable"][issues["instruction"]] != 0)
    steps["flags"][issued] = skipped * (EXEC_ZERO | SKIPPED) | (issues["op"] == ops.BRANCH_TAKEN) * BRANCH_TAKEN
    if anchored and len(issues):
        outside = _waits_for_memory(operations, steps)[issued]
        outside[0] = True
        barriers = np.flatnonzero(np.isin(operations["action"][path], (Action.BARRIER, Action.BARRIER_WAIT)))
        released = np.searchsorted(issued, barriers, side="right")
        outside[released[released < len(issued)]] = True
        anchors[issued[outside]] = issues["cycle"][outside]
    return RecordedPath(steps, anchors)


def _waits_for_memory(operations: Array[Operation], steps: NDArray[Any]) -> NDArray[np.bool_]:
    """By step: whether it is a wait that is the first to cover some scalar or vector memory access."""
    path, found = steps["instruction"], np.zeros(len(steps), np.bool_)
    for counter in Counter:
        limits = operations["limits"][:, counter][path]
        waits = np.flatnonzero(limits != NO_LIMIT)
        counts = (operations["counters"] == counter).any(axis=1)[path] & (steps["flags"] & SKIPPED == 0)
        covered = np.maximum.accumulate(np.maximum(np.cumsum(counts)[waits] - limits[waits], 0))
        in_memory = np.append(0, np.cumsum(operations["unit"][path[counts]] != Unit.LDS))
        found[waits] |= np.diff(in_memory[covered], prepend=0) > 0
    return found


def neighbour_issues(tokens: Tokens, operations: Array[Operation]) -> Array[NeighbourIssue]:
    """What the traced SIMD's neighbour sent down their shared path."""
    inst = tokens.of(Kind.INST)
    sent = ops.other_simd_ops(tokens.generation)[inst.field("op")]
    entries = NeighbourIssue.array(int(sent.sum()))
    entries["issued"], entries["op"] = inst.cycle[sent], inst.field("op")[sent]
    for op in np.unique(entries["op"]).tolist():
        meaning, chosen = ops.inst_op(tokens.generation, op), entries["op"] == op
        entries["transfers"][chosen], entries["is_lds"][chosen] = meaning.cycles, op in ops.OTHER_SIMD_LDS
    # Issues a cycle apart are taken to be a clause, unless the code says how long the clauses of their kind are.
    entries["ends_turn"] = np.diff(entries["issued"], append=0) != 1
    for (is_lds, transfers), lengths in _clause_lengths(operations).items():
        if len(lengths) == 1 and (length := lengths.pop()):
            [chosen] = np.nonzero((entries["is_lds"] == is_lds) & (entries["transfers"] == transfers))
            entries["ends_turn"][chosen] = np.arange(1, len(chosen) + 1) % length == 0
    return entries


def _clause_lengths(operations: Array[Operation]) -> dict[tuple[bool, int], set[int]]:
    """By kind of access, as the neighbour's tokens tell them apart. A clause of several kinds counts as 0."""
    accesses, clauses = operations["gate"] == Gate.MEMORY, operations["action"] == Action.CLAUSE
    kinds = list(zip((operations["unit"] == Unit.LDS).tolist(), operations["transfers"].tolist(), strict=True))
    lengths = np.ones(len(operations), np.int64)
    for index in np.flatnonzero(clauses).tolist():
        members = slice(index + 1, index + 1 + clause_length(int(operations["immediate"][index])))
        lengths[members] = len(kinds[members]) if len(set(kinds[members])) == 1 else 0
    found = defaultdict(set)
    for index in np.flatnonzero(accesses).tolist():
        found[kinds[index]].add(int(lengths[index]))
    return found


class RecordedPaths:
    """A `PathSource` of workgroups whose waves' paths are all known."""

    def __init__(self, groups: Sequence[Sequence[RecordedPath]], *, anchored: bool) -> None:
        self._groups, self._anchored, self._started = groups, anchored, 0

    def open(self, slots: int) -> Paths:
        longest = max(len(recording.steps) for group in self._groups for recording in group)
        shape = slots, max(map(len, self._groups)), min(_RING, 1 << longest.bit_length())
        counts = np.zeros((2, *shape[:2]), np.int64)
        groups, wave_counts = np.full(slots, FREE), np.full(slots, shape[1])
        steps, lines = np.zeros(shape, STEP), np.zeros((*shape[:2], 0), np.int64)
        self._paths = Paths(steps, lines, counts[0], counts[1], groups, wave_counts, SourceCall.array(1))
        self.anchors = np.zeros(shape if self._anchored else (0, 0, 0), np.int64)
        return self._paths

    def start_groups(self) -> None:
        paths = self._paths
        for slot in np.flatnonzero(paths.group == FREE)[: len(self._groups) - self._started].tolist():
            paths.group[slot], paths.written[slot], paths.taken[slot] = self._started, 0, 0
            self._started += 1
            self.refill(slot)

    def refill(self, slot: int) -> None:
        paths, ring = self._paths, self._paths.steps.shape[2]
        for member, recording in enumerate(self._groups[paths.group[slot]]):
            first = int(paths.written[slot, member])
            end = paths.written[slot, member] = min(int(paths.taken[slot, member]) + ring, len(recording.steps))
            while first < end:
                place = first % ring
                count = min(end - first, ring - place)
                paths.steps[slot, member, place : place + count] = recording.steps[first : first + count]
                if self._anchored:
                    self.anchors[slot, member, place : place + count] = recording.anchors[first : first + count]
                first += count
