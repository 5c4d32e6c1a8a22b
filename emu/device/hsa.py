"""The HSA ABI: how a dispatch packet and the hidden arguments become a raw dispatch."""

import struct
from typing import NamedTuple

from _rdnasim.errors import InputError
from emu.codegen.state import LDS_APERTURE, SCRATCH_APERTURE
from emu.engine.dispatch import Dispatch, Triple
from emu.engine.launch import Launch
from isa.kernel import Kernel

DYNAMIC_STACK_BYTES = 4 << 10  # for a kernel that recurses or calls through pointers
PACKET = struct.Struct("<HH3Hxx3III4Q")
QUEUE_BYTES = 256

_KERNEL_DISPATCH = 2
_SHORT_POINTERS, _TABLE_BYTES = 0xFFFF8000 << 32, 256  # their upper half, and the most that push constants take
# The user SGPRs, in the order of their bits in the descriptor's properties, with the registers that each takes.
_USER_SGPRS = {
    "scratch_buffer": 4,
    "packet": 2,
    "queue": 2,
    "arguments": 2,
    "id": 2,
    "flat_scratch": 2,
    "scratch_size": 1,
}


class Packet(NamedTuple):
    """What a kernel dispatch packet says."""

    threads: Triple  # of the whole grid, which need not be whole workgroups
    block: Triple
    lds_bytes: int  # static and dynamic
    scratch_bytes: int
    arguments: int  # their address

    @property
    def grid(self) -> Triple:
        (x, y, z), (width, height, depth) = self.threads, self.block
        return -(-x // width), -(-y // height), -(-z // depth)

    @property
    def dimensions(self) -> int:
        return 3 if self.threads[2] > 1 else 2 if self.threads[1] > 1 else 1

    def to_bytes(self, kernel_object: int) -> bytes:
        sizes = *self.block, *self.threads, self.scratch_bytes, self.lds_bytes
        return PACKET.pack(_KERNEL_DISPATCH, self.dimensions, *sizes, kernel_object, self.arguments, 0, 0)


def scratch_bytes_of(kernel: Kernel) -> int:
    return kernel.descriptor.scratch_bytes + DYNAMIC_STACK_BYTES * (kernel.descriptor.properties >> 11 & 1)


def dispatch_of(
    kernel: Kernel,
    load_base: int,
    packet: Packet,
    *,
    packet_address: int,
    queue: int,
    number: int = 0,
    buffer_bytes: int = 0,
) -> Dispatch:
    """`queue` is the address of the queue in which the packet has that `number`."""
    if min(*packet.block, *packet.threads) < 1:
        raise InputError(f"a dispatch cannot have a grid of {packet.threads} threads in workgroups of {packet.block}")
    values = {"packet": packet_address, "queue": queue, "arguments": packet.arguments, "id": number}
    values["scratch_size"], properties = packet.scratch_bytes, kernel.descriptor.properties
    user_sgprs = [
        values.get(name, 0) >> 32 * dword & 0xFFFFFFFF
        for bit, (name, dwords) in enumerate(_USER_SGPRS.items())
        if properties >> bit & 1
        for dword in range(dwords)
    ]
    x, y, z = [(threads - 1) % size + 1 for threads, size in zip(packet.threads, packet.block, strict=True)]
    return Dispatch(
        kernel,
        packet.grid,
        packet.block,
        packet.lds_bytes,
        load_base,
        buffer_bytes,
        user_sgprs=tuple(user_sgprs),
        scratch_bytes=packet.scratch_bytes,
        last_block=None if (x, y, z) == packet.block else (x, y, z),
    )


def arguments_address(dispatch: Dispatch) -> int | None:
    """Of the argument segment. A shader has none."""
    properties = dispatch.kernel.descriptor.properties
    enabled = [name for bit, name in enumerate(_USER_SGPRS) if properties >> bit & 1]
    if "arguments" not in enabled:
        return None
    low, high = dispatch.user_sgprs[sum(_USER_SGPRS[name] for name in enabled[: enabled.index("arguments")]) :][:2]
    return low | high << 32


def argument_bytes(launch: Launch) -> bytes:
    """What a launch is given: its argument segment, or else its user SGPRs and the tables that they point to."""
    address = arguments_address(launch.dispatch)
    if address is None or (segment := launch.space.find(address)) is None:
        words = launch.dispatch.user_sgprs
        return struct.pack(f"{len(words)}I", *words) + b"".join(_behind(launch, word) for word in words)
    size = min(launch.dispatch.kernel.descriptor.kernarg_bytes, segment.address + segment.size - address)
    return launch.space.view(address, size).tobytes()


def _behind(launch: Launch, word: int) -> bytes:
    """RADV keeps push constants and descriptors where 32 bits can point to them."""
    table = launch.space.find(address := _SHORT_POINTERS | word)
    size = min(_TABLE_BYTES, table.size - (address - table.address) % (1 << 48)) if table else 0
    return launch.space.view(address, size).tobytes() if size else b""


def hidden_values(kernel: Kernel, packet: Packet) -> dict[str, int]:
    """By kind, for a grid of whole workgroups. The runtime's services are not among them."""
    grid, block = packet.grid, packet.block
    return {
        "hidden_block_count_x": grid[0],
        "hidden_block_count_y": grid[1],
        "hidden_block_count_z": grid[2],
        "hidden_group_size_x": block[0],
        "hidden_group_size_y": block[1],
        "hidden_group_size_z": block[2],
        "hidden_grid_dims": packet.dimensions,
        "hidden_dynamic_lds_size": packet.lds_bytes - kernel.descriptor.lds_bytes,
        "hidden_shared_base": LDS_APERTURE,
        "hidden_private_base": SCRATCH_APERTURE,
    }
