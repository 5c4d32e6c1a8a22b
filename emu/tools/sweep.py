"""Estimating many launches, here or through any executor of `concurrent.futures`."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import KW_ONLY, dataclass
from functools import partial

from emu.device.arguments import Value
from emu.device.kernels import KernelSource, load_for
from emu.device.options import Shape
from emu.errors import GuestFault
from emu.tools.estimate import DEFAULT_BUDGET, Estimate, estimate
from isa import CodeObject, InputError, Kernel, load

Outcome = Estimate | InputError | GuestFault


@dataclass(frozen=True)
class Job:
    """One call of `estimate`, to be made anywhere. A path is read, and compiled with `flags`, where the job runs."""

    kernel: KernelSource
    arguments: Sequence[Value] | Callable[[], Sequence[Value]] = ()  # a function spares sending large arrays
    _: KW_ONLY
    name: str | None = None  # which kernel, if a file has several
    flags: Sequence[str] = ()
    grid: Shape = 1
    block: Shape | None = None
    lds_bytes: int = 0
    gpu: str | None = None
    cold: bool = False
    budget: int = DEFAULT_BUDGET
    max_instructions: int | None = None


def sweep(jobs: Iterable[Job], *, executor: Executor | None = None) -> list[Outcome]:
    """An outcome for each job, in their order. A job with bad input or a fault gives its error, and the rest go on."""
    if executor is None:
        return [_evaluate(job) for job in jobs]
    futures = [executor.submit(_evaluate, job) for job in jobs]
    try:
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()


def _evaluate(job: Job) -> Outcome:
    try:
        return estimate(
            _kernel_of(job),
            *(job.arguments() if callable(job.arguments) else job.arguments),
            grid=job.grid,
            block=job.block,
            lds_bytes=job.lds_bytes,
            gpu=job.gpu,
            cold=job.cold,
            budget=job.budget,
            max_instructions=job.max_instructions,
        )
    except (InputError, GuestFault) as error:
        # A traceback would keep the job's arrays alive for as long as its outcome.
        error.__context__ = error.__cause__ = None
        return error.with_traceback(None)


def _kernel_of(job: Job) -> Kernel:
    source = job.kernel
    if not isinstance(source, Kernel | CodeObject):
        source = load_for(job.gpu, partial(load, source, flags=job.flags))
    elif job.flags:
        raise InputError("flags are for source code, and this job's kernel is already compiled")
    return source if isinstance(source, Kernel) else source.kernel(job.name)
