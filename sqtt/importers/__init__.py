"""Finding captures: in capture folders, and in the files of tinygrad, rocprofv3 and the Radeon GPU Profiler."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from _rdnasim.errors import InputError
from _rdnasim.files import PathLike, read_file
from isa.objects.elf import is_elf
from sqtt import folder
from sqtt.capture import Capture
from sqtt.errors import ForeignCapture, warn
from sqtt.manifest import known_arch

_SUFFIXES = (".pkl", ".rgp", ".att")
_PICKLE_MAGIC = b"\x80"
_NAMES_SHOWN = 8


def find_captures(path: PathLike, *, arch: str | None = None) -> list[Capture]:
    """Every dispatch in a file or a capture folder, or anywhere under another folder, in order of path and time.

    Under a folder, what cannot be used (a trace of another GPU family, say) is passed over with a `TraceWarning`.
    A path that ends in `#N` or `#KERNEL` gives only those dispatches. `arch` names the target where the input does not.
    """
    source, choice = _split_choice(Path(path))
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


def open_capture(path: Path, dispatch: int | str | None, arch: str | None) -> Capture:
    captures = find_captures(path, arch=arch)
    candidates = captures if dispatch is None else _chosen(captures, str(dispatch), path)
    busiest = candidates[0]
    if len(candidates) > 1:
        busiest = max(candidates, key=Capture.count_issue_tokens)
        warn(
            f"{path} holds {len(candidates):,} dispatches; taking {busiest.label}, which shows the most instructions. "
            f"`rdnasim captures` lists them, and {_split_choice(path)[0]}#N takes number N"
        )
    return busiest


def _split_choice(path: Path) -> tuple[Path, str | None]:
    source, mark, choice = str(path).rpartition("#")
    return (Path(source), choice) if mark and not os.path.lexists(path) and os.path.lexists(source) else (path, None)


def _chosen(captures: list[Capture], choice: str, source: Path) -> list[Capture]:
    names = ((str(number), capture.kernel_name, capture.name) for number, capture in enumerate(captures))
    if chosen := [capture for capture, known in zip(captures, names, strict=True) if choice in known]:
        return chosen
    shown = ", ".join(f"{number} {capture.kernel_name}" for number, capture in enumerate(captures[:_NAMES_SHOWN]))
    raise InputError(f"{source} has no dispatch {choice!r}; it has {shown}{', ...' * (len(captures) > _NAMES_SHOWN)}")


def _readers_under(root: Path, arch: str | None) -> Iterator[Callable[[], list[Capture]]]:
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


def _read(path: Path, arch: str | None) -> list[Capture]:
    if folder.is_capture(path):
        return [Capture.from_folder(path)]
    if path.name == folder.MANIFEST and folder.is_capture(path.parent):
        return [Capture.from_folder(path.parent)]
    from sqtt.importers import dispatches, rgp, rocprof, tinygrad

    data = read_file(path)
    engine = folder.engine_of(path.name)
    if engine is not None and folder.is_capture(path.parent):
        return [Capture.from_folder(path.parent).only(engine)]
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
