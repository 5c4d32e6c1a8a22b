"""The host's and the card's pools of memory: hipMalloc and hipHostMalloc."""

import os
import struct
import threading
from typing import NamedTuple

from emu.engine.memory import Allocation
from emu.hosts.bridge.process import Process
from emu.hosts.hsa.api import CPU, GPU, PAGE, U32, Handles, HsaError, Status, iterate, lookup, u32, u64
from emu.hosts.hsa.arena import Arena
from emu.hosts.program.card import ProgramCard
from isa.targets import MAX_LDS_BYTES

KERNEL_ARGUMENTS, FINE, COARSE, UNCACHED = 1, 2, 4, 8

_LDS_POOL = 0xB013
_PCIE = struct.pack("<4I3?xII", 0, 0, 0, 0, True, True, False, 2, 20)  # with atomics; 20 is its NUMA distance


class Pool(NamedTuple):
    agent: int
    flags: int


class Owned(NamedTuple):
    allocation: Allocation
    pool: Pool


class Pools:
    def __init__(self, process: Process, card: ProgramCard, arena: Arena) -> None:
        self._process, self._card, self._arena = process, card, arena
        host = {0xB000 + n: Pool(CPU, flags) for n, flags in enumerate((FINE, FINE | KERNEL_ARGUMENTS, COARSE))}
        device = {0xB010 + n: Pool(GPU, flags) for n, flags in enumerate((COARSE, FINE, UNCACHED, 0))}
        self.pools = Handles(Status.INVALID_MEMORY_POOL, host | device)
        self._capacity = {
            CPU: os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE"),
            GPU: card.device.gpu.memory_bytes,
        }
        self._free, self._lock = self._capacity.copy(), threading.Lock()
        self.owned = Handles[Owned](Status.INVALID_ALLOCATION)  # by address

    @property
    def free_device_bytes(self) -> int:
        return self._free[GPU]

    def charge(self, pool: Pool, size: int) -> None:
        with self._lock:
            if size > self._free[pool.agent]:
                raise HsaError(Status.OUT_OF_RESOURCES)
            self._free[pool.agent] -= size + -size % PAGE

    def refund(self, pool: Pool, size: int) -> None:
        with self._lock:
            self._free[pool.agent] += size + -size % PAGE

    def hsa_amd_agent_iterate_memory_pools(self, agent: int, callback: int, data: int) -> None:
        iterate(self._process, callback, [(handle, data) for handle, pool in self.pools.items() if pool.agent == agent])

    def hsa_amd_memory_pool_get_info(self, handle: int, attribute: U32, out: int) -> None:
        pool, is_lds = self.pools[handle], handle == _LDS_POOL
        size = u64(MAX_LDS_BYTES if is_lds else self._capacity[pool.agent])
        attributes = {
            0: u32(3 if is_lds else 0),  # the segment: group or global
            1: u32(pool.flags),
            2: size,
            5: bytes([not is_lds]),  # it can be allocated from
            6: u64(PAGE),  # granule
            7: u64(PAGE),  # alignment
            15: bytes([pool.agent == CPU]),  # all agents can reach it
            16: size,  # the largest allocation
            17: u32(pool.agent == GPU),  # where it lies
            18: u64(2 << 20 if pool.agent == GPU else PAGE),  # the best granule
        }
        self._process.write(out, lookup(attributes, attribute))

    def hsa_amd_agent_memory_pool_get_info(self, agent: int, handle: int, attribute: U32, out: int) -> None:
        """Its access, the links on the way to it, and their kind. The host reaches all, as with a resizable BAR."""
        is_own = self.pools[handle].agent == agent
        self._process.write(out, lookup({0: u32(1 if is_own else 2), 1: u32(not is_own), 2: _PCIE}, attribute))

    def hsa_amd_memory_pool_allocate(self, handle: int, size: int, flags: U32, out: int) -> None:
        pool = self.pools[handle]
        if not size or handle == _LDS_POOL:
            raise HsaError(Status.INVALID_ARGUMENT)
        self.charge(pool, size)
        try:
            allocation = self._arena.allocate(size, "the device buffer" if pool.agent == GPU else "the host buffer")
        except MemoryError:
            self.refund(pool, size)
            raise
        if pool.agent == GPU and self._card.settings.finds_unwritten:
            from emu.tools.check.unwritten import mark_unwritten

            mark_unwritten(allocation.data)
        self.owned[allocation.address] = Owned(allocation, pool)
        self._process.write(out, u64(allocation.address))

    def hsa_amd_memory_pool_free(self, address: int) -> None:
        if address:
            allocation, pool = self.owned.take(address)
            self._arena.free(allocation)
            self.refund(pool, allocation.size)

    def hsa_amd_agents_allow_access(self) -> None:
        """Both agents reach all memory from the start."""

    def hsa_amd_coherency_set_type(self) -> None:
        """All memory is coherent."""

    def hsa_memory_register(self) -> None:
        """By HSA's specification, only a hint about speed."""

    def hsa_memory_deregister(self) -> None:
        """Likewise."""
