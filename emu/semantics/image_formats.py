"""The formats of texels: those of buffers, and a few more."""

import numpy as np

from emu.codegen.floats import Float, power_of_two
from emu.codegen.flow import gather, load, loop, rarely, spill, store, table, when
from emu.codegen.values import F32, I32, U32, Value, maximum, minimum, select
from emu.semantics.buffer_formats import Layout
from emu.semantics.transcendental import exp2, log2

_FIRST_SRGB, _SHARED_EXPONENT = 64, 67
_FRACTION_BITS, _EXPONENT_BIAS = 9, 15  # of the format with a shared exponent


def _srgb_to_linear() -> bytes:
    encoded = np.arange(256) / 255
    return np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4).astype("<f4").tobytes()


def _linear_to_srgb(colour: Value) -> Value:
    return select(colour > 0.0031308, (1.055 * exp2(log2(colour) / 2.4) - 0.055).to(F32), 12.92 * colour)


class TexelLayout(Layout):
    """The sRGB formats and the shared exponent are listed as the plain formats that hold their bits."""

    NAMES = (
        *Layout.NAMES,
        *(f"{widths}_UNORM" for widths in ("8", "8_8", "8_8_8_8")),
        "5_9_9_9_USCALED",
        *(f"{widths}_UNORM" for widths in ("5_6_5", "1_5_5_5", "5_5_5_1", "4_4_4_4", "4_4")),
    )

    def __init__(self, number: Value) -> None:
        super().__init__(number)
        self._is_srgb = (number >= _FIRST_SRGB) & (number < _SHARED_EXPONENT)
        self._shares_exponent = number == _SHARED_EXPONENT

    def unpack(self, dwords: list[Value]) -> list[Value]:
        plain, word = super().unpack(dwords), dwords[0]
        colours, row = spill(*plain[:3]), 4 * word.lanes
        with when(self._is_srgb):
            curve = table(_srgb_to_linear())
            for n in range(3):
                store(colours + n * row, gather(curve, word.field(8 * n, 8), U32))
        with when(self._shares_exponent, rare=True):
            unit = power_of_two((word >> 27) - _EXPONENT_BIAS - _FRACTION_BITS, F32)
            for n in range(3):
                store(colours + n * row, plain[n].view(F32) * unit)
        return [*(load(colours + n * row, U32, word.lanes) for n in range(3)), plain[3]]

    def pack(self, channels: list[Value]) -> list[Value]:
        colours, lanes = spill(*channels[:3]), channels[0].lanes
        with when(self._is_srgb, rare=True):
            for n in loop(3):
                store(row := colours + 4 * lanes * n, _linear_to_srgb(load(row, F32, lanes)))
        first, *rest = super().pack([*(load(colours + 4 * lanes * n, U32, lanes) for n in range(3)), channels[3]])
        return [rarely(self._shares_exponent, lambda: _with_shared_exponent(channels[:3]), first), *rest]


def _with_shared_exponent(colours: list[Value]) -> Value:
    """Rounded toward zero, like the other small floats."""
    limited = [minimum(maximum(colour.view(F32), 0), 511 * 2.0**7) for colour in colours]
    largest = Float.of(maximum(maximum(limited[0], limited[1]), limited[2]))
    exponent = maximum(largest.exponent - largest.format.bias + _EXPONENT_BIAS + 1, 0)
    scale = power_of_two(_EXPONENT_BIAS + _FRACTION_BITS - exponent, F32)
    fractions = ((colour * scale).to(I32) << (n * _FRACTION_BITS) for n, colour in enumerate(limited))
    return sum(fractions, exponent << 27).bits
