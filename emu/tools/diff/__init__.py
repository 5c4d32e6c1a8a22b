"""What a change to a kernel did: to its results, its time, and what it asks of the card."""

from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from _rdnasim.errors import located
from emu.device.arguments import Value
from emu.device.cases import Case, case_of
from emu.device.kernels import KernelSource, kernel_of
from emu.device.options import LaunchOptions, Shape
from emu.device.state import DeviceState
from emu.engine.executor import Progress
from emu.errors import GuestFault
from emu.tools.diff import display
from emu.tools.diff.buffers import compare_buffers
from emu.tools.diff.result import Diff
from emu.tools.diff.versions import version_of_capture, version_of_run
from emu.tools.run import RunOptions, run_launch
from isa import InputError

if TYPE_CHECKING:
    from sqtt import Capture

__all__ = ["Diff", "diff", "diff_cases", "display", "is_capture"]

_CAPTURE_SUFFIXES = (".pkl", ".att", ".rgp")


def diff(
    a: "KernelSource | Capture",
    b: "KernelSource | Capture",
    *arguments: Value,
    grid: Shape = 1,
    block: Shape | None = None,
    lds_bytes: int = 0,
    grid_b: Shape | None = None,
    block_b: Shape | None = None,
    lds_bytes_b: int | None = None,
    gpu: str | None = None,
    timing: bool = True,
    max_instructions: int | None = None,
    progress: Progress | None = None,
) -> Diff:
    """Run two versions of a kernel, each on its own copy of the arguments. Raises `InputError` or `GuestFault`.

    The launch is given as to `run`, and the options that end in `_b` change it for the second version. Two captures
    need no launch: they hold no results, so the rest is compared.
    """
    from sqtt import Capture

    if isinstance(a, Capture) or isinstance(b, Capture) or is_capture(a) or is_capture(b):
        if arguments:
            raise InputError("a capture is not run again, so it takes no arguments")
        first, second = _capture(a), _capture(b)
        return Diff(version_of_capture(first), version_of_capture(second), buffers=None)
    options = LaunchOptions(grid, block, lds_bytes, max_instructions)
    own = {"grid": grid_b, "block": block_b, "lds_bytes": lds_bytes_b}
    changes: dict[str, Any] = {name: value for name, value in own.items() if value is not None}
    sides = {"A": (kernel_of(a, gpu), options), "B": (kernel_of(b, gpu), options._replace(**changes))}
    with ExitStack() as stack:
        cases = []
        for name, (kernel, shapes) in sides.items():  # first, so that a mistake in B does not wait for A's run
            with located(f"version {name}"):
                cases.append(
                    stack.enter_context(case_of(DeviceState.for_kernel(kernel, gpu), kernel, arguments, shapes))
                )
        return diff_cases(cases[0], cases[1], timing, progress)


def diff_cases(a: Case, b: Case, timing: bool, progress: Progress | None) -> Diff:
    """Each runs on a fork of its memory."""
    forks, versions = [a.launch.fork(), b.launch.fork()], []
    for name, case, fork in zip("AB", (a, b), forks, strict=True):
        try:
            result = run_launch(
                DeviceState.for_kernel(fork.dispatch.kernel, case.device.gpu),
                fork,
                RunOptions(timing, trace=False),
                progress,
            )
        except GuestFault as fault:
            fault.args = (f"version {name}: {fault}",)
            raise
        versions.append(version_of_run(result, fork.dispatch))
    return Diff(versions[0], versions[1], compare_buffers(a, b, forks[0].space, forks[1].space))


def is_capture(source: object) -> bool:
    """Whether this is the path of a capture. A `#` picks one dispatch of a file."""
    if not isinstance(source, str | PathLike):
        return False
    return Path(source).is_dir() or Path(str(source).partition("#")[0]).suffix.lower() in _CAPTURE_SUFFIXES


def _capture(source: "KernelSource | Capture") -> "Capture":
    from sqtt import Capture

    if isinstance(source, Capture):
        return source
    if not isinstance(source, str | PathLike) or (Path(source).is_file() and not is_capture(source)):
        raise InputError("give two kernels or two captures, not one of each; `rdnasim run --out` makes a capture")
    return Capture.open(source)
