"""What a program's processes did, as lines that each appends to one file. A crash loses none of them."""

import json
import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from emu.hosts.program.settings import Settings


class Work(NamedTuple):
    """A launch or a copy."""

    process: int
    track: str  # "kernels", "runtime" for the runtime's own kernels, or "copies"
    name: str
    start_ns: float
    duration_ns: float | None  # if it was modelled
    details: dict[str, Any]


class Trouble(NamedTuple):
    """A fault, or a finding of `check`."""

    kernel: str
    is_fault: bool
    details: dict[str, Any]


class Output(NamedTuple):
    path: str
    problem: str | None = None  # why it could not be written


Entry = Work | Trouble | Output
_KINDS: dict[str, Any] = {kind.__name__: kind for kind in (Work, Trouble, Output)}


@contextmanager
def new_journal(settings: Settings) -> Iterator[Settings]:
    """The files have no names, so nothing is left of them however `exec` ends."""
    with tempfile.TemporaryFile() as journal, tempfile.TemporaryFile() as counter:
        paths = [f"/proc/{os.getpid()}/fd/{file.fileno()}" for file in (journal, counter)]
        yield replace(settings, journal=paths[0], counter=paths[1])


def read_journal(settings: Settings) -> Iterator[Entry]:
    assert settings.journal
    with open(settings.journal, "rb") as file:  # noqa: PTH123
        for kind, *fields in (json.loads(line) for line in file if line.endswith(b"\n")):
            yield _KINDS[kind](*fields)


class Journal:
    """Outside `exec` it keeps nothing."""

    def __init__(self, settings: Settings) -> None:
        paths = settings.journal or os.devnull, settings.counter or os.devnull
        self._file, self._counter = files = [os.open(path, os.O_WRONLY | os.O_APPEND) for path in paths]
        for file in files:
            weakref.finalize(self, os.close, file).atexit = False

    def add(self, entry: Entry) -> None:
        os.write(self._file, f"{json.dumps([type(entry).__name__, *entry])}\n".encode())

    def next_number(self) -> int:
        """From 1, and different in each process."""
        os.write(self._counter, b".")
        return os.lseek(self._counter, 0, os.SEEK_CUR)
