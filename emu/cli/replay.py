"""`rdnasim replay`"""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import sqtt
from _rdnasim.errors import InputError
from emu.cli._launch import AsJson
from emu.tools.replay import replay as replay_capture
from sqtt.errors import warn
from sqtt.folder import check_destination


class Memory(StrEnum):
    CAPTURED = "captured"
    MODEL = "model"


def replay(
    paths: Annotated[list[Path], Argument(metavar="CAPTURE...", help="Capture folders, profiles, or folders of them.")],
    memory: Annotated[
        Memory, Option(help="Take what happens outside the traced SIMD from the capture, or predict that too.")
    ] = Memory.CAPTURED,
    out: Annotated[Path | None, Option(metavar="DIR", help="Save each replay as DIR/<the capture's name>.")] = None,
    gpu: Annotated[str | None, Option(help="The card. By default the largest of the capture's generation.")] = None,
    as_json: AsJson = False,
) -> None:
    """Time a capture's waves again, and say how well the model agrees with it."""
    rows: list[dict[str, Any]] = []
    failures: list[str] = []

    def replay_one(capture: sqtt.Capture) -> None:
        name = capture.name
        if not capture.waves:
            warn(f"{capture.label}: passed over, since there is no wave to replay")
            return
        if any(row["name"] == name for row in rows) and out:
            raise InputError(f"{name}: another capture of this name is already saved in {out}")
        if out:
            check_destination(out / name)
        replayed = replay_capture(capture, memory="model" if memory is Memory.MODEL else "captured", gpu=gpu)
        if out:
            replayed.save(out / name)
        agreement = sqtt.compare(capture, replayed)
        shown = ("tokens", "lifetime_error") if memory is Memory.MODEL else ("tokens", "exact", "stalls")
        addresses = replayed.notes["addresses"]
        rows.append({"name": name, **{key: getattr(agreement, key) for key in shown}, "addresses": addresses})
        if not as_json:
            figures = (f"{key.replace('_', ' ')} {rows[-1][key]:.1%}" for key in shown if rows[-1][key] is not None)
            print(f"{name:40}", *figures, f"addresses {addresses}", sep="  ")

    for path in paths:
        try:
            captures = sqtt.find_captures(path)
        except InputError as error:
            captures = []
            failures.append(str(error))
        for capture in captures:
            try:
                replay_one(capture)
            except InputError as error:
                failures.append(str(error))
    if as_json:
        print(json.dumps({"replays": rows, "failures": failures}))
    for failure in failures[:-1]:
        print(f"error: {failure}", file=sys.stderr)
    if failures:
        raise InputError(failures[-1])
