"""Who last wrote and read each byte of global memory.

Memory is followed in lines, found by a hash. A line starts as one cell, and is split as finely as its accesses need,
so a wave that reads whole lines costs a step for each line, and not for each lane. The arrays have a fixed size. When
one is full, all is forgotten at once, which can hide a race but cannot make one up.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import jit, trailing_zeros
from emu.codegen.state import record

LINE_SHIFT = 6
LINE_BYTES = 1 << LINE_SHIFT
WRITER, READER, EARLIER = range(3)  # a cell's operations; the last is another read, or the write under an atomic
NOBODY = 0  # in place of an operation, a line or a cell
UNPUBLISHED = (1 << 31) - 1

_BUCKET_SHIFT = 20
_LINES, _CELLS, _OPERATIONS = 1 << 21, 1 << 23, 1 << 21
_RESERVE = 1 << 15  # more than one instruction can take of any

LINE = record(
    ("number", np.int64),  # its address, over its size
    ("read", np.int64),  # a bit for each byte
    ("written", np.int64),
    ("unwritten", np.int64),  # before the launch
    ("read_at", np.int32),  # the time
    ("cached_at", np.int32),  # that of the last read before the last write
    ("next", np.int32),  # in its bucket
    ("cells", np.int32),  # the first
    ("cell_shift", np.int32),
)

# An operation's index is its time.
OPERATION = record(
    ("group", np.int64),
    ("number", np.int64),  # in its wave's queue
    ("pc", np.int32),
    ("wave", np.int32),
    ("published", np.int32),  # the time
    ("next", np.int32),  # of its wave's queue, while it is unpublished
)

_TAKEN = record(("lines", np.int64), ("cells", np.int64), ("operations", np.int64))


class History(NamedTuple):
    taken: NDArray[Any]  # one record: the last of each array that is in use
    buckets: NDArray[np.int32]
    lines: NDArray[Any]
    cells: NDArray[np.int32]  # [cell, role]
    operations: NDArray[Any]


def make_history() -> History:
    """The host gives memory only to the parts that get used."""
    buckets, cells = np.zeros(1 << _BUCKET_SHIFT, np.int32), np.zeros((_CELLS + _RESERVE, 3), np.int32)
    lines, operations = np.zeros(_LINES + _RESERVE, LINE), np.zeros(_OPERATIONS + _RESERVE, OPERATION)
    return History(np.zeros(1, _TAKEN), buckets, lines, cells, operations)


def lines_of(history: History) -> NDArray[Any]:
    return history.lines[1 : history.taken[0].lines + 1]


def forget(history: History, watches: NDArray[Any]) -> None:
    history.taken.fill(0)
    history.buckets.fill(NOBODY)
    for times in ("horizons", "horizons_at", "foreign_horizon", "awaited_horizon", "unpublished"):
        watches[times] = 0
    watches["invalidated_at"] = np.minimum(watches["invalidated_at"], 0)


@jit
def is_full(history: History) -> bool:
    taken = history.taken[0]
    if taken.lines + _RESERVE >= len(history.lines) or taken.cells + _RESERVE >= len(history.cells):
        return True
    return bool(taken.operations + _RESERVE >= len(history.operations))


@jit
def add_operation(history: History, watch: Any, queue: int) -> Any:
    """For the caller to fill in."""
    history.taken[0].operations += 1
    time = history.taken[0].operations
    if watch.unpublished[queue] == NOBODY:
        watch.unpublished[queue] = time
    else:
        history.operations[watch.latest[queue]].next = time
    operation, watch.latest[queue] = history.operations[time], time
    operation.number, operation.published, operation.next = watch.issued[queue], UNPUBLISHED, NOBODY
    return operation


@jit
def publish(history: History, watch: Any, queue: int, done: int) -> None:
    """The wave's operations up to number `done`, at the time of the latest operation."""
    while watch.unpublished[queue] != NOBODY and history.operations[watch.unpublished[queue]].number <= done:
        operation = history.operations[watch.unpublished[queue]]
        operation.published = min(operation.published, history.taken[0].operations)
        watch.unpublished[queue] = operation.next


@jit
def line_at(history: History, number: int) -> Any:
    """A new one has no cells yet."""
    bucket = number + (number >> _BUCKET_SHIFT) * 0x9E3779 & (1 << _BUCKET_SHIFT) - 1
    index = history.buckets[bucket]
    while index != NOBODY:
        if history.lines[index].number == number:
            return history.lines[index]
        index = history.lines[index].next
    history.taken[0].lines += 1
    line = history.lines[history.taken[0].lines]
    line.number, line.next, line.cells = number, history.buckets[bucket], NOBODY
    line.read = line.written = line.unwritten = line.read_at = line.cached_at = 0
    history.buckets[bucket] = history.taken[0].lines
    return line


@jit
def fit_cells(history: History, line: Any, first: int, end: int) -> None:
    """Split its cells until some begin at each of these two offsets."""
    shift = trailing_zeros(first | end | LINE_BYTES)
    if line.cells == NOBODY or shift < line.cell_shift:
        cells, new = history.cells, history.taken[0].cells + 1
        for index in range(LINE_BYTES >> shift):
            old = NOBODY if line.cells == NOBODY else line.cells + (index << shift >> line.cell_shift)
            for role in range(cells.shape[1]):
                cells[new + index, role] = cells[old, role]
        history.taken[0].cells += LINE_BYTES >> shift
        line.cells, line.cell_shift = new, shift
