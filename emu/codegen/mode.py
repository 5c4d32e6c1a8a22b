"""The float bits of the MODE register, and what they do to sources and results."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from emu.codegen.floats import HALF, SINGLE, Float, Format, Rounding, any_nan, choose, is_nan, overflowed, round_to
from emu.codegen.flow import rarely
from emu.codegen.values import Value, any_lane, first_of, minimum, select

# f32 has one set of rounding and denormal bits, and the other formats share a second.
ROUNDING, INPUT_DENORMALS, OUTPUT_DENORMALS = 0x0F, 0x50, 0xA0
DENORMALS, SINGLE_DENORMALS = INPUT_DENORMALS | OUTPUT_DENORMALS, 0x30
DX10_CLAMP, IEEE_MODE, FP16_OVERFLOW = 1 << 8, 1 << 9, 1 << 23
FLOAT_MODE_BITS = ROUNDING | DENORMALS | DX10_CLAMP | IEEE_MODE | FP16_OVERFLOW


@dataclass(frozen=True, slots=True)
class Mode:
    bits: int

    def but(self, *, sets: int = 0, clears: int = 0) -> "Mode":
        return Mode((self.bits & ~clears) | sets)

    def has(self, flag: int) -> bool:
        return bool(self.bits & flag)

    def rounding(self, format_: Format) -> Rounding:
        return Rounding((self.bits >> (0 if format_ is SINGLE else 2)) & 3)

    def allows(self, denormals: int, format_: Format) -> bool:
        return self.has(denormals & (SINGLE_DENORMALS if format_ is SINGLE else ~SINGLE_DENORMALS))

    def _saturates(self, format_: Format) -> bool:
        return format_ is HALF and self.has(FP16_OVERFLOW)

    def source(self, source: Float) -> Float:
        return source if self.allows(INPUT_DENORMALS, source.format) else source.flushed

    def quieted(self, value: Float) -> Float:
        return value.quieted if self.has(IEEE_MODE) else value

    def result(
        self, format_: Format, number: Value, sources: Iterable[Float], doubled: Callable[[], Value] | None = None
    ) -> Float:
        """Round and flush a number. A NaN takes the bits of the first NaN among the sources.

        If computing `number` has rounded it to the format already, `doubled` computes twice as much.
        """
        result = self._rounded(format_, number)
        if not self.allows(OUTPUT_DENORMALS, format_):
            result = result.flushed
            if doubled or number.type.bits > format_.bits:
                result = self._without_tiny(result, doubled or (lambda: number * 2))

        def with_nans() -> Value:
            cases = [(source.is_nan, source.nan_in(format_)) for source in sources]
            return select(is_nan(number), self.quieted(choose(*cases, otherwise=format_.default_nan)).bits, result.bits)

        return result.like(rarely(any_nan(number), with_nans, result.bits))

    def _rounded(self, format_: Format, number: Value) -> Float:
        return round_to(format_, number, self.rounding(format_), saturating=self._saturates(format_))

    def _without_tiny(self, result: Float, doubled: Callable[[], Value]) -> Float:
        """The card also flushes what reaches the smallest normal number only by a denormal's coarser rounding."""
        smallest = result.format.smallest_normal

        def checked() -> Value:
            return select(self._rounded(result.format, doubled()).magnitude < 2 * smallest, result.sign, result.bits)

        return result.like(rarely(any_lane(result.magnitude == smallest), checked, result.bits))

    def scaled(self, result: Float, power: int) -> Float:
        """The output modifier, which has no denormals, and no negative zero but from its own underflow."""
        format_, rounding = result.format, self.rounding(result.format)
        too_large = overflowed(result.is_negative, format_, rounding, saturating=self._saturates(format_))
        moved = result.magnitude.bits + power * format_.smallest_normal
        return result.like(
            first_of(
                (result.magnitude >= format_.infinity, result.bits),
                (result.magnitude < format_.smallest_normal, 0),
                (moved < format_.smallest_normal, result.sign),
                otherwise=result.sign | minimum(moved, too_large),
            )
        )

    def clamped(self, result: Float) -> Float:
        """To the range from +0 to 1."""
        one = result.format.bias << result.format.fraction_bits
        inside = select(result.is_negative, 0, minimum(result.magnitude, one))
        return result.like(select(result.is_nan, 0 if self.has(DX10_CLAMP) else result.bits, inside))
