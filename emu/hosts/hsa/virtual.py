"""Addresses and memory, each allocated by itself: hipMemAddressReserve, hipMemCreate and hipMemMap."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from emu.engine.memory import Allocation
from emu.hosts.bridge.process import Process
from emu.hosts.hsa.api import GPU, PAGE, U32, Handles, HsaError, Status, u32, u64
from emu.hosts.hsa.arena import Arena
from emu.hosts.hsa.managed import Managed
from emu.hosts.hsa.pools import Pool, Pools

_WRITE = 2  # among the bits of a permission


@dataclass
class _Memory:
    data: NDArray[np.uint8]
    pool: Pool
    users: int = 1  # handles and mappings


@dataclass
class _Mapping:
    handle: int
    data: NDArray[np.uint8]
    permission: int = 0  # the card's
    allocation: Allocation | None = None  # once it has any


class VirtualMemory:
    def __init__(self, process: Process, arena: Arena, pools: Pools, managed: Managed) -> None:
        self._process, self._arena, self._pools, self._managed = process, arena, pools, managed
        self.reserved = Handles[int](Status.INVALID_ALLOCATION)  # sizes, by address
        self._memories = Handles[_Memory](Status.INVALID_ALLOCATION)
        self._mappings = Handles[_Mapping](Status.INVALID_ALLOCATION)  # by address

    def hsa_amd_vmem_address_reserve(self, out: int, size: int) -> None:
        self.hsa_amd_vmem_address_reserve_align(out, size, 0, PAGE)

    def hsa_amd_vmem_address_reserve_align(self, out: int, size: int, wish: int, alignment: int) -> None:
        self.reserved[address := self._arena.take_room(max(size, alignment))] = size
        self._process.write(out, u64(address))

    def hsa_amd_vmem_address_free(self, address: int) -> None:
        size = self.reserved[address]
        if any(0 <= mapped - address < size for mapped in list(self._mappings)):
            raise HsaError(Status.INVALID_ARGUMENT)
        self._arena.hide(address, self.reserved.take(address))
        self._managed.forget_unmapped()  # ROCm 7 puts managed memory in such a range
        self._arena.give_room(address)

    def hsa_amd_vmem_handle_create(self, pool: int, size: int, kind: U32, flags: int, out: int) -> None:
        if not size or size % PAGE:
            raise HsaError(Status.INVALID_ARGUMENT)
        memory = _Memory(self._arena.pages(size), self._pools.pools[pool])
        self._pools.charge(memory.pool, size)
        # libamdhip64 files the handle among its pointers, so it must be an address that nothing else has.
        self._memories[handle := self._arena.take_room(size)] = memory
        self._process.write(out, u64(handle))

    def hsa_amd_vmem_retain_alloc_handle(self, out: int, address: int) -> None:
        handle = self._mapping_at(address).handle
        self._memories[handle].users += 1
        self._process.write(out, u64(handle))

    def hsa_amd_vmem_handle_release(self, handle: int) -> None:
        memory = self._memories[handle]
        memory.users -= 1
        if not memory.users:
            del self._memories[handle]
            self._pools.refund(memory.pool, len(memory.data))
            self._arena.give_room(handle)

    def hsa_amd_vmem_map(self, address: int, size: int, offset: int, handle: int) -> None:
        memory = self._memories[handle]
        is_reserved = any(start <= address <= start + room - size for start, room in list(self.reserved.items()))
        fits = 0 < size <= len(memory.data) - offset and not (address | offset | size) % PAGE
        if not is_reserved or not fits or self._overlapping(address, size):
            raise HsaError(Status.INVALID_ARGUMENT)
        self._mappings[address] = mapping = _Mapping(handle, memory.data[offset : offset + size])
        self._arena.share(mapping.data, address)
        memory.users += 1

    def hsa_amd_vmem_unmap(self, address: int, size: int) -> None:
        for start in self._whole_mappings(address, size):
            self._permit(start, 0)
            self.hsa_amd_vmem_handle_release(self._mappings.take(start).handle)
        self._arena.hide(address, size)

    def hsa_amd_vmem_set_access(self, address: int, size: int, descriptions: int, count: int) -> None:
        starts = self._whole_mappings(address, size)
        for description in range(descriptions, descriptions + 16 * count, 16):
            permission, agent = self._process.unpack("<I4xQ", description)
            for start in starts if agent == GPU else ():  # the host always has access
                self._permit(start, permission)

    def hsa_amd_vmem_get_access(self, address: int, out: int) -> None:
        self._process.write(out, u32(self._mapping_at(address).permission))

    def _permit(self, address: int, permission: int) -> None:
        mapping = self._mappings[address]
        if permission == mapping.permission:  # a kernel may be using it
            return
        if mapping.allocation:
            self._arena.space.unmap(mapping.allocation, "was unmapped")
        data = mapping.data.view()
        data.flags.writeable = bool(permission & _WRITE)
        mapping.permission, name = permission, f"the mapping at {address:#x}"
        mapping.allocation = self._arena.space.map(data, name, address) if permission else None

    def _overlapping(self, address: int, size: int) -> list[int]:
        return [start for start, each in list(self._mappings.items()) if -len(each.data) < start - address < size]

    def _mapping_at(self, address: int) -> _Mapping:
        return self._mappings[min(self._overlapping(address, 1), default=0)]

    def _whole_mappings(self, address: int, size: int) -> list[int]:
        starts = self._overlapping(address, size)
        if address not in starts or sum(len(self._mappings[start].data) for start in starts) != size:
            raise HsaError(Status.INVALID_ALLOCATION)
        return starts
