"""Image descriptors: from a texel's coordinates to its address, and whether it exists.

A linear surface lies as on the card, since the host may map it. Every swizzle mode gets one layout of our own, which
fits in the room that the driver gives any of them: rows of tiles that each fill a cache line. In both, a slice holds
all its mip levels.
"""

from typing import NamedTuple

from emu.codegen.access import Memory
from emu.codegen.flow import gather, load, set_bits, spill, store, temporary, when
from emu.codegen.form import Unsupported
from emu.codegen.operands import Op
from emu.codegen.state import Status
from emu.codegen.values import U32, U64, Value, constant, first_of, maximum, minimum, select, trailing_zeros
from emu.semantics.image_formats import TexelLayout
from emu.semantics.image_layout import TILE_BITS
from isa.addressing import DIMENSIONS

_FIRST_TYPE, _TYPE_3D = 8, 10  # types 1D and 2D come before 3D, and the arrays after it
_MAX_LEVELS = 32

# Where a descriptor keeps a field, on RDNA3 and on RDNA4: its first bit among the 256, and its width.
FIELDS = {
    "max_mip": ((48, 4), (44, 5)),
    "format": ((52, 8), (49, 8)),
    "width": ((62, 14), (62, 16)),
    "height": ((78, 14), (78, 16)),
    "channel_selects": ((96, 12), (96, 12)),
    "base_level": ((108, 4), (57, 5)),
    "last_level": ((112, 4), (111, 5)),
    "swizzle_mode": ((116, 5), (116, 5)),
    "border_swizzle": ((121, 3), (121, 3)),
    "type": ((124, 4), (124, 4)),
    "depth": ((128, 13), (128, 14)),
    "pitch": ((128, 14), (128, 16)),
    "base_array": ((144, 13), (144, 14)),
    "is_sliced": ((160, 1), (164, 1)),
    "min_lod": ((187, 12), (186, 13)),
}


class MipLevel(NamedTuple):
    """One mip level, or one for each lane."""

    extents: tuple[Value, Value, Value]  # the last counts slices or layers
    offset: Value  # in bytes, within a slice
    pitch: Value
    tile_x: Value  # the log of a tile's width
    tile_y: Value


class ImageView:
    """Making one faults if its format is not one that is executed."""

    def __init__(self, op: Op, memory: Memory) -> None:
        self.shape, self.coordinates, self.axes = DIMENSIONS[op.modifier("dim")]
        if op.modifier("tfe") or op.modifier("lwe"):
            raise Unsupported("tfe and lwe concern partly resident textures")
        if "MSAA" in self.shape:
            raise Unsupported("multisampled images are not executed")
        self._is_rdna4 = op.form.generation == 12
        self._words = [*op.dwords("rsrc")[: 4 if op.modifier("r128") else 8], *[constant(0, U32)] * 4]
        self.is_bound = self.field("type") >= _FIRST_TYPE
        self.layout = TexelLayout(self.field("format"))
        with when(self.is_bound & (self.layout.size == 0), rare=True):
            memory.fault(Status.BAD_IMAGE_FORMAT, -1, self.field("format"))
        self.last_level = self.field("last_level") - minimum(self.field("base_level"), self.field("last_level"))
        self._is_linear, self._size_bits = self.field("swizzle_mode") == 0, trailing_zeros(self.layout.size | 16)
        self._is_flat = self.field("type") < _TYPE_3D
        self._is_volume = (self.field("type") == _TYPE_3D) & (self.field("is_sliced") == 0)
        self._first_slice = select(self._is_volume & (self.shape == "3D"), 0, self.field("base_array"))
        self._offsets, self._slice_bytes = self._lay_out_levels()

    def field(self, name: str) -> Value:
        first, width = FIELDS[name][self._is_rdna4]
        low, high = (word.to(U64) for word in self._words[first // 32 :][:2])
        return (low | (high << 32)).field(first % 32, width).to(U32)

    def selected(self, channels: list[Value]) -> list[Value]:
        """The four components that the descriptor makes of a texel's channels."""
        return [self.layout.selected(channels, self.field("channel_selects").field(3 * n, 3)) for n in range(4)]

    def _base(self) -> Value:
        """A swizzle block is aligned, and the address's bits within it only choose banks."""
        mode, address = self.field("swizzle_mode"), (self._words[0].to(U64) | (self._words[1].to(U64) << 32)) << 8
        is_4k = (mode == 2) | (mode == 5) if self._is_rdna4 else (mode & 12) == 4
        block = first_of((mode < (2 if self._is_rdna4 else 4), 8), (is_4k, 12), otherwise=constant(16, U32))
        return address.field(0, 48) >> block << block

    def _storage(self, level: Value) -> tuple[Value, Value, Value, Value]:
        """A level's pitch and rows, and its tile. One that is smaller than a tile is stored row by row."""
        width, height = ((self.field(name) >> level) + 1 for name in ("width", "height"))  # halved, rounding up
        tile_x, tile_y = (TILE_BITS + 1 - self._size_bits) >> 1, (TILE_BITS - self._size_bits) >> 1
        is_tiled = ~self._is_linear & ((width >> tile_x) != 0) & ((height >> tile_y) != 0)
        tile_x, tile_y = select(is_tiled, tile_x, 0), select(is_tiled, tile_y, 0)
        given = select(self._is_flat, self.field("pitch") + 1, 0)
        linear = maximum(_aligned(width, (7 if self._is_rdna4 else 8) - self._size_bits), given)
        return select(self._is_linear, linear, _aligned(width, tile_x)), _aligned(height, tile_y), tile_x, tile_y

    def _lay_out_levels(self) -> tuple[Value, Value]:
        """A table of the levels' offsets, and the size of a slice. Linear levels lie smallest first."""
        offsets, total, last = temporary(8 * _MAX_LEVELS), spill(constant(0, U64).broadcast(1)), self.field("max_mip")
        for turn in set_bits((constant(2, U64) << last) - 1):
            level = select(self._is_linear, last - turn.to(U32), turn.to(U32))
            pitch, rows, _, _ = self._storage(level)
            pitch = select(self._is_linear, _aligned(pitch, 8 - self._size_bits), pitch)
            store(offsets + 8 * level, start := load(total, U64))
            store(total, start + pitch.to(U64) * rows * self.layout.size)
        return offsets, _aligned(load(total, U64), TILE_BITS)

    def level(self, number: Value) -> MipLevel:
        """Counted from the view's first."""
        level = minimum(self.field("base_level") + minimum(number.bits, self.last_level), self.field("max_mip"))
        width, height, depth = (maximum((self.field(name) + 1) >> level, 1) for name in ("width", "height", "depth"))
        end = first_of((self._is_flat, self._first_slice + 1), (self._is_volume, depth), otherwise=self._slices)
        pitch, _, tile_x, tile_y = self._storage(level)
        extents = width, height, end - minimum(self._first_slice, end)
        return MipLevel(extents, gather(self._offsets, level, U64), pitch, tile_x, tile_y)

    @property
    def _slices(self) -> Value:
        return self.field("depth") + 1

    def position(self, coordinates: list[Value]) -> list[Value]:
        """x, y and the slice or layer, from as many coordinates as the instruction's shape has."""
        x, *rest = coordinates
        zeros = [constant(0, x.type)] * (2 - len(rest))
        return [x, *zeros, *rest] if self.shape == "1D_ARRAY" else [x, *rest, *zeros]

    def contains(self, level: MipLevel, position: list[Value]) -> Value:
        x, y, z = (place.bits < extent for place, extent in zip(position, level.extents, strict=True))
        return x & y & z & self.is_bound

    def address(self, level: MipLevel, position: list[Value]) -> Value:
        x, y, z = (place.bits for place in position)
        column, row = x & ((1 << level.tile_x) - 1), y & ((1 << level.tile_y) - 1)
        index = (y - row) * level.pitch + ((x - column) << level.tile_y) + (row << level.tile_x) + column
        start = self._base() + level.offset + (z + self._first_slice) * self._slice_bytes
        return start + index.to(U64) * self.layout.size


def _aligned(size: Value, bits: Value | int) -> Value:
    return (((size - 1) >> bits) + 1) << bits
