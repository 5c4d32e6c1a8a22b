"""Transcendentals. The card is within 1 ULP; these are rounded to nearest, the same on every host."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from emu.codegen.floats import DOUBLE, HALF, Float, power_of_two
from emu.codegen.flow import gather, table
from emu.codegen.mode import DENORMALS, ROUNDING
from emu.codegen.values import F64, I32, U64, Value, constant, first_of, fma, intrinsic, maximum, minimum, select
from emu.semantics.floating import scale
from emu.semantics.registry import alu, this_op

_PAST_HALF = 2.0**17


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = constant(coefficients[-1], x.type)
    for coefficient in reversed(coefficients[:-1]):
        total = fma(x, total, coefficient)
    return total


def exp2(x: Value) -> Value:
    limited = minimum(maximum(x, -1000), 1000).to(F64)
    whole = intrinsic("roundeven", limited)
    series = _polynomial(limited - whole, [math.log(2) ** n / math.factorial(n) for n in range(11)])
    return select(x < math.inf, series * power_of_two(whole.to(I32), F64), x)


def log2(x: Value) -> Value:
    power = Float.of(x.to(F64) * math.sqrt(2)).exponent - DOUBLE.bias
    near_one = x * power_of_two(-power, F64)
    ratio = (near_one - 1) / (near_one + 1)
    series = ratio * _polynomial(ratio * ratio, [2 / math.log(2) / (2 * n + 1) for n in range(8)])
    return first_of(
        (x == 0, -math.inf), (x == math.inf, math.inf), otherwise=select(x > 0, series + power.to(F64), math.nan)
    )


def _sine_of_turns(x: Value) -> Value:
    """`x` is at most a quarter of a turn."""
    return x * _polynomial(x * x, [(-1) ** n * math.tau ** (2 * n + 1) / math.factorial(2 * n + 1) for n in range(9)])


def _sin(x: Value) -> Value:
    part = (x - intrinsic("roundeven", x)).to(F64)
    folded = first_of((x == 0, x), (part > 0.25, 0.5 - part), (part < -0.25, -0.5 - part), otherwise=part)
    return _sine_of_turns(folded)


def _cos(x: Value) -> Value:
    return _sine_of_turns(0.25 - abs(x - intrinsic("roundeven", x)).to(F64))


def _with_overflowing_poles(function: Callable[[Value], Value], x: Value) -> Value:
    """To FP16_OVFL, the infinity that a zero gives is an overflow like any other."""
    result = function(x)
    if this_op().format("dst") is not HALF:
        return result
    return select((x == 0) & (abs(result) == math.inf), intrinsic("copysign", _PAST_HALF, result), result)


def _register(function: Callable[[Value], Value], *, without_denormals: str = "", by_mode: str = "") -> None:
    alu(without_denormals, inexact=True, clears=ROUNDING | DENORMALS)(function)
    alu(by_mode, inexact=True, clears=ROUNDING)(partial(_with_overflowing_poles, function))


_register(exp2, without_denormals="v{,_s}_exp_f32", by_mode="v{,_s}_exp_f16")
_register(log2, without_denormals="v{,_s}_log_f32", by_mode="v{,_s}_log_f16")
_register(lambda x: 1 / x, without_denormals="v{,_s}_rcp_f32 v_rcp_iflag_f32", by_mode="v{,_s}_rcp_f16 v_rcp_f64")
_register(partial(intrinsic, "sqrt"), without_denormals="v{,_s}_sqrt_f32", by_mode="v{,_s}_sqrt_f16 v_sqrt_f64")
_register(
    lambda x: 1 / intrinsic("sqrt", x.to(F64)), without_denormals="v{,_s}_rsq_f32", by_mode="v{,_s}_rsq_f16 v_rsq_f64"
)
_register(_sin, by_mode="v_sin_f{16,32}")
_register(_cos, without_denormals="v_cos_f32", by_mode="v_cos_f16")


def _two_over_pi(bits: int) -> int:
    """The first `bits` bits of its fraction, by Machin's formula."""
    one = 1 << (bits + 32)

    def arctan_of_inverse(n: int) -> int:
        return sum((-1) ** k * (one // int(n ** (2 * k + 1)) // (2 * k + 1)) for k in range(bits // 4 + 8))

    return (one << (bits + 1)) // (16 * arctan_of_inverse(5) - 4 * arctan_of_inverse(239))


@alu("v_trig_preop_f64", encoded=True, sets=ROUNDING)
def segment_of_two_over_pi(x: Float, segment: Value) -> Value:
    """53 bits of 2/pi, scaled for reducing `x` and rounded toward zero. The card holds 1,201 of them."""
    known, first = 1201, (segment & 31).signed * 53 + maximum(x.exponent - 1077, 0)
    padded = _two_over_pi(known) << (1280 - known)
    windows = table(
        b"".join((((padded << (8 * n)) >> 1216) & ((1 << 64) - 1)).to_bytes(8, "little") for n in range(161))
    )
    bits = (gather(windows, minimum(first >> 3, 160), U64) << (first & 7)) >> 11
    return scale(bits.signed.to(F64), select(x.exponent >= 1968, 128, 0) - 53 - first)
