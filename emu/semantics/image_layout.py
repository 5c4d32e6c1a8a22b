"""Where the texels of an image with one level lie, for the host. `image_addressing.py` does the same for a shader."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

TILE_BITS = 7


class Slice(NamedTuple):
    texels: int  # that it has room for
    pitch: int
    tile_x: int  # the log of a tile's width
    tile_y: int


def slice_of(height: int, width: int, size: int, *, is_linear: bool, is_rdna4: bool) -> Slice:
    """For texels of `size` bytes."""
    size_bits = size.bit_length() - 1
    tile_x, tile_y = (TILE_BITS + 1 - size_bits) >> 1, (TILE_BITS - size_bits) >> 1
    if is_linear or not (width >> tile_x and height >> tile_y):
        tile_x = tile_y = 0
    pitch = _aligned(width, (7 if is_rdna4 else 8) - size_bits if is_linear else tile_x)
    room = _aligned(pitch, 8 - size_bits) if is_linear else pitch
    return Slice(_aligned(room * _aligned(height, tile_y), TILE_BITS - size_bits), pitch, tile_x, tile_y)


def texel_numbers(shape: tuple[int, int, int], size: int, *, is_linear: bool, is_rdna4: bool) -> NDArray[np.intp]:
    """Each texel's offset, in texels of `size` bytes, with x counting fastest. `shape` is slices, height and width."""
    slices, height, width = shape
    slice_texels, pitch, tile_x, tile_y = slice_of(height, width, size, is_linear=is_linear, is_rdna4=is_rdna4)
    z, y, x = np.ogrid[:slices, :height, :width]
    column, row = x % (1 << tile_x), y % (1 << tile_y)
    rows, columns = z * slice_texels + (y - row) * pitch + (row << tile_x), ((x - column) << tile_y) + column
    numbers: NDArray[np.intp] = (rows + columns).reshape(-1)
    return numbers


def _aligned(size: int, bits: int) -> int:
    return size + -size % (1 << bits)
