"""Memory that has the same address in the program and on the card."""

import mmap
import resource
import threading
from collections import defaultdict, deque

import numpy as np
from numpy.typing import NDArray

from emu.engine.memory import MAX_BUFFER_BYTES, AddressSpace, Allocation
from emu.hosts.bridge.process import Process

_START, _BYTES = 0x7000 << 32, 4 << 40  # free in a Linux process, and above the addresses that a device chooses
_SMALLEST_ROOM = 2 << 20
_RESTING_ROOMS = 1024  # of one size, before the oldest is used again; until then a stale pointer faults
_RESTING_SHARE = 32  # nor do they take more of the addresses than one part in this many


class Arena:
    """Each allocation has a room of at least twice its size, so that an overrun finds nothing mapped."""

    def __init__(self, process: Process, space: AddressSpace) -> None:
        self._process, self.space = process, space
        limit, _ = resource.prlimit(process.pid, resource.RLIMIT_AS)  # as `ulimit -v` sets it
        self._bytes = _BYTES if limit == resource.RLIM_INFINITY else min(_BYTES, limit // 2)
        self._next = process.reserve(self._bytes, _START)
        self._end = self._next + self._bytes
        self._resting: defaultdict[int, deque[int]] = defaultdict(deque)  # by size
        self._rooms: dict[int, int] = {}  # the size of each that is taken
        self._lock = threading.Lock()

    def take_room(self, size: int) -> int:
        """An address, aligned to `size` at least, with nothing behind it."""
        room = max(1 << (2 * size - 1).bit_length(), _SMALLEST_ROOM)
        with self._lock:
            resting, address = self._resting[room], self._next + -self._next % room
            is_rested = len(resting) > min(_RESTING_ROOMS, self._bytes // _RESTING_SHARE // room)
            if not is_rested and address + room <= self._end:
                self._next = address + room
            elif resting:
                address = resting.popleft()
            else:
                raise MemoryError(f"there are no addresses left for {size:,} bytes")
            self._rooms[address] = room
        return address

    def give_room(self, address: int) -> None:
        with self._lock:
            self._resting[self._rooms.pop(address)].append(address)

    def pages(self, size: int) -> NDArray[np.uint8]:
        """Zeros that can be shared with the program."""
        if size > MAX_BUFFER_BYTES:
            raise MemoryError(f"the limit of one allocation is {MAX_BUFFER_BYTES:,} bytes")
        return self.space.storage.take(max(size, mmap.PAGESIZE))[:size]

    def share(self, data: NDArray[np.uint8], address: int) -> None:
        """Show the program `pages`."""
        self._process.share(self.space.storage.fileno(), self.space.storage.offset_of(data), len(data), address)

    def hide(self, address: int, size: int) -> None:
        self._process.reserve(size, address, replace=True)

    def allocate(self, size: int, what: str) -> Allocation:
        data, address = self.pages(size), self.take_room(size)
        self.share(data, address)
        return self.space.map(data, f"{what} at {address:#x}", address)

    def free(self, allocation: Allocation) -> None:
        self.space.unmap(allocation)
        self.hide(allocation.address, allocation.size)
        self.give_room(allocation.address)
