"""Running a launch: all at once, or as a source of paths for the timing model."""

import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from _rdnasim.jit import native_form
from _rdnasim.jit.stopwatch import compiling
from emu.codegen.form import Unsupported
from emu.engine.faults import Faults
from emu.engine.fusing import Fuser, fuser_of
from emu.engine.groups import advance
from emu.engine.in_time import in_time_instructions
from emu.engine.launch import Launch
from emu.engine.linker import linker_of
from emu.engine.machine import (
    ALL_SLOTS,
    ENDED,
    NEW_GROUPS,
    RUNNING,
    Stop,
    Thinning,
    build_machine,
    bytes_per_group,
    reset_machine,
)
from emu.engine.spares import Spare, keep_spare, take_spare
from emu.paths import Paths

Progress = Callable[[int, int], None]  # workgroups finished, and instructions executed

_PAUSE_INTERVAL = 1 << 18  # instructions between returns to Python: a few milliseconds
_FUSED_PAUSE_INTERVAL = 1 << 20  # likewise; threads lose time at each, waiting for the GIL
_RESIDENT_WAVES = 3072  # as on the largest card, so that workgroups which wait for each other there can here
_RESIDENT_BYTES = 256 << 20
_BATCHES, _LARGEST_BATCH = 16, 256  # so many for each thread, that they all end at about the same time
_PATH_STEPS = 1 << 18  # in all the rings together, unless that makes them shorter than...
_SHORTEST_RING, _LONGEST_RING = 256, 1 << 14


class Executor:
    """One host thread's share of a launch."""

    def __init__(self, launch: Launch, thinning: Thinning | None = None) -> None:
        self._thinning = thinning or Thinning()
        self.launch, self.limit, self.linker = launch, launch.limit, linker_of(launch.dispatch.kernel)
        self._is_alone = True  # among the host's threads
        self._idle_instructions = 0

    @property
    def executed(self) -> int:
        """Without those of a wait for the host."""
        return int(self._executed[0]) - self._idle_instructions

    @property
    def finished(self) -> int:
        return int(self._control["finished"][0])

    @property
    def hits(self) -> NDArray[np.int64]:
        """How often each of the program's instructions has been executed."""
        return self.machine.ops["more_hits"][:-1].cumsum()

    @property
    def lds_reach(self) -> int:
        """The end of the furthest LDS access that missed the allocation, or 0."""
        return int(self.machine.access["lds_reach"][0])

    def open(self, slots: int, *, with_paths: bool = True, in_time: bool = True) -> Paths:
        """Without `in_time`, the waves do not wait for a timing model to call for what depends on time."""
        fair_share = _PATH_STEPS // (slots * self.launch.dispatch.waves_per_group)
        ring = min(max(1 << fair_share.bit_length() >> 1, _SHORTEST_RING), _LONGEST_RING) if with_paths else 0
        dispatch = self.launch.dispatch
        sizes = dispatch.block, dispatch.last_block, self.launch.lds_bytes, dispatch.scratch_bytes
        self._kind: Hashable = self.linker, *sizes, slots, ring, len(self.launch.sample), type(self).__name__
        if spare := take_spare(self._kind):
            self.machine, self._advance = spare
            reset_machine(self.machine, self.launch)
        else:
            self.machine = build_machine(self.launch, self.linker, slots, ring)
            self._advance = self._bind()
        if ring:
            self.machine.in_time[...] = in_time and in_time_instructions(dispatch.kernel)
        control = self._control = self.machine.control
        self._request, self._slot, self._executed = control["request"], control["slot"], control["executed"]
        control["period"], control["window"] = self._thinning
        self._rushed, self._stretches = control["rushed"], 0
        self._request[0], control["pause_at"] = ALL_SLOTS, min(_PAUSE_INTERVAL, self.limit + 1)
        return self.machine.paths

    def close(self) -> None:
        """Leave the machine to a later launch. This one must have run to its end, and not be looked at again."""
        if not len(self.launch.sample):
            keep_spare(self._kind, Spare(self.machine, self._advance))

    def share_with(self, first: "Executor", batch: int) -> None:
        """Take workgroups from the same count as `first`, `batch` at a time."""
        self._control["tickets"], self._control["batch"], self._is_alone = (
            first.machine.tickets.ctypes.data,
            batch,
            False,
        )

    def _bind(self) -> Callable[[], int]:
        return advance.bind(self.machine)

    @property
    def _faults(self) -> Faults:
        return Faults(self.launch, self.machine)

    def start_groups(self) -> None:
        self._request[0], self._slot[0] = NEW_GROUPS, 0
        call = self.machine.paths.call[0]
        if not call.function:
            call.function, call.context = native_form(self._advance)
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
        if stop == Stop.INTERRUPT:
            self._interrupt()
        if stop == Stop.FAULT:
            raise self._faults.from_handler()
        if stop == Stop.DEADLOCK:
            raise self._faults.barrier_deadlock()
        self.check_limit(self.executed)
        if self._rushed[0]:
            self._fuse()
        if stop == Stop.PAUSED:
            interval = _FUSED_PAUSE_INTERVAL if self._stretches else _PAUSE_INTERVAL
            if self._spins_forever():
                self._wait_or_give_up(interval)
            self._control["pause_at"] = self._idle_instructions + min(self.executed + interval, self.limit + 1)
        return stop == Stop.DONE

    def _wait_or_give_up(self, spun: int) -> None:
        if not self.launch.host.may_write:
            if self._is_alone:
                raise self._faults.endless_spin(self.limit)
        elif not self.launch.max_instructions:
            self._idle_instructions += spun  # the host may take any time, so this is no runaway
            self.launch.host.idle()

    def check_limit(self, executed: int) -> None:
        if executed > self.limit:
            raise self._faults.over_limit(self.limit)

    def _fuse(self) -> None:
        fuser = fuser_of(self.launch.dispatch.kernel)
        is_due, self._rushed[0] = fuser.note(int(self._rushed[0])), 0
        if is_due:
            self._look_for_stretches(fuser)
        if fuser.count != self._stretches:
            self._stretches = fuser.count
            self._link_stretches()

    def _look_for_stretches(self, fuser: Fuser) -> None:
        self.linker.link_stretches(self.machine.ops)
        fuser.look(self.machine.ops, self.hits, self._usual_mode())

    def _link_stretches(self) -> None:
        self.linker.link_stretches(self.machine.ops)

    def _usual_mode(self) -> int:
        waves = self.machine.waves
        modes, counts = np.unique(waves["mode"][waves["executed"] > 0], return_counts=True)
        return int(modes[counts.argmax()]) if len(modes) else self.machine.start.mode

    def _interrupt(self) -> None:
        try:
            self.launch.host.interrupt()
        except InputError as reason:
            raise self._faults.unanswered(str(reason)) from None
        self.machine.access["changes"] += 1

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
        waves, paths = self.machine.waves, self.machine.paths
        busy = (waves["state"] == RUNNING) & (waves["spinning_since"] != self.machine.access[0].changes)
        if paths.steps.size:  # the timing model starts what it has room for, and a wave leaves only once it is timed
            busy |= (waves["state"] == ENDED) & (paths.taken < paths.written)
            return not busy[paths.taken.any(axis=1)].any()
        can_start = self.machine.tickets[0] < self.launch.groups and self._control[0].resident < len(waves)
        return not can_start and not busy.any()


def resident_groups(launch: Launch) -> int:
    dispatch = launch.dispatch
    return min(dispatch.groups, _RESIDENT_WAVES // dispatch.waves_per_group, _RESIDENT_BYTES // bytes_per_group(launch))


def untimed_executors(launch: Launch, threads: int) -> list[Executor]:
    threads, resident = 1 if launch.host.needs_one_thread else min(threads, launch.groups), resident_groups(launch)
    # Neighbours touch neighbouring memory. But workgroups that are all resident at once may all need to be.
    batch = min(launch.groups // (_BATCHES * threads) + 1, _LARGEST_BATCH) if launch.groups > resident else 1
    executors = [Executor(launch) for _ in range(threads)]
    for executor in executors:
        executor.open(max(-(-resident // threads), 1), with_paths=False)
        if threads > 1:
            executor.share_with(executors[0], batch)
    return executors


def run_untimed(executors: Sequence[Executor], progress: Progress | None = None) -> None:
    if len(executors) > 1:
        return _run_threads(executors, progress)
    [executor] = executors
    while not executor.proceed():
        if progress:
            progress(executor.finished, executor.executed)


def _run_threads(executors: Sequence[Executor], progress: Progress | None) -> None:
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
