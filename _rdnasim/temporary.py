"""Temporary files. Each name says which process made it, so that a later run can clear up after one that was killed."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from zlib import crc32

_NAME = re.compile(r"\..*\.rdnasim-(?P<system>[0-9a-f]{8})-(?P<process>[0-9]{1,9})-[0-9a-f]{8}\.tmp", re.DOTALL)
_ABANDONED_SECONDS = 7 * 24 * 3600  # for those of another machine or container, whose processes cannot be seen


def temporary_beside(path: Path) -> Path:
    """An unused name on the same file system, so that a rename onto `path` is atomic."""
    _clear_abandoned(path.absolute().parent)
    return path.with_name(f".{path.name[:32]}.rdnasim-{_system()}-{os.getpid()}-{os.urandom(4).hex()}.tmp")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    import tempfile

    folder = temporary_beside(Path(tempfile.gettempdir(), "scratch"))
    folder.mkdir(0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _clear_abandoned(folder: Path) -> None:
    with suppress(OSError):
        for match in filter(None, map(_NAME.fullmatch, os.listdir(folder))):  # noqa: PTH208
            path = folder / match[0]
            with suppress(OSError):
                is_ours = match["system"] == _system() and os.name == "posix"
                if _is_gone(int(match["process"])) if is_ours else _age(path) > _ABANDONED_SECONDS:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()


@cache
def _system() -> str:
    """Stands for the set of processes whose ids mean something here."""
    import platform

    namespace = Path("/proc/self/ns/pid")
    return f"{crc32(f'{platform.node()} {namespace.exists() and namespace.stat().st_ino}'.encode()):08x}"


def _is_gone(process: int) -> bool:
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return True
    return False


def _age(path: Path) -> float:
    return time.time() - path.lstat().st_mtime
