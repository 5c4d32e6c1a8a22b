"""Buffer descriptors: from an index and an offset to an address, and whether that is in range."""

from emu.codegen.access import Addresses, Memory
from emu.codegen.flow import rarely
from emu.codegen.operands import Op
from emu.codegen.registers import pair, split
from emu.codegen.transfer import Pointers
from emu.codegen.values import U32, U64, Value, concatenate, constant, first_of, minimum, select, to_mask

# The checks that a descriptor's OOB_SELECT field chooses among.
_INDEX_AND_OFFSET, _INDEX, _NOT_EMPTY, _RAW = range(4)
_STRIDE_SHIFTS = 0x5320  # a digit for each value of RDNA4's stride scale


class Buffer:
    """A `typed` instruction has a format of its own, so the descriptor needs none."""

    def __init__(self, op: Op, *, typed: bool = False) -> None:
        self._op = op
        low, high, self._records, options = op.dwords("rsrc")
        self._scalar_offset = op.bits("soffset")
        self._base = pair(low, high & 0xFFFF) + self._scalar_offset
        self._stride, self._swizzle = high.field(16, 14), high >> 30
        if op.form.generation == 12:
            self._stride <<= (constant(_STRIDE_SHIFTS, U32) >> (options.field(18, 2) * 4)) & 15
        self.channel_selects, self.format = options.field(0, 12), options.field(12, 6)
        self._interleaved, self._adds_lane = 8 << options.field(21, 2), options.field(23, 1)
        self._check, self._is_bound = options.field(28, 2), ((self.format | self._adds_lane) != 0) | typed
        has_index = op.modifier("idxen")
        self.is_swizzled = (self._swizzle != 0) & ((self._adds_lane | has_index) != 0)
        self._index = op.dword("addr") if has_index else op.lane_ids & -self._adds_lane
        offset = op.dword("addr", has_index) if op.modifier("offen") else constant(0, U32).broadcast(op.lanes)
        self._offset = offset + op.record.get("offset")

    def in_range(self, reach: int | Value) -> Value:
        """The mask of the active lanes that may touch so many bytes. The others read zeros and write nothing."""
        check, records = self._check, self._records
        by_record = (check == _INDEX_AND_OFFSET) | ((check == _RAW) & self.is_swizzled & (self._stride != 0))
        extent = first_of(
            (~self._is_bound | (records == 0), 0),
            (by_record, self._stride),
            (check == _RAW, records - minimum(records, self._scalar_offset)),
            otherwise=constant(1 << 33, U64),
        )
        fits = to_mask(self._offset <= minimum(extent - reach, U32.limits[1]).to(U32))
        is_indexed = select(by_record | (check == _INDEX), to_mask(self._index < records), -1)
        return select(extent >= reach, fits & is_indexed & self._op.exec, 0)

    def addresses(self, skip: Value | None = None) -> Addresses:
        """Of what lies `skip` bytes further on."""
        if skip is not None or self._op.modifier("idxen"):
            return Addresses(self._base, *split(self._from_base(0 if skip is None else skip)))
        lanes, plain = self._op.lanes, concatenate([self._offset, constant(0, U32).broadcast(self._op.lanes)])
        both = rarely(self._adds_lane != 0, lambda: concatenate(split(self._from_base(0))), plain)
        return Addresses(self._base, both.shuffle(range(lanes)), both.shuffle(range(lanes, 2 * lanes)))

    def _from_base(self, skip: int | Value) -> Value:
        def swizzled() -> Value:
            """The elements of each 8 to 64 records are interleaved."""
            offset, element = self._offset + skip, 2 << self._swizzle
            record, byte = self._index & (self._interleaved - 1), offset & (element - 1)
            block = (self._index - record) * self._stride + (offset - byte) * self._interleaved
            return (block + record * element + byte).to(U64)

        linear = self._index.to(U64) * self._stride + self._offset + skip
        return rarely(self.is_swizzled, swizzled, linear)

    def locate(self, memory: Memory, size: int | Value) -> Pointers:
        """For an access that is in range whole or not at all."""
        addresses, lanes = self.addresses(), self.in_range(size)
        memory.note(addresses, lanes, size)
        return memory.in_global(addresses, lanes, size)


def in_buffer(op: Op, memory: Memory, size: int) -> Pointers:
    return Buffer(op).locate(memory, size)
