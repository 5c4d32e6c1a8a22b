"""Float instructions, by exact arithmetic and mpmath."""

import math
from fractions import Fraction
from functools import partial

import mpmath

from tests.emu.semantics.exact import (
    BF8,
    DOWN,
    F16,
    F32,
    FP8,
    KINDS,
    NEAREST,
    TOWARD_ZERO,
    TWO,
    UP,
    Between,
    Env,
    real,
    rounded,
    whole,
)
from tests.emu.semantics.integer_references import limited, packed, pieces
from tests.emu.semantics.references import define

ALL = "f16 f32 f64"
ROUNDING, KEEP_SOURCES, KEEP_RESULTS, DENORMALS, IEEE = 0x0F, 0x50, 0xA0, 0xF0, 0x200


def everywhere(name, signature, function, **options):
    """Names that no instruction set has do no harm."""
    define(f"{{s,v,v_dual}}_{name}_T", signature, function, ALL, **options)
    define(f"v_pk_{name}_T", signature.replace("T", "pk_T"), function, "f16", **options)


def same_sign(a, number):
    """A fraction, but a zero has the sign of `a`."""
    return number or math.copysign(0, a.float)


everywhere("add", "T = T T", lambda env, a, b: env.add(a, b))
everywhere("sub", "T = T T", lambda env, a, b: env.nan(a, b) or env.add(a, -b))
everywhere("subrev", "T = T T", lambda env, a, b: env.nan(a, b) or env.add(b, -a))
everywhere("mul", "T = T T", lambda env, a, b: env.fma(a, b))
everywhere("fma{,ak,mk}", "T = T T T", lambda env, a, b, c: env.fma(a, b, c))
everywhere("fmac", "T = T T old", lambda env, a, b, c: env.fma(a, b, c))
define("v_fma_mix_f32", "f32 = mix mix mix", lambda env, a, b, c: env.fma(a, b, c))
define("v_fma_mix{lo,hi}_f16", "f16 = mix mix mix", lambda env, a, b, c: env.fma(a, b, c))


@define("v{,_dual}_mul_dx9_zero_f32", "f32 = f32 f32")
def legacy_product(env, a, b):
    return F32.of(0) if 0 in (a.float, b.float) else env.fma(a, b)


@define("v_fma_dx9_zero_f32", "f32 = f32 f32 f32", off=DENORMALS)
@define("v_fmac_dx9_zero_f32", "f32 = f32 f32 old", off=DENORMALS)
def legacy_fma(env, a, b, c):
    return (env.nan(c) or c) if 0 in (a.float, b.float) else env.fma(a, b, c)


@define("v_mullit_f32", "f32 = f32 f32 f32")
def lighting(env, a, b, c):
    return (
        F32.of(-F32.largest) if b.nan or c.nan or b.float <= -F32.largest or c.float <= 0 else legacy_product(env, a, b)
    )


def unary(function):
    """`function` gets finite numbers other than zero. Zeros and infinities stay."""
    return lambda env, a, *rest: env.nan(a) or env.round(function(a, *rest) if a.value else a.float)


for name, way in {"rndne": NEAREST, "ceil": UP, "floor": DOWN, "trunc": TOWARD_ZERO}.items():
    everywhere(name, "T = T", unary(lambda a, way=way: same_sign(a, whole(a.value, way))))
significand = unary(lambda a: math.frexp(a.float)[0])
define("v_frexp_mant_T", "T = T", lambda env, a: significand(env.with_mode(on=IEEE), a), ALL)
define("v_frexp_exp_i32_T", "i32 = T", lambda a: math.frexp(a.float)[1], ALL)
define("v_frexp_exp_i16_f16", "i16 = f16", lambda a: math.frexp(a.float)[1])
for type_, power in (("f16", "i16"), ("f32", "i32"), ("f64", "i32")):
    define("v_ldexp_T", f"T = T {power}", unary(lambda a, n: a.value * TWO ** limited(n, 13, is_signed=True)), type_)


@define("v_fract_T", "T = T", types=ALL)
def fract(env, a):
    result = env.nan(a) or env.round(a.value % 1 if a.finite else math.nan)
    return real(a.kind, result.bits - 1) if result.float == 1 else result


def extremum(rule, pick):
    def function(env, a, b):
        nans, numbers = [each for each in (a, b) if each.nan], [each for each in (a, b) if not each.nan]
        signalling = [each for each in nans if each.signals and env.ieee]
        if winners := {"legacy": signalling, "numbers": [] if numbers else nans, "nans": nans}[rule]:
            return winners[0].quieted()
        return pick(numbers, key=lambda number: number.order()) if numbers else a

    return function


def chain(first, second):
    return lambda env, a, b, c: second(env, first(env, a, b), c)


def middle(least, env, *abc):
    return least(env, *abc) if any(each.nan for each in abc) else sorted(abc, key=lambda number: number.order())[1]


for rule, lower, upper, suffix in (
    ("legacy", "min", "max", ""),
    ("numbers", "min", "max", "_num"),
    ("nans", "minimum", "maximum", ""),
):
    low, high = extremum(rule, min), extremum(rule, max)
    everywhere(lower + suffix, "T = T T", low)
    everywhere(upper + suffix, "T = T T", high)
    for name, first, second in (
        (f"{lower}3", low, low),
        (f"{upper}3", high, high),
        (lower + upper, low, high),
        (upper + lower, high, low),
    ):
        define(f"v_{name}{suffix}_T", "T = T T T", chain(first, second), ALL)
    if rule != "nans":
        define(f"v_med3{suffix}_T", "T = T T T", lambda env, *abc, low=low: middle(chain(low, low), env, *abc), ALL)

# Each comparison is the set of outcomes that satisfy it; ? is unordered.
for name, outcomes in {"lt": "<", "eq": "=", "le": "<=", "gt": ">", "lg": "<>", "ge": ">=", "o": "<=>"}.items():
    for mnemonic, wanted in ((name, True), ("u" if name == "o" else f"n{name}", False)):

        def compare(a, b, outcomes=outcomes, wanted=wanted):
            outcome = "?" if a.nan or b.nan else "=><"[(a.float > b.float) - (a.float < b.float)]
            return (outcome in outcomes) == wanted

        define(f"v_cmp{{,x}}_{mnemonic}_T", "mask = T T", compare, ALL)
        define(f"s_cmp_{mnemonic}_T", "scc = T T", compare, ALL)


@define("v_cmp{,x}_class_f16", "mask = f16 u16", on=KEEP_SOURCES)
@define("v_cmp{,x}_class_T", "mask = T u32", types="f32 f64", on=KEEP_SOURCES)
def classify(a, wanted):
    size = "inf" if not a.finite else "normal" if a.field else "denormal" if a.value else "0"
    name = "signalling" if a.signals else "quiet" if a.nan else "+-"[a.negative] + size
    classes = ["signalling", "quiet", "-inf", "-normal", "-denormal", "-0", "+0", "+denormal", "+normal", "+inf"]
    return (wanted >> classes.index(name)) & 1


def cube(part):
    def function(env, x, y, z):
        a, b, c = (abs(each.flushed().float) for each in (x, y, z))
        axis = 2 if c >= a and c >= b else 1 if b >= a else 0
        major = (x, y, z)[axis].flushed()
        face = 2 * axis + (major.float < 0)
        s, t = [(-z, -y), (z, -y), (x, z), (x, -z), (x, -y), (-x, -y)][face]
        result = {"id": F32.of(face), "sc": s, "tc": t, "ma": env.fma(major, F32.of(2), F32.of(0))}[part]
        return env.nan(result) or result

    return function


for part in ("id", "sc", "tc", "ma"):
    define(f"v_cube{part}_f32", "f32 = f32 f32 f32", cube(part), on=KEEP_SOURCES, off=KEEP_RESULTS)

convert = unary(lambda a: a.value)


def integer(a, width, is_signed, rounding=TOWARD_ZERO):
    return (
        0
        if a.nan
        else limited(
            whole(a.value, rounding) if a.finite else math.copysign(2**70, a.float), width, is_signed=is_signed
        )
    )


def norm(a, is_signed):
    return 0 if a.nan else round(Fraction(sorted((-is_signed, a.float, 1))[1]) * (32767 if is_signed else 65535))


def floor_after(bias):
    return lambda a: limited(math.floor(a.value + bias) if a.finite else (-1) ** a.negative * 2**40, 32, is_signed=True)


for to, source in (("f16", "f32"), ("f32", "f16"), ("f32", "f64"), ("f64", "f32")):
    define(f"{{s,v}}_cvt_{to}_{source}", f"{to} = {source}", convert)
define("s_cvt_hi_f32_f16", "f32 = two_f16", lambda env, halves: convert(env, halves[1]))
for letter in "ui":
    is_signed = letter == "i"
    for kind, width in (("f16", 16), ("f32", 32), ("f64", 32)):
        word = f"{letter}{width}"
        define(f"{{s,v}}_cvt_{kind}_{word}", f"{kind} = {word}", lambda env, a: env.round(a))
        define(f"{{s,v}}_cvt_{word}_{kind}", f"{word} = {kind}", partial(integer, width=width, is_signed=is_signed))
    define(f"v_cvt_norm_{letter}16_f16", "u16 = f16", partial(norm, is_signed=is_signed))
    define(
        f"v_cvt_pk_norm_{letter}16_T", "u32 = T T", lambda *ab, s=is_signed: packed([norm(a, s) for a in ab], 16), ALL
    )
    define(
        f"v_cvt_pk_{letter}16_f32",
        "u32 = f32 f32",
        lambda *ab, s=is_signed: packed([integer(a, 16, s) for a in ab], 16),
    )
for byte in range(4):
    define(f"v_cvt_f32_ubyte{byte}", "f32 = u32", lambda env, a, n=byte: env.round(pieces(a, 8, 4)[n]))
define("v_cvt_off_f32_i4", "f32 = u32", lambda env, a: env.round(Fraction(pieces(a, 4, 1, is_signed=True)[0], 16)))
define("v_cvt_floor_i32_f32", "i32 = f32", floor_after(0))
define("v_cvt_nearest_i32_f32", "i32 = f32", floor_after(Fraction(1, 2)))


@define("{s,v}_cvt_pk_rtz_f16_f32", "u32 = f32 f32", on=ROUNDING)
@define("v_pack_b32_f16", "u32 = f16 f16", on=KEEP_RESULTS)
def pack_halves(env, *sources):
    env = Env(env.mode, env.rdna4, F16, env.clamp)
    return packed([env.modified(convert(env, source), None).bits for source in sources], 16)


@define("v_cvt_pk_u8_f32", "u32 = f32 u32 u32")
def insert_byte(env, a, position, old):
    parts = pieces(old, 8, 4)
    parts[position % 4] = integer(a, 8, False, env.mode & 3)
    return packed(parts, 8)


def from_byte(kind, bits):
    byte = real(kind, bits % 256)
    return F32.invalid.bits if byte.nan else F32.of(byte.float).bits


def to_byte(kind, a, saturate):
    if a.nan:
        return 0xFF if kind is FP8 else 0xFE
    return (rounded(kind, a.value, saturate=saturate) if a.value else kind.of(a.float)).bits


for name, kind in (("fp8", FP8), ("bf8", BF8)):
    define(f"v_cvt_f32_{name}", "u32 = u32", partial(from_byte, kind))
    define(f"v_cvt_pk_f32_{name}", "u64 = u16", lambda a, k=kind: packed([from_byte(k, a), from_byte(k, a >> 8)], 32))
    define(
        f"v_cvt_pk_{name}_f32",
        "u16 = f32 f32",
        lambda env, *ab, k=kind: packed([to_byte(k, a, env.bit(23)) for a in ab], 8),
    )


@define("v_div_scale_T", "T mask = T T T", types="f32 f64")
def division_scale(env, value, denominator, numerator):
    far, step, huge, tiny = (96, 64, 253, 24) if env.kind is F32 else (768, 128, 2045, 53)
    gap = numerator.field - denominator.field
    if gap >= far:
        powers = 0, step  # of the numerator, and of the denominator
    elif denominator.field >= huge:
        powers = 0 if gap <= -far else -step, -step
    elif gap <= -far:
        powers = step, 0
    else:
        powers = (step, step) if denominator.field == 0 or numerator.field <= tiny else (0, 0)
    scaled = env.fma(value, env.kind.of(TWO ** powers[value.bits == denominator.bits]))
    return env.kind.invalid if 0 in (numerator.float, denominator.float) else scaled, abs(gap) >= far


@define("v_div_fmas_T", "T = T T T mask", types="f32 f64", on=KEEP_SOURCES)
def division_fma(env, a, b, c, was_scaled):
    power = 2 * env.kind.width * was_scaled
    return env.fma(a, b, c, TWO ** (power if not abs(c.float) < 2 else -power))


@define("v_div_fixup_T", "T = kept_T T T", types=ALL)
def division_fixup(env, quotient, denominator, numerator):
    if numerator.nan or denominator.nan:
        return (numerator if numerator.nan else denominator).quieted()
    kind, sign = env.kind, (-1) ** (numerator.negative != denominator.negative)
    if not (numerator.value and denominator.value):
        inverse = math.inf if denominator.float == 0 else float(denominator.finite)
        return env.round(sign * abs(numerator.float) * inverse)
    if kind is not F16 and numerator.field - denominator.field < kind.lowest_power - kind.precision - 1:
        return rounded(kind, sign * TWO**-2000, env.rounding)
    return kind.of(sign * abs(quotient.float)) if quotient.finite else rounded(kind, sign * TWO**2000, env.rounding)


def as_fraction(number):
    mantissa, power = number.man_exp
    return abs(int(mantissa)) * TWO ** int(power) * (-1 if number < 0 else 1)


def approximately(function, specials, error=0):
    """Either neighbour of the exact result, widened by a relative `error`.

    `specials` are the results for -inf, negative numbers, -0, +0 and +inf, where None leaves it to `function`.
    """

    def reference(env, a):
        place = (1 if a.negative else None) if a.value else (3 - a.negative) if a.finite else 0 if a.negative else 4
        if place in (2, 3) and math.isinf(specials[place]):
            return env.round(TWO**2000 * (1 if specials[place] > 0 else -1))
        if a.nan or (place is not None and specials[place] is not None):
            return env.nan(a) or env.round(float(specials[place]))
        with mpmath.workprec(100):
            exact = as_fraction(function(mpmath.mpf(a.float)))
        if exact == 0:
            return env.round(0)
        low, high = exact - abs(exact) * error, exact + abs(exact) * error
        return Between(env.with_mode(on=DOWN * 5).round(low), env.with_mode(on=UP * 5).round(high))

    return reference


NAN, INF = math.nan, math.inf
TRANSCENDENTALS = {
    "exp": (lambda x: mpmath.power(2, max(min(x, 2000), -2000)), (0, None, 1, 1, INF)),
    "log": (lambda x: mpmath.log(x, 2), (NAN, NAN, -INF, -INF, INF)),
    "rcp": (lambda x: 1 / x, (-0.0, None, -INF, INF, 0)),
    "sqrt": (mpmath.sqrt, (NAN, NAN, -0.0, 0, INF)),
    "rsq": (lambda x: 1 / mpmath.sqrt(x), (NAN, NAN, -INF, INF, 0)),
    "sin": (lambda x: mpmath.sinpi(2 * x), (NAN, None, -0.0, 0, NAN)),
    "cos": (lambda x: mpmath.cospi(2 * x), (NAN, None, 1, 1, NAN)),
}
for name, meaning in TRANSCENDENTALS.items():
    define(f"v{{,_s}}_{name}_f16", "f16 = f16", approximately(*meaning), off=ROUNDING)
    define(
        f"v{{,_s}}_{name}{{,_iflag}}_f32",
        "f32 = f32",
        approximately(*meaning),
        off=ROUNDING | (DENORMALS * (name != "sin")),
    )
    define(f"v_{name}_f64", "f64 = f64", approximately(*meaning, error=TWO**-52), off=ROUNDING)

with mpmath.workprec(1300):
    TWO_OVER_PI = format(int(2**1201 * 2 / mpmath.pi), "b")


@define("v_trig_preop_f64", "f64 = f64 u32", on=ROUNDING)
def two_over_pi(env, a, segment):
    skipped = segment % 32 * 53 + max(a.field - 1077, 0)
    window = int(TWO_OVER_PI[skipped : skipped + 53].ljust(53, "0"), 2)
    return env.round(window * TWO ** (128 * (a.field >= 1968) - 53 - skipped))


def dot(env, a, b, addend):
    """Within a rounding of the sum, give or take far less than the card loses of its largest term."""
    if not env.rdna4:
        a, b, (addend,) = ([each if each.kind is F16 else each.flushed() for each in row] for row in (a, b, [addend]))
        env = env.with_mode(off=0 if env.kind is F16 else DENORMALS)
    pairs = list(zip(a, b, strict=True))
    if not all(each.finite for each in (*a, *b, addend)):
        total = env.round(sum(x.float * y.float for x, y in pairs) + addend.float)
        return Between(total, total)
    terms = [addend.value, *(x.value * y.value for x, y in pairs)]
    slack = max(map(abs, terms)) / 2**48
    low, high = (env.with_mode(on=5 * way, off=15 - 5 * way) if env.rounding else env for way in (DOWN, UP))
    return Between(low.round(sum(terms) - slack), high.round(sum(terms) + slack))


define_dot = partial(define, on=DENORMALS, off=ROUNDING, ignores_clamp=True)
define_dot("v_dot2_f32_T", "f32 = two_T two_T f32", dot, "f16 bf16")
define_dot("v_dot2_T_T", "T = two_T two_T T", dot, "f16 bf16")
define_dot("v_dot2acc_f32_f16", "f32 = two_f16 two_f16 old", dot)
define("v_dual_dot2acc_f32_T", "f32 = two_T two_T old", dot, "f16 bf16", on=DENORMALS)  # rounds as its partner does
for first in ("fp8", "bf8"):
    for second in ("fp8", "bf8"):

        def dot_of_bytes(env, a, b, addend, kinds=(KINDS[first], KINDS[second])):
            rows = ([real(kind, byte) for byte in pieces(word, 8, 4)] for word, kind in zip((a, b), kinds, strict=True))
            return dot(env, *rows, addend)

        define_dot(f"v_dot4_f32_{first}_{second}", "f32 = u32 u32 f32", dot_of_bytes)
