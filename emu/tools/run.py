"""Running a kernel: its results, and if wanted its time and its trace."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit.stopwatch import working_clock
from emu.device.arguments import Value
from emu.device.kernels import KernelSource, kernel_of
from emu.device.options import LaunchOptions, Shape
from emu.device.state import DeviceState
from emu.engine.dispatch import Dispatch
from emu.engine.executor import Executor, Progress, run_untimed, untimed_executors
from emu.engine.launch import Launch
from emu.timing.memory.contents import Contents
from isa import InputError, Kernel

if TYPE_CHECKING:
    from emu.timing.run import Timing
    from emu.timing.simulation import Setup
    from sqtt import Capture, Kind

MAX_THREADS = 256


class RunOptions(NamedTuple):
    """As `run` takes them."""

    timing: bool = True
    trace: bool = True
    cold: bool = False
    traced_simd: tuple[int, int, int] = (0, 0, 0)
    exclude: Collection["Kind"] = ()
    threads: int = 1
    cu_mask: int | Sequence[int] | None = None


@dataclass(frozen=True)
class Run:
    """What a run measured. The kernel's results are in the arrays that it was given."""

    instructions: int  # wave-instructions executed
    seconds: float  # that the host spent executing and timing, without start-up or compilation
    inexact: tuple[str, ...]  # executed instructions whose bits may differ from the card's, within its stated error
    hits: NDArray[np.int64] = field(repr=False)  # how often each of `kernel.program.instructions` was executed
    _dispatch: Dispatch = field(repr=False)
    _timing: "Timing | None" = field(repr=False)

    @property
    def kernel(self) -> Kernel:
        return self._dispatch.kernel

    @property
    def cycles(self) -> int | None:
        """From the first wave's start to the last wave's end."""
        return self._timing.cycles if self._timing else None

    @property
    def milliseconds(self) -> float | None:
        """At the card's clock."""
        return self._timing.milliseconds if self._timing else None

    @property
    def dispatch_milliseconds(self) -> float | None:
        """With the fixed cost of a dispatch, as a profiler shows it."""
        return self._timing.dispatch_milliseconds if self._timing else None

    @property
    def stalls(self) -> dict[str, int] | None:
        """The wave-cycles lost to each cause, over all waves, largest first."""
        return {cause.label: cycles for cause, cycles in self._timing.stalls.items()} if self._timing else None

    @property
    def capture(self) -> "Capture | None":
        """The synthetic trace."""
        return self._timing.capture if self._timing else None

    def _facts(self) -> dict[str, str]:
        dispatch, timing = self._dispatch, self._timing
        grid, block = ("x".join(map(str, shape)) for shape in (dispatch.grid, dispatch.block))
        facts = {
            "kernel": f"{self.kernel.demangled} ({self.kernel.target.name}, wave{self.kernel.descriptor.wave_size})",
            "launch": f"{grid} workgroups of {block}",
            "instructions": f"{self.instructions:,} in {self.seconds:.3f} s on this host",
        }
        if timing:
            facts["cycles"] = (
                f"{timing.cycles:,} ({timing.milliseconds * 1000:,.2f} us, {timing.gpu} at {timing.clock_mhz} MHz)"
            )
            facts["dispatch"] = f"{timing.dispatch_milliseconds * 1000:,.2f} us, with its fixed cost"
        if self.inexact:
            facts["inexact"] = ", ".join(self.inexact)
        return facts

    def __str__(self) -> str:
        return "\n".join(f"{name:<13}{fact}" for name, fact in self._facts().items())

    def _repr_html_(self) -> str:
        from html import escape

        rows = (
            f"<tr><th>{name}</th><td style='text-align:left'>{escape(fact)}</td></tr>"
            for name, fact in self._facts().items()
        )
        return f"<table>{''.join(rows)}</table>"


def run(
    kernel: KernelSource,
    *arguments: Value,
    grid: Shape = 1,
    block: Shape | None = None,
    lds_bytes: int = 0,
    gpu: str | None = None,
    timing: bool = True,
    trace: bool = True,
    cold: bool = False,
    traced_simd: tuple[int, int, int] = (0, 0, 0),
    cu_mask: int | Sequence[int] | None = None,
    exclude: Collection["Kind"] = (),
    threads: int = 1,
    max_instructions: int | None = None,
    progress: Progress | None = None,
) -> Run:
    """Run a kernel on NumPy arrays, which it changes in place. Raises `InputError` or `GuestFault`.

    `kernel` is a `Kernel`, or what `isa.load` takes if that holds just one. `grid` counts workgroups, and `block`
    defaults to the size that the kernel requires, or one wave. `lds_bytes` is dynamic LDS, beyond the kernel's own.
    `traced_simd` is (shader array, WGP, SIMD), and `exclude` the kinds of token to leave out of the trace. `cold`
    starts with empty caches. `threads` changes no cycle or token. `progress` gets workgroups done and instructions.
    `cu_mask` keeps the work to some CUs: a word for each shader engine, with 16 bits for each of its two arrays.
    """
    kernel = kernel_of(kernel, gpu)
    device = DeviceState.for_kernel(kernel, gpu)
    with device.launching(kernel, arguments, LaunchOptions(grid, block, lds_bytes, max_instructions)) as launch:
        options = RunOptions(timing, trace, cold, traced_simd, exclude, threads, cu_mask)
        return run_launch(device, launch, options, progress)


def run_launch(device: DeviceState, launch: Launch, options: RunOptions, progress: Progress | None = None) -> Run:
    if not 1 <= options.threads <= MAX_THREADS:
        raise InputError(f"the number of threads must be from 1 to {MAX_THREADS}, and is {options.threads}")
    timed = None
    try:
        if options.timing:
            from emu.timing.run import time_dispatch

            began = working_clock()
            setup, executors = _setup(device, launch, options), [Executor(launch)]
            timed = time_dispatch(launch.dispatch, executors[0], setup, progress)
            device.cycle += timed.cycles
        else:
            began = working_clock()
            executors = untimed_executors(launch, options.threads)
            run_untimed(executors, progress)
        seconds = working_clock() - began
    finally:
        launch.host.finish()
    _warn_of_missing_lds(launch, max([executor.lds_reach for executor in executors]))
    hits = sum((executor.hits for executor in executors[1:]), executors[0].hits.copy())
    instructions = sum([executor.executed for executor in executors])
    for executor in executors:
        executor.close()
    return Run(instructions, seconds, executors[0].linker.inexact(hits), hits, launch.dispatch, timed)


def _setup(device: DeviceState, launch: Launch, options: RunOptions) -> "Setup":
    from emu.timing.core.pools import cu_mask_of
    from emu.timing.memory.warmth import warmth_of
    from emu.timing.simulation import Setup
    from sqtt.layout import Place

    place = Place(*options.traced_simd)
    traced = {0: place} if options.trace else {}
    caches = device.caches or (Contents.empty(device.gpu) if options.cold else warmth_of(launch, device.gpu))
    return Setup(
        gpu=device.gpu,
        caches=caches,
        cold=options.cold,
        first_cycle=device.cycle,
        traced=traced,
        first_place=place,
        cu_mask=cu_mask_of(options.cu_mask),
        exclude=frozenset(options.exclude),
        threads=options.threads,
    )


def _warn_of_missing_lds(launch: Launch, reach: int) -> None:
    if reach:
        kernel = launch.dispatch.kernel
        warnings.warn(
            f"{kernel.demangled} touches LDS up to byte {reach:,}, and has {launch.dispatch.lds_bytes:,} bytes: as on "
            "a card, it read zeros there, and its writes were dropped. If it needs dynamic LDS, give it "
            f"--lds {reach - kernel.descriptor.lds_bytes} or more (lds_bytes in Python, or the launch's shared memory)",
            stacklevel=1,
        )
