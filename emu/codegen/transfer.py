"""Moving the lanes' data between registers and host memory, once their addresses have been checked.

A full wave moves a group of eight lanes at a time, since storing lane by lane and loading the vector back is slow.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

from emu.codegen.flow import cases, copy_bytes, leave, load, loop, rarely, set_bits, spill, store, temporary, when
from emu.codegen.registers import Registers
from emu.codegen.values import (
    GROUP_LANES,
    U8,
    U32,
    U64,
    Type,
    Value,
    any_bit,
    concatenate,
    constant,
    from_scalars,
    vector,
)

_WIDEST = 16  # bytes that a lane moves at once


class Pointers(NamedTuple):
    """Where the lanes' data is on the host: `base` plus each lane's 32-bit offset, for the lanes in the mask `valid`.

    Those offsets lie within 2 GiB of each other, so they do not wrap round. Lanes that lie further apart, or in several
    buffers, have their pointers in a `table`, whose address is then not zero.
    """

    base: Value
    offsets: Value
    valid: Value
    table: Value | None = None

    @property
    def is_whole(self) -> Value:
        """All lanes are valid, and near."""
        return (self.valid == -1) & (self.table is None or self.table == 0)

    @property
    def absolute(self) -> Value:
        near, table = self.base + self.offsets.to(U64), self.table
        return near if table is None else rarely(table != 0, lambda: load(table, U64, near.lanes), near)


def read(at: Pointers, size: int | Value) -> list[Value]:
    """Each lane's bytes, as dwords padded with zeros. A lane that is not valid gets zeros."""
    move = _Move(at, size, temporary(_WIDEST * at.offsets.lanes))
    with cases() as case:
        if isinstance(size, int):
            with case(at.is_whole):
                _read_whole([move], size)
        move.read_lanes()
    return move.registers()


def read_into(op: Registers, size: int, *places: Pointers) -> None:
    """The whole of a load into its destination. Each lane must be as far from one place to the next as the others.

    A full wave's data goes straight to the registers, and the handler then returns.
    """
    dwords = -(-size // 4)
    with when(reduce(and_, (at.is_whole for at in places))):
        registers = [op.address("dst") + 4 * op.lanes * dwords * part for part in range(len(places))]
        _read_whole([_Move(at, size, rows) for at, rows in zip(places, registers, strict=True)], size)
        leave(op.status)
    moves = [_Move(at, size, temporary(_WIDEST * op.lanes)) for at in places]
    for move in moves:
        move.read_lanes()
    op.write_dwords("dst", [dword for move in moves for dword in move.registers()])


def _read_whole(moves: Sequence["_Move"], size: int) -> None:
    first = moves[0]
    with cases() as pattern:
        if size == 4:
            with pattern(first.steps_by(4)):
                for move in moves:
                    move.read_consecutive()
        with pattern(first.steps_by(0)):
            for move in moves:
                move.read_shared()
        if size == _WIDEST and first.lanes == 32 and len(moves) == 1:  # as RDNA3's WMMA wants its factors
            with pattern(first.halves_agree()):
                for group in loop(2):
                    first.read_group(group * GROUP_LANES, group * GROUP_LANES + 16)
        for group in loop(len(first.groups)):
            for move in moves:
                move.read_group(group * GROUP_LANES)


def write(at: Pointers, size: int | Value, dwords: Sequence[Value]) -> None:
    """Store the first `size` bytes of each valid lane. Where lanes meet, the highest wins."""
    move = _Move(at, size, spill(*(dword.broadcast(at.offsets.lanes) for dword in dwords)))

    def put(lane: Value, destination: Value) -> None:
        for index in range(len(dwords)):
            store(destination + 4 * index, load(move.cell(lane, index), U32).to(move.piece))

    with cases() as case:
        if isinstance(size, int):
            with case(at.is_whole), cases() as pattern:
                if size == 4:
                    with pattern(move.steps_by(4)):
                        for first in move.groups:
                            store(move.pointer(first), load(move.cell(first), U32, GROUP_LANES))
                if size == _WIDEST:
                    for group in loop(len(move.groups)):
                        move.write_wide_group(group * GROUP_LANES)
                else:
                    for lane in loop(move.lanes, unroll=4):
                        put(lane, move.pointer(lane))
        for lane, guest in move.valid_lanes():
            put(lane, staged := guest if isinstance(size, int) else temporary(_WIDEST))
            if isinstance(size, Value):
                copy_bytes(guest, staged, size)


class _Move:
    """Between the lanes' pointers and `rows`, which holds the registers as [dword][lane]."""

    def __init__(self, at: Pointers, size: int | Value, rows: Value) -> None:
        self._at, self._offsets, self.rows, self.lanes = at, spill(at.offsets), rows, at.offsets.lanes
        self._size = size
        self.dwords = -(-size // 4) if isinstance(size, int) else _WIDEST // 4
        self.piece = Type("u", 8 * min(size, 4)) if isinstance(size, int) else U32
        self.groups = range(0, self.lanes, GROUP_LANES)

    def cell(self, lane: Value | int, dword: int = 0) -> Value:
        return self.rows + (lane * 4 + 4 * self.lanes * dword)

    def pointer(self, lane: Value | int) -> Value:
        return self._at.base + load(self._offsets + lane * 4, U32)

    def valid_lanes(self) -> Iterator[tuple[Value, Value]]:
        """A loop over them, with their pointers."""
        for lane in set_bits(self._at.valid):
            pointer, table = self.pointer(lane), self._at.table
            if table is not None:
                pointer = rarely(table != 0, lambda: load(table + lane * 8, U64), pointer)  # noqa: B023
            yield lane, pointer

    def steps_by(self, step: int) -> Value:
        """Whether in every group, each lane is so many bytes past the one before."""
        offsets, lanes = self._at.offsets, range(self.lanes)
        firsts = offsets.shuffle(lane - lane % GROUP_LANES for lane in lanes)
        return ~any_bit((offsets - firsts) ^ vector([lane % GROUP_LANES * step for lane in lanes], U32))

    def halves_agree(self) -> Value:
        offsets = self._at.offsets
        return ~any_bit(offsets.shuffle(range(16)) ^ offsets.shuffle(range(16, 32)))

    def registers(self) -> list[Value]:
        return [load(self.cell(0, index), U32, self.lanes) for index in range(self.dwords)]

    def read_consecutive(self) -> None:
        for first in self.groups:
            store(self.cell(first), load(self.pointer(first), U32, GROUP_LANES))

    def read_shared(self) -> None:
        for first in self.groups:
            for index, dword in enumerate(self._dwords_at(self.pointer(first))):
                store(self.cell(first, index), dword.broadcast(GROUP_LANES))

    def read_group(self, first: Value, *alike: Value) -> None:
        for index, dwords in enumerate(self._gather(first)):
            for lane in (first, *alike):
                store(self.cell(lane, index), dwords)

    def read_lanes(self) -> None:
        store(self.rows, constant(0, U32).broadcast(self.dwords * self.lanes))
        for lane, source in self.valid_lanes():
            if isinstance(self._size, Value):
                source, guest = spill(constant(0, U8).broadcast(_WIDEST)), source
                copy_bytes(source, guest, self._size)
            for index, dword in enumerate(self._dwords_at(source)):
                store(self.cell(lane, index), dword)

    def _dwords_at(self, pointer: Value) -> list[Value]:
        return [load(pointer + 4 * index, self.piece).to(U32) for index in range(self.dwords)]

    def _gather(self, first: Value) -> list[Value]:
        """A group's part of each register."""
        pointers = [self.pointer(first + lane) for lane in range(GROUP_LANES)]
        if self.dwords == 4:
            quads = [load(pointer, U32, 4) for pointer in pointers]
            return _transposed([concatenate([quads[lane], quads[lane + 4]]) for lane in range(4)])
        if self.dwords == 2:
            low, high = (
                from_scalars([load(pointers[lane + later], U64) for lane in (0, 1, 4, 5)]).view(U32, GROUP_LANES)
                for later in (0, 2)
            )
            return [low.shuffle((pick + odd for pick in (0, 2, 8, 10, 4, 6, 12, 14)), high) for odd in (0, 1)]
        return [from_scalars(column) for column in zip(*map(self._dwords_at, pointers), strict=True)]

    def write_wide_group(self, first: Value) -> None:
        pairs = _transposed([load(self.cell(first, index), U32, GROUP_LANES) for index in range(4)])
        for lane in range(GROUP_LANES):
            store(self.pointer(first + lane), pairs[lane % 4].shuffle(range(lane // 4 * 4, lane // 4 * 4 + 4)))


def _transposed(rows: Sequence[Value]) -> list[Value]:
    """Two 4 by 4 matrices, side by side."""

    def zipped(a: Value, b: Value, picks: tuple[int, ...]) -> list[Value]:
        return [a.shuffle((pick + half + later for half in (0, 4) for pick in picks), b) for later in (0, 2)]

    upper, lower = (zipped(rows[first], rows[first + 1], (0, 8, 1, 9)) for first in (0, 2))
    return [column for a, b in zip(upper, lower, strict=True) for column in zipped(a, b, (0, 1, 8, 9))]
