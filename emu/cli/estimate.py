"""`rdnasim estimate`"""

import json
from typing import Annotated

from typer import Option

from emu.cli._launch import AsJson, KernelFile, LaunchFlags, with_launch_flags
from emu.cli._progress import progress_bar
from emu.tools.estimate import DEFAULT_BUDGET, estimate_launch


@with_launch_flags
def estimate(
    file: KernelFile,
    flags: LaunchFlags,
    cold: Annotated[bool, Option("--cold", help="Start with empty caches.")] = False,
    budget: Annotated[int, Option(help="About how many wave-instructions to time.")] = DEFAULT_BUDGET,
    as_json: AsJson = False,
) -> None:
    """The whole GPU's time, and what bounds it, from a sample of workgroups."""
    with flags.open(file) as case, progress_bar(case.launch.groups) as progress:
        result = estimate_launch(case.device, case.launch, cold, budget, progress)
    print(json.dumps(result.to_dict()) if as_json else result)
