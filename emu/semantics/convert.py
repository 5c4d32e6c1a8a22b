"""Conversions."""

from collections.abc import Callable
from functools import partial

from emu.codegen.floats import E4M3, E5M2, SINGLE, Float, Format, Rounding, choose, is_nan, round_to, to_integer
from emu.codegen.mode import FP16_OVERFLOW, ROUNDING
from emu.codegen.operands import Op
from emu.codegen.values import F32, F64, I32, U8, U32, Type, Value, intrinsic, join, maximum, minimum, saturate, select
from emu.semantics.floating import TO_WHOLE
from emu.semantics.registry import alu, instruction, this_op

BYTE_FORMATS = {"fp8": E4M3, "bf8": E5M2}

alu("{s,v}_cvt_f16_f32 {s,v}_cvt_f32_f16 v_cvt_f32_f64 v_cvt_f64_f32")(lambda a: a)
alu("{s,v}_cvt_f32_i32 v_cvt_f16_{u,i}16")(lambda a: a.to(I32).to(F32))
alu("v_cvt_f64_i32")(lambda a: a.to(F64))
# The host converts unsigned numbers by subtracting, which makes 0 negative when it rounds down. LLVM would fold a
# plain correction away, so these convert signed numbers.
alu("{s,v}_cvt_f32_u32")(lambda a: a.field(16, 16).signed.to(F32) * 65536 + a.field(0, 16).signed.to(F32))
alu("v_cvt_f64_u32")(lambda a: abs((a ^ 1 << 31).signed.to(F64) + (1 << 31)))
alu("v_cvt_off_f32_i4")(lambda a: a.field(0, 4, signed=True).to(F32) / 16)
for byte in range(4):
    alu(f"v_cvt_f32_ubyte{byte}")(lambda a, low=8 * byte: a.field(low, 8).signed.to(F32))


@instruction("s_cvt_hi_f32_f16")
def widen_upper_half(op: Op) -> None:
    upper = op.read_float("src0", half=1)
    op.write("dst", op.result(upper.number, [upper]))


@instruction("{s,v}_cvt_pk_rtz_f16_f32", sets=ROUNDING)
def pack_halves_toward_zero(op: Op) -> None:
    op.write_pair("dst", *(op.result(source.number, [source]) for source in map(op.read_float, ("src0", "src1"))))


@alu("v_pack_b32_f16", encoded=True)
def pack_halves(*halves: Float) -> Value:
    """A float instruction, whatever its name says: it flushes and quiets."""
    mode = this_op().mode
    quieted = map(mode.quieted, halves)
    return join([(mode.clamped(half) if this_op().modifier("clamp") else half).bits for half in quieted], 16)


alu("{s,v}_cvt_{u,i}32_f32 v_cvt_{u,i}32_f64 v_cvt_{u,i}16_f16")(lambda a: to_integer(a, this_op().element("dst")))


def _floor_to_integer(bias: float, a: Float) -> Value:
    """These two take a NaN for an infinity of its sign."""
    number = choose((a.is_nan, a.like(a.sign | SINGLE.infinity)), otherwise=a).number
    return to_integer(intrinsic("floor", number.to(F64) + bias), I32)


alu("v_cvt_floor_i32_f32", encoded=True)(partial(_floor_to_integer, 0.0))
alu("v_cvt_nearest_i32_f32", encoded=True)(partial(_floor_to_integer, 0.5))


def normalised(a: Value, type_: Type, highest: Value | None = None) -> Value:
    """[0, 1], or [-1, 1] for a signed type, as a fraction of `highest` or of the type's limit."""
    inside = select(is_nan(a), 0, minimum(maximum(a, -1 if type_.kind == "i" else 0), 1)).to(F64)
    return to_integer(intrinsic("roundeven", inside * (type_.limits[1] if highest is None else highest)), type_)


alu("v_cvt_norm_{u,i}16_f16")(lambda a: normalised(a, this_op().element("dst")))


def _pack(convert: Callable[[Value, Type], Value], op: Op) -> None:
    op.write_pair("dst", *(convert(op.read(role), op.element("dst")) for role in ("src0", "src1")))


instruction("v_cvt_pk_{u,i}16_f32")(partial(_pack, to_integer))
instruction("v_cvt_pk_u16_u32 v_cvt_pk_i16_i32")(partial(_pack, saturate))
instruction("v_cvt_pk_norm_{u,i}16_f{16,32}")(partial(_pack, normalised))


@instruction("v_sat_pk_u8_i16")
def saturate_to_bytes(op: Op) -> None:
    op.write("dst", join([saturate(op.read("src0", half), U8) for half in range(2)], 8))


@alu("v_cvt_pk_u8_f32")
def insert_byte(a: Value, position: Value, old: Value) -> Value:
    byte = to_integer(intrinsic(TO_WHOLE[this_op().mode.rounding(SINGLE)], a), U8)
    return (old & ~(255 << (position * 8))) | (byte.to(U32) << (position * 8))


def _from_byte(format_: Format, bits: Value) -> Value:
    byte = Float(bits.to(U8), format_)
    return select(byte.is_nan, SINGLE.default_nan.bits, byte.number.bits)


def _from_chosen_byte(format_: Format, op: Op) -> None:
    op.write_dwords("dst", [_from_byte(format_, op.bits("src0") >> (8 * op.modifier("byte_sel")))])


def _from_two_bytes(format_: Format, op: Op) -> None:
    op.write_dwords("dst", [_from_byte(format_, byte) for byte in op.read("src0").pieces(8)])


def _to_byte(format_: Format, a: Float, rounding: Rounding | Value) -> Value:
    byte = round_to(format_, a.number, rounding, saturating=this_op().mode.has(FP16_OVERFLOW))
    return choose((a.is_nan, format_.default_nan), otherwise=byte).bits


def _to_two_bytes(format_: Format, *sources: Float) -> Value:
    return join([_to_byte(format_, source, Rounding.NEAREST) for source in sources], 8)


def _to_byte_stochastically(format_: Format, op: Op) -> None:
    byte, shift = _to_byte(format_, op.read_float("src0"), op.read("src1")), 8 * op.modifier("byte_sel")
    op.write_dwords("dst", [byte.to(U32) << shift], only=255 << shift)


for name, format_ in BYTE_FORMATS.items():
    instruction(f"v_cvt_f32_{name}")(partial(_from_chosen_byte, format_))
    instruction(f"v_cvt_pk_f32_{name}")(partial(_from_two_bytes, format_))
    alu(f"v_cvt_pk_{name}_f32", encoded=True)(partial(_to_two_bytes, format_))
    instruction(f"v_cvt_sr_{name}_f32")(partial(_to_byte_stochastically, format_))
