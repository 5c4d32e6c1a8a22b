"""`rdnasim report`"""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from emu.cli._launch import AsJson
from emu.cli._outputs import check_output
from emu.cli._traces import TraceArch


def report(
    capture: Annotated[Path, Argument(help="A capture folder, or a .pkl, .att or .rgp file.")],
    html: Annotated[Path | None, Option(metavar="FILE", help="Write an interactive page.")] = None,
    against: Annotated[Path | None, Option(metavar="CAPTURE", help="Lay this capture over it on the page.")] = None,
    everything: Annotated[bool, Option("--all", help="Shorten no table.")] = False,
    arch: TraceArch = None,
    as_json: AsJson = False,
) -> None:
    """Show where the cycles went."""
    from emu.tools.report import report as analyse
    from emu.tools.report.text import report_text
    from sqtt import Capture

    if html:
        check_output(html, capture, against)
    result = analyse(Capture.open(capture, arch=arch), html=html, against=against and Capture.open(against, arch=arch))
    if as_json:
        print(json.dumps(result.to_dict()))
    else:
        print(
            f"{result.bottleneck}\nwrote {html}"
            if html and not everything
            else report_text(result, everything=everything)
        )
