"""Float formats. Arithmetic is the host's, in f32 or f64; the narrower formats are widened and rounded here."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache, reduce
from operator import or_

from _rdnasim.jit.host import host_identity
from emu.codegen.values import (
    BOOL,
    F16,
    F32,
    F64,
    I32,
    U32,
    Type,
    Value,
    any_lane,
    constant,
    first_of,
    maximum,
    minimum,
    select,
)


class Rounding(IntEnum):
    NEAREST = 0
    UP = 1
    DOWN = 2
    TOWARD_ZERO = 3

    def is_away(self, negative: Value) -> Value:
        """Whether this is a directed rounding that makes a number of this sign larger."""
        return {Rounding.UP: ~negative, Rounding.DOWN: negative}.get(self, negative & False)


@dataclass(frozen=True, slots=True)
class Format:
    exponent_bits: int
    fraction_bits: int
    has_infinity: bool = True

    @property
    def bits(self) -> int:
        return 1 + self.exponent_bits + self.fraction_bits

    @property
    def storage(self) -> Type:
        return Type("u", self.bits)

    @property
    def bias(self) -> int:
        return (1 << (self.exponent_bits - 1)) - 1

    @property
    def sign(self) -> int:
        return 1 << (self.bits - 1)

    @property
    def smallest_normal(self) -> int:
        return 1 << self.fraction_bits

    @property
    def infinity(self) -> int:
        """Or the NaN that stands in for it."""
        return self.sign - (self.smallest_normal if self.has_infinity else 1)

    @property
    def quiet(self) -> int:
        return self.smallest_normal >> 1

    @property
    def default_nan(self) -> "Float":
        """What an invalid operation gives: a quiet NaN with its sign set."""
        return Float(constant(self.sign | self.infinity | self.quiet, self.storage), self)


HALF, BFLOAT, SINGLE, DOUBLE = Format(5, 10), Format(8, 7), Format(8, 23), Format(11, 52)
E4M3, E5M2 = Format(4, 3, has_infinity=False), Format(5, 2)
FORMATS = {"f16": HALF, "bf16": BFLOAT, "f32": SINGLE, "f64": DOUBLE}


@dataclass(frozen=True, slots=True)
class Float:
    """A float as a register holds it. Hosts differ in what they do to NaNs, so those are handled in this form."""

    bits: Value
    format: Format

    @staticmethod
    def of(number: Value) -> "Float":
        return Float(number.bits, SINGLE if number.type == F32 else DOUBLE)

    def like(self, bits: Value) -> "Float":
        return Float(bits.to(self.format.storage), self.format)

    @property
    def number(self) -> Value:
        """Exactly, as an f32 or an f64."""
        if self.format is HALF and _host_converts_halves():
            return self.bits.view(F16).to(F32)
        return self.bits.view(F64) if self.format is DOUBLE else widen(self.bits, self.format)

    @property
    def sign(self) -> Value:
        return self.bits & self.format.sign

    @property
    def magnitude(self) -> Value:
        return (self.bits & (self.format.sign - 1)).signed

    @property
    def exponent(self) -> Value:
        """The biased field."""
        return (self.magnitude >> self.format.fraction_bits).to(I32)

    @property
    def is_negative(self) -> Value:
        return self.bits.signed < 0

    @property
    def is_zero(self) -> Value:
        return self.magnitude == 0

    @property
    def is_infinite(self) -> Value:
        return self.magnitude == self.format.infinity

    @property
    def is_nan(self) -> Value:
        return self.magnitude > self.format.infinity - (not self.format.has_infinity)

    @property
    def is_signalling(self) -> Value:
        return self.is_nan & ((self.bits & self.format.quiet) == 0)

    @property
    def quieted(self) -> "Float":
        """Anything but a NaN stays."""
        return self.like(select(self.is_nan, self.bits | self.format.quiet, self.bits))

    @property
    def flushed(self) -> "Float":
        """A denormal becomes a zero of its sign."""
        return self.like(select(self.magnitude < self.format.smallest_normal, self.sign, self.bits))

    def negated_if(self, condition: Value) -> "Float":
        return self.like(select(condition, self.bits ^ self.format.sign, self.bits))

    def nan_in(self, format_: Format) -> "Float":
        """This NaN with its sign and the top of its payload. Narrowing makes it quiet, lest no payload be left."""
        payload, gain = self.bits & (self.format.smallest_normal - 1), format_.fraction_bits - self.format.fraction_bits
        moved = payload.to(format_.storage) << gain if gain >= 0 else (payload >> -gain) | format_.quiet
        return Float(moved.to(format_.storage) | format_.infinity, format_).negated_if(self.is_negative)


def choose(*cases: tuple[Value, Float], otherwise: Float) -> Float:
    """`first_of`, for floats of one format."""
    return otherwise.like(first_of(*((condition, case.bits) for condition, case in cases), otherwise=otherwise.bits))


@cache
def _host_converts_halves() -> bool:
    """Elsewhere LLVM would call a library that is not linked."""
    return any(sign in host_identity() for sign in ("+f16c", "aarch64", "arm64"))


def is_nan(number: Value) -> Value:
    return number != number


def any_nan(number: Value) -> Value:
    """One comparison tests two groups of lanes."""
    if not number.lanes:
        return is_nan(number)
    groups = number.groups()
    found = (a.like(f"fcmp uno {a}, {b.name}", BOOL) for a, b in zip(groups[::2], groups[1::2], strict=True))
    return any_lane(reduce(or_, found))


def power_of_two(power: Value, type_: Type) -> Value:
    """`power` must be the exponent of a normal number."""
    format_ = SINGLE if type_ == F32 else DOUBLE
    return ((power.to(Type("i", type_.bits)) + format_.bias) << format_.fraction_bits).view(type_)


def two_sum(a: Value, b: Value) -> tuple[Value, Value]:
    """The sum rounded to nearest, and what that rounding lost."""
    total = a + b
    b_kept = total - a
    return total, (a - (total - b_kept)) + (b - b_kept)


def to_odd(rounded: Value, lost: Value) -> Value:
    """Whichever neighbour of `rounded + lost` is odd. It rounds to a narrower format as the exact number would."""
    overshot = select(rounded.signed < 0, lost > 0, lost < 0)
    return ((rounded.signed - overshot) | (abs(lost) > 0)).view(rounded.type)


def overflowed(negative: Value, format_: Format, rounding: Rounding, *, saturating: bool = False) -> Value:
    """The magnitude of a result that is too large: infinity, or the largest finite number."""
    is_infinite = (rounding.is_away(negative) | (rounding is Rounding.NEAREST)) & (not saturating)
    return is_infinite.to(format_.storage) + (format_.infinity - 1)


def widen(bits: Value, format_: Format) -> Value:
    """The f32 of the same value, and for a NaN of the same payload."""
    bits, spare = bits.to(U32), SINGLE.fraction_bits - format_.fraction_bits
    if format_.bias == SINGLE.bias:
        return (bits << spare).view(F32)
    magnitude = (bits & (format_.sign - 1)).signed
    denormal = magnitude.to(F32) * 2.0 ** (1 - format_.bias - format_.fraction_bits)
    widened = first_of(
        (magnitude < format_.smallest_normal, denormal.signed),
        (magnitude >= format_.infinity, (magnitude << spare) | SINGLE.infinity),
        otherwise=(magnitude << spare) + ((SINGLE.bias - format_.bias) << SINGLE.fraction_bits),
    )
    return (widened | ((bits & format_.sign) << (32 - format_.bits))).view(F32)


def round_to(format_: Format, number: Value, rounding: Rounding | Value, *, saturating: bool = False) -> Float:
    """In place of a rounding mode, 32 random bits round stochastically. A NaN becomes a quiet one.

    The host rounds to f32 and f64, in the mode that the handler runs under.
    """
    if format_.bits >= 32:
        return Float.of(number.to(Type("f", format_.bits)))
    if number.type == F64:
        number = to_odd(single := number.to(F32), number - single)
    if format_ is HALF and rounding is Rounding.NEAREST and not saturating and _host_converts_halves():
        return Float(number.to(F16).bits, HALF)
    return _narrow(Float.of(number), format_, rounding, saturating)


def _narrow(single: Float, format_: Format, rounding: Rounding | Value, saturating: bool) -> Float:
    binade = maximum(single.exponent, 1) - 1
    significand = single.magnitude - (binade << SINGLE.fraction_bits)
    binade += format_.bias - SINGLE.bias
    spare = SINGLE.fraction_bits - format_.fraction_bits
    dropped = minimum(spare - minimum(binade, 0), 30)
    if isinstance(rounding, Value):  # a denormal is cut to a normal's precision before the bits are added
        kept = ((significand >> minimum(-minimum(binade, 0), 30)) + (rounding.bits >> (32 - spare))) >> spare
        rounding = Rounding.NEAREST
    elif rounding is Rounding.NEAREST:
        kept = (significand + (1 << (dropped - 1)) - 1 + ((significand >> dropped) & 1)) >> dropped
    else:
        kept = (significand + select(rounding.is_away(single.is_negative), (1 << dropped) - 1, 0)) >> dropped
    limit = overflowed(single.is_negative, format_, rounding, saturating=saturating)
    magnitude = first_of(
        (single.is_nan, single.nan_in(format_).magnitude),
        (single.is_infinite, format_.infinity),
        otherwise=minimum(kept + (maximum(binade, 0) << format_.fraction_bits), limit),
    )
    return Float((magnitude | (single.sign >> (32 - format_.bits))).to(format_.storage), format_)


def to_integer(number: Value, type_: Type) -> Value:
    """Truncate and saturate; NaN gives 0."""
    lowest, highest = type_.limits
    inside = select(number > lowest, number.to(type_ if type_.bits == 32 else I32), select(is_nan(number), 0, lowest))
    return select(number >= highest + 1, highest, inside).to(type_)
