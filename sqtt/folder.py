"""A capture's files on disk. Saving replaces all of them or none, and touches no other file.

Into a folder that exists, the new files first arrive together, by one rename, in the subfolder `.pending`. They then
move up one by one, `capture.json` last. While that one is still below, readers take the pending files first.
"""

import json
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from _rdnasim.errors import InputError
from _rdnasim.files import decode_text, destination_of, read_file
from _rdnasim.temporary import temporary_beside
from sqtt.errors import warn

MANIFEST, CODE_OBJECT = "capture.json", "kernel.hsaco"
MAX_MANIFEST_BYTES = 16 << 20
MAX_ENGINES = 256
_PENDING = ".pending"
_STREAM = re.compile(r"se(0|[1-9][0-9]{0,2})\.sqtt")
_SIDECAR = re.compile(r"[A-Za-z0-9][\w.-]{0,99}", re.ASCII)


def stream_name(engine: int) -> str:
    return f"se{engine}.sqtt"


def engine_of(name: str) -> int | None:
    match = _STREAM.fullmatch(name)
    return int(match[1]) if match and int(match[1]) < MAX_ENGINES else None


def is_sidecar_name(name: object) -> bool:
    plain = isinstance(name, str) and _SIDECAR.fullmatch(name)
    return bool(plain) and name not in (MANIFEST, CODE_OBJECT) and engine_of(str(name)) is None


def is_capture(folder: Path) -> bool:
    return os.path.lexists(folder / MANIFEST) or os.path.lexists(folder / _PENDING / MANIFEST)


def is_part_of_capture(file: Path) -> bool:
    folder = file.parent
    if not (folder / MANIFEST).is_file() or not any(folder.glob("se*.sqtt")):
        return False
    return file.name in (MANIFEST, CODE_OBJECT) or file.name in _own_files(folder, _read_manifest(folder / MANIFEST))


def read_folder(folder: Path) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The manifest without its list of files, and the capture's other files by name."""
    pending = (folder / _PENDING / MANIFEST).exists()
    manifest = _read_manifest(folder / _PENDING / MANIFEST if pending else folder / MANIFEST)
    files = {}
    own = _own_files(folder, manifest)
    if not pending and (strays := sorted(set(_streams_in(folder)) - set(own))):
        warn(f"{folder}: {strays[0]} is left out, because {MANIFEST} does not list it")
    for name in own if pending else sorted({CODE_OBJECT, *own}):  # code may be added to a capture that lacks it
        path = folder / _PENDING / name if pending and (folder / _PENDING / name).exists() else folder / name
        if path.exists():
            files[name] = read_file(path)
        elif name in _listed(manifest):
            warn(f"{folder}: {name} is missing, though {MANIFEST} lists it")
    manifest.pop("files", None)
    return manifest, files


def check_destination(folder: Path) -> None:
    """Refuse a place where saving would destroy something: all but a new or empty folder, or a synthetic capture."""
    try:
        if not destination_of(folder).exists():
            return
        if not folder.is_dir():
            raise InputError(f"cannot save a capture to {folder}: it is a file")
        if not is_capture(folder):
            if any(not path.name.startswith(".") for path in folder.iterdir()):
                raise InputError(f"cannot save a capture to {folder}: it holds other files; name a new or empty folder")
        elif (folder / MANIFEST).exists() and _read_manifest(folder / MANIFEST).get("synthetic") is not True:
            raise InputError(f"cannot save a capture to {folder}: it holds a capture from hardware")
    except OSError as error:
        raise InputError(f"cannot save a capture to {folder}: {error.strerror}") from error


def write_folder(folder: Path, manifest: Mapping[str, Any], files: Mapping[str, bytes]) -> None:
    try:
        check_destination(folder)
    except InputError:
        if not _holds(folder, files):
            raise
    text = json.dumps({**manifest, "files": sorted(files)}, indent=1) + "\n"
    destination = folder.resolve()
    staged = temporary_beside(destination / _PENDING if destination.exists() else destination)
    try:
        if destination.exists():
            _promote_pending(destination)
            if (destination / MANIFEST).exists():
                own = _own_files(destination, _read_manifest(destination / MANIFEST))
                if taken := [name for name in files if name not in own and (destination / name).exists()]:
                    raise InputError(f"cannot save a capture to {folder}: {taken[0]} there is not part of a capture")
        staged.mkdir(parents=True)
        for name, data in {**files, MANIFEST: text.encode()}.items():
            (staged / name).write_bytes(data)
        staged.rename(destination / _PENDING if staged.parent == destination else destination)
        _promote_pending(destination)
    except OSError as error:
        raise InputError(f"cannot save a capture to {folder}: {error.strerror}") from error
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def _holds(folder: Path, files: Mapping[str, bytes]) -> bool:
    """Whether the folder has these very streams and this code, so that saving loses no recording."""
    present = read_folder(folder)[1] if is_capture(folder) else {}
    return bool(present) and all(files.get(name) == data for name, data in present.items())


def _promote_pending(folder: Path) -> None:
    pending = folder / _PENDING
    if (pending / MANIFEST).exists():
        new = _listed(_read_manifest(pending / MANIFEST))
        old = _own_files(folder, _read_manifest(folder / MANIFEST)) if (folder / MANIFEST).exists() else []
        for name in set(old) - set(new):
            (folder / name).unlink(missing_ok=True)
        for name in [*new, MANIFEST]:
            if (pending / name).exists():
                (pending / name).replace(folder / name)
    if pending.exists():
        pending.rmdir()


def _read_manifest(path: Path) -> dict[str, Any]:
    data = read_file(path, MAX_MANIFEST_BYTES)
    try:
        manifest = json.loads(decode_text(data), parse_float=_number)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from error
    if not isinstance(manifest, dict):
        raise InputError(f"{path}: expected a JSON object")
    return manifest


def _number(text: str) -> float:
    """Some tools write 32 as 32.0."""
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _listed(manifest: Mapping[str, Any]) -> list[str]:
    names = manifest.get("files")
    return [name for name in names if isinstance(name, str) and _is_member(name)] if isinstance(names, list) else []


def _is_member(name: str) -> bool:
    return name == CODE_OBJECT or engine_of(name) is not None or is_sidecar_name(name)


def _streams_in(folder: Path) -> list[str]:
    return [path.name for path in folder.glob("se*.sqtt") if engine_of(path.name) is not None]


def _own_files(folder: Path, manifest: Mapping[str, Any]) -> list[str]:
    """What the manifest lists. One that was written by hand may have no list, and then stands for all that is there."""
    return _listed(manifest) if isinstance(manifest.get("files"), list) else [CODE_OBJECT, *_streams_in(folder)]
