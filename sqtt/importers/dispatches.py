"""What the importers share: raw streams and loaded code objects, to a capture for each dispatch."""

import hashlib
import re
from collections.abc import Mapping
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from _rdnasim.errors import InputError
from _rdnasim.files import MAX_FILE_BYTES, read_file
from isa.targets import target_named
from sqtt.code import Entry, entries_of
from sqtt.errors import ForeignCapture, warn
from sqtt.importers.splitting import split
from sqtt.launch import TracedLaunch
from sqtt.manifest import MAX_ADDRESS, printable
from sqtt.stored import StoredCapture
from sqtt.tokens import HEADER_BYTES, generation_of

MAX_DISPATCHES = 100_000  # in one file
_FIRST_TARGET = {11: "gfx1100", 12: "gfx1200"}


class Code(NamedTuple):
    """What is known of a dispatch's kernel."""

    code_object: bytes
    kernel_name: str
    arch: str
    load_base: int | None
    abi: str = "hsa"


class Load(NamedTuple):
    base: int
    code_object: bytes | Path  # empty if the trace came without it
    cycle: int = 0  # from which it is there


class Loads:
    """A process's code objects, read only when a dispatch needs them: a library may bring hundreds."""

    def __init__(self, loads: list[Load]) -> None:
        self._loads = sorted(
            (load for load in loads if load.base <= MAX_ADDRESS), key=lambda load: (load.base, load.cycle)
        )
        self._read: dict[bytes | Path, tuple[bytes, dict[int, Entry]]] = {}

    def code_of(self, launch: TracedLaunch | None, arch: str, place: Path) -> Code:
        """The kernel that starts at the launch's address. `arch` serves where no code object names a target."""
        if launch is None:
            return Code(b"", "kernel", arch, None)
        unknown = Code(b"", f"kernel_{launch.address:x}", arch, None)
        below = (load for load in reversed(self._loads) if load.base <= launch.address and load.cycle <= launch.cycle)
        if (load := next(below, None)) is None or not load.code_object:
            return unknown
        if load.code_object not in self._read:
            self._read[load.code_object] = b"", {}
            try:
                data = load.code_object if isinstance(load.code_object, bytes) else read_file(load.code_object)
                self._read[load.code_object] = data, entries_of(data, arch, f"load address {load.base:#x}")
            except InputError as error:
                warn(f"{place}: {error}")
        data, entries = self._read[load.code_object]
        entry = entries.get(launch.address - load.base)
        return Code(data, printable(entry.name), entry.arch, load.base, entry.abi) if entry else unknown


def captures_in(streams: Mapping[int, bytes], loads: Loads, path: Path, arch: str | None) -> list[StoredCapture]:
    """Every shader engine announces every dispatch, so the nth of each stream is the same one."""
    fallback = arch or arch_of(streams, path)
    parts = [
        list(islice(split(stream), MAX_DISPATCHES + 1)) if generation_of(stream) else [(None, stream)]
        for stream in streams.values()
    ]
    check_count(max(map(len, parts)), 0, path)
    captures = []
    for number, row in enumerate(zip_longest(*parts)):
        launch = next((part[0] for part in row if part and part[0]), None)
        own = {engine: part[1] for engine, part in zip(streams, row, strict=True) if part}
        code = loads.code_of(launch, fallback, path)
        if arch and code.abi == "pal":  # a driver's object names a family at best
            code = code._replace(arch=arch)
        captures.append(imported(own, launch, code, path, number, synthetic=False))
    return captures


def check_count(dispatches: int, stream_bytes: int, path: Path) -> None:
    if dispatches > MAX_DISPATCHES or stream_bytes > MAX_FILE_BYTES:
        raise InputError(f"{path}: it is past the limit of {MAX_DISPATCHES:,} dispatches or {MAX_FILE_BYTES:,} bytes")


def arch_of(streams: Mapping[int, bytes], path: Path) -> str:
    """A target of the streams' generation, which is all that their headers tell."""
    generation = next(filter(None, map(generation_of, streams.values())), None)
    if generation is None and (whole := [stream for stream in streams.values() if len(stream) >= HEADER_BYTES]):
        raise ForeignCapture(
            f"{path}: not a trace of gfx11 or gfx12: it starts with {whole[0][:HEADER_BYTES].hex(' ')}"
        )
    return _FIRST_TARGET[generation or 11]


def imported(
    streams: Mapping[int, bytes], launch: TracedLaunch | None, code: Code, path: Path, number: int, synthetic: bool
) -> StoredCapture:
    """The name is fit for a folder, and differs between any two dispatches."""
    digest = hashlib.sha256(str(number).encode())
    for stream in streams.values():
        digest.update(stream)
    stem = re.sub(r"[^\w-]+", "_", code.kernel_name, flags=re.ASCII)[:64]
    return StoredCapture(
        arch=target_named(code.arch).name,
        kernel_name=code.kernel_name,
        code_object=code.code_object,
        streams=dict(sorted(streams.items())),
        grid=launch.grid if launch else None,
        block=launch.block if launch else (1, 1, 1),
        wave_size=launch.wave_size if launch else 32,
        load_base=code.load_base,
        synthetic=synthetic,
        abi=code.abi,
        name=f"{stem}-{digest.hexdigest()[:8]}",
        notes={"origin": {"file": printable(path.name), "dispatch": number}},
    )
