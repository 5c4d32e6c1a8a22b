"""`rdnasim check`"""

import json
from math import prod
from typing import Annotated

from typer import Exit, Option

import emu
from emu.cli import EXIT_FAULT
from emu.cli._launch import AsJson, KernelFile, LaunchOptions, with_launch_options
from emu.cli._progress import progress_bar


@with_launch_options
def check(
    file: KernelFile,
    launch: LaunchOptions,
    sample: Annotated[
        int | None, Option(metavar="N", help="Check only N workgroups, from the first to the last.  [default: all]")
    ] = None,
    mute: Annotated[
        list[str] | None, Option(metavar="KIND", help="Leave out a kind of finding or hint, or a hazard. Repeatable.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find missing waits, races, hazards and bad accesses."""
    kernel, values, shapes = launch.kernel(file), launch.values(), launch.shapes()
    groups = prod(shapes["grid"])
    with progress_bar(min(sample or groups, groups)) as progress:
        result = emu.check(
            kernel,
            *values,
            **shapes,
            sample=sample,
            mute=mute or (),
            max_instructions=launch.max_instructions,
            progress=progress,
        )
    print(json.dumps(result.to_dict()) if as_json else result)
    if result.findings:
        raise Exit(EXIT_FAULT)
