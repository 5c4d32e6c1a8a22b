"""The formats of buffer elements. A descriptor's is only known when the kernel runs, so all of this is branch-free."""

from collections.abc import Sequence
from enum import IntEnum
from itertools import accumulate

from emu.codegen.floats import HALF, SINGLE, Float, Rounding, round_to, widen
from emu.codegen.flow import load, table
from emu.codegen.values import F32, F64, I32, U8, U32, Value, constant, first_of, maximum, minimum, select
from emu.semantics.convert import normalised
from isa.syntax.names import BUFFER_FORMATS


class Kind(IntEnum):
    UNORM = 0  # the odd ones are signed
    SNORM = 1
    USCALED = 2
    SSCALED = 3
    UINT = 4
    SINT = 5
    FLOAT = 6


_ONE, FIRST_CHANNEL = 1, 4  # in a descriptor's channel selects; 0 selects zero
_ROW = 11  # kind, size, channels, four widths, four positions


def _row(widths: list[int], kind: Kind) -> bytes:
    padded = (*widths, 0, 0, 0, 0)[:4]
    return bytes([kind, sum(widths) // 8, max(len(widths), 1), *padded, *accumulate(padded[:3], initial=0)])


def _rows(names: Sequence[str]) -> bytes:
    """Format 0 is invalid, and a last row stands for every number past the names."""
    rows = invalid = _row([], Kind.UINT)
    for name in names:
        *widths, kind = name.split("_")
        rows += _row([int(width) for width in reversed(widths)], Kind[kind])  # a name has x's width last
    return rows + invalid


class Layout:
    """Channels are passed as the bits that registers hold: an integer for UINT and SINT, and an f32 for the rest."""

    NAMES = tuple(BUFFER_FORMATS[number].removeprefix("BUF_FMT_") for number in range(1, len(BUFFER_FORMATS)))

    def __init__(self, number: Value) -> None:
        row = table(_rows(self.NAMES)) + minimum(number, len(self.NAMES) + 1) * _ROW
        self._kind, self.size, self.count, *rest = (load(row + column, U8).to(U32) for column in range(_ROW))
        self._channels = list(zip(rest[:4], rest[4:], strict=True))
        self.is_signed, self.is_integer = (self._kind & 1) != 0, (self._kind & ~1) == Kind.UINT
        self._is_single = (self._kind == Kind.FLOAT) & (rest[0] == 32)
        self.one = select(self.is_integer, self.size != 0, constant(1.0, F32).bits)

    def _highest(self, width: Value) -> Value:
        return constant(-1, U32) >> (32 - width + self.is_signed)

    def unpack(self, dwords: list[Value]) -> list[Value]:
        """Channels that the format lacks are zeros."""
        channels = []
        for width, position in self._channels:
            dword = first_of(*(((position >> 5) == n, dwords[n]) for n in range(3)), otherwise=dwords[3])
            top = dword << (32 - width - position)
            number = select(self.is_signed, top.signed >> (32 - width), top >> (32 - width))
            half = select(width == 16, number, number << (15 - width))  # the small floats are f16 without sign and tail
            real = first_of(
                (self._kind == Kind.FLOAT, widen(half, HALF)),
                (self._kind >= Kind.USCALED, number.to(F32)),
                otherwise=maximum(number.to(F32) / self._highest(width).to(F32), -1),
            )
            value = select(self.is_integer | (width == 32), number, real.bits)
            channels.append(select(width == 0, 0, value))
        return channels

    def pack(self, channels: list[Value]) -> list[Value]:
        dwords = [constant(0, U32)] * 4
        for channel, (width, position) in zip(channels, self._channels, strict=False):
            bits = first_of(
                (width == 0, 0),
                (width == 32, channel),
                (self._kind == Kind.FLOAT, _small_float(Float(channel, SINGLE), width)),
                otherwise=self._fixed_point(channel, width),
            )
            placed = (bits.bits & (constant(-1, U32) >> (32 - width))) << position
            dwords = [dword | select((position >> 5) == n, placed, 0) for n, dword in enumerate(dwords)]
        return dwords

    def halved(self, channel: Value) -> Value:
        """A channel as a d16 load gives it."""
        truncated, rounded = (
            round_to(HALF, channel.view(F32), way).bits for way in (Rounding.TOWARD_ZERO, Rounding.NEAREST)
        )
        return first_of((self.is_integer, channel & 0xFFFF), (self._is_single, truncated), otherwise=rounded)

    def widened(self, half: Value) -> Value:
        """The channel that a d16 store means."""
        extended = half.field(0, 16, signed=True)
        return first_of((~self.is_integer, widen(half, HALF).bits), (self.is_signed, extended), otherwise=half)

    def selected(self, channels: Sequence[Value], pick: Value) -> Value:
        """A descriptor's choice for one register. Past a format's last channel, its channels repeat."""
        number, zero = (pick - FIRST_CHANNEL) % self.count, constant(0, U32)
        channel = first_of(*((number == n, channel) for n, channel in enumerate(channels)), otherwise=zero)
        return first_of((pick >= FIRST_CHANNEL, channel), (pick == _ONE, self.one), otherwise=zero)

    def _fixed_point(self, channel: Value, width: Value) -> Value:
        """The card stores SCALED as if it were NORM, and in two signed bits rounds a half away from zero."""
        real, highest = channel.view(F32), self._highest(width)
        number = first_of(
            (self._kind == Kind.UINT, minimum(channel, highest)),
            (self._kind == Kind.SINT, channel),
            ((highest == 1) & (abs(real) == 0.5), select(real < 0, -1, 1)),
            otherwise=normalised(real, I32, highest.to(F64)),
        ).signed
        return minimum(maximum(number, select(self.is_signed, ~highest, 0)), highest)


def _small_float(single: Float, width: Value) -> Value:
    """Rounded toward zero, to an f16 or to one of 10 or 11 bits, which lack its sign and its tail."""
    tail, sign = select(width == 16, 0, 15 - width), select(width == 16, single.sign >> 16, 0)
    payload = single.bits.field(13, HALF.fraction_bits) >> tail
    magnitude = first_of(
        (single.is_nan, (constant(HALF.infinity, U32) >> tail) | maximum(payload, 1)),
        (single.is_negative & (width != 16), 0),
        otherwise=round_to(HALF, single.number, Rounding.TOWARD_ZERO).magnitude.to(U32) >> tail,
    )
    return magnitude | sign
