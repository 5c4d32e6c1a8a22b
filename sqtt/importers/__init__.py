"""Finding captures: in capture folders, and in the files of tinygrad, rocprofv3 and the Radeon GPU Profiler."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from _rdnasim.errors import InputError
from _rdnasim.files import read_file
from isa.objects.elf import is_elf
from sqtt import folder
from sqtt.errors import ForeignCapture, warn
from sqtt.manifest import known_arch
from sqtt.stored import StoredCapture

_SUFFIXES = (".pkl", ".rgp", ".att")
_PICKLE_MAGIC = b"\x80"
_NAMES_SHOWN = 8


def find_stored(path: Path, arch: str | None) -> list[StoredCapture]:
    source, choice = _split_choice(path)
    arch = arch and known_arch(arch, "--arch")
    if not os.path.isdir(source) or folder.is_capture(source):  # noqa: PTH112 - Path's raises for a name too long
        captures = _read(source, arch)
    else:
        captures = []
        for read in _readers_under(source, arch):
            try:
                captures += read()
            except InputError as error:
                warn(f"passed over {error}")
    if not captures:
        raise InputError(f"{source}: it holds no capture: no capture.json, and no {', '.join(_SUFFIXES)} file to use")
    return captures if choice is None else _chosen(captures, choice, source)


def open_stored(path: Path, dispatch: int | str | None, arch: str | None) -> StoredCapture:
    captures = find_stored(path, arch)
    candidates = captures if dispatch is None else _chosen(captures, str(dispatch), path)
    busiest = candidates[0]
    if len(candidates) > 1:
        busiest = max(candidates, key=StoredCapture.count_issue_tokens)
        warn(
            f"{path} holds {len(candidates):,} dispatches; taking {busiest.label}, which shows the most instructions. "
            f"`rdnasim captures` lists them, and {_split_choice(path)[0]}#N takes number N"
        )
    return busiest


def _split_choice(path: Path) -> tuple[Path, str | None]:
    source, mark, choice = str(path).rpartition("#")
    return (Path(source), choice) if mark and not os.path.lexists(path) and os.path.lexists(source) else (path, None)


def _chosen(captures: list[StoredCapture], choice: str, source: Path) -> list[StoredCapture]:
    names = ((str(number), capture.kernel_name, capture.name) for number, capture in enumerate(captures))
    if chosen := [capture for capture, known in zip(captures, names, strict=True) if choice in known]:
        return chosen
    shown = ", ".join(f"{number} {capture.kernel_name}" for number, capture in enumerate(captures[:_NAMES_SHOWN]))
    raise InputError(f"{source} has no dispatch {choice!r}; it has {shown}{', ...' * (len(captures) > _NAMES_SHOWN)}")


def _readers_under(root: Path, arch: str | None) -> Iterator[Callable[[], list[StoredCapture]]]:
    from sqtt.importers import rocprof

    for parent, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        if folder.is_capture(Path(parent)):
            yield partial(_read, Path(parent), arch)
            continue
        paths = [Path(parent, name) for name in sorted(files) if Path(name).suffix.lower() in _SUFFIXES]
        for path in paths:
            if path.suffix.lower() != ".att":
                yield partial(_read, path, arch)
        for group in rocprof.grouped(path for path in paths if path.suffix.lower() == ".att"):
            yield partial(rocprof.read_att, group, arch)


def _read(path: Path, arch: str | None) -> list[StoredCapture]:
    if folder.is_capture(path):
        return [StoredCapture.from_folder(path)]
    if path.name == folder.MANIFEST and folder.is_capture(path.parent):
        return [StoredCapture.from_folder(path.parent)]
    from sqtt.importers import dispatches, rgp, rocprof, tinygrad

    data = read_file(path)
    engine = folder.engine_of(path.name)
    if engine is not None and folder.is_part_of_capture(path):
        return [StoredCapture.from_folder(path.parent).only(engine)]
    if path.suffix.lower() == ".att":
        return rocprof.read_att(rocprof.with_other_engines(path), arch)
    if data.startswith(rgp.MAGIC_NUMBERS):
        return rgp.read_rgp(data, path, arch)
    if data.startswith(_PICKLE_MAGIC):
        return tinygrad.read_profile(data, path, arch)
    if is_elf(data):
        raise InputError(f"{path}: this is a code object, not a trace; `rdnasim run --out` traces a kernel")
    try:
        if data or path.suffix.lower() not in _SUFFIXES:
            captures = dispatches.captures_in({engine or 0: data}, dispatches.Loads([]), path, arch)
            return [replace(capture, synthetic=None) for capture in captures]
    except ForeignCapture:
        pass
    found = f"it starts with {data[:8].hex(' ')}" if data else "it is empty"
    raise InputError(f"{path}: not a tinygrad profile, an .rgp file or an SQTT stream of gfx11 or gfx12: {found}")
