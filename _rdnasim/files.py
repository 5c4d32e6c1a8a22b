"""Reading input with clear errors, and writing output whole or not at all."""

import codecs
import json
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from _rdnasim.errors import InputError
from _rdnasim.temporary import temporary_beside

PathLike = str | os.PathLike[str]

MAX_FILE_BYTES = 4 << 30
MAX_TEXT_BYTES = 64 << 20

_PIECE_BYTES = 16 << 20
_NEWLINE = re.compile(r"\r\r?\n|[\r\x85\u2028\u2029]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_ODD_SPACE = re.compile("[\xa0\u2000-\u200b\u202f\u3000\ufeff\x1a]")


def read_file(path: PathLike, limit: int = MAX_FILE_BYTES) -> bytes:
    """The bytes of a regular file of at most `limit` bytes."""
    try:
        status = Path(path).stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path}: {'is a folder, not' if stat.S_ISDIR(status.st_mode) else 'is not'} a file")
        if status.st_size > limit:
            raise InputError(f"{path}: {status.st_size:,} bytes is more than the limit of {limit:,}")
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _as_cp1252(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("rdnasim-cp1252", _as_cp1252)


def decode_text(data: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a mark, or Windows' Western code page."""
    return data.decode(json.detect_encoding(data), errors="rdnasim-cp1252")


def normalized(text: str) -> str:
    """With plain newlines, plain spaces for those of web pages and word processors, and no terminal colours."""
    return _ODD_SPACE.sub(" ", _NEWLINE.sub("\n", _COLOUR.sub("", text.removeprefix("\ufeff"))))


def read_text(path: PathLike) -> str:
    return normalized(decode_text(read_file(path, MAX_TEXT_BYTES)))


def destination_of(path: PathLike) -> Path:
    """Where writing to `path` leads, past any links. Raises `OSError` if nothing can be made there."""
    with suppress(FileNotFoundError):
        Path(path).stat()
    return Path(os.path.realpath(path))


@contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def file_destination(path: PathLike) -> Path:
    """The regular file that `write_file` would make or replace."""
    with _writing(path):
        target = destination_of(path)
        if target.exists() and not target.is_file():
            raise InputError(f"cannot write {path}: it is {'a folder' if target.is_dir() else 'not a regular file'}")
    return target


def write_file(path: PathLike, *parts: bytes | memoryview) -> None:
    """Replace `path` in one step. If that fails, what was there stays."""
    write_parts(path, parts)


def write_parts(path: PathLike, parts: Iterable[bytes | memoryview]) -> None:
    """Likewise, for parts that are made as they are written."""
    target = file_destination(path)
    temporary = temporary_beside(target)
    with _writing(path):
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with temporary.open("wb") as file:
                for data in (memoryview(part) for part in parts):
                    # In pieces, since Ctrl-C waits for a write to end.
                    file.writelines(data[at : at + _PIECE_BYTES] for at in range(0, len(data), _PIECE_BYTES))
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
