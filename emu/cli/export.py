"""`rdnasim export`"""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import sqtt
from emu.cli._launch import AsJson
from emu.cli._outputs import check_output
from emu.cli._traces import TraceArch
from sqtt.exporters import Viewer

_HOW_TO_OPEN = {
    "perfetto": "open it at ui.perfetto.dev, where a microsecond stands for a cycle",
    "tinygrad": "open it with `python -m tinygrad.viz.serve --profile-path FILE`",
    "rocprof": "open it as a UI output folder in ROCprof Compute Viewer",
}


def export(
    capture: Annotated[Path, Argument(help="A capture folder, or a .pkl, .att or .rgp file.")],
    to: Annotated[Viewer, Option(help="The viewer.")],
    out: Annotated[Path, Option(help="The file to write; for rocprof, a folder.")],
    arch: TraceArch = None,
    as_json: AsJson = False,
) -> None:
    """Write a capture for Perfetto, tinygrad's viz or AMD's ROCprof Compute Viewer."""
    if to != "rocprof":
        check_output(out, capture)
    sqtt.export(sqtt.Capture.open(capture, arch=arch), to=to, out=out)
    print(json.dumps({"to": to, "out": str(out)}) if as_json else f"wrote {out}; {_HOW_TO_OPEN[to]}")
