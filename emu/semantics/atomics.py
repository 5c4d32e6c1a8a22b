"""Atomics, in LDS and in global memory. Lanes take their turns in order."""

from collections.abc import Callable
from functools import partial

from emu.codegen.access import Memory
from emu.codegen.floats import BFLOAT, DOUBLE, HALF, SINGLE, Float, Format
from emu.codegen.form import Form, Unsupported
from emu.codegen.mode import DENORMALS, FP16_OVERFLOW, IEEE_MODE, INPUT_DENORMALS, OUTPUT_DENORMALS, ROUNDING
from emu.codegen.operands import Op
from emu.codegen.registers import pair, split
from emu.codegen.values import Type, Value, join, maximum, minimum, select
from emu.semantics.buffer_addressing import in_buffer
from emu.semantics.extrema import Choice, by_ieee_mode, greater, lesser, numbers_first
from emu.semantics.images import in_image
from emu.semantics.lds import in_lds
from emu.semantics.memory import Locate, in_flat, in_global
from emu.semantics.registry import Inexact, expand, instruction, this_op

Change = Callable[..., Value]  # of the bits in memory, and the bits of the data operands

_IN_MEMORY: dict[str, Change] = {}
_SPACES: dict[str, Locate] = {"global": in_global, "flat": in_flat, "buffer": in_buffer}
_ORDERED_IDS = 0xFFF  # a guess at the register that wraps them, which only the driver can set
_instruction = partial(instruction, sets=IEEE_MODE, clears=ROUNDING | FP16_OVERFLOW)


def _atomic(locate: Locate, change: Change, bits: int, op: Op) -> None:
    dwords = [dword for role in ("data", "data1") if role in op.operands for dword in op.dwords(role)]
    data = dwords if bits == 32 else [pair(*dwords[n : n + 2]) for n in range(0, len(dwords), 2)]
    memory = Memory(op, writing=True)
    if locate is not in_lds and op.form.generation == 12:  # whose caches never flush
        op.mode = op.mode.but(sets=DENORMALS)
    found = memory.update(locate(op, memory, bits // 8), Type("u", bits), change, *data, shared=locate is not in_lds)
    if "dst" in op.operands:
        op.write_dwords("dst", split(found))


def _register(
    change: Change, *, memory: str = "", lds: str = "", spaces: str = "global flat buffer", inexact: Inexact = False
) -> None:
    """Each name ends in its type, and a packed one's is 32 bits wide."""
    _IN_MEMORY.update(dict.fromkeys(expand(memory), change))
    places = {f"{space}_atomic_{name}": _SPACES[space] for name in expand(memory) for space in spaces.split()}
    for name, locate in (places | {f"ds_{name}": in_lds for name in expand(lds)}).items():
        _instruction(name, inexact=inexact)(partial(_atomic, locate, change, max(int(name[-2:]), 32)))


def _everywhere(change: Change, operation: str, types: str) -> None:
    _register(change, memory=f"{operation}_{types}", lds=f"{operation}{{,_rtn}}_{types}")


_everywhere(lambda old, a: old + a, "add", "u{32,64}")
_everywhere(lambda old, a: old - a, "sub", "u{32,64}")
_everywhere(minimum, "min", "u{32,64}")
_everywhere(maximum, "max", "u{32,64}")
_everywhere(lambda old, a: minimum(old.signed, a), "min", "i{32,64}")
_everywhere(lambda old, a: maximum(old.signed, a), "max", "i{32,64}")
_everywhere(lambda old, a: old & a, "and", "b{32,64}")
_everywhere(lambda old, a: old | a, "or", "b{32,64}")
_everywhere(lambda old, a: old ^ a, "xor", "b{32,64}")
_everywhere(lambda old, a: select(old >= a, 0, old + 1), "inc", "u{32,64}")
_everywhere(lambda old, a: select((old == 0) | (old > a), a, old - 1), "dec", "u{32,64}")
_everywhere(lambda old, a: select(old >= a, old - a, old), "cond_sub", "u32")
_everywhere(lambda old, a: old - minimum(old, a), "sub_clamp", "u32")
_register(lambda old, a: old - minimum(old, a), memory="csub_u32", spaces="global buffer")
_register(lambda old, a: a, memory="swap_b{32,64}", lds="storexchg_rtn_b{32,64}")
_register(lambda old, a, b: select(old == b, a, old), memory="cmpswap_b{32,64}", lds="cmpstore{,_rtn}_b{32,64}")
_register(lambda old, a: a - old, lds="rsub{,_rtn}_u{32,64}")
_register(lambda old, a, b: (old & ~a) | b, lds="mskor{,_rtn}_b{32,64}")
_register(lambda old, a, b: select(old >= a, old - a, old + b), lds="wrap_rtn_b32")


def _exchange_marked_halves(old: Value, data: Value) -> Value:
    halves = zip(split(old), split(data), strict=True)
    return pair(*(select(new.signed < 0, new & 0x7FFFFFFF, kept) for kept, new in halves))


def _add_in_turn(old: Value, data: Value) -> Value:
    (turn, total), (ticket, addend) = split(old), split(data)
    return select(turn == ticket, pair((turn + 1) & _ORDERED_IDS, total + addend), old)


_register(_exchange_marked_halves, lds="condxchg32_rtn_b64")
_register(_add_in_turn, memory="ordered_add_b64", spaces="global", inexact=True)


def _source(bits: Value) -> Float:
    return this_op().mode.source(Float(bits, SINGLE if bits.type.bits == 32 else DOUBLE))


def _add(format_: Format, old: Value, data: Value) -> Value:
    """Each float of this format that the dwords hold."""
    mode, width, sums = this_op().mode, format_.bits, []
    for pieces in zip(old.pieces(width), data.pieces(width), strict=True):
        a, b = (mode.source(Float(piece.to(format_.storage), format_)) for piece in pieces)
        sums.append(mode.result(format_, a.number + b.number, (a, b)).bits)
    return join(sums, width)


def _is_on_rdna3(form: Form) -> bool:
    return form.generation == 11


def _add_in_cache(old: Value, data: Value) -> Value:
    """By AMD's guide, RDNA3 flushes the sources whatever the mode. LLVM holds that it does not, so this is inexact."""
    op = this_op()
    if _is_on_rdna3(op.form):
        op.mode = op.mode.but(sets=OUTPUT_DENORMALS, clears=INPUT_DENORMALS)
    return _add(SINGLE, old, data)


def _exchange_if_equal(old: Value, data: Value, expected: Value) -> Value:
    return select(_source(old).number == _source(expected).number, data, old)


def _extremum(choice: Choice, old: Value, data: Value) -> Value:
    rule = by_ieee_mode if _is_on_rdna3(this_op().form) else numbers_first
    return rule(choice, _source(data), _source(old)).bits


_register(partial(_add, SINGLE), lds="add{,_rtn}_f32")
_register(_add_in_cache, memory="add_f32", inexact=_is_on_rdna3)
_everywhere(partial(_add, HALF), "pk_add", "f16")
_everywhere(partial(_add, BFLOAT), "pk_add", "bf16")
_register(_exchange_if_equal, memory="cmpswap_f32", lds="cmpstore{,_rtn}_f{32,64}")
for name, choice in (("min", lesser), ("max", greater)):
    _register(partial(_extremum, choice), memory=f"{name}{{,_num}}_f32", lds=f"{name}{{,_num}}{{,_rtn}}_f{{32,64}}")


def _in_image(name: str, op: Op) -> None:
    """`dmask` says how wide the values are."""
    dwords, values = op.operands["data"].dwords, 1 + ("two_values" in op.form.traits)
    if dwords not in ((values,) if name.endswith(("f16", "f32")) else (values, 2 * values)):
        raise Unsupported("its dmask does not suit the operation")
    _atomic(in_image, _IN_MEMORY[name], 32 * dwords // values, op)


for suffixes, name in {
    **{operation: f"{operation}_b32" for operation in ("swap", "cmpswap", "and", "or", "xor")},
    **{f"{operation}{{,_uint}}": f"{operation}_u32" for operation in ("add", "sub", "inc", "dec")},
    **{f"{{s{operation},{operation}_int}}": f"{operation}_i32" for operation in ("min", "max")},
    **{f"{{u{operation},{operation}_uint}}": f"{operation}_u32" for operation in ("min", "max")},
    **{f"{operation}_flt": f"{operation}_f32" for operation in ("add", "min", "max")},
    **{operation: operation for operation in ("pk_add_f16", "pk_add_bf16")},
}.items():
    _instruction(f"image_atomic_{suffixes}")(partial(_in_image, name))
