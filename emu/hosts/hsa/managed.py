"""hipMallocManaged, with its advice and prefetching. It never moves: both agents reach the same pages.

libamdhip64 maps fresh pages itself and then makes them accessible, at which point shared ones take their place.
"""

import os
import re
import threading
from collections import defaultdict
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from emu.engine.memory import Allocation
from emu.hosts.bridge.process import Process
from emu.hosts.hsa.api import PAGE, U32, HsaError, Status, u64
from emu.hosts.hsa.arena import Arena
from emu.hosts.hsa.signals import Signals

_GRAIN, _PREFETCHED_TO, _ACCESSIBLE, _NO_ACCESS, _ACCESS_QUERY = 0, 5, 0x200, 0x202, 0x203
_MIXED = {_GRAIN: 2}  # what a query gives for pages that differ, where that is not 0
_PIECE_BYTES = 1 << 20


class _Range:
    def __init__(self, allocation: Allocation) -> None:
        self.allocation = allocation
        # Of each page, by attribute; and by agent for its access, since handles are larger than attributes.
        self.advice: defaultdict[int, NDArray[np.uint64]] = defaultdict(
            lambda: np.zeros(-(-allocation.size // PAGE), np.uint64)
        )

    def pages(self, key: int, address: int, size: int) -> NDArray[np.uint64]:
        offset = address - self.allocation.address
        return self.advice[key][offset // PAGE : -(-(offset + size) // PAGE)]


class Managed:
    def __init__(self, process: Process, arena: Arena, signals: Signals) -> None:
        self._process, self._arena, self._signals = process, arena, signals
        self.ranges: dict[int, _Range] = {}  # by address
        self._lock = threading.RLock()

    def hsa_amd_svm_attributes_set(self, address: int, size: int, pairs: int, count: int) -> None:
        words = self._process.unpack(f"<{2 * count}Q", pairs)
        with self._lock:
            if _ACCESSIBLE in words[::2] and not address % PAGE:
                self.forget_unmapped()
                if not self._arena.space.find(address):
                    self._adopt(address, size)
            found = self._range(address, size)
        for attribute, value in zip(words[::2], words[1::2], strict=True):
            key, value = (value, attribute) if attribute >= _ACCESSIBLE else (attribute, value)
            found.pages(key, address, size)[:] = value

    def hsa_amd_svm_attributes_get(self, address: int, size: int, pairs: int, count: int) -> None:
        found = self._range(address, size)
        for pair in range(pairs, pairs + 16 * count, 16):
            attribute, agent = self._process.unpack("<QQ", pair)
            values = found.pages(agent if attribute == _ACCESS_QUERY else attribute, address, size)
            value = int(values[0]) if (values == values[0]).all() else _MIXED.get(attribute, 0)
            self._process.write(
                pair, u64(value or _NO_ACCESS, agent) if attribute == _ACCESS_QUERY else u64(attribute, value)
            )

    def hsa_amd_svm_prefetch_async(
        self, address: int, size: int, agent: int, count: U32, dependencies: int, completion: int
    ) -> None:
        pages = self._range(address, size).pages(_PREFETCHED_TO, address, size)
        self._signals.after(self._process.unpack(f"<{count}Q", dependencies), lambda: pages.fill(agent), completion)

    def forget_unmapped(self) -> None:
        """libamdhip64 frees managed memory with munmap, of which we hear nothing."""
        with self._lock:
            if not self.ranges:
                return
            maps = Path(f"/proc/{self._process.pid}/maps").read_bytes()
            inode = os.fstat(self._arena.space.storage.fileno()).st_ino
            shared = re.findall(rb"(?m)^(\w+)-(\w+) rw-s \S+ \S+ %d " % inode, maps)
            edges = np.array([int(edge, 16) for span in shared for edge in span])
            for address in [each for each in self.ranges if not np.searchsorted(edges, each, "right") % 2]:
                self._arena.space.unmap(self.ranges.pop(address).allocation)

    def _adopt(self, address: int, size: int) -> None:
        data, piece = self._arena.pages(size), np.empty(_PIECE_BYTES, np.uint8)
        for start in range(0, size, _PIECE_BYTES):
            self._process.read_into(address + start, part := piece[: size - start])
            if part.any():  # pages that are never written take no room
                data[start : start + len(part)] = part
        try:
            allocation = self._arena.space.map(data, f"the managed buffer at {address:#x}", address)
        except InputError as error:
            raise HsaError(Status.INVALID_ARGUMENT, str(error)) from error
        self._arena.share(data, address)
        self.ranges[address] = _Range(allocation)

    def _range(self, address: int, size: int) -> _Range:
        allocation = self._arena.space.find(address)
        found = self.ranges.get(allocation.address) if allocation else None
        if found is None:
            raise HsaError(Status.INVALID_ARGUMENT, "advice and prefetching are supported only for managed memory")
        if not 0 < size <= found.allocation.size + -found.allocation.size % PAGE - (address - found.allocation.address):
            raise HsaError(Status.INVALID_ARGUMENT)
        return found
