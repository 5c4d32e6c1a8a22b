"""`rdnasim diff`"""

import json
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import emu
from emu.cli import EXIT_FAULT
from emu.cli._launch import AsJson, LaunchOptions, with_launch_options
from emu.cli._progress import progress_bar
from isa import InputError


@with_launch_options
def diff(
    first: Annotated[Path, Argument(metavar="A", help="A kernel, as `run` takes it, or a capture.")],
    launch: LaunchOptions,
    second: Annotated[Path | None, Argument(metavar="[B]", help="The other version.  [default: A's file]")] = None,
    kernel_b: Annotated[str | None, Option(metavar="NAME", help="--kernel, for B.")] = None,
    arch_b: Annotated[str | None, Option(help="--arch, for B.")] = None,
    grid_b: Annotated[str | None, Option(metavar="X[,Y,Z]", help="--grid, for B.")] = None,
    block_b: Annotated[str | None, Option(metavar="X[,Y,Z]", help="--block, for B.")] = None,
    lds_b: Annotated[int | None, Option(metavar="BYTES", help="--lds, for B.")] = None,
    wave_size_b: Annotated[int | None, Option(help="--wave-size, for B.")] = None,
    flags_b: Annotated[str | None, Option(help="--flags, for B.")] = None,
    no_timing: Annotated[bool, Option("--no-timing", help="Leave out cycles and stalls, which is quicker.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run two versions of a kernel on the same inputs: outputs, cycles, stalls, mix and registers."""
    from emu.tools.diff import is_capture

    own = {"name": kernel_b, "arch": arch_b, "grid": grid_b, "block": block_b, "lds": lds_b}
    own |= {"wave_size": wave_size_b, "flags": flags_b}
    launch_b = replace(launch, **{name: value for name, value in own.items() if value is not None})  # type: ignore[arg-type]
    if second is None and launch_b == launch:
        raise InputError("name a second version: a file B, or an option for it such as --kernel-b or --flags-b")
    second = second or first
    if is_capture(first) or is_capture(second):
        if not launch == launch_b == LaunchOptions():
            raise InputError("a capture is not run again, so it takes no launch options")
        result = emu.diff(first, second)
    else:
        shapes, shapes_b = launch.shapes(), launch_b.shapes()
        with progress_bar(max(prod(shapes["grid"]), prod(shapes_b["grid"]))) as progress:
            result = emu.diff(
                launch.kernel(first),
                launch_b.kernel(second),
                *launch.values(),
                **shapes,
                grid_b=shapes_b["grid"],
                block_b=shapes_b["block"],
                lds_bytes_b=shapes_b["lds_bytes"],
                gpu=launch.gpu,
                timing=not no_timing,
                max_instructions=launch.max_instructions,
                progress=progress,
            )
    print(json.dumps(result.to_dict()) if as_json else result)
    if result.identical is False:
        raise Exit(EXIT_FAULT)
