"""A traced dispatch as files hold it, before any wave is followed through its code."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from _rdnasim.errors import InputError
from _rdnasim.files import PathLike
from isa.targets import Target, target_named
from sqtt import folder
from sqtt.launch import TracedLaunch, Triple, last_launch
from sqtt.layout import ISSUE_KINDS, Place
from sqtt.manifest import FORMAT, fields_of
from sqtt.tokens import HEADER_BYTES, Tokens, decode, decode_pieces, generation_of


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class StoredCapture:
    """What the importers give, and a `Capture` is made of."""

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

    @classmethod
    def from_folder(cls, path: Path) -> Self:
        manifest, files = folder.read_folder(path)
        engines = {name: engine for name in files if (engine := folder.engine_of(name)) is not None}
        if not engines:
            raise InputError(f"{path}: the capture has no stream (se0.sqtt, se1.sqtt, ...)")
        return cls(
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

    @cached_property
    def launch(self) -> TracedLaunch | None:
        """The dispatch's registers, unless the trace leaves them out."""
        return last_launch(self.streams.values())

    def only(self, engine: int) -> Self:
        """The same dispatch with one shader engine's stream alone, and no sidecars."""
        if engine not in self.streams:
            raise InputError(f"{self.label} has no stream of shader engine {engine}, only of {sorted(self.streams)}")
        return replace(self, streams={engine: self.streams[engine]}, sidecars={})

    def count_issue_tokens(self) -> int:
        """How much instruction trace there is, found without loading the code."""
        return sum(len(piece.of(*ISSUE_KINDS)) for engine in self.streams for piece in self.token_pieces(engine))

    def tokens(self, engine: int) -> Tokens:
        """One shader engine's tokens; none if its stream is not one of this target."""
        stream = self.only(engine).streams[engine]
        if generation_of(stream) == self.target.generation:
            return decode(stream)
        return replace(decode(b""), generation=self.target.generation, tail=stream)

    def token_pieces(self, engine: int) -> Iterator[Tokens]:
        """The same a piece at a time, which takes little memory however long the stream is."""
        stream = self.streams[engine]
        return decode_pieces(stream) if generation_of(stream) == self.target.generation else iter([self.tokens(engine)])

    def traced(self, engine: int) -> Place:
        """The SIMD whose instructions that engine's stream shows."""
        return replace(self, streams={engine: self.streams[engine][:HEADER_BYTES]}).tokens(engine).traced
