"""The program's own memory, pinned for the card: hipHostRegister, and the source of a large copy.

It cannot be shared with another process, since its pages hold other things too, which a child of `fork` must not
share. So the card has a mirror of it, and the two are merged before and after a kernel, and now and then during one.
"""

import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

import numpy as np

from _rdnasim.errors import InputError
from emu.hosts.bridge.process import BadPointer, Process
from emu.hosts.hsa.api import PAGE, U32, HsaError, Status, u64
from emu.hosts.hsa.arena import Arena
from emu.hosts.hsa.pools import Pool, Pools

_PIECE_BYTES = 256 << 10
_MAX_WRITES = 64  # for a piece; past that, the unchanged bytes between the changed ones are written too
_SHORTEST_PAUSE = 0.002  # between merges during a kernel, in seconds


class Mirror:
    def __init__(self, process: Process, arena: Arena, host: int, size: int, pool: Pool) -> None:
        self._process, self._arena, self.host, self.size, self.pool = process, arena, host, size, pool
        data, name = arena.pages(size), f"the registered host memory at {host:#x}"
        try:
            self.allocation = arena.space.map(data, name, host)
        except InputError:  # it shares a page with another, so the card gets an address of its own, as HSA allows
            self.allocation = arena.space.map(data, name, arena.take_room(size + PAGE) + host % PAGE)
        self._agreed = np.zeros(size, np.uint8)  # what both held at the last merge

    def holds(self, address: int) -> bool:
        """An address on the card."""
        return 0 <= address - self.allocation.address < self.size

    def close(self) -> None:
        self._arena.space.unmap(self.allocation, "was unregistered")
        if self.allocation.address != self.host:
            self._arena.give_room(self.allocation.address - self.host % PAGE)

    def merge(self) -> None:
        """Each side gets the bytes that the other has changed."""
        with suppress(BadPointer):  # a program may free memory before it unregisters it
            for start in range(0, self.size, _PIECE_BYTES):
                self._merge_piece(slice(start, start + _PIECE_BYTES))

    def _merge_piece(self, piece: slice) -> None:
        card, agreed, address = self.allocation.data[piece], self._agreed[piece], self.host + piece.start
        merged, written = np.empty_like(agreed), card.copy()
        self._process.read_into(address, merged)
        by_card = written != agreed
        if (by_host := merged != agreed).any():
            np.copyto(card, merged, where=by_host & ~by_card)
        if by_card.any():
            np.copyto(merged, written, where=by_card)
            edges = np.flatnonzero(np.diff(by_card, prepend=False, append=False))
            for first, last in (edges if len(edges) <= 2 * _MAX_WRITES else edges[[0, -1]]).reshape(-1, 2).tolist():
                self._process.write(address + first, merged[first:last])
        agreed[:] = merged


class Mirrors:
    def __init__(self, process: Process, arena: Arena, pools: Pools) -> None:
        self._process, self._arena, self._pools = process, arena, pools
        self._mirrors: list[Mirror] = []
        self._in_use: list[Collection[Mirror]] = []  # by each kernel that is running
        self._changed = threading.Condition()
        threading.Thread(target=self._merge_during_kernels, daemon=True).start()

    def __iter__(self) -> Iterator[Mirror]:
        return iter(self._mirrors.copy())

    def at(self, address: int) -> Mirror | None:
        return next((each for each in self if each.holds(address)), None)

    @contextmanager
    def kept_current(self, mirrors: Collection[Mirror]) -> Iterator[None]:
        """While a kernel that may use them runs."""
        with self._changed:
            self._merge(mirrors)
            self._in_use.append(mirrors)
            self._changed.notify()
        try:
            yield
        finally:
            with self._changed:
                self._in_use.remove(mirrors)
                self._merge(mirrors)

    def hsa_amd_memory_lock_to_pool(
        self, host: int, size: int, agents: int, count: U32, pool: int, flags: U32, out: int
    ) -> None:
        if not size:
            raise HsaError(Status.INVALID_ARGUMENT)
        for end in (host, host + size - 1):
            self._process.read(end, 1)
        mirror = Mirror(self._process, self._arena, host, size, self._pools.pools[pool])
        with self._changed:
            self._mirrors.append(mirror)
        self._process.write(out, u64(mirror.allocation.address))

    def hsa_amd_memory_unlock(self, host: int) -> None:
        with self._changed:
            mirror = next((each for each in reversed(self._mirrors) if each.host == host), None)
            if mirror is None:
                raise HsaError(Status.INVALID_ARGUMENT)
            self._mirrors.remove(mirror)
        mirror.close()

    def _merge(self, mirrors: Collection[Mirror]) -> None:
        for mirror in self._mirrors:
            if mirror in mirrors:
                mirror.merge()

    def _merge_during_kernels(self) -> None:
        """For a kernel and a host that wait for each other. It takes a tenth of the time at most."""
        pause = _SHORTEST_PAUSE
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._in_use)
            time.sleep(pause)
            with self._changed:
                began = time.monotonic()
                self._merge({mirror for mirrors in self._in_use for mirror in mirrors})
                pause = max(_SHORTEST_PAUSE, 10 * (time.monotonic() - began))
