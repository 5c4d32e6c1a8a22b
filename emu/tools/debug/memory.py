"""Global memory that can be put back as it was."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import copy_bytes, entry
from emu.codegen.state import ADDRESS_MASK
from emu.engine.memory import AddressSpace, Allocation
from emu.engine.page_table import Tables, region_at
from emu.tools.debug.loop import PAGE_SHIFT

_PAGE = 1 << PAGE_SHIFT
_PAGES_AT_ONCE = 256
_PRIVATE_BYTES = 1 << 20  # a read-only buffer up to this size may hold arguments, which a later launch overwrites


class Pages(NamedTuple):
    numbers: NDArray[np.int64]
    contents: NDArray[np.uint8]  # [page, byte]


Undo = list[Pages]  # to be put back from the last to the first


def merged(earlier: Undo, later: Undo) -> Undo:
    """One that undoes both."""
    saved = np.concatenate([np.zeros(0, np.int64), *(pages.numbers for pages in earlier)])
    result = list(earlier)
    for pages in later:
        is_new = ~np.isin(pages.numbers, saved)
        if is_new.any():
            result.append(pages if is_new.all() else Pages(pages.numbers[is_new], pages.contents[is_new]))
    return result


class Memory:
    """Two forks: `now`, in which the kernel runs, and `saved`, which is as it was at the last checkpoint."""

    def __init__(self, original: AddressSpace) -> None:
        self.now, self.saved = _own_fork(original), _own_fork(original)
        self._written: list[NDArray[np.int64]] = []

    def note(self, pages: NDArray[np.int64]) -> None:
        self._written = [np.unique(np.concatenate([pages, *self._written]))]

    def write(self, address: int, data: NDArray[np.uint8]) -> None:
        self.now.view(address, len(data))[:] = data
        self.note(np.arange(address >> PAGE_SHIFT, (address + len(data) - 1 >> PAGE_SHIFT) + 1))

    def save(self) -> Undo:
        """Gives what leads back to the checkpoint before."""
        undo = [Pages(numbers, np.empty((len(numbers), _PAGE), np.uint8)) for numbers in self._written]
        for pages in undo:
            _transfer(self.saved.table.tables, *pages, False)
        self._copy_written(self.now, self.saved)
        return undo

    def restore(self, undos: Iterable[Undo]) -> None:
        """To the last checkpoint, and then back through these."""
        self._copy_written(self.saved, self.now)
        for undo in undos:
            for pages in reversed(undo):
                for space in (self.now, self.saved):
                    _transfer(space.table.tables, *pages, True)

    def _copy_written(self, source: AddressSpace, target: AddressSpace) -> None:
        """A few pages at a time, which stay in the host's cache."""
        room = np.empty((_PAGES_AT_ONCE, _PAGE), np.uint8)
        while self._written:
            numbers = self._written.pop()
            for start in range(0, len(numbers), _PAGES_AT_ONCE):
                _transfer(source.table.tables, numbers[start : start + _PAGES_AT_ONCE], room, False)
                _transfer(target.table.tables, numbers[start : start + _PAGES_AT_ONCE], room, True)


class HostView(AddressSpace):
    """What the host sees while it serves a call. It notes what the host touches, which a replay then only rewrites."""

    def __init__(self, memory: Memory) -> None:
        super().__init__()
        self._memory = memory
        self.touched: list[tuple[int, NDArray[np.uint8]]] = []

    def view(self, address: int, size: int) -> NDArray[np.uint8]:
        view = self._memory.now.view(address, size)
        if view.flags.writeable:
            self.touched.append((address, view))
        return view

    def find(self, address: int) -> Allocation | None:
        return self._memory.now.find(address)

    def allocate(self, size: int, name: str, at: int | None = None) -> Allocation:
        allocation = self._memory.now.allocate(size, name, at)
        self._memory.saved.allocate(size, name, allocation.address)
        return allocation

    def unmap(self, allocation: Allocation, fate: str = "") -> None:
        """The past still needs it."""


def _own_fork(original: AddressSpace) -> AddressSpace:
    fork = original.fork()
    for allocation in fork:
        if not allocation.data.flags.writeable and 0 < allocation.size <= _PRIVATE_BYTES:
            fork.unmap(allocation)
            copy = np.frombuffer(allocation.data.tobytes(), np.uint8)
            fork.map(copy, allocation.name, allocation.address, shares_pages=len(allocation.pages) == allocation.size)
    return fork


@entry
def _transfer(tables: Tables, numbers: NDArray[np.int64], contents: NDArray[np.uint8], is_to_guest: bool) -> int:
    """Of each page, the bytes that a kernel can write."""
    for index in range(len(numbers)):
        page = address = numbers[index] << PAGE_SHIFT & ADDRESS_MASK
        while address < page + _PAGE:  # buffers may share a page
            region = tables.regions[region_at(tables, address)]
            size = min(page + _PAGE, region.start + region.writable) - address if address >= region.start else 0
            guest, own = region.host + address - region.start, np.int64(contents[index].ctypes.data) + address - page
            if size > 0:
                copy_bytes(guest if is_to_guest else own, own if is_to_guest else guest, size)
            address += max(size, 1)
    return 0
