"""The image that an array stands for."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from emu.hosts.spirv.interface import ImageType
from emu.hosts.spirv.request import Resource

_CUBE, _TEXEL_BUFFER = 3, 5
# By SPIR-V's Dim: an array's axes, the longest side, and Vulkan's types of view without and with layers.
_SHAPES = {
    0: (("width",), 1 << 14, (0, 4)),
    1: (("height", "width"), 1 << 14, (1, 5)),
    2: (("depth", "height", "width"), 1 << 13, (2, 2)),
    _CUBE: (("height", "width"), 1 << 14, (3, 6)),
    _TEXEL_BUFFER: (("length",), 1 << 32, (None, None)),
}
_MAX_LAYERS = 1 << 13

# SPIR-V's image formats in order, from 1: the channels, NumPy's type for each, and "n" if that is normalised.
_DECLARED = (
    *("4f4", "4f2", "1f4", "4u1n", "4i1n", "2f4", "2f2", "B10G11R11_UFLOAT_PACK32", "1f2", "4u2n"),
    *("A2B10G10R10_UNORM_PACK32", "2u2n", "2u1n", "1u2n", "1u1n", "4i2n", "2i2n", "2i1n", "1i2n", "1i1n"),
    *("4i4", "4i2", "4i1", "1i4", "2i4", "2i2", "2i1", "1i2", "1i1"),
    *("4u4", "4u2", "4u1", "1u4", "A2B10G10R10_UINT_PACK32", "2u4", "2u2", "2u1", "1u2", "1u1", "1u8", "1i8"),
)


def image_of(array: NDArray[Any], type_: ImageType) -> Resource:
    axes, longest, view_types = _shape_of(type_)
    if array.ndim not in (len(axes), len(axes) + 1):
        raise InputError(f"its shape must be {' x '.join(axes)}, and then the channels; it has {_text(array.shape)}")
    sides, channels = array.shape[: len(axes)], prod(array.shape[len(axes) :])
    layers, *extent = sides if axes[0] == "layers" else (1, *sides)
    if max(extent) > longest or layers > _MAX_LAYERS:
        raise InputError(f"an image has at most {longest:,} texels a side and {_MAX_LAYERS:,} layers")
    if type_.dimensions == _CUBE and (layers % 6 or extent[0] != extent[1]):
        raise InputError(f"a cube has six square layers, and this is {_text(sides)}")
    format_ = _format(channels, array.dtype, type_)
    return Resource(array.nbytes, format_, view_types[type_.is_array], tuple(reversed(extent)), layers)


def smallest_image(type_: ImageType) -> NDArray[Any]:
    """For a shader that is only compiled."""
    channels, dtype = _declared(type_)[:2] if type_.format else (1, np.dtype(f"{type_.kind}4"))
    return np.zeros((*[6] * len(_shape_of(type_)[0]), channels), dtype)


def _shape_of(type_: ImageType) -> tuple[tuple[str, ...], int, tuple[int | None, int | None]]:
    if type_.dimensions not in _SHAPES or type_.format > len(_DECLARED):
        raise InputError("it is a kind of image that a compute shader cannot have")
    axes, longest, view_types = _SHAPES[type_.dimensions]
    return ("layers",) * (type_.is_array or type_.dimensions == _CUBE) + axes, longest, view_types


def _format(channels: int, dtype: np.dtype[Any], type_: ImageType) -> str:
    """Where the shader declares none, small integers that it reads as floats are normalised."""
    if type_.format:
        wanted_channels, wanted, name = _declared(type_)
        is_packed = (channels, dtype.kind, dtype.itemsize) == (1, "u", wanted_channels * wanted.itemsize)
        if (channels, dtype) != (wanted_channels, wanted) and not is_packed:
            raise InputError(
                f"its format is {name}, so a texel is {wanted_channels} x {wanted}, not {channels} x {dtype}"
            )
        return name
    if channels not in (1, 2, 4):
        raise InputError(f"an image has 1, 2 or 4 channels, and this has {channels}")
    is_normalised = type_.kind == "f" and dtype.kind in "iu" and dtype.itemsize <= 2
    if not is_normalised and (dtype.kind != type_.kind or dtype.itemsize > 4):
        raise InputError(f"the shader reads texels as {np.dtype(type_.kind + '4')}, and cannot get those from {dtype}")
    return _name(channels, dtype, is_normalised)


def _declared(type_: ImageType) -> tuple[int, np.dtype[Any], str]:
    entry = _DECLARED[type_.format - 1]
    if "PACK" in entry:
        return 1, np.dtype(np.uint32), entry
    channels, dtype = int(entry[0]), np.dtype(entry[1:3])
    return channels, dtype, _name(channels, dtype, entry.endswith("n"))


def _name(channels: int, dtype: np.dtype[Any], is_normalised: bool) -> str:
    widths = "".join(f"{channel}{8 * dtype.itemsize}" for channel in "RGBA"[:channels])
    meaning = "FLOAT" if dtype.kind == "f" else "NORM" if is_normalised else "INT"
    return f"{widths}_{'U' if dtype.kind == 'u' else 'S'}{meaning}"


def _text(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape))
