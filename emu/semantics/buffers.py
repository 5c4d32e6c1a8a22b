"""Buffer loads and stores, plain and with format conversion."""

from collections.abc import Callable
from functools import partial

from emu.codegen import transfer
from emu.codegen.access import Memory
from emu.codegen.flow import load, loop, spill, store, temporary, when
from emu.codegen.form import Unsupported
from emu.codegen.operands import Op
from emu.codegen.transfer import Pointers
from emu.codegen.values import U32, Value, constant
from emu.semantics.buffer_addressing import Buffer
from emu.semantics.buffer_formats import Layout
from emu.semantics.memory import LOADS, STORES, Data
from emu.semantics.registry import instruction


def _begin(op: Op, *, writing: bool, typed: bool = False) -> tuple[Buffer, Memory]:
    if op.modifier("tfe"):
        raise Unsupported("tfe concerns partly resident textures")
    return Buffer(op, typed=typed), Memory(op, writing=writing)


def _transfer(
    op: Op, size: int, rows: Value, move: Callable[[Pointers, int, list[Value]], None], *, writing: bool
) -> None:
    """`move` data between memory and the registers at `rows`. Each dword is checked, and swizzled, on its own."""
    buffer, memory = _begin(op, writing=writing)
    addresses, lanes = buffer.addresses(), buffer.in_range(min(size, 4))
    memory.note(addresses, lanes, size)
    is_whole = ((buffer.in_range(size) == lanes) & ~buffer.is_swizzled) | (size <= 4)
    with when(is_whole):
        move(memory.in_global(addresses, lanes, size), size, [rows + op.lanes * skip for skip in range(0, size, 4)])
    if size > 4:
        with when(~is_whole, rare=True):
            for index in loop(size // 4):
                skip = index.to(U32) * 4
                move(
                    memory.in_global(buffer.addresses(skip), buffer.in_range(skip + 4), 4), 4, [rows + op.lanes * skip]
                )


def _load(data: Data, op: Op) -> None:
    def read(at: Pointers, size: int, rows: list[Value]) -> None:
        for row, dword in zip(rows, transfer.read(at, size), strict=True):
            store(row, dword)

    rows = temporary(op.lanes * max(data.size, 4))
    _transfer(op, data.size, rows, read, writing=False)
    data.put(op, [load(rows + op.lanes * skip, U32, op.lanes) for skip in range(0, data.size, 4)])


def _store(data: Data, op: Op) -> None:
    def write(at: Pointers, size: int, rows: list[Value]) -> None:
        transfer.write(at, size, [load(row, U32, op.lanes) for row in rows])

    _transfer(op, data.size, spill(*data.take(op)), write, writing=True)


for suffix, data in LOADS.items():
    instruction(f"buffer_load_{suffix}")(partial(_load, data))
for suffix, data in STORES.items():
    instruction(f"buffer_store_{suffix}")(partial(_store, data))


def put_channels(op: Op, layout: Layout, channels: list[Value], first_half: int | None) -> None:
    """Into a register each, or for d16 into the halves of registers from `first_half` on."""
    if first_half is None:
        op.write_dwords("dst", channels)
        return
    for half, channel in enumerate(channels, first_half):
        shift, place = half % 2 * 16, op.place("dst").to(U32) + half // 2 * 4 * op.lanes
        op.write_dwords("dst", [layout.halved(channel) << shift], only=0xFFFF << shift, place=place)


def take_channels(op: Op, layout: Layout, count: int, first_half: int | None) -> list[Value]:
    if first_half is None:
        return op.dwords("data")
    halves = [half for dword in op.dwords("data") for half in dword.pieces(16)]
    return [layout.widened(half) for half in halves[first_half : first_half + count]]


def _load_formatted(op: Op, count: int, first_half: int | None, *, typed: bool) -> None:
    buffer, memory = _begin(op, writing=False, typed=typed)
    layout = Layout(constant(op.modifier("format"), U32) if typed else buffer.format)
    channels = layout.unpack(transfer.read(buffer.locate(memory, layout.size), layout.size))
    if not typed:
        channels = [layout.selected(channels, buffer.channel_selects.field(3 * n, 3)) for n in range(count)]
    put_channels(op, layout, channels[:count], first_half)


def _store_formatted(op: Op, count: int, first_half: int | None, *, typed: bool) -> None:
    """Channels that the instruction does not give are zeros on RDNA3, and copies of the first on RDNA4."""
    buffer, memory = _begin(op, writing=True, typed=typed)
    layout = Layout(constant(op.modifier("format"), U32) if typed else buffer.format)
    channels = take_channels(op, layout, count, first_half)
    if op.form.generation == 12:
        channels += [channels[0]] * (4 - count)
    transfer.write(buffer.locate(memory, layout.size), layout.size, layout.pack(channels))


def _register(prefix: str, direction: str, suffix: str, count: int, first_half: int | None) -> None:
    """Nothing published says what d16 does to wide integers, or how a descriptor's selects route a store."""
    move, typed = _load_formatted if direction == "load" else _store_formatted, prefix == "tbuffer"
    is_unknown = first_half is not None or (direction == "store" and not typed)
    register = instruction(f"{prefix}_{direction}_{suffix}", inexact=is_unknown)
    register(partial(move, count=count, first_half=first_half, typed=typed))


for direction in ("load", "store"):
    _register("buffer", direction, "d16_hi_format_x", 1, first_half=1)
    for prefix in ("buffer", "tbuffer"):
        for count in range(1, 5):
            _register(prefix, direction, f"format_{'xyzw'[:count]}", count, first_half=None)
            _register(prefix, direction, f"d16_format_{'xyzw'[:count]}", count, first_half=0)
