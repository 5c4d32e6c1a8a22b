"""`rdnasim estimate`"""

import json
from math import prod
from typing import Annotated

from typer import Option

import emu
from emu.cli._launch import AsJson, KernelFile, LaunchOptions, with_launch_options
from emu.cli._progress import progress_bar
from emu.tools.estimate import DEFAULT_BUDGET


@with_launch_options
def estimate(
    file: KernelFile,
    launch: LaunchOptions,
    cold: Annotated[bool, Option("--cold", help="Start with empty caches.")] = False,
    budget: Annotated[int, Option(help="About how many wave-instructions to time.")] = DEFAULT_BUDGET,
    as_json: AsJson = False,
) -> None:
    """The whole GPU's time, and what bounds it, from a sample of workgroups."""
    kernel, values, shapes = launch.kernel(file), launch.values(), launch.shapes()
    with progress_bar(prod(shapes["grid"])) as progress:
        result = emu.estimate(
            kernel,
            *values,
            **shapes,
            gpu=launch.gpu,
            cold=cold,
            budget=budget,
            max_instructions=launch.max_instructions,
            progress=progress,
        )
    print(json.dumps(result.to_dict()) if as_json else result)
