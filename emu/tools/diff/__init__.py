"""What a change to a kernel did: to its results, its time, and what it asks of the card."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from _rdnasim.errors import located
from emu.device.arguments import Value
from emu.device.kernels import KernelSource, kernel_of
from emu.device.options import LaunchOptions, Shape
from emu.device.state import DeviceState
from emu.engine.executor import Progress
from emu.errors import GuestFault
from emu.tools.copies import copy_arguments
from emu.tools.diff.buffers import compare_buffers
from emu.tools.diff.result import Diff
from emu.tools.diff.versions import version_of_capture, version_of_run
from emu.tools.run import run
from isa import InputError

if TYPE_CHECKING:
    from sqtt import Capture

__all__ = ["Diff", "diff"]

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
    shapes_b = (
        grid if grid_b is None else grid_b,
        block if block_b is None else block_b,
        lds_bytes if lds_bytes_b is None else lds_bytes_b,
    )
    sides = {
        "A": (kernel_of(a, gpu), copy_arguments(arguments), (grid, block, lds_bytes)),
        "B": (kernel_of(b, gpu), copy_arguments(arguments), shapes_b),
    }
    dispatches = {}
    for name, (kernel, values, shapes) in sides.items():  # so that a mistake in B does not wait for A's run
        with (
            located(f"version {name}"),
            DeviceState.for_kernel(kernel).launching(kernel, values, LaunchOptions(*shapes)) as launch,
        ):
            dispatches[name] = launch.dispatch
    versions = []
    for name, (kernel, values, (own_grid, own_block, own_lds)) in sides.items():
        try:
            result = run(
                kernel,
                *values,
                grid=own_grid,
                block=own_block,
                lds_bytes=own_lds,
                gpu=gpu,
                timing=timing,
                trace=False,
                max_instructions=max_instructions,
                progress=progress,
            )
        except GuestFault as fault:
            raise GuestFault(f"version {name}: {fault}", fault.pc) from None
        versions.append(version_of_run(result, dispatches[name]))
    return Diff(versions[0], versions[1], compare_buffers(arguments, sides["A"][1], sides["B"][1]))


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
