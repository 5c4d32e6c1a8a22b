"""Running a launch: all at once, or as a source of paths for the timing model."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from _rdnasim.jit.stopwatch import compiling
from emu.codegen.form import Unsupported
from emu.engine.faults import Faults
from emu.engine.groups import advance
from emu.engine.launch import Launch
from emu.engine.linker import linker_of
from emu.engine.machine import ALL_SLOTS, NEW_GROUPS, RUNNING, Stop, build_machine, bytes_per_group
from emu.paths import Paths

Progress = Callable[[int, int], None]  # workgroups finished, and instructions executed

_PAUSE_INTERVAL = 1 << 18  # instructions between returns to Python: a few milliseconds
_RESIDENT_WAVES = 3072  # as on the largest card, so that workgroups which wait for each other there can here
_RESIDENT_BYTES = 256 << 20
_BATCHES, _LARGEST_BATCH = 16, 256  # so many for each thread, that they all end at about the same time
_PATH_STEPS = 1 << 18  # in all the rings together, unless that makes them shorter than...
_SHORTEST_RING, _LONGEST_RING = 256, 1 << 14


def default_limit(launch: Launch) -> int:
    return 200_000_000 + 2_000_000 * launch.groups * launch.dispatch.waves_per_group


class Executor:
    """One host thread's share of a launch. Those that share `tickets` share out its workgroups."""

    def __init__(self, launch: Launch, limit: int | None = None, tickets: NDArray[np.int64] | None = None) -> None:
        if limit is not None and not 0 < limit < 1 << 62:
            raise InputError(f"the instruction limit must be from 1 to 2^62, and is {limit}")
        self.launch, self.limit = launch, default_limit(launch) if limit is None else limit
        self.linker = linker_of(launch.dispatch.kernel, launch.dispatch.load_base)
        self._is_alone = tickets is None
        self._tickets = np.zeros(1, np.int64) if tickets is None else tickets

    @property
    def executed(self) -> int:
        return int(self._executed[0])

    @property
    def finished(self) -> int:
        return int(self._control["finished"][0])

    @property
    def hits(self) -> NDArray[np.int64]:
        """How often each of the program's instructions has been executed."""
        return self.machine.ops["hits"][:-1]

    def open(self, slots: int, *, with_paths: bool = True) -> Paths:
        fair_share = _PATH_STEPS // (slots * self.launch.dispatch.waves_per_group)
        ring = min(max(1 << fair_share.bit_length() >> 1, _SHORTEST_RING), _LONGEST_RING) if with_paths else 0
        self.machine = build_machine(self.launch, self.linker.ops(), self._tickets, slots, ring)
        self._control, self._faults = self.machine.control, Faults(self.launch, self.machine)
        self._request, self._slot, self._executed = (self._control[name] for name in ("request", "slot", "executed"))
        self._request[0], self._control["pause_at"] = ALL_SLOTS, min(_PAUSE_INTERVAL, self.limit + 1)
        self._advance = self._bind()
        return self.machine.paths

    def _bind(self) -> Callable[[], int]:
        return advance.bind(self.machine)

    def start_groups(self) -> None:
        self._request[0], self._slot[0] = NEW_GROUPS, 0
        while not self.proceed():
            pass

    def refill(self, slot: int) -> None:
        self._request[0] = self._slot[0] = slot
        while not self.proceed():
            pass

    def proceed(self) -> bool:
        """Work on the request for a moment, and say whether it is done. Raises `GuestFault`."""
        while (stop := self._advance()) == Stop.UNLINKED:
            with compiling:
                self._link()
        if stop == Stop.FAULT:
            raise self._faults.from_handler()
        if stop == Stop.DEADLOCK:
            raise self._faults.barrier_deadlock()
        self.check_limit(self.executed)
        if stop == Stop.PAUSED:
            if self._is_alone and self._spins_forever():
                raise self._faults.endless_spin(self.limit)
            self._control["pause_at"] = min(self.executed + _PAUSE_INTERVAL, self.limit + 1)
        return stop == Stop.DONE

    def check_limit(self, executed: int) -> None:
        if executed > self.limit:
            raise self._faults.over_limit(self.limit)

    def _link(self) -> None:
        ops, stopped = self.machine.ops, (self._slot[0], self._control["wave"][0])
        pc, mode = (int(self.machine.waves[name][stopped]) for name in ("pc", "mode"))
        if pc == len(ops) - 1:
            raise self._faults.left_the_code()
        try:
            self.linker.link(ops, pc, mode)
        except Unsupported as reason:
            raise self._faults.unsupported(str(reason)) from None

    def _spins_forever(self) -> bool:
        latest = self.machine.waves[self._slot[0], self._control[0].wave]  # which usually settles it at once
        return latest.spinning_since == self.machine.access[0].changes and self._all_spin()

    def _all_spin(self) -> bool:
        """Every wave that can run is spinning, nothing has changed since, and no other workgroup can start."""
        waves, changes = self.machine.waves, self.machine.access[0].changes
        can_start = self._tickets[0] < self.launch.groups and self._control[0].resident < len(waves)
        return not can_start and bool(np.all(waves["spinning_since"][waves["state"] == RUNNING] == changes))


def resident_groups(launch: Launch) -> int:
    dispatch = launch.dispatch
    return min(dispatch.groups, _RESIDENT_WAVES // dispatch.waves_per_group, _RESIDENT_BYTES // bytes_per_group(launch))


def untimed_executors(launch: Launch, limit: int | None, threads: int) -> list[Executor]:
    threads, resident = min(threads, launch.dispatch.groups), resident_groups(launch)
    tickets = np.zeros(1, np.int64) if threads > 1 else None
    executors = [Executor(launch, limit, tickets) for _ in range(threads)]
    for executor in executors:
        executor.open(max(-(-resident // threads), 1), with_paths=False)
        # Neighbours touch neighbouring memory. But workgroups that are all resident at once may all need to be.
        if threads > 1 and launch.groups > resident:
            executor.machine.control["batch"] = min(launch.groups // (_BATCHES * threads) + 1, _LARGEST_BATCH)
    return executors


def run_untimed(executors: Sequence[Executor], progress: Progress | None = None) -> None:
    abandoned = threading.Event()

    def work(executor: Executor) -> None:
        try:
            while not executor.proceed() and not abandoned.is_set():
                executed = sum(each.executed for each in executors)
                executor.check_limit(executed)
                if progress and executor is executors[0]:
                    progress(sum(each.finished for each in executors), executed)
        except BaseException:
            abandoned.set()
            raise

    with ThreadPoolExecutor(len(executors)) as pool:
        try:
            others = [pool.submit(work, executor) for executor in executors[1:]]
            work(executors[0])
            for future in others:
                future.result()
        finally:
            abandoned.set()
    executors[0].check_limit(sum(each.executed for each in executors))
