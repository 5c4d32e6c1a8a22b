"""`rdnasim report`"""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from emu.cli._launch import AsJson, LaunchFlags, with_launch_flags
from emu.cli._outputs import check_output
from emu.cli._progress import progress_bar
from emu.device.kernels import is_saved_launch
from emu.hosts.spirv.sources import is_shader
from emu.tools.run import RunOptions, run_launch
from isa import InputError

if TYPE_CHECKING:
    from sqtt import Capture


@with_launch_flags
def report(
    capture: Annotated[
        Path,
        Argument(help="A capture folder, or a .pkl, .att or .rgp file; or a kernel to run, with its launch options."),
    ],
    flags: LaunchFlags,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write an interactive page.")] = None,
    against: Annotated[Path | None, Option(metavar="CAPTURE", help="Lay this capture over it on the page.")] = None,
    everything: Annotated[bool, Option("--all", help="Shorten no table.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show where the cycles went."""
    from emu.tools.report import report as analyse
    from emu.tools.report import told_apart
    from emu.tools.report.text import report_text
    from sqtt import Capture

    if html:
        check_output(html, capture, against)
    first, second = _capture(capture, flags), None
    if against:
        first, second = told_apart((first, capture), (Capture.open(against, arch=flags.arch), against))
    result = analyse(first, html=html, against=second)
    if as_json:
        print(json.dumps(result.to_dict()))
    else:
        print(
            f"{result.bottleneck}\nwrote {html}"
            if html and not everything
            else report_text(result, everything=everything)
        )


def _capture(path: Path, flags: LaunchFlags) -> "Capture":
    """A bare stream may have any name, so another file is a kernel only if it is given a launch."""
    from emu.tools.diff import is_capture
    from sqtt import Capture

    if flags == LaunchFlags(arch=flags.arch) and not is_shader(path) and not is_saved_launch(path):
        return Capture.open(path, arch=flags.arch)
    if is_capture(path):
        raise InputError("a capture is not run again, so it takes no launch options")
    with flags.open(path) as case, progress_bar(case.launch.groups) as progress, redirect_stdout(sys.stderr):
        capture = run_launch(case.device, case.launch, RunOptions(), progress).capture
    assert capture
    return capture
