"""What kind of memory a pointer leads to."""

import struct

from emu.engine.memory import AddressSpace
from emu.hosts.bridge.process import Process
from emu.hosts.hsa.api import GPU
from emu.hosts.hsa.managed import Managed
from emu.hosts.hsa.mirrors import Mirrors
from emu.hosts.hsa.pools import COARSE, Pool, Pools

_INFO = struct.Struct("<IIQQQ8xQI?3x")  # hsa_amd_pointer_info_t
_UNKNOWN, _ALLOCATED, _LOCKED = range(3)


class Pointers:
    def __init__(self, process: Process, space: AddressSpace, pools: Pools, mirrors: Mirrors, managed: Managed) -> None:
        self._process, self._space, self._pools, self._mirrors, self._managed = process, space, pools, mirrors, managed

    def hsa_amd_pointer_info(self, address: int, out: int) -> None:
        """The caller says how large its structure is, since that has grown."""
        size = min(self._process.unpack("<I", out)[0], _INFO.size)
        kind, on_card, on_host, extent, pool = self._describe(address)
        self._process.write(out, _INFO.pack(size, kind, on_card, on_host, extent, *pool, kind != _UNKNOWN)[:size])

    def _describe(self, address: int) -> tuple[int, int, int, int, Pool]:
        on_host = next((each for each in self._mirrors if 0 <= address - each.host < each.size), None)
        if mirror := on_host or self._mirrors.at(address):
            return _LOCKED, mirror.allocation.address, mirror.host, mirror.size, mirror.pool
        allocation = self._space.find(address)
        if allocation is None or allocation.address in self._managed.ranges:
            return _UNKNOWN, 0, 0, 0, Pool(0, 0)
        owned = self._pools.owned.get(allocation.address)
        return (
            _ALLOCATED,
            allocation.address,
            allocation.address,
            allocation.size,
            owned.pool if owned else Pool(GPU, COARSE),
        )
