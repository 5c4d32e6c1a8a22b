"""One traced dispatch, from a card or from the model."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from _rdnasim.display import as_html
from _rdnasim.errors import InputError
from _rdnasim.files import PathLike
from isa.kernel import Kernel, Program
from sqtt import folder
from sqtt.code import traced_kernel
from sqtt.errors import TraceWarning, warn
from sqtt.importers import find_stored, open_stored
from sqtt.scan import NONE, WAVE_ROW
from sqtt.stored import StoredCapture
from sqtt.tokens import HEADER_BYTES, generation_of
from sqtt.waves import Piece, StreamWaves, Wave, read_waves

Stored = TypeVar("Stored", bound=StoredCapture)


@dataclass(frozen=True, eq=False, kw_only=True)
class Capture(StoredCapture):
    """A kernel's code, its launch, and an SQTT stream for each shader engine."""

    @staticmethod
    def open(path: PathLike, *, dispatch: int | str | None = None, arch: str | None = None) -> "Capture":
        """Open a capture folder, a tinygrad profile, an `.att` or `.rgp` file, or a raw stream.

        Where there are several dispatches, `dispatch` chooses one by its number from 0 or by its kernel's name, as
        does a path such as `profile.pkl#2`. `arch` names the target of a bare stream or a graphics driver's file.
        """
        return _as(Capture, open_stored(Path(path), dispatch, arch))

    @property
    def cycles(self) -> int:
        """From the first wave's start to the last thing that a wave did, on the shader engine where that is longest."""
        return max((stream.last_cycle - stream.first_cycle for stream in self._read.values()), default=0)

    @property
    def program(self) -> Program | None:
        """The kernel's instructions, unless its code is missing or unreadable."""
        return self._loaded if isinstance(self._loaded, Program) else None

    @cached_property
    def kernel(self) -> Kernel:
        if not self.code_object:
            raise InputError(f"{self.label}: the capture does not have the kernel's code object")
        return traced_kernel(self)

    @cached_property
    def waves(self) -> list[Wave]:
        """The waves whose instructions were traced, by shader engine and then by start."""
        return [wave for stream in self._read.values() for wave in stream.traced()]

    def follow(self, engine: int | None = None) -> Iterator[Piece]:
        """What `waves` holds, but a piece of a stream at a time, so that a trace of any length fits in memory."""
        first_wave = 0
        for stream in self._read.values():
            if engine in (None, stream.engine):
                yield from stream.follow(first_wave)
            first_wave += len(stream.closes)

    def head(self, size: int) -> "Capture":
        """The start of the streams that show instructions, about `size` bytes in all; itself if it has no more."""
        if sum(len(self.streams[engine]) for engine in self.traced_engines) <= size:
            return self
        each = size // len(self.traced_engines)
        head = replace(
            self, streams={engine: self.streams[engine][:each] for engine in self.traced_engines}, sidecars={}
        )
        with warnings.catch_warnings(action="ignore", category=TraceWarning):  # that it is cut short
            head._read  # noqa: B018
        return head

    @property
    def traced_engines(self) -> list[int]:
        return [engine for engine, stream in self._read.items() if len(stream.closes)]

    @property
    def wave_count(self) -> int:
        return sum(len(stream.table) for stream in self._read.values())

    @cached_property
    def traced_table(self) -> NDArray[Any]:
        """The rows of `wave_table` that `waves` stand for. A wave that the trace cuts off ends at its last issue."""
        return np.concatenate(
            [np.zeros(0, WAVE_ROW), *(stream.traced_table() for stream in self._read.values())], dtype=WAVE_ROW
        )

    @cached_property
    def wave_table(self) -> NDArray[Any]:
        """A record for every wave, traced or not: engine, sa, wgp, simd, slot, threads, start and end (or -1)."""
        return np.concatenate(
            [np.zeros(0, WAVE_ROW), *(stream.table for stream in self._read.values())], dtype=WAVE_ROW
        )

    def waves_of(self, engine: int) -> NDArray[Any]:
        """One shader engine's part of `wave_table`, in order of start."""
        return self._read[engine].table

    def first_cycle(self, engine: int) -> int:
        """When a shader engine's first wave started. Each stream has a clock of its own, so timelines start here."""
        return self._read[engine].first_cycle

    def resident_waves(self, engine: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The cycles at which the number of waves in a shader engine changes, and that number from then on."""
        table = self._read[engine].table
        ends = np.sort(table["end"][table["end"] != NONE])
        cycles = np.unique(np.concatenate([table["start"], ends]))
        return cycles, np.searchsorted(table["start"], cycles, "right") - np.searchsorted(ends, cycles, "right")

    @property
    def problems(self) -> list[str]:
        """What is damaged or missing. Each is also a `TraceWarning` when the waves are first read."""
        return self._problems_of(self._read)

    @cached_property
    def _loaded(self) -> Program | str:
        """The program, or why it cannot be had."""
        try:
            return self.kernel.program
        except InputError as error:
            return f"{str(error).removeprefix(f'{self.label}: ')}, so tokens are not matched to instructions"

    @cached_property
    def _read(self) -> dict[int, StreamWaves]:
        program, base = self.program, self.load_base or 0
        if program and self.load_base is None and self.launch:
            base = self.launch.address - self.kernel.entry_address
        stored = _as(StoredCapture, self)  # the waves hold on to their source, and must not keep this capture alive
        read = {
            engine: read_waves(engine, partial(stored.token_pieces, engine), program, base)
            for engine in sorted(self.streams)
        }
        for problem in self._problems_of(read):
            warn(f"{self.label}: {problem}")
        return read

    def _problems_of(self, read: Mapping[int, StreamWaves]) -> list[str]:
        problems = [self._loaded] if isinstance(self._loaded, str) else []
        for engine, stream in read.items():
            data = self.streams[engine]
            foreign = len(data) >= HEADER_BYTES and generation_of(data) != self.target.generation
            found = stream.problems(is_replay="replay" in self.notes)
            for problem in [f"it does not start with a header of {self.arch}"] if foreign else found:
                problems.append(f"{folder.stream_name(engine)}: {problem}")
        if not any(len(stream.closes) for stream in read.values()):
            started = sum(len(stream.table) for stream in read.values())
            why = f"none of its {started:,} waves issued on a traced SIMD" if started else "no wave starts in it"
            problems.append(f"the trace shows no instructions: {why}")
        return problems

    def __repr__(self) -> str:
        return f"<{self.origin} capture of {self.kernel_name} on {self.arch}, {len(self.streams)} streams>"

    def _repr_html_(self) -> str:
        return as_html(self)


def find_captures(path: PathLike, *, arch: str | None = None) -> list[Capture]:
    """Every dispatch in a file or a capture folder, or anywhere under another folder, in order of path and time.

    Under a folder, what cannot be used (a trace of another GPU family, say) is passed over with a `TraceWarning`.
    A path that ends in `#N` or `#KERNEL` gives only those dispatches. `arch` is as for `Capture.open`.
    """
    return [_as(Capture, stored) for stored in find_stored(Path(path), arch)]


def _as(kind: type[Stored], stored: StoredCapture) -> Stored:
    return kind(**{field.name: getattr(stored, field.name) for field in fields(stored)})
