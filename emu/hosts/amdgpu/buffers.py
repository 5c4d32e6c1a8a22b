"""Buffer objects, and their places in the card's address space."""

import errno
import mmap
import threading
from dataclasses import dataclass, field
from itertools import count

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from emu.engine.memory import MAX_BUFFER_BYTES, AddressSpace, Allocation
from emu.hosts.amdgpu.ioctls import AMDGPU, Unsupported, failure, ioctl

GTT, VRAM = 2, 4  # domains
_MAP, _UNMAP, _REPLACE = 1, 2, 4
_WRITEABLE = 1 << 2


@dataclass
class _Buffer:
    data: NDArray[np.uint8]
    domain: int
    mappings: dict[int, Allocation] = field(default_factory=dict)  # by address


class Buffers:
    """They lie in the storage's file, which the program takes for the node and maps as it would the real one."""

    def __init__(self, space: AddressSpace, heap_bytes: int) -> None:
        self._space, self._heap_bytes = space, heap_bytes
        self._buffers: dict[int, _Buffer] = {}
        self._handles, self._lock = count(1), threading.Lock()
        self.used = {GTT: 0, VRAM: 0}

    def _find(self, handle: int) -> _Buffer:
        if handle not in self._buffers:
            raise failure(errno.ENOENT)
        return self._buffers[handle]

    def data(self, handle: int) -> NDArray[np.uint8]:
        return self._find(handle).data

    @ioctl(AMDGPU + 0x00, "Q8xQ", "I")
    def create(self, size: int, domains: int) -> tuple[int]:
        size, domain = size + -size % mmap.PAGESIZE, VRAM if domains & VRAM else GTT
        with self._lock:
            if not 0 < size <= min(self._heap_bytes - self.used[domain], MAX_BUFFER_BYTES):
                raise failure(errno.ENOMEM)
            self.used[domain] += size
            self._buffers[handle := next(self._handles)] = _Buffer(self._space.storage.take(size), domain)
        return (handle,)

    @ioctl(0x09, "I")
    def close(self, handle: int) -> None:
        with self._lock:
            buffer = self._find(handle)
            del self._buffers[handle]
            self.used[buffer.domain] -= len(buffer.data)
        for mapping in buffer.mappings.values():
            self._space.unmap(mapping)

    @ioctl(AMDGPU + 0x01, "I", "Q")
    def offset_to_map(self, handle: int) -> tuple[int]:
        return (self._space.storage.offset_of(self.data(handle)),)

    @ioctl(AMDGPU + 0x08, "I4xIIQQQ")
    def change_mapping(self, handle: int, operation: int, flags: int, address: int, offset: int, size: int) -> None:
        if not handle and operation != _REPLACE:  # a sparse resource's addresses, at which nothing is ever bound
            return
        if operation not in (_MAP, _UNMAP):
            raise Unsupported("sparse binding")
        buffer = self._find(handle)
        if operation == _UNMAP:
            if address not in buffer.mappings:
                raise failure(errno.ENOENT)
            self._space.unmap(buffer.mappings.pop(address))
            return
        part = buffer.data[offset : offset + size]
        if not 0 < len(part) == size:
            raise failure(errno.EINVAL)
        part.flags.writeable = bool(flags & _WRITEABLE)
        try:
            buffer.mappings[address] = self._space.map(part, f"the memory at {address:#x}", address)
        except InputError:
            raise failure(errno.EINVAL) from None

    @ioctl(AMDGPU + 0x11)
    def from_user_memory(self) -> None:
        raise Unsupported("importing host memory")
