"""Loads and stores: how data lies in registers, and the scalar, global, flat and scratch ways to address it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from emu.codegen import transfer
from emu.codegen.access import Addresses, Memory
from emu.codegen.flow import gather, load, set_bits, spill, store
from emu.codegen.operands import Op
from emu.codegen.transfer import Pointers
from emu.codegen.values import U32, U64, Type, Value, constant, join, minimum, popcount, select, vector
from emu.semantics.registry import instruction

Locate = Callable[[Op, Memory, int], Pointers]  # where an access of so many bytes goes


@dataclass(frozen=True, slots=True)
class Data:
    size: int  # in bytes
    signed: bool = False
    half: int | None = None  # d16: which half of the register

    def put(self, op: Op, dwords: list[Value]) -> None:
        if self.signed:
            dwords = [dwords[0].field(0, 8 * self.size, signed=True)]
        if self.half is None:
            op.write_dwords("dst", dwords)
        else:
            op.write_dwords("dst", [dwords[0] << (16 * self.half)], only=0xFFFF << (16 * self.half))

    @property
    def is_plain(self) -> bool:
        """It fills its registers, with zeros if need be."""
        return not self.signed and self.half is None

    def take(self, op: Op) -> list[Value]:
        return [dword >> (16 * (self.half or 0)) for dword in op.dwords("data")]


WHOLE = {f"b{bits}": Data(bits // 8) for bits in (32, 64, 96, 128)}
NARROW = {"u8": Data(1), "i8": Data(1, signed=True), "u16": Data(2), "i16": Data(2, signed=True)}
LOADS = (WHOLE | NARROW) | {
    f"{prefix}_{name}": Data(data.size, data.signed, half)
    for half, prefix in enumerate(("d16", "d16_hi"))
    for name, data in (("u8", NARROW["u8"]), ("i8", NARROW["i8"]), ("b16", NARROW["u16"]))
}
STORES = WHOLE | {"b8": Data(1), "b16": Data(2), "d16_hi_b8": Data(1, half=1), "d16_hi_b16": Data(2, half=1)}


def load_data(locate: Locate, data: Data, op: Op) -> None:
    at = locate(op, Memory(op, writing=False), data.size)
    if data.is_plain:
        transfer.read_into(op, data.size, at)
    else:
        data.put(op, transfer.read(at, data.size))


def store_data(locate: Locate, data: Data, op: Op) -> None:
    transfer.write(locate(op, Memory(op, writing=True), data.size), data.size, data.take(op))


def _sum_of(op: Op, *roles: str, type_: Type) -> Value:
    """The instruction's offset, plus those of these operands that it has."""
    return sum((op.bits(role) for role in roles if role in op.operands), op.record.get("offset").to(type_))


def _in_global_at(addresses: Addresses, op: Op, memory: Memory, size: int) -> Pointers:
    memory.note(addresses, op.exec, size)
    return memory.in_global(addresses, op.exec, size)


def in_global(op: Op, memory: Memory, size: int) -> Pointers:
    offsets = op.dwords("addr") if "addr" in op.operands else [constant(0, U32).broadcast(op.lanes)]
    return _in_global_at(Addresses(_sum_of(op, "saddr", type_=U64), *offsets), op, memory, size)


def _in_global_by_lane(op: Op, memory: Memory, size: int) -> Pointers:
    return _in_global_at(Addresses(_sum_of(op, "saddr", type_=U64), op.lane_ids * size), op, memory, size)


def in_flat(op: Op, memory: Memory, size: int) -> Pointers:
    return memory.in_flat(_sum_of(op, "addr", type_=U64), op.exec, size)


def _in_scratch(op: Op, memory: Memory, size: int) -> Pointers:
    offsets = _sum_of(op, "saddr", "addr", type_=U32).broadcast(op.lanes)
    memory.note(memory.scratch_addresses(offsets, size), op.exec, size)
    return memory.in_scratch(offsets, op.exec, size)


for space, locate in {"global": in_global, "flat": in_flat, "scratch": _in_scratch}.items():
    for suffix, data in LOADS.items():
        instruction(f"{space}_load_{suffix}")(partial(load_data, locate, data))
    for suffix, data in STORES.items():
        instruction(f"{space}_store_{suffix}")(partial(store_data, locate, data))
instruction("global_load_addtid_b32")(partial(load_data, _in_global_by_lane, WHOLE["b32"]))
instruction("global_store_addtid_b32")(partial(store_data, _in_global_by_lane, WHOLE["b32"]))


def _move_block(op: Op, *, in_scratch: bool, writing: bool) -> None:
    """Up to 32 registers, chosen by M0, each to or from its own dword."""
    memory, role = Memory(op, writing=writing), "data" if writing else "dst"
    start = _sum_of(op, "saddr", "addr", type_=U32 if in_scratch else U64).broadcast(op.lanes)
    memory.note(memory.scratch_addresses(start, 4) if in_scratch else start, op.exec, 4 * popcount(op.m0))
    for index in set_bits(op.m0):
        at = (memory.in_scratch if in_scratch else memory.in_global)(start + index.to(U32) * 4, op.exec, 4)
        register = op.address(role) + index * 4 * op.lanes
        if writing:
            transfer.write(at, 4, [load(register, U32, op.lanes)])
        else:
            store(register, select(op.active, transfer.read(at, 4)[0], load(register, U32, op.lanes)))


for space in ("global", "scratch"):
    instruction(f"{space}_load_block")(partial(_move_block, in_scratch=space == "scratch", writing=False))
    instruction(f"{space}_store_block")(partial(_move_block, in_scratch=space == "scratch", writing=True))


def _load_transposed(width: int, op: Op) -> None:
    """Each 8 lanes load 8 elements each, and transpose them. Wave64 spreads what 32 lanes load over all 64."""
    memory, addresses, size = Memory(op, writing=False), _sum_of(op, "saddr", "addr", type_=U64), width
    loading = op.exec & 0xFFFFFFFF
    memory.note(addresses, loading, size)
    dwords = transfer.read(memory.in_global(addresses, loading, size), size)
    elements = spill(*(piece for dword in dwords for piece in dword.pieces(width)))
    per_dword, kept = 32 // width, 8 * 32 // op.lanes

    def column(index: int) -> Value:
        sources = [lane % 8 * op.lanes + lane % 32 // 8 * 8 + lane // 32 * kept + index for lane in range(op.lanes)]
        return gather(elements, vector(sources, U32), U32)

    starts = range(0, kept, per_dword)
    op.write_dwords("dst", [join([column(start + n) for n in range(per_dword)], width) for start in starts])


# How bytes are dealt out is inferred from the layout that WMMA needs, and the published accounts differ.
instruction("global_load_tr_b64", inexact=True)(partial(_load_transposed, 8))
instruction("global_load_tr_b128")(partial(_load_transposed, 16))


def _load_scalar(data: Data, op: Op, *, from_buffer: bool) -> None:
    aligned = -min(data.size, 4)
    offset = op.record.get("offset").to(U64) & aligned  # each part of the address is aligned on its own
    offset += op.bits("soffset") & aligned if "soffset" in op.operands else 0
    base, wanted = load(op.address("saddr"), U64), constant(data.size, U64)
    if from_buffer:
        stride, records = base.field(48, 14), op.dword("saddr", 2).to(U64)
        base, end = base.field(0, 48), select(stride == 0, records, stride * records)
        wanted = select(offset < end, minimum((end - offset) & aligned, data.size), 0)
    host = Memory(op, writing=False).read_scalar((base & aligned) + offset, wanted, data.size)
    piece = Type("u", -8 * aligned)
    data.put(op, [load(host + start, piece).to(U32) for start in range(0, data.size, 4)])


for suffix, data in (WHOLE | NARROW | {"b256": Data(32), "b512": Data(64)}).items():
    instruction(f"s_load_{suffix}")(partial(_load_scalar, data, from_buffer=False))
    instruction(f"s_buffer_load_{suffix}")(partial(_load_scalar, data, from_buffer=True))
