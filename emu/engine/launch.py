"""A dispatch as the HSA ABI sets it up: memory, the dispatch packet, and the registers that a wave starts with."""

import struct
from collections.abc import Sequence
from math import prod
from operator import index

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from emu.codegen.state import SCALAR_SLOTS, SINK_SLOT
from emu.device.arguments import Arguments, Triple, Value, dimensions
from emu.engine.dispatch import Dispatch
from emu.engine.memory import AddressSpace
from isa.instruction import EXEC_LO, TTMP0
from isa.kernel import Kernel
from isa.objects.elf import align
from isa.targets import LDS_GRANULE, MAX_BLOCK_THREADS, MAX_LDS_BYTES

Shape = int | Sequence[int]

MAX_GROUPS = 1 << 40  # so that counts of waves and cycles keep to 64 bits
MAX_SCRATCH_BYTES = 256 << 10  # for each lane
DYNAMIC_STACK_BYTES = 4 << 10  # for a kernel that recurses or calls through pointers
_PACKET = struct.Struct("<HH3Hxx3III4Q")
_KERNEL_DISPATCH = 2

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


class Launch:
    """Arrays among the arguments are changed in place, at the latest by `finish`."""

    def __init__(
        self, kernel: Kernel, values: Sequence[Value], grid: Shape = 1, block: Shape | None = None, lds_bytes: int = 0
    ) -> None:
        if kernel.is_shader:
            raise InputError(
                f"{kernel.name} is a PAL shader, which takes its inputs from a graphics driver. "
                "It cannot be run, but it can be disassembled, and its captures replayed"
            )
        descriptor = kernel.descriptor
        grid, block = _triple("grid", grid), _block(kernel, block)
        for axis, groups, size in zip("xyz", grid, block, strict=True):
            if groups * size >= 1 << 32 or (axis != "x" and groups >= 1 << 16):
                limit = (1 << 32) - 1 if axis == "x" else min((1 << 16) * size - size, (1 << 32) - 1)
                raise InputError(f"the grid has {groups:,} workgroups in {axis}, and the limit is {limit // size:,}")
        if prod(grid) > MAX_GROUPS:
            raise InputError(f"the grid has {prod(grid):,} workgroups in all, and the limit is {MAX_GROUPS:,}")
        if lds_bytes < 0:
            raise InputError(f"the dynamic LDS size must not be negative, and is {lds_bytes}")
        self.space = AddressSpace()
        load_base = self._load(kernel)
        image_bytes = self.space.mapped_bytes
        self._arguments = Arguments(kernel, values, self.space, descriptor.lds_bytes + lds_bytes)
        buffer_bytes = self.space.mapped_bytes - image_bytes
        self._arguments.fill_hidden(grid, block)
        self.dispatch = Dispatch(kernel, grid, block, self._arguments.lds_bytes, load_base, buffer_bytes)
        self.lds_bytes = align(self.dispatch.lds_bytes, LDS_GRANULE)
        self.scratch_bytes = descriptor.scratch_bytes + DYNAMIC_STACK_BYTES * (descriptor.properties >> 11 & 1)
        for what, size, limit in (
            ("LDS", self.dispatch.lds_bytes, MAX_LDS_BYTES),
            ("scratch for each lane", self.scratch_bytes, MAX_SCRATCH_BYTES),
        ):
            if size > limit:
                raise InputError(f"{kernel.name} needs {size:,} bytes of {what}, and the limit is {limit:,}")
        self.mode = _initial_mode(kernel)
        threads = np.arange(self.dispatch.waves_per_group * descriptor.wave_size, dtype=np.uint32)
        self._threads = threads.reshape(-1, descriptor.wave_size)
        self.active = self._threads < prod(block)  # [wave, lane]
        self.sgprs, self.group_id_sgprs = self._sgprs()
        self.thread_ids = self._thread_ids()
        self.sample = np.zeros(0, np.int64)  # if not empty, the numbers of the only workgroups to run, in their order

    @property
    def groups(self) -> int:
        return len(self.sample) or self.dispatch.groups

    def finish(self) -> None:
        self._arguments.copy_back()

    def _load(self, kernel: Kernel) -> int:
        image = np.frombuffer(kernel.image + bytes(-len(kernel.image) % 16), np.uint8).copy()
        base = self.space.map("the code object", image)
        for address in kernel.pointers:
            image[address : address + 8].view("<u8")[...] += np.uint64(base)
        return base

    def _map_constant(self, name: str, data: bytes) -> int:
        return self.space.map(name, np.frombuffer(data, np.uint8))

    def _user_sgprs(self) -> list[int]:
        dispatch, descriptor, segment = (
            self.dispatch,
            self.dispatch.kernel.descriptor,
            self._arguments.segment.tobytes(),
        )
        arguments = self._map_constant("the kernel's arguments", segment)
        threads = [groups * size for groups, size in zip(dispatch.grid, dispatch.block, strict=True)]
        sizes = (*dispatch.block, *threads, self.scratch_bytes, dispatch.lds_bytes)
        rank = dimensions(dispatch.grid, dispatch.block)
        packet = _PACKET.pack(_KERNEL_DISPATCH, rank, *sizes, dispatch.load_base, arguments, 0, 0)
        values = {
            "packet": self._map_constant("the dispatch packet", packet),
            "queue": self._map_constant("the queue", bytes(256)),
            "arguments": arguments,
            "scratch_size": self.scratch_bytes,
        }
        enabled = [name for bit, name in enumerate(_USER_SGPRS) if descriptor.properties >> bit & 1]
        return [values.get(name, 0) >> 32 * n & 0xFFFFFFFF for name in enabled for n in range(_USER_SGPRS[name])]

    def _sgprs(self) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
        """Each wave's scalar registers, and where the workgroup's x, y, z and (y | z << 16) go among them."""
        kernel, waves = self.dispatch.kernel, np.arange(self.dispatch.waves_per_group)
        lanes, rsrc2, user = kernel.descriptor.wave_size, kernel.descriptor.rsrc2, self._user_sgprs()
        sgprs = np.zeros((len(waves), SCALAR_SLOTS), np.uint32)
        sgprs[:, : len(user)] = user
        sgprs[:, EXEC_LO : EXEC_LO + lanes // 32] = np.packbits(self.active, axis=1, bitorder="little").view("<u4")
        system, ids = rsrc2 >> 1 & 31, np.full(4, SINK_SLOT)
        for axis in range(3):
            if rsrc2 >> 7 + axis & 1:
                ids[axis], system = system, system + 1
        if rsrc2 >> 10 & 1:  # the workgroup's information
            sgprs[:, system] = len(waves) | waves << 20 | (waves == 0) << 31
        if kernel.target.generation == 12:
            ids[:] = TTMP0 + 9, SINK_SLOT, SINK_SLOT, TTMP0 + 7
            sgprs[:, TTMP0 + 8] = waves << 25
        return sgprs, ids

    def _thread_ids(self) -> NDArray[np.uint32]:
        """v0 of each wave: ten bits for each axis that the descriptor asks for."""
        descriptor, (width, height, _), thread = self.dispatch.kernel.descriptor, self.dispatch.block, self._threads
        ids = thread % width | thread // width % height << 10 | thread // (width * height) << 20
        ids &= (1 << 10 * min((descriptor.rsrc2 >> 11 & 3) + 1, 3)) - 1
        return np.where(self.active, ids, 0)


def _initial_mode(kernel: Kernel) -> int:
    rsrc1 = kernel.descriptor.rsrc1
    clamp_and_ieee = (rsrc1 >> 21 & 1 | rsrc1 >> 22 & 2) << 8 if kernel.target.generation == 11 else 0
    return rsrc1 >> 12 & 0xFF | clamp_and_ieee | (rsrc1 >> 26 & 1) << 23


def _triple(name: str, shape: Shape) -> Triple:
    try:
        sizes = [index(size) for size in np.atleast_1d(np.asarray(shape, object))]
    except (TypeError, ValueError):
        sizes = []
    if not 1 <= len(sizes) <= 3 or min(sizes) < 1:
        raise InputError(f"the {name} must be one to three positive whole numbers, and is {shape!r}")
    x, y, z = (*sizes, 1, 1)[:3]
    return x, y, z


def _block(kernel: Kernel, shape: Shape | None) -> Triple:
    """By default the size that the kernel requires, or one wave."""
    limit = min(kernel.max_block_threads or MAX_BLOCK_THREADS, MAX_BLOCK_THREADS)
    block = _triple(
        "block", (kernel.required_block or min(kernel.descriptor.wave_size, limit)) if shape is None else shape
    )
    if kernel.required_block not in (None, block):
        raise InputError(f"{kernel.name} was compiled for a block of {kernel.required_block}, and was given {block}")
    if prod(block) > limit:
        raise InputError(f"a block of {kernel.name} has at most {limit:,} threads, and {block} has {prod(block):,}")
    return block
