"""Sampler descriptors: which mip levels and texels a sample falls on, and how they are combined."""

from typing import NamedTuple

from emu.codegen.access import Memory
from emu.codegen.flow import when
from emu.codegen.operands import Op
from emu.codegen.state import Status
from emu.codegen.values import F32, I32, U32, Value, constant, first_of, intrinsic, maximum, minimum, select
from emu.semantics.image_addressing import ImageView

_WRAPS, _CLAMPS, _HALF_BORDER, _BORDER = range(4)  # an address mode, but for its lowest bit, which mirrors
_BLEND, _LEAST = range(2)  # how texels are combined; the third way takes the greatest
_NONE, _POINT, _LINEAR = range(3)  # filters between levels, and between slices
_OPAQUE_BLACK, _WHITE, _FROM_TABLE = 1, 2, 3  # border colours
_ALPHA_CHANNELS = 0x230013  # a digit for each of an image's border swizzles
_STEPS = 256  # from one texel or level to the next
_FARTHEST = 2.0**22  # so that whole texels stay exact in f32


class Neighbours(NamedTuple):
    """The two texels, or levels, on either side of a sample, and the weight of the second."""

    first: Value
    second: Value
    weight: Value


def _floor(number: Value) -> Value:
    return intrinsic("floor", number)


def limited(number: Value, lowest: Value | float, highest: Value | float) -> Value:
    """A NaN becomes the lowest."""
    return minimum(maximum(number, lowest), highest)


def fixed_point(bits: Value) -> Value:
    return bits.signed.to(F32) / _STEPS


def _split(place: Value, is_linear: Value) -> tuple[Value, Value]:
    """Whole numbers lie halfway between texels."""
    rounded = intrinsic("roundeven", (place - 0.5) * _STEPS) / _STEPS
    first = _floor(select(is_linear, rounded, place))
    return first, select(is_linear, rounded - first, 0)


class Sampler:
    """Making one faults if it needs a border that is not executed."""

    def __init__(self, op: Op, memory: Memory, image: ImageView) -> None:
        self._image, (self._options, lods, self._filters, border) = image, op.dwords("samp")
        width = 13 if op.form.generation == 12 else 12
        self._min_lod, self._max_lod = (fixed_point(lods.field(low, width)) for low in (0, width))
        self._modes, self._border = [self._options.field(3 * axis, 3) for axis in range(image.axes)], border >> 30
        self.is_normalized = (self._options.field(15, 1) | op.modifier("unorm")) == 0
        for mode in self._modes:
            is_known = (mode >> 1 < _HALF_BORDER) | ((mode >> 1 == _BORDER) & (self._border != _FROM_TABLE))
            with when(~is_known, rare=True):
                memory.fault(Status.BAD_SAMPLER, -1, mode)

    def biased(self, lod: Value) -> Value:
        return lod + fixed_point(self._filters.field(0, 14, signed=True))

    def clamped(self, lod: Value) -> Value:
        return limited(lod, self._min_lod, self._max_lod)

    def levels(self, lod: Value, *, may_blend: bool = True) -> Neighbours:
        image, filter_ = self._image, self._filters.field(26, 2)
        lowest = maximum(fixed_point(image.field("min_lod")) - image.field("base_level").to(F32), 0)
        place = limited(select(filter_ == _NONE, 0, lod), lowest, image.last_level.to(F32))
        first, weight = _split(place + 0.5, (filter_ == _LINEAR) & may_blend)
        return Neighbours(first.to(I32), first.to(I32) + 1, weight)

    def is_linear(self, axis: int, lod: Value) -> Value:
        """An anisotropic filter counts as the plain one."""
        across = select(lod > 0, self._filters.field(22, 1), self._filters.field(20, 1)) != 0
        between = self._filters.field(24, 2)
        return select(between == _NONE, across, between == _LINEAR) if axis == 2 else across

    def texels(self, axis: int, coordinate: Value, offset: Value, extent: Value, is_linear: Value) -> Neighbours:
        """Those on the border lie outside the extent."""
        size = maximum(extent, 1).signed.to(F32)
        place = limited(coordinate * select(self.is_normalized, size, 1) + offset, -_FARTHEST, _FARTHEST)
        first, weight = _split(place, is_linear)
        return Neighbours(self._wrapped(axis, first, size), self._wrapped(axis, first + 1, size), weight)

    def _wrapped(self, axis: int, texel: Value, size: Value) -> Value:
        kind, mirrors = self._modes[axis] >> 1, (self._modes[axis] & 1) != 0
        period = select(mirrors, 2 * size, size)
        repeated = texel - _floor((texel + 0.5) / period) * period
        once = select(mirrors & (texel < 0), -1 - texel, texel)
        return first_of(
            (kind == _WRAPS, select(repeated < size, repeated, period - 1 - repeated)),
            (kind == _CLAMPS, limited(once, 0, size - 1)),
            otherwise=once,
        ).to(I32)

    def border(self, channel: int) -> Value:
        alpha = (constant(_ALPHA_CHANNELS, U32) >> (4 * self._image.field("border_swizzle"))) & 3
        is_one = (self._border == _WHITE) | ((self._border == _OPAQUE_BLACK) & (alpha == channel))
        return select(is_one, self._image.layout.one, 0)

    def compared(self, reference: Value, depth: Value) -> Value:
        """1 or 0. The function has a bit each for less, equal and greater."""
        outcome = first_of((reference < depth, 1), (reference == depth, 2), otherwise=constant(4, U32))
        return ((self._options.field(12, 3) & outcome) != 0).to(F32)

    def combined(self, so_far: Value, is_first: Value, texel: Value, weight: Value) -> Value:
        """The bits of a channel, with one more texel. A lone texel passes unchanged, integers and NaNs too."""
        way, old, new = self._options.field(29, 2), so_far.view(F32), texel.view(F32)
        extreme = select(is_first | select(way == _LEAST, new < old, new > old), texel, so_far)
        blended = select(way == _BLEND, (old + new * weight).bits, extreme)
        return first_of(
            (weight == 0, so_far), ((weight == 1) | self._image.layout.is_integer, texel), otherwise=blended
        )
