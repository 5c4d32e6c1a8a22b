"""The card that a program finds: each route in hands it launches, and it applies `exec`'s tools to them."""

import os
import re
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from _rdnasim.errors import InputError
from emu.device import hsa
from emu.device.kernels import SAVED_SUFFIX
from emu.device.state import DeviceState
from emu.engine.dispatch import Dispatch
from emu.engine.launch import Launch
from emu.errors import GuestFault
from emu.hosts.program.journal import Journal, Output, Trouble, Work
from emu.hosts.program.settings import Settings
from emu.hosts.program.times import History, Key, Time
from emu.timing.core.dispatcher import occupancy_of
from emu.tools.run import MAX_THREADS, Run, RunOptions, run_launch
from isa.kernel import allocated_vgprs

if TYPE_CHECKING:
    from concurrent.futures import Future

    from emu.tools.check.footprint import Footprint
    from emu.tools.estimate import Estimate
    from emu.tools.estimate.background import Estimators

_UNTIMED_NS = 1000  # for each launch that is not modelled, so that no program divides by zero
_BUS_BYTES_PER_NS = 25  # guessed: what copies reach over PCIe 4.0 x16
_WAVES_PER_THREAD, _INSTRUCTIONS_PER_THREAD = 512, 1 << 17  # with less to do, a thread costs more than it saves


class ProgramCard:
    """Several threads may submit at once, and their kernels may wait for each other."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.device = settings, DeviceState(settings.gpu)
        self.nanoseconds = 0.0  # the card's clock
        self._journal, self._threads = Journal(settings), settings.threads or len(os.sched_getaffinity(0))
        self._histories: defaultdict[Hashable, History] = defaultdict(History)
        self._calls: Counter[str] = Counter()
        self._said: set[Hashable] = set()
        self._lock, self._caches_lock = threading.Lock(), threading.Lock()

    @classmethod
    @cache
    def from_environment(cls) -> "ProgramCard":
        """The process's own."""
        return cls(Settings.from_environment())

    def say(self, message: str) -> None:
        """One line on standard error, the first time."""
        if self._is_new(message):
            print(f"rdnasim: {message}", file=sys.stderr, flush=True)

    def unsupported(self, what: str) -> None:
        self.say(f"not supported: {what}")

    def timestamp(self) -> float:
        """The clock, for a program that is going to read it."""
        if not self.settings.time:
            self.say("the program reads the card's time, which means nothing without --time")
        return self.nanoseconds

    def fault(self, name: str, message: str) -> None:
        """Report it, and make `exec` end with status 1."""
        print(f"fault: {message}", file=sys.stderr, flush=True)
        self._journal.add(Trouble(name, True, {"message": message}))

    def copy(self, size: int, kind: str, *, crosses_bus: bool) -> None:
        """Account for a copy or a fill that no kernel does. `kind` names it on the timeline."""
        gpu = self.device.gpu
        rate = _BUS_BYTES_PER_NS if crosses_bus and not gpu.integrated else gpu.memory_gb_per_second / 2
        self._account("copies", kind, size / rate if self.settings.time else None, {"bytes": size})

    def submit(
        self,
        launch: Launch,
        name: str | None = None,
        *,
        internal: bool = False,
        timed: bool = False,
        footprint: "Footprint | None" = None,
    ) -> float:
        """Run a launch, and give its nanoseconds. A `GuestFault` is reported and then raised.

        `internal` is for the runtime's own kernels. `timed` models this one from cold caches, whatever the settings.
        `footprint` gets the bytes that it reads and writes.
        """
        settings, dispatch = self.settings, launch.dispatch
        name = name or dispatch.kernel.demangled
        if settings.max_instructions:
            launch = replace(launch, max_instructions=settings.max_instructions)
        history = self._history(dispatch)
        is_traced, is_saved = self._choices(name) if settings.out and not internal else (False, False)
        stem = f"{self._journal.next_number():04}-{_file_name(name)}" if is_traced or is_saved else ""
        if is_saved:
            from emu.device.saved import save_launch

            self._write(f"{stem}{SAVED_SUFFIX}", lambda path: save_launch(path, self.device, launch, name))
        try:
            if footprint or (settings.check and not internal):
                self._check(launch, name, footprint, is_quiet=internal)
            if timed or settings.time:
                run, time = self._run_with_time(launch, history, trace=is_traced, cold=timed)
            elif is_traced:
                run, time = self._run_timed(launch, history, trace=True, cold=False)
            else:
                run, time = self._run_untimed(launch, history), None
        except GuestFault as fault:
            self.fault(name, str(fault).replace(f"kernel {dispatch.kernel.demangled}", f"kernel {name}", 1))
            raise
        if run.capture:
            self._write(stem, run.capture.save)
        details = _details(dispatch, run, time, history)
        history.launches, history.instructions = history.launches + 1, run.instructions
        return self._account("runtime" if internal else "kernels", name, time and time.nanoseconds, details)

    def estimate(self, launch: Launch) -> "Future[Estimate]":
        """From cold caches, on another core. The launch is not run, nor counted."""
        return self._estimators.start(self.device, launch, True, self.settings.budget)

    @cached_property
    def _estimators(self) -> "Estimators":
        from emu.tools.estimate.background import Estimators

        return Estimators(self._threads)

    def _history(self, dispatch: Dispatch) -> History:
        kernel = dispatch.kernel
        return self._histories[kernel.image, kernel.entry_address, dispatch.grid, dispatch.block, dispatch.lds_bytes]

    def _choices(self, name: str) -> tuple[bool, bool]:
        """Whether this call of the kernel is to be traced, and whether saved."""
        with self._lock:
            self._calls[name] += 1
            first, last = self.settings.calls or (1, self._calls[name])
            is_due = first <= self._calls[name] <= last
        trace, save = (
            is_due and pattern is not None and bool(re.search(pattern, name))
            for pattern in (self.settings.trace, self.settings.save)
        )
        return trace, save

    def _run_untimed(self, launch: Launch, history: History) -> Run:
        waves = launch.groups * launch.dispatch.waves_per_group
        wanted = history.instructions // _INSTRUCTIONS_PER_THREAD if history.launches else waves // _WAVES_PER_THREAD
        threads = max(min(wanted, self._threads, MAX_THREADS), 1)
        return run_launch(self.device, launch, RunOptions(timing=False, threads=threads))

    def _run_with_time(self, launch: Launch, history: History, *, trace: bool, cold: bool) -> tuple[Run, Time]:
        """With as little modelling as will do. The first launch's estimate tells whether such launches are small."""
        from emu.tools.estimate import estimate_launch

        key, estimate = Key(hsa.argument_bytes(launch), cold), None
        if not trace and (time := history.repeated(key)):
            return self._run_untimed(launch, history), time
        if history.is_small is None:
            with suppress(GuestFault):  # the real run will fault too, or the kernel waits for what a fork lacks
                history.classify(estimate := estimate_launch(self.device, launch, cold, self.settings.budget))
        if trace or history.is_small is not False:
            return self._run_timed(launch, history, trace=trace, cold=cold)
        pending = None if estimate else self._estimators.start(self.device, launch, cold, self.settings.budget)
        run = self._run_untimed(launch, history)
        with suppress(GuestFault):
            estimate = pending.result() if pending else estimate
        if estimate is None:
            self.say(f"a launch of {run.kernel.demangled} cannot be estimated, and gets the last one's time")
            return run, Time(history.latest, "repeated")
        history.classify(estimate)
        return run, history.remember(key, estimate.dispatch_milliseconds, "estimated")

    def _run_timed(self, launch: Launch, history: History, *, trace: bool, cold: bool) -> tuple[Run, Time]:
        key = Key(hsa.argument_bytes(launch), cold)
        with self._caches() as device:
            device.cycle = round(self.nanoseconds * device.gpu.clock_mhz / 1000)
            run = run_launch(device, launch, RunOptions(trace=trace, cold=cold))
        assert run.dispatch_milliseconds is not None
        return run, history.remember(key, run.dispatch_milliseconds, "in full")

    @contextmanager
    def _caches(self) -> Iterator[DeviceState]:
        """A kernel that runs beside another must not wait for it, so it gets empty caches of its own."""
        if not self._caches_lock.acquire(blocking=False):
            yield DeviceState(self.device.gpu, beside=self.device)
            return
        try:
            yield self.device
        finally:
            self._caches_lock.release()

    def _check(self, launch: Launch, name: str, footprint: "Footprint | None", *, is_quiet: bool) -> None:
        from emu.tools.check.run import check_launch

        for finding in check_launch(launch, mute=self.settings.mute, footprint=footprint).findings:
            # The real run shows a fault. And in a fork, nobody answers a kernel that waits for the host.
            is_void = finding.kind == "fault" or (finding.kind == "deadlock" and launch.host.may_write)
            if not (is_void or is_quiet) and self._is_new((name, finding.kind, finding.pc)):
                self.finding(name, str(finding), asdict(finding))

    def finding(self, name: str, text: str, details: dict[str, Any]) -> None:
        """Report it, and make `exec` end with status 1."""
        if details["kind"] not in self.settings.mute:
            print(f"finding in {name}: {text}", file=sys.stderr, flush=True)
            self._journal.add(Trouble(name, False, details))

    def _write(self, name: str, write: Callable[[Path], object]) -> None:
        """The program goes on without an output that cannot be written, and `exec` fails at its end."""
        path = Path(self.settings.out or "", name)
        try:
            write(path)
        except InputError as error:
            self._journal.add(Output(str(path), str(error)))
        else:
            self._journal.add(Output(str(path)))

    def _account(self, track: str, name: str, nanoseconds: float | None, details: dict[str, Any]) -> float:
        with self._lock:
            start, spent = self.nanoseconds, _UNTIMED_NS if nanoseconds is None else nanoseconds
            self.nanoseconds += spent
        self._journal.add(Work(os.getpid(), track, name, start, nanoseconds, details))
        return spent

    def _is_new(self, key: Hashable) -> bool:
        with self._lock:
            is_new = key not in self._said
            self._said.add(key)
        return is_new


def _details(dispatch: Dispatch, run: Run, time: Time | None, history: History) -> dict[str, Any]:
    """What stays the same is given with the first launch alone."""
    details: dict[str, Any] = {"grid": dispatch.grid, "block": dispatch.block, "instructions": run.instructions}
    if time:
        details |= {"time": time.how, "bound": history.bound}
    if not history.launches:
        details |= {"vgprs": allocated_vgprs(dispatch.kernel), "occupancy": occupancy_of(dispatch).waves_per_simd}
    return details


def _file_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "-", re.sub(r"^void |\(anonymous namespace\)|\(.*", "", name)).strip("-")[:60]
