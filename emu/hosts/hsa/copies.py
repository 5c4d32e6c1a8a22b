"""The card's DMA engines."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from emu.hosts.bridge.process import Process
from emu.hosts.hsa.api import CPU, GPU, U32, HsaError, Status, u32
from emu.hosts.hsa.managed import Managed
from emu.hosts.hsa.mirrors import Mirrors
from emu.hosts.hsa.signals import Signals
from emu.hosts.program.card import ProgramCard

_ENGINES = 0b11
# By the agents of the source and the target, in the order of hsa_amd_copy_direction_t.
_KINDS = {
    (CPU, CPU): "host to host",
    (CPU, GPU): "host to card",
    (GPU, CPU): "card to host",
    (GPU, GPU): "card to card",
}

Place = NDArray[np.uint8] | int  # the bytes themselves, or their address in the program


class Copies:
    def __init__(
        self, process: Process, card: ProgramCard, signals: Signals, mirrors: Mirrors, managed: Managed
    ) -> None:
        self._process, self._card, self._signals, self._mirrors, self._managed = (
            process,
            card,
            signals,
            mirrors,
            managed,
        )

    def hsa_memory_copy(self, target: int, source: int, size: int) -> None:
        self._move(self._place(target, size), self._place(source, size), size)

    def hsa_amd_memory_async_copy(
        self,
        target: int,
        target_agent: int,
        source: int,
        source_agent: int,
        size: int,
        count: U32,
        dependencies: int,
        completion: int,
    ) -> None:
        if not (kind := _KINDS.get((source_agent, target_agent))):
            raise HsaError(Status.INVALID_AGENT)
        self._submit([(target, source)], size, kind, count, dependencies, completion)

    hsa_amd_memory_async_copy_on_engine = hsa_amd_memory_async_copy

    def hsa_amd_memory_async_copy_rect(
        self,
        target: int,
        target_corner: int,
        source: int,
        source_corner: int,
        extent: int,
        agent: int,
        direction: U32,
        count: U32,
        dependencies: int,
        completion: int,
    ) -> None:
        width, height, depth = self._process.unpack("<3I", extent)

        def rows(pitched: int, corner: int) -> list[int]:
            base, pitch, layer = self._process.unpack("<3Q", pitched)
            x, y, z = self._process.unpack("<3I", corner)
            return [base + x + row * pitch + n * layer for n in range(z, z + depth) for row in range(y, y + height)]

        pairs = list(zip(rows(target, target_corner), rows(source, source_corner), strict=True))
        self._submit(pairs, width, list(_KINDS.values())[direction & 3], count, dependencies, completion)

    def hsa_amd_memory_copy_engine_status(self, target_agent: int, source_agent: int, out: int) -> None:
        self._process.write(out, u32(_ENGINES))

    hsa_amd_memory_get_preferred_copy_engine = hsa_amd_memory_copy_engine_status

    def _submit(
        self, rows: Sequence[tuple[int, int]], size: int, kind: str, count: int, dependencies: int, done: int
    ) -> None:
        places = [(self._place(target, size), self._place(source, size)) for target, source in rows]
        waits = self._process.unpack(f"<{count}Q", dependencies)
        self._signals.after(waits, partial(self._run, places, size, kind), done)

    def _run(self, places: Sequence[tuple[Place, Place]], size: int, kind: str) -> None:
        for target, source in places:
            self._move(target, source, size)
        self._card.copy(size * len(places), kind, crosses_bus=kind != _KINDS[GPU, GPU])

    def _place(self, address: int, size: int) -> Place:
        if mirror := self._mirrors.at(address):
            return mirror.host + address - mirror.allocation.address
        allocation = self._card.device.memory.find(address)
        # Where managed memory was, the program may have mapped something else by now.
        if allocation and allocation.address not in self._managed.ranges:
            offset = address - allocation.address
            if offset + size <= allocation.size and allocation.data.flags.writeable:
                return allocation.data[offset : offset + size]
        return address

    def _move(self, target: Place, source: Place, size: int) -> None:
        if isinstance(source, int):
            data = np.empty(size, np.uint8) if isinstance(target, int) else target
            self._process.read_into(source, data)
            source = data
        if isinstance(target, int):
            self._process.write(target, source)
        elif target is not source:
            target[:] = source
