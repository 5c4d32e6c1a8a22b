"""`rdnasim compare`"""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument

import sqtt
from emu.cli._launch import AsJson
from emu.cli._traces import TraceArch


def compare(
    first: Annotated[Path, Argument(metavar="A", help="The reference: usually the capture from a card.")],
    second: Annotated[Path, Argument(metavar="B", help="A prediction or a repeat of it.")],
    arch: TraceArch = None,
    as_json: AsJson = False,
) -> None:
    """Lay two captures of one kernel side by side: agreement and first divergence."""
    comparison = sqtt.compare(sqtt.Capture.open(first, arch=arch), sqtt.Capture.open(second, arch=arch))
    print(json.dumps(comparison.to_dict()) if as_json else comparison)
