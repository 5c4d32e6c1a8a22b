"""One traced dispatch, from a card or from the model."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from _rdnasim.files import PathLike
from isa.kernel import Kernel, Program
from isa.targets import Target, target_named
from sqtt import folder
from sqtt.errors import warn
from sqtt.launch import Launch, Triple, find_launches
from sqtt.layout import ISSUE_KINDS, Place
from sqtt.manifest import FORMAT, fields_of
from sqtt.scan import NONE, WAVE
from sqtt.tokens import HEADER_BYTES, Tokens, decode, generation_of
from sqtt.waves import StreamWaves, Wave, read_waves


@dataclass(frozen=True, eq=False, kw_only=True)
class Capture:
    """A kernel's code, its launch, and an SQTT stream for each shader engine."""

    arch: str
    kernel_name: str
    code_object: bytes  # empty if it is unknown
    streams: Mapping[int, bytes]
    grid: Triple | None  # in workgroups
    block: Triple
    wave_size: int
    load_base: int | None
    synthetic: bool | None  # from the model, not from a card; None for a bare stream, which does not say
    abi: str = "hsa"
    name: str = ""  # its folder's name, or one made up from the file that it came from
    code_hash: str = ""  # equal for repeats of one kernel; by default taken from `code_object`
    notes: Mapping[str, Any] = field(default_factory=dict)  # further entries of capture.json
    sidecars: Mapping[str, bytes] = field(default_factory=dict)  # further files, which no reader may require

    @staticmethod
    def open(path: PathLike, *, dispatch: int | str | None = None, arch: str | None = None) -> "Capture":
        """Open a capture folder, a tinygrad profile, an `.att` or `.rgp` file, or a raw stream.

        Where there are several dispatches, `dispatch` chooses one by its number from 0 or by its kernel's name, as
        does a path such as `profile.pkl#2`. `arch` names the target where the input does not.
        """
        from sqtt.importers import open_capture

        return open_capture(Path(path), dispatch, arch)

    @staticmethod
    def from_folder(path: Path) -> "Capture":
        manifest, files = folder.read_folder(path)
        engines = {name: engine for name in files if (engine := folder.engine_of(name)) is not None}
        if not engines:
            raise InputError(f"{path}: the capture has no stream (se0.sqtt, se1.sqtt, ...)")
        return Capture(
            **fields_of(manifest, path / folder.MANIFEST),
            name=path.resolve().name,
            code_object=files.pop(folder.CODE_OBJECT, b""),
            streams={engines[name]: files.pop(name) for name in sorted(engines, key=engines.__getitem__)},
            sidecars=files,
        )

    def save(self, path: PathLike) -> None:
        """Write the capture folder, whole or not at all. It replaces no capture from hardware but itself."""
        if bad := [name for name in self.sidecars if not folder.is_sidecar_name(name)]:
            raise InputError(f"{bad[0]!r} cannot be the name of a capture's sidecar file")
        manifest = {
            "format": FORMAT,
            "synthetic": self.synthetic,
            "arch": self.arch,
            "kernel": self.kernel_name,
            "code": self.code_hash or hashlib.sha256(self.code_object).hexdigest()[:6],
            "abi": self.abi,
            "grid": self.grid,
            "block": self.block,
            "wave_size": self.wave_size,
            "load_base": self.load_base,
        }
        files = {folder.stream_name(engine): stream for engine, stream in self.streams.items()}
        files |= {folder.CODE_OBJECT: self.code_object} if self.code_object else {}
        notes = {key: value for key, value in self.notes.items() if key not in manifest}
        folder.write_folder(Path(path), manifest | notes, files | dict(self.sidecars))

    @property
    def target(self) -> Target:
        return target_named(self.arch)

    @property
    def label(self) -> str:
        return self.name or self.kernel_name

    @property
    def origin(self) -> str:
        return {True: "synthetic", False: "hardware", None: "unknown origin"}[self.synthetic]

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
        from sqtt.code import traced_kernel

        if not self.code_object:
            raise InputError(f"{self.label}: the capture does not have the kernel's code object")
        return traced_kernel(self.code_object, self.arch, self.kernel_name, self.wave_size, self.label)

    @cached_property
    def launch(self) -> Launch | None:
        """The dispatch's registers, unless the trace leaves them out."""
        for engine in sorted(self.streams, key=lambda engine: len(self.streams[engine])):
            if found := find_launches(self.tokens(engine)):
                return found[-1].launch
        return None

    def only(self, engine: int) -> "Capture":
        """The same dispatch with one shader engine's stream alone, and no sidecars."""
        if engine not in self.streams:
            raise InputError(f"{self.label} has no stream of shader engine {engine}, only of {sorted(self.streams)}")
        return replace(self, streams={engine: self.streams[engine]}, sidecars={})

    def count_issue_tokens(self) -> int:
        """How much instruction trace there is, found without loading the code."""
        return sum(int(np.isin(self.tokens(engine).kind, ISSUE_KINDS).sum()) for engine in self.streams)

    def tokens(self, engine: int) -> Tokens:
        """One shader engine's tokens; none if its stream is not one of this target."""
        stream = self.only(engine).streams[engine]
        if generation_of(stream) == self.target.generation:
            return decode(stream)
        return replace(decode(b""), generation=self.target.generation, tail=stream)

    def traced(self, engine: int) -> Place:
        """The SIMD whose instructions that engine's stream shows."""
        return replace(self, streams={engine: self.streams[engine][:HEADER_BYTES]}).tokens(engine).traced

    @cached_property
    def waves(self) -> list[Wave]:
        """The waves whose instructions were traced, by shader engine and then by start."""
        return [wave for stream in self._read.values() for wave in stream.traced]

    @cached_property
    def wave_table(self) -> NDArray[Any]:
        """A record for every wave, traced or not: engine, sa, wgp, simd, slot, threads, start and end (or -1)."""
        return np.concatenate([np.zeros(0, WAVE), *(stream.table for stream in self._read.values())], dtype=WAVE)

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
        read = {engine: read_waves(engine, self.tokens(engine), program, base) for engine in sorted(self.streams)}
        for problem in self._problems_of(read):
            warn(f"{self.label}: {problem}")
        return read

    def _problems_of(self, read: Mapping[int, StreamWaves]) -> list[str]:
        problems = [self._loaded] if isinstance(self._loaded, str) else []
        for engine, stream in read.items():
            data = self.streams[engine]
            foreign = len(data) >= HEADER_BYTES and generation_of(data) != self.target.generation
            for problem in [f"it does not start with a header of {self.arch}"] if foreign else stream.problems:
                problems.append(f"{folder.stream_name(engine)}: {problem}")
        if not any(stream.traced for stream in read.values()):
            started = sum(len(stream.table) for stream in read.values())
            why = f"none of its {started:,} waves issued on a traced SIMD" if started else "no wave starts in it"
            problems.append(f"the trace shows no instructions: {why}")
        return problems

    def __repr__(self) -> str:
        return f"<{self.origin} capture of {self.kernel_name} on {self.arch}, {len(self.streams)} streams>"

    def _repr_html_(self) -> str:
        from sqtt.display import capture_html

        return capture_html(self)
