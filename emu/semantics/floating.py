"""Float arithmetic."""

from collections.abc import Iterator
from functools import partial

from emu.codegen.floats import DOUBLE, HALF, SINGLE, Float, Rounding, choose, power_of_two, to_odd, two_sum
from emu.codegen.mode import DENORMALS, INPUT_DENORMALS, OUTPUT_DENORMALS
from emu.codegen.values import F32, F64, I32, Value, first_of, fma, intrinsic, maximum, minimum, select
from emu.semantics.registry import alu, this_op

TO_WHOLE = {Rounding.NEAREST: "roundeven", Rounding.UP: "ceil", Rounding.DOWN: "floor", Rounding.TOWARD_ZERO: "trunc"}

alu("v_add_f{16,32,64} s_add_f{16,32} v_pk_add_f16 v_dual_add_f32")(lambda a, b: a + b)
alu("{s,v}_sub_f{16,32} v_dual_sub_f32")(lambda a, b: a - b)
alu("v_subrev_f{16,32} v_dual_subrev_f32")(lambda a, b: b - a)


@alu("v_mul_f{16,32,64} s_mul_f{16,32} v_pk_mul_f16 v_dual_mul_f32", encoded=True)
def multiply(a: Float, b: Float) -> Float:
    return this_op().result(a.number * b.number, (a, b), doubled=lambda: a.number * 2 * b.number)


def fused_nans(a: Float, b: Float, c: Float) -> Iterator[Float]:
    """The NaN of 0 times infinity comes before the addend's."""
    is_invalid = (a.is_zero & b.is_infinite) | (a.is_infinite & b.is_zero)
    yield from (a, b, choose((is_invalid, c.format.default_nan), otherwise=c))


@alu("v_fma_f{32,64} {s,v,v_dual}_fma{c,ak,mk}_f32 v_fma_mix_f32", encoded=True)
def multiply_add(a: Float, b: Float, c: Float) -> Float:
    x, y, z = a.number, b.number, c.number
    return this_op().result(fma(x, y, z), fused_nans(a, b, c), doubled=lambda: fma(x * 2, y, z * 2))


@alu("v_fma{,c,ak,mk}_f16 s_fmac_f16 v_pk_fma{,c}_f16 v_fma_mix{lo,hi}_f16", encoded=True)
def multiply_add_to_half(a: Float, b: Float, c: Float) -> Float:
    """The product is exact in the wider type. The sum is rounded there so that rounding it again does no harm."""
    op, wider = this_op(), F32 if a.format is b.format is HALF else F64
    total, lost = two_sum(a.number.to(wider) * b.number, c.number)
    return op.result(to_odd(total, lost) if op.rounding is Rounding.NEAREST else total, fused_nans(a, b, c))


@alu("v{,_dual}_mul_dx9_zero_f32", encoded=True)
def multiply_where_zero_wins(a: Float, b: Float) -> Float:
    return a.like(select(a.is_zero | b.is_zero, 0, multiply(a, b).bits))


@alu("v_fma{,c}_dx9_zero_f32", encoded=True, clears=DENORMALS)
def multiply_add_where_zero_wins(a: Float, b: Float, c: Float) -> Float:
    return choose((a.is_zero | b.is_zero, this_op().mode.quieted(c)), otherwise=multiply_add(a, b, c))


@alu("v_mullit_f32", encoded=True, inexact=True)
def multiply_for_lighting(a: Float, b: Float, c: Float) -> Float:
    """Inexact, since AMD speaks of other rules for overflow without giving them."""
    lowest = c.like(c.format.default_nan.sign | (SINGLE.infinity - 1))
    return choose(((b.number > lowest.number) & (c.number > 0), multiply_where_zero_wins(a, b)), otherwise=lowest)


for name, rounding in zip(("rndne", "ceil", "floor", "trunc"), Rounding, strict=True):
    alu(f"v_{name}_f{{16,32,64}} s_{name}_f{{16,32}}")(partial(intrinsic, TO_WHOLE[rounding]))


@alu("v_fract_f{16,32,64}")
def fraction(a: Value) -> Value:
    """Never -0, and never 1, even where a small negative number's fraction rounds to that."""
    part, limit = abs(a - intrinsic("floor", a)), 1 - 2.0 ** -(this_op().format("dst").fraction_bits + 1)
    return select(part > limit, limit, part)


def scale(a: Value, power: Value) -> Value:
    """`a` times 2 to that power, in three steps of which only the last can round."""
    format_ = SINGLE if a.type == F32 else DOUBLE
    up, down = format_.bias, format_.fraction_bits + 2 - format_.bias
    for _ in range(2):
        step = first_of((power > up, up), otherwise=select(power < 1 - up, down, 0))
        a, power = a * power_of_two(step, a.type), power - step
    return a * power_of_two(minimum(maximum(power, 1 - up), up), a.type)


@alu("v_ldexp_f{16,32,64}", encoded=True)
def load_exponent(a: Float, power: Value) -> Float:
    power = minimum(maximum(power.to(I32), -3 * a.format.bias), 3 * a.format.bias)  # more would change nothing
    return this_op().result(scale(a.number, power), [a], doubled=lambda: scale(a.number, power + 1))


def _split(a: Value) -> tuple[Value, Value]:
    """A significand in [0.5, 1), and its exponent. Zeros, infinities and NaNs stay, with exponent 0."""
    is_denormal = Float.of(a).exponent == 0
    normal = Float.of(select(is_denormal, a * 2.0**64, a))
    format_, is_ordinary = normal.format, (abs(a) > 0) & ~normal.is_infinite
    significand = ((normal.bits & ~format_.infinity) | ((format_.bias - 1) << format_.fraction_bits)).view(a.type)
    power = normal.exponent - select(is_denormal, format_.bias + 63, format_.bias - 1)
    return select(is_ordinary, significand, a), select(is_ordinary, power, 0)


@alu("v_frexp_mant_f{16,32,64}", encoded=True)
def significand(a: Float) -> Float:
    """A NaN is quieted even without IEEE mode."""
    return this_op().result(_split(a.number)[0], [a]).quieted


alu("v_frexp_exp_i16_f16 v_frexp_exp_i32_f{32,64}")(lambda a: _split(a)[1])


def _on_major_axis(x: Float, y: Float, z: Float, on_x: Float, on_y: Float, on_z: Float) -> Float:
    a, b, c = (abs(axis.flushed.number) for axis in (x, y, z))
    return this_op().mode.quieted(choose(((c >= a) & (c >= b), on_z), (b >= a, on_y), otherwise=on_x))


def _below_zero(axis: Float) -> Value:
    return axis.flushed.number < 0


# The cube map instructions compare without denormals, and copy a coordinate as it is.
_cube = partial(alu, encoded=True, sets=INPUT_DENORMALS, clears=OUTPUT_DENORMALS)


@_cube("v_cubeid_f32")
def cube_face(*axes: Float) -> Float:
    faces = [Float.of(select(_below_zero(axis), 2 * n + 1, 2 * n).to(F32)) for n, axis in enumerate(axes)]
    return _on_major_axis(*axes, *faces)


@_cube("v_cubema_f32")
def cube_major_axis(*axes: Float) -> Float:
    major = _on_major_axis(*axes, *axes).flushed
    return this_op().result(fma(major.number, 2, 0), [major])


@_cube("v_cubesc_f32")
def cube_s(x: Float, y: Float, z: Float) -> Float:
    return _on_major_axis(x, y, z, z.negated_if(~_below_zero(x)), x, x.negated_if(_below_zero(z)))


@_cube("v_cubetc_f32")
def cube_t(x: Float, y: Float, z: Float) -> Float:
    down = y.like(y.bits ^ SINGLE.sign)
    return _on_major_axis(x, y, z, down, z.negated_if(_below_zero(y)), down)
