"""`rdnasim diff`"""

import json
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import emu
from _rdnasim.errors import located
from emu.cli._launch import AsJson, LaunchFlags, with_launch_flags
from emu.cli._progress import progress_bar
from emu.cli._statuses import EXIT_FAULT
from emu.device.arguments import Value
from emu.device.cases import Case, with_other_kernel
from emu.device.kernels import is_saved_launch
from emu.device.options import LaunchOptions
from emu.hosts.spirv.sources import is_shader
from emu.tools.diff import diff_cases, is_capture
from isa import InputError


@with_launch_flags
def diff(
    first: Annotated[Path, Argument(metavar="A", help="A kernel, as `run` takes it, or a capture.")],
    flags: LaunchFlags,
    second: Annotated[Path | None, Argument(metavar="[B]", help="The other version.  [default: A's file]")] = None,
    kernel_b: Annotated[str | None, Option(metavar="NAME", help="--kernel, for B.")] = None,
    arch_b: Annotated[str | None, Option(help="--arch, for B.")] = None,
    grid_b: Annotated[str | None, Option(metavar="X[,Y,Z]", help="--grid, for B.")] = None,
    block_b: Annotated[str | None, Option(metavar="X[,Y,Z]", help="--block, for B.")] = None,
    lds_b: Annotated[int | None, Option(metavar="BYTES", help="--lds, for B.")] = None,
    wave_size_b: Annotated[int | None, Option(help="--wave-size, for B.")] = None,
    flags_b: Annotated[list[str] | None, Option(metavar="TEXT", help="--flags, for B.")] = None,
    constant_b: Annotated[list[str] | None, Option(metavar="ID=VALUE", help="--constant, for B.")] = None,
    no_timing: Annotated[bool, Option("--no-timing", help="Leave out cycles and stalls, which is quicker.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run two versions of a kernel on the same inputs: outputs, cycles, stalls, mix and registers."""
    own: dict[str, Any] = {"name": kernel_b, "arch": arch_b, "grid": grid_b, "block": block_b, "lds": lds_b}
    own |= {"wave_size": wave_size_b, "constants": constant_b and [*(flags.constants or ()), *constant_b]}
    changes: dict[str, Any] = {name: value for name, value in (own | {"flags": flags_b}).items() if value is not None}
    if second is None and replace(flags, **changes) == flags:
        raise InputError("name a second version: a file B, or an option for it such as --kernel-b or --flags-b")
    second = second or first
    if is_capture(first) or is_capture(second):
        if changes or flags != LaunchFlags():
            raise InputError("a capture is not run again, so it takes no launch options")
        result = emu.diff(first, second)
    else:
        values = flags.values()
        with ExitStack() as cases:
            with located("version A"):
                a = cases.enter_context(flags.open(first, values))
            with located("version B"):
                b = cases.enter_context(_second(first, a, second, replace(flags, **changes), values))
            with progress_bar(max(a.launch.groups, b.launch.groups)) as progress:
                result = diff_cases(a, b, not no_timing, progress)
    print(json.dumps(result.to_dict()) if as_json else result)
    if result.identical is False:
        raise Exit(EXIT_FAULT)


def _second(
    first: Path, a: Case, second: Path, flags: LaunchFlags, values: list[Value]
) -> AbstractContextManager[Case]:
    """After a saved launch, B may be another, or a file with a new version of its kernel."""
    if not is_saved_launch(first) or is_saved_launch(second):
        if is_saved_launch(second) and not is_saved_launch(first):
            raise InputError("a saved launch goes first, as A")
        return flags.open(second, values)
    if is_shader(second):
        raise InputError("a saved launch's descriptors fit its own shader alone; save a launch of the new one too")
    old = a.launch.dispatch
    code = replace(flags, arch=flags.arch or old.kernel.target.name).code(second)
    kernel = code.kernel(flags.name or (old.kernel.name if len(code.kernel_names) > 1 else None))
    as_saved = LaunchOptions(old.grid, old.block, max(old.lds_bytes - old.kernel.descriptor.lds_bytes, 0))
    return with_other_kernel(a, kernel, flags.options(as_saved))
