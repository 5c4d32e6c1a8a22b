"""The optimised bitcode that a wheel brings along, so that a new machine has only its own code to generate.

An entry's fingerprint depends on the version of Python, and a wheel serves them all. So bitcode goes by the text of
the whole installation instead, and after any edit it is simply not found. A checkout has none.
"""

from collections.abc import Callable, Hashable
from functools import cache
from pathlib import Path

import llvmlite.binding as llvm

from _rdnasim.cache import digest
from _rdnasim.jit.fingerprint import layout_text

FOLDER = Path(__file__).with_name("bitcode")
_PACKAGES = ("_rdnasim", "isa", "sqtt", "emu")


@cache
def _installation() -> str:
    root = Path(__file__).parents[2]
    return digest(*sorted(file.read_bytes() for package in _PACKAGES for file in (root / package).rglob("*.py")))


def file_name(function: Callable[..., int], layout: Hashable) -> str:
    key = digest(_installation(), layout_text(layout), repr(llvm.llvm_version_info), llvm.get_process_triple())
    return f"{function.__module__}.{function.__name__}-{key}.bc"


def bitcode_of(function: Callable[..., int], layout: Hashable) -> bytes | None:
    if FOLDER.is_dir() and (file := FOLDER / file_name(function, layout)).is_file():
        return file.read_bytes()
    return None
