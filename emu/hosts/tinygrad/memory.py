"""tinygrad's buffers, in the memory of the process's card."""

import ctypes
from collections import deque
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tinygrad.device import Allocator, BufferSpec

from emu.device.state import DeviceState
from emu.engine.memory import Allocation
from emu.hosts.program.settings import is_under_exec

# tinygrad promises LLVM buffers that are aligned to this, and so LLVM may widen a load up to the next multiple.
_ALIGNMENT = 32


class Memory(NamedTuple):
    """A buffer, or a view of one."""

    room: NDArray[np.uint8]  # from its first byte to the end of the allocation
    size: int
    allocation: Allocation | None = None  # which a view and somebody else's memory lack

    def argument(self, element: str) -> NDArray[Any]:
        return self.room[: _padded(self.size)].view(element)


class RDNAAllocator(Allocator):  # type: ignore[misc]
    def __init__(self, owner: object, device: DeviceState) -> None:
        super().__init__(owner)
        self._device = device
        self._freed: deque[Allocation] = deque()

    def _alloc(self, size: int, options: BufferSpec) -> Memory:
        if options.external_ptr is not None:
            return Memory(np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(options.external_ptr)), size)
        space, name = self._device.memory, f"a buffer of {size:,} bytes"
        while self._freed:
            space.unmap(self._freed.popleft())
        # `exec`'s tools fork the storage for nothing. Otherwise memory is private, so that a child process has its own.
        room = _padded(size)
        allocation = space.allocate(room, name) if is_under_exec() else space.map(np.zeros(room, np.uint8), name)
        self._device.arrays.adopt(allocation)
        return Memory(allocation.data[:], size, allocation)

    def _free(self, opaque: Memory, options: BufferSpec) -> None:
        """The collector calls this at any moment, even while the page table is being changed."""
        if opaque.allocation:
            self._freed.append(opaque.allocation)

    def _offset(self, buf: Memory, size: int, offset: int) -> Memory:
        return Memory(buf.room[offset:], size)

    def _as_buffer(self, src: Memory) -> memoryview:
        return src.room[: src.size].data

    def _copyin(self, dest: Memory, src: memoryview) -> None:
        self._as_buffer(dest)[:] = src.cast("B")

    def _copyout(self, dest: memoryview, src: Memory) -> None:
        dest.cast("B")[:] = self._as_buffer(src)


def _padded(size: int) -> int:
    return size + -size % _ALIGNMENT
