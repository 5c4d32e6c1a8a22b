"""Loads and stores of the local data share."""

from functools import partial

from emu.codegen import transfer
from emu.codegen.access import Memory
from emu.codegen.form import Unsupported
from emu.codegen.operands import Op
from emu.codegen.transfer import Pointers
from emu.codegen.values import U32, Value, popcount
from emu.semantics.memory import NARROW, WHOLE, Data, load_data, store_data
from emu.semantics.registry import instruction


def at_addresses(addresses: Value, op: Op, memory: Memory, size: int, part: int = 0) -> Pointers:
    if op.modifier("gds"):
        raise Unsupported("a dispatch here has no GDS")
    return memory.in_lds(addresses.to(U32).broadcast(op.lanes), op.exec, size, part)


def in_lds(op: Op, memory: Memory, size: int) -> Pointers:
    return at_addresses(op.bits("addr") + op.record.get("offset"), op, memory, size)


def _in_lds_by_lane(op: Op, memory: Memory, size: int) -> Pointers:
    return at_addresses((op.m0 & 0xFFFF) + op.record.get("offset") + op.lane_ids * size, op, memory, size)


for suffix, data in (WHOLE | NARROW).items():
    instruction(f"ds_load_{suffix}")(partial(load_data, in_lds, data))
for suffix, data in (WHOLE | {"b8": Data(1), "b16": Data(2)}).items():
    instruction(f"ds_store_{suffix}")(partial(store_data, in_lds, data))
for half, d16 in enumerate(("d16", "d16_hi")):
    for suffix in ("u8", "i8", "u16"):
        data = Data(NARROW[suffix].size, NARROW[suffix].signed, half)
        instruction(f"ds_load_{suffix}_{d16}")(partial(load_data, in_lds, data))
instruction("ds_store_b8_d16_hi")(partial(store_data, in_lds, Data(1, half=1)))
instruction("ds_store_b16_d16_hi")(partial(store_data, in_lds, Data(2, half=1)))
instruction("ds_load_addtid_b32")(partial(load_data, _in_lds_by_lane, WHOLE["b32"]))
instruction("ds_store_addtid_b32")(partial(store_data, _in_lds_by_lane, WHOLE["b32"]))


def _two_addresses(op: Op, size: int, stride: int) -> None:
    """A load if the opcode has a destination, a store if it has data, and an exchange if it has both."""
    memory, offsets = Memory(op, writing="data" in op.operands), [op.record.get(f"offset{n}").to(U32) for n in range(2)]
    places = [at_addresses(op.bits("addr") + offsets[n] * size * stride, op, memory, size, n) for n in range(2)]
    if "data" not in op.operands:
        return transfer.read_into(op, size, *places)
    if "dst" in op.operands:
        op.write_dwords("dst", [dword for at in places for dword in transfer.read(at, size)])
    for at, role in zip(places, ("data", "data1"), strict=True):
        transfer.write(at, size, op.dwords(role))


for size in (4, 8):
    for infix, stride in (("2addr", 1), ("2addr_stride64", 64)):
        names = f"ds_{{load,store}}_{infix}_b{8 * size} ds_storexchg_{infix}_rtn_b{8 * size}"
        instruction(names)(partial(_two_addresses, size=size, stride=stride))


def _count_lanes(direction: int, op: Op) -> None:
    """Move a counter by the number of active lanes. All of them get what it was."""
    base = op.m0 & 0xFFFF if op.form.generation == 11 else 0
    at = at_addresses(op.record.get("offset") + base, op, Memory(op, writing=True), 4)
    old = transfer.read(at, 4)[0]
    transfer.write(at, 4, [old + popcount(op.exec).to(U32) * direction])
    op.write("dst", old)


instruction("ds_append")(partial(_count_lanes, 1))
instruction("ds_consume")(partial(_count_lanes, -1))
