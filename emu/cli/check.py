"""`rdnasim check`"""

import json
from typing import Annotated

from typer import Exit, Option

from emu.cli._launch import AsJson, KernelFile, LaunchFlags, with_launch_flags
from emu.cli._progress import progress_bar
from emu.cli._statuses import EXIT_FAULT
from emu.tools.check.run import check_launch


@with_launch_flags
def check(
    file: KernelFile,
    flags: LaunchFlags,
    sample: Annotated[
        int | None, Option(metavar="N", help="Check only N workgroups, from the first to the last.  [default: all]")
    ] = None,
    mute: Annotated[
        list[str] | None, Option(metavar="KIND", help="Leave out a kind of finding or hint, or a hazard. Repeatable.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find missing waits, races, hazards and bad accesses."""
    with flags.open(file) as case, progress_bar(min(sample or case.launch.groups, case.launch.groups)) as progress:
        result = check_launch(case.launch, sample, progress, mute=mute or ())
    print(json.dumps(result.to_dict()) if as_json else result)
    if result.findings:
        raise Exit(EXIT_FAULT)
