"""A device's address space: what is mapped where, and why an address is not."""

import threading
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from _rdnasim.forks import no_fork
from emu.codegen.state import ADDRESS_MASK, LEVEL_SHIFTS, UPPER_HALF
from emu.engine.page_table import PageTable, region_at
from emu.engine.storage import Storage

MAX_BUFFER_BYTES = 32 << 30

_WIDE, _NARROW, _PAGE = (1 << shift for shift in LEVEL_SHIFTS[:3])
# The addresses that we choose lie below those of a Linux process, which a HIP program's pointers are. The first
# thousand buffers are so far apart that no 32-bit index leads from one to another.
_FIRST_WIDE, _FIRST_NARROW, _END = _WIDE, 0x40 << 40, 0x54 << 40
_REMEMBERED = 1 << 17  # buffers that are gone
_ALIGNMENT = 16  # that a copy keeps


class Allocation(NamedTuple):
    address: int
    size: int
    name: str
    data: NDArray[Any]  # as it was mapped; `AddressSpace.view` gives a fork's own bytes
    region: int  # its number in the page table
    pages: range  # the addresses that the table gives to it


class _Landmark(NamedTuple):
    """What a fault's message may name."""

    address: int
    size: int
    name: str
    fate: str = ""  # of one that is gone


class AddressSpace:
    def __init__(self) -> None:
        self.table = PageTable()
        self._allocations: dict[int, Allocation] = {}  # by region
        self._gone: deque[_Landmark] = deque(maxlen=_REMEMBERED)
        self._copies: list[NDArray[np.uint8]] = []  # a fork's memory
        self._next, self._lock = _FIRST_WIDE, threading.Lock()

    @cached_property
    def storage(self) -> Storage:
        return Storage()

    def __iter__(self) -> Iterator[Allocation]:
        return iter(list(self._allocations.values()))

    def allocate(self, size: int, name: str, at: int | None = None) -> Allocation:
        """Zeros, in the storage."""
        _check_size(name, size)
        return self.map(self.storage.take(size), name, at)

    def map(self, array: NDArray[Any], name: str, at: int | None = None, *, shares_pages: bool = False) -> Allocation:
        """Give a contiguous array a guest address. The guest can write it if NumPy can.

        It takes whole pages of 4 KiB, unless it `shares_pages`, which costs the table 64 KiB.
        """
        size = array.nbytes
        _check_size(name, size)
        granule = 1 if shares_pages else _PAGE
        with no_fork(), self._lock:
            pages = self._choose_pages(name, size) if at is None else self._pages_at(name, size, at, granule)
            address = pages.start if at is None else at
            region = self.table.add(pages, address, array.ctypes.data, size, size * array.flags.writeable)
            allocation = self._allocations[region] = Allocation(address, size, name, array, region, pages)
        return allocation

    def unmap(self, allocation: Allocation, fate: str = "was freed") -> None:
        """No kernel that uses it may be running."""
        with no_fork(), self._lock:
            if self._allocations.get(allocation.region) is not allocation:
                raise InputError(f"{allocation.name} was freed already")
            del self._allocations[allocation.region]
            self.table.remove(allocation.pages, allocation.region)
            self._gone.append(_Landmark(allocation.address & ADDRESS_MASK, allocation.size, allocation.name, fate))

    def placeholder(self, name: str, fate: str) -> int:
        """An address for something that is not there, so that a fault can say what the kernel wanted."""
        allocation = self.map(np.empty(_PAGE, np.uint8), name)
        self.unmap(allocation, fate)
        return allocation.address

    def find(self, address: int) -> Allocation | None:
        allocation = self._allocations.get(region_at(self.table.tables, address))
        return (
            allocation if allocation and 0 <= _offset(address, allocation.address) < max(allocation.size, 1) else None
        )

    def view(self, address: int, size: int) -> NDArray[np.uint8]:
        """The guest's bytes themselves. Raises `InputError` unless they lie in one allocation."""
        allocation = self.find(address)
        if allocation is None or not 0 <= size <= allocation.size - _offset(address, allocation.address):
            raise InputError(f"cannot reach {size:,} bytes at address {address:#x}, {self.explain(address, size)}")
        host = int(self.table.tables.regions["host"][allocation.region]) + _offset(address, allocation.address)
        return host_bytes(host, size, writable=allocation.data.flags.writeable, owner=(self._copies, allocation))

    def explain(self, address: int, size: int) -> str:
        """Why an access of `size` bytes at `address` faults."""
        live = (_Landmark(each.address, each.size, each.name) for each in self)

        def distance(landmark: _Landmark) -> int:
            return max(-(offset := _offset(address, landmark.address)), offset - landmark.size + 1, 0)

        nearest = min((*live, *reversed(self._gone.copy())), key=distance, default=None)
        if nearest is None or distance(nearest) > MAX_BUFFER_BYTES:
            return "which is outside every buffer"
        offset, gone = _offset(address, nearest.address), f", and that {nearest.fate}" * bool(nearest.fate)
        if offset < 0:
            return f"which is outside every buffer: {-offset:,} bytes before {nearest.name}{gone}"
        if offset + size <= nearest.size:
            return f"which is in {nearest.name}{gone or ', and that is read-only'}"
        place = f"at offset {offset:,} of {nearest.name}, which has {nearest.size:,} bytes"
        return f"which is outside every buffer: {place}{gone}"

    def fork(self) -> "AddressSpace":
        """The same addresses and contents, of which a kernel's writes stay in the fork.

        Of the storage, only the pages that are written are copied. Other writable arrays are copied whole.
        """
        fork = self._alias()
        regions = fork.table.tables.regions
        hosts, left = regions["host"].copy(), regions["readable"] > 0
        for window in self.storage.windows:
            if (inside := left & (hosts >= window.host) & (hosts < window.host + len(window.memory))).any():
                fork._copies.append(self.storage.private_copy(window))
                regions["host"][inside] += fork._copies[-1].ctypes.data - window.host
                left &= ~inside
        for start, stop, members in _overlapping(regions, np.flatnonzero(left)):
            if regions["writable"][members].any():
                fork._move(start, stop, members, np.empty(stop - start + _ALIGNMENT, np.uint8))
        return fork

    def snapshot(self) -> "AddressSpace":
        """A fork that sees no later write to this space either. Everything is copied."""
        snapshot = self._alias()
        regions = snapshot.table.tables.regions
        for start, stop, members in _overlapping(regions, np.flatnonzero(regions["readable"])):
            snapshot._move(start, stop, members, snapshot.storage.take(stop - start + _ALIGNMENT))
        return snapshot

    @property
    def mapped_bytes(self) -> int:
        return int(self.table.tables.regions["readable"].sum())

    def _alias(self) -> "AddressSpace":
        alias = AddressSpace()
        with no_fork(), self._lock:
            alias.table, alias._allocations = self.table.copy(), self._allocations.copy()
            alias._gone, alias._next, alias._copies = self._gone.copy(), self._next, self._copies.copy()
        return alias

    def _move(self, start: int, stop: int, regions: list[int], room: NDArray[np.uint8]) -> None:
        """From the host addresses that these regions share, into a copy that is aligned as they are."""
        self._copies.append(copy := room[(start - room.ctypes.data) % _ALIGNMENT :][: stop - start])
        copy[:] = host_bytes(start, stop - start, writable=False, owner=self)
        self.table.tables.regions["host"][regions] += copy.ctypes.data - start

    def _choose_pages(self, name: str, size: int) -> range:
        """With as much unmapped behind them. A freed buffer's come round again only after all others."""
        has_wrapped = False
        while True:
            granule = _WIDE if self._next < _FIRST_NARROW else _NARROW
            pages = range(self._next, self._next + (size // granule + 1) * granule)
            self._next += (2 * size // granule + 1) * granule if granule == _NARROW else _WIDE
            if pages.stop > _END:
                if has_wrapped:
                    raise InputError(f"there is no address left for {name}: a device holds about a million buffers")
                self._next, has_wrapped = _FIRST_WIDE, True
            elif self.table.is_free(pages):
                return pages

    def _pages_at(self, name: str, size: int, address: int, granule: int) -> range:
        start, stop = address & ADDRESS_MASK, (address & ADDRESS_MASK) + max(size, 1)
        pages = range(start - start % granule, stop + -stop % granule)
        if _canonical(address) != start or stop > ADDRESS_MASK + 1 or not pages.start:
            raise InputError(f"{name} cannot lie at {address:#x}, which is not an address of the card")
        if not self.table.is_free(pages):
            raise InputError(f"{name} cannot lie at {address:#x}: something else is mapped in its pages")
        return pages


def _check_size(name: str, size: int) -> None:
    if not 0 <= size <= MAX_BUFFER_BYTES:
        raise InputError(f"{name} has {size:,} bytes, and the limit is {MAX_BUFFER_BYTES:,}")


def _canonical(address: int) -> int:
    """The upper half of the card's 48 bits may be written with its sign extended."""
    return address & ADDRESS_MASK if address >> 47 == UPPER_HALF else address


def _offset(address: int, start: int) -> int:
    return _canonical(address) - _canonical(start)


def _overlapping(regions: NDArray[Any], numbers: NDArray[np.intp]) -> Iterator[tuple[int, int, list[int]]]:
    """Stretches of host memory, each with the regions that share it."""
    start, stop, members = 0, 0, list[int]()
    for host, size, number in sorted(
        zip(*(regions[key][numbers].tolist() for key in ("host", "readable")), numbers, strict=True)
    ):
        if host >= stop:
            if members:
                yield start, stop, members
            start, members = host, []
        stop = max(stop, host + size)
        members.append(number)
    if members:
        yield start, stop, members


class _HostBytes:
    def __init__(self, interface: dict[str, object], owner: object) -> None:
        self.__array_interface__, self._owner = interface, owner


def host_bytes(host: int, size: int, *, writable: bool, owner: object) -> NDArray[np.uint8]:
    """An array over the host's memory, which keeps `owner` alive."""
    interface = {"data": (host, not writable), "shape": (size,), "typestr": "|u1", "version": 3}
    return np.asarray(_HostBytes(interface, owner))
