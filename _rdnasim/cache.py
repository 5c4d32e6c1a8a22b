"""The disk cache of compiled things. It is only ever a saving: a missing, damaged or read-only one costs time."""

import contextlib
import hashlib
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from _rdnasim.errors import InputError
from _rdnasim.files import read_file, write_file

_CHECKSUM_BYTES = 16


def _folders(*, to_write: bool) -> Iterator[Path]:
    """The chosen folder alone; or the user's, and then a temporary one for those whose home is read-only or unknown."""
    if chosen := os.environ.get("RDNASIM_CACHE"):
        yield Path(chosen)
        return
    import platformdirs

    with contextlib.suppress(RuntimeError):
        if (usual := platformdirs.user_cache_path("rdnasim", appauthor=False)).is_absolute():
            yield usual
    if not hasattr(os, "getuid"):
        return
    import tempfile

    with contextlib.suppress(OSError):
        spare = Path(tempfile.gettempdir(), f"rdnasim-cache-{os.getuid()}")
        if to_write:
            spare.mkdir(0o700, exist_ok=True)
        status = spare.lstat()
        # Entries are executed, so a folder that someone else could have filled is not used.
        if stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077:
            yield spare


def digest(*parts: bytes | str) -> str:
    """A cache key for whatever `parts` determine."""
    hasher = hashlib.blake2b(digest_size=16)
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        hasher.update(len(data).to_bytes(8, "little") + data)
    return hasher.hexdigest()


def fetch(kind: str, key: str) -> bytes | None:
    for folder in _folders(to_write=False):
        with contextlib.suppress(InputError):
            stored = read_file(folder / kind / key)
            data = stored[_CHECKSUM_BYTES:]
            if stored[:_CHECKSUM_BYTES] == _checksum(key, data):
                return data
    return None


def store(kind: str, key: str, data: bytes) -> None:
    for folder in _folders(to_write=True):
        with contextlib.suppress(InputError):
            write_file(folder / kind / key, _checksum(key, data), data)
            return


def cached(kind: str, key: str, build: Callable[[], bytes]) -> bytes:
    data = fetch(kind, key)
    if data is None:
        data = build()
        store(kind, key, data)
    return data


def _checksum(key: str, data: bytes) -> bytes:
    return bytes.fromhex(digest(key, data))
