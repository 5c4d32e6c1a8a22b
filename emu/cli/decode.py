"""`rdnasim decode`"""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from emu.cli._launch import AsJson
from emu.cli._traces import TraceArch
from sqtt import find_captures
from sqtt.listing import token_lines, token_objects


def decode(
    trace: Annotated[Path, Argument(help="A capture folder, a raw stream, or a .pkl, .att or .rgp file.")],
    engine: Annotated[int | None, Option("--engine", "--se", help="Only this shader engine.")] = None,
    everything: Annotated[bool, Option("--all", help="Padding and time tokens too.")] = False,
    arch: TraceArch = None,
    as_json: AsJson = False,
) -> None:
    """Print a trace's tokens, with instructions where the code is known."""
    captures = [each if engine is None else each.only(engine) for each in find_captures(trace, arch=arch)]
    streams = [(capture, number) for capture in captures for number in capture.streams]
    if not as_json:
        for capture, number in streams:
            print(f"# {capture.label}: {capture.origin}, {capture.arch}, shader engine {number}")
            for lines in token_lines(capture, number, everything):
                print("\n".join(lines))
        return
    # Written in parts: a million tokens as one object would take a gigabyte.
    sys.stdout.write('{"streams": [')
    for index, (capture, number) in enumerate(streams):
        about = {"capture": capture.label, "arch": capture.arch, "synthetic": capture.synthetic, "engine": number}
        head = json.dumps({**about, "counts": capture.tokens(number).counts(), "warnings": capture.problems})
        sys.stdout.write(f'{"," * bool(index)}\n{head.removesuffix("}")}, "tokens": [')
        for position, objects in enumerate(token_objects(capture, number, everything)):
            sys.stdout.write("," * bool(position) + "\n" + ",\n".join(objects))
        sys.stdout.write("]}")
    print("]}")
