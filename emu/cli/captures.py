"""`rdnasim captures`"""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from _rdnasim.tables import dimensions, text_table
from emu.cli._launch import AsJson
from emu.cli._traces import TraceArch
from isa import InputError
from sqtt import Capture, find_captures


def captures(
    path: Annotated[Path, Argument(help="A .pkl, .att or .rgp file, or a folder to search.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Save each as the capture folder DIR/NAME.")] = None,
    arch: TraceArch = None,
    as_json: AsJson = False,
) -> None:
    """List the dispatches in a profile or under a folder, and import them as capture folders."""
    found = find_captures(path, arch=arch)
    if out:
        if repeated := [name for name, count in Counter(each.name for each in found).items() if count > 1]:
            raise InputError(f"{path} holds several captures named {repeated[0]}; import them one at a time")
        for capture in found:
            capture.save(out / capture.name)
    if as_json:
        print(json.dumps({"captures": [_summary(capture) for capture in found]}))
        return
    rows = (
        (
            number,
            each.name,
            each.arch,
            each.origin,
            dimensions(each.grid),
            dimensions(each.block),
            each.count_issue_tokens(),
        )
        for number, each in enumerate(found)
    )
    print(text_table(("#", "name", "arch", "source", "grid", "block", "issue tokens"), rows, "><<<<<>"))
    if out:
        print(f"saved in {out}")


def _summary(capture: Capture) -> dict[str, object]:
    about = {"name": capture.name, "kernel": capture.kernel_name, "arch": capture.arch, "source": capture.origin}
    return {**about, "grid": capture.grid, "block": capture.block, "issue_tokens": capture.count_issue_tokens()}
