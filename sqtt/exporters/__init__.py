"""Captures in the formats of other viewers."""

from importlib import import_module
from pathlib import Path
from typing import Literal, get_args

from _rdnasim.errors import InputError
from _rdnasim.files import PathLike
from sqtt.capture import Capture

Viewer = Literal["perfetto", "tinygrad", "rocprof"]


def export(capture: Capture, *, to: Viewer, out: PathLike) -> Path:
    """Write the capture for a viewer: a JSON file for Perfetto, a pickle for tinygrad, or a folder for rocprof."""
    if to not in get_args(Viewer):
        raise InputError(f"cannot export to {to!r}; the viewers are {', '.join(get_args(Viewer))}")
    import_module(f"{__name__}.{to}").write(capture, Path(out))
    return Path(out)
