"""Running the workers of one simulation, each on a thread."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from _rdnasim.jit.records import Array
from emu.timing.constants import NEVER
from emu.timing.loop import Clock
from emu.timing.workers import Position

_MOST_WORKERS = 4  # the share of the work that has to be done in order leaves nothing for more
_WAVES_FOR_EACH, _WGPS_FOR_EACH = 64, 2
_LOOK_SECONDS = 0.1
_LEAST_CORES = 1.3  # that the process must be getting, or its threads only wait for each other

Work = Callable[[Callable[[], None]], None]  # does a worker's share, and calls its argument now and then


def workers_for(threads: int, waves: int, wgps: int) -> int:
    useful = min(threads, _MOST_WORKERS, waves // _WAVES_FOR_EACH, wgps // _WGPS_FOR_EACH)
    return min(useful, os.cpu_count() or 1) if useful > 1 else 1


def run_together(works: Sequence[Work], clock: Clock, positions: Array[Position]) -> None:
    """The first of them runs on this thread. On a host that is too busy, it soon goes on alone."""
    failures: list[BaseException] = []
    wall, used = time.perf_counter(), time.process_time()

    def watch_the_host() -> None:
        nonlocal wall, used
        if (passed := time.perf_counter() - wall) > _LOOK_SECONDS:
            if time.process_time() - used < _LEAST_CORES * passed:
                clock.wanted_workers = min(clock.wanted_workers, 1)
            wall, used = time.perf_counter(), time.process_time()

    def work(number: int) -> None:
        try:
            works[number](watch_the_host)
        except BaseException as error:
            failures.append(error)
            clock.is_over = True
        if number:
            positions[number].turn = NEVER

    with ThreadPoolExecutor(len(works) - 1) as pool:
        try:
            for number in range(1, len(works)):
                pool.submit(work, number)
            work(0)
        finally:
            clock.is_over, positions[0].turn = True, NEVER
    if failures:
        raise failures[0]
