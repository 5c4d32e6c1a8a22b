"""Estimates that go on, on the other cores, while a program does."""

import copy
import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait

from emu.device.state import DeviceState
from emu.engine.launch import Launch
from emu.tools.estimate import DEFAULT_BUDGET, Estimate, estimate_launch

_MOST_COPIED = 2 << 30  # bytes, for all the estimates under way


class Estimators:
    """Compiled code runs without the GIL, so threads are enough."""

    def __init__(self, threads: int | None = None) -> None:
        self._threads = threads or os.cpu_count() or 1
        self._pool, self._lock = ThreadPoolExecutor(self._threads, "estimate"), threading.Lock()
        self._copied: dict[Future[Estimate], int] = {}

    def start(
        self, device: DeviceState, launch: Launch, cold: bool = False, budget: int = DEFAULT_BUDGET
    ) -> Future[Estimate]:
        """What `estimate_launch` would give or raise now. The device, its memory and the launch may change at once.

        It waits for a free thread, and for the whole estimate if the memory is too large to copy.
        """
        size = launch.space.mapped_bytes
        with self._lock:
            self._wait_for_room(size)
            if size > _MOST_COPIED:
                wait([future := self._pool.submit(estimate_launch, device, launch, cold, budget)])
                return future
            frozen = copy.copy(device)
            frozen.caches = device.caches and device.caches.copy()
            future = self._pool.submit(estimate_launch, frozen, launch.moved_to(launch.space.snapshot()), cold, budget)
            self._copied[future] = size
        return future

    def _wait_for_room(self, size: int) -> None:
        while True:
            self._copied = {future: held for future, held in self._copied.items() if not future.done()}
            fits = len(self._copied) < self._threads and sum(self._copied.values()) + size <= _MOST_COPIED
            if fits or not self._copied:
                return
            wait(self._copied, return_when="FIRST_COMPLETED")
