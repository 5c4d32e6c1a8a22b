"""Logic, shifts and bit fields."""

from collections.abc import Callable
from functools import partial

from emu.codegen.operands import Op
from emu.codegen.registers import split
from emu.codegen.values import Value, first_of, intrinsic, join, leading_zeros, popcount, select, trailing_zeros
from emu.semantics.registry import alu, instruction, this_op
from isa.instruction import EXEC_LO

_LOGIC: dict[str, Callable[[Value, Value], Value]] = {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
    "and_not1": lambda a, b: a & ~b,
    "or_not1": lambda a, b: a | ~b,
}
_EXEC_LOGIC = _LOGIC | {"and_not0": lambda a, b: ~a & b, "or_not0": lambda a, b: ~a | b}


def _update_exec(logic: Callable[[Value, Value], Value], op: Op, *, saves: bool) -> None:
    source = op.read("src0")
    old = op.scalar(EXEC_LO, source.type.bits)
    new = logic(source, old)
    op.set_scalar(EXEC_LO, new)
    op.write("dst", old if saves else new)
    op.set_scc(new != 0)


for name, logic in _LOGIC.items():
    alu(f"s_{name}_b{{32,64}}")(logic)
for name, logic in _EXEC_LOGIC.items():
    instruction(f"s_{name}_saveexec_b{{32,64}}")(partial(_update_exec, logic, saves=True))
for name in ("and_not0", "and_not1"):
    instruction(f"s_{name}_wrexec_b{{32,64}}")(partial(_update_exec, _EXEC_LOGIC[name], saves=False))

alu("v_and_b{16,32} v_dual_and_b32")(_LOGIC["and"])
alu("v_or_b{16,32}")(_LOGIC["or"])
alu("v_xor_b{16,32}")(_LOGIC["xor"])
alu("v_xnor_b32")(_LOGIC["xnor"])
alu("s_not_b{32,64} v_not_b{16,32}")(lambda a: ~a)
alu("v_or3_b32")(lambda a, b, c: a | b | c)
alu("v_xor3_b32")(lambda a, b, c: a ^ b ^ c)
alu("v_and_or_b32")(lambda a, b, c: (a & b) | c)
alu("v_bfi_b32")(lambda mask, a, b: (a & mask) | (b & ~mask))

alu("s_lshl_b{32,64}")(lambda a, count: a << count)
alu("s_lshr_b{32,64} s_ashr_i{32,64}")(lambda a, count: a >> count)
alu("v_lshlrev_b{16,32} v_pk_lshlrev_b16 v_dual_lshlrev_b32")(lambda count, a: a << count)
alu("v_lshrrev_b{16,32,64} v_pk_lshrrev_b16 v_ashrrev_i{16,32,64} v_pk_ashrrev_i16")(lambda count, a: a >> count)
alu("v_lshl_or_b32")(lambda a, count, b: (a << count) | b)


@instruction("v_lshlrev_b64")
def shift_pair_left(op: Op) -> None:
    """Most addresses are made with it. Shifting the dwords apart spares the host interleaving them."""
    count = op.read("src0").bits
    low, high = op.dwords("src1") if op.operands["src1"].per_lane else split(op.bits("src1"))
    is_far, shifted = count & 32 != 0, low << count
    carried = (high << count) | (low >> 1 >> ~count)
    op.write_dwords("dst", [select(is_far, 0, shifted), select(is_far, shifted, carried)])


alu("v_alignbit_b32")(lambda high, low, count: intrinsic("fshr", high, low, count))
alu("v_alignbyte_b32")(lambda high, low, count: intrinsic("fshr", high, low, count * 8))


def _extract(value: Value, offset: Value, width: Value) -> Value:
    """Extended as the value's type is. A field that passes the top goes on with what a shift brings in."""
    shifted, spare = value >> offset, value.type.bits - width
    return first_of((width == 0, 0), (width >= value.type.bits, shifted), otherwise=(shifted << spare) >> spare)


alu("v_bfe_{u,i}32")(lambda a, offset, width: _extract(a, offset, width & 31))
alu("s_bfe_{u,i}{32,64}")(lambda a, field: _extract(a, field, field.field(16, 7)))
alu("{s,v}_bfm_b32 s_bfm_b64")(lambda width, offset: ((1 << width.to(this_op().element("dst"))) - 1) << offset)
alu("s_bitset0_b{32,64}")(lambda bit, old: old & ~(1 << bit.to(old.type)))
alu("s_bitset1_b{32,64}")(lambda bit, old: old | (1 << bit.to(old.type)))
alu("s_bitcmp0_b{32,64}")(lambda a, bit: ((a >> bit) & 1) == 0)
alu("s_bitcmp1_b{32,64}")(lambda a, bit: ((a >> bit) & 1) == 1)

alu("s_brev_b{32,64} v_bfrev_b32")(lambda a: intrinsic("bitreverse", a))
alu("s_bcnt1_i32_b{32,64}")(popcount)
alu("s_bcnt0_i32_b{32,64}")(lambda a: popcount(~a))
alu("v_bcnt_u32_b32")(lambda a, b: popcount(a) + b)
alu("s_ctz_i32_b{32,64} v_ctz_i32_b32")(lambda a: select(a == 0, -1, trailing_zeros(a)))


@alu("s_clz_i32_u{32,64} v_clz_i32_u32")
def count_leading_zeros(a: Value) -> Value:
    return select(a == 0, -1, leading_zeros(a))


alu("{s,v}_cls_i32 s_cls_i32_i64")(lambda a: count_leading_zeros(a ^ (a >> (a.type.bits - 1))))
alu("s_bitreplicate_b64_b32")(lambda a: join([bit * 3 for bit in a.pieces(1)], 2))
alu("s_quadmask_b{32,64}")(lambda a: join([quad != 0 for quad in a.pieces(4)], 1))
alu("s_wqm_b{32,64}")(lambda a: join([select(quad != 0, 15, 0) for quad in a.pieces(4)], 4))


@alu("v_perm_b32")
def permute_bytes(high: Value, low: Value, selectors: Value) -> Value:
    """Selectors 0 to 7 pick a byte, 8 to 11 spread the sign of a half, 12 gives 0 and the rest give 255."""

    def byte(selector: Value) -> Value:
        picked = select(selector < 4, low, high) >> (selector * 8)
        sign = (select(selector < 10, low, high) >> (selector * 16 + 15)) & 1
        return first_of((selector < 8, picked), (selector < 12, -sign), otherwise=select(selector == 12, 0, -1))

    return join([byte(selector) for selector in selectors.pieces(8)], 8)
