"""Where the texels of an image with one level lie, for the host. `image_addressing.py` does the same for a shader."""

import numpy as np
from numpy.typing import NDArray

TILE_BITS = 7


def texel_numbers(shape: tuple[int, int, int], size: int, *, is_linear: bool, is_rdna4: bool) -> NDArray[np.intp]:
    """Each texel's offset, in texels of `size` bytes, with x counting fastest. `shape` is slices, height and width."""
    (slices, height, width), size_bits = shape, size.bit_length() - 1
    tile_x, tile_y = (TILE_BITS + 1 - size_bits) >> 1, (TILE_BITS - size_bits) >> 1
    if is_linear or not (width >> tile_x and height >> tile_y):
        tile_x = tile_y = 0
    pitch = _aligned(width, (7 if is_rdna4 else 8) - size_bits if is_linear else tile_x)
    room = _aligned(pitch, 8 - size_bits) if is_linear else pitch
    slice_texels = _aligned(room * _aligned(height, tile_y), TILE_BITS - size_bits)
    z, y, x = np.ogrid[:slices, :height, :width]
    column, row = x % (1 << tile_x), y % (1 << tile_y)
    rows, columns = z * slice_texels + (y - row) * pitch + (row << tile_x), ((x - column) << tile_y) + column
    numbers: NDArray[np.intp] = (rows + columns).reshape(-1)
    return numbers


def _aligned(size: int, bits: int) -> int:
    return size + -size % (1 << bits)
