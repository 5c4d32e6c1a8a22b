"""Host memory for a device. It lies in one file, so another process can map it, and a private copy costs nothing."""

import mmap
import os
import tempfile
import threading
import weakref
from collections import defaultdict
from functools import cached_property
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _rdnasim.forks import no_fork

_SMALLEST_BLOCK = 256
_SMALLEST_WINDOW, _LARGEST_WINDOW = 1 << 20, 1 << 30  # but for a block that needs more


class Window(NamedTuple):
    """A part of the file, mapped."""

    memory: mmap.mmap
    host: int  # its address
    offset: int  # in the file


class Storage:
    """Blocks have sizes that are powers of two, of which only the pages that are written take room."""

    def __init__(self) -> None:
        self.windows: list[Window] = []
        self._file_bytes = self._used = 0  # `_used` of the last window
        self._spare: defaultdict[int, list[tuple[Window, int]]] = defaultdict(list)  # by size
        self._lock, self._process = threading.Lock(), os.getpid()

    @cached_property
    def _file(self) -> IO[bytes]:
        file = os.fdopen(os.memfd_create("rdnasim"), "r+b") if hasattr(os, "memfd_create") else tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def fileno(self) -> int:
        return self._file.fileno()

    def take(self, size: int) -> NDArray[np.uint8]:
        """Zeros, which start on a page if they fill one. They come back when no array refers to them any more."""
        room = max(1 << (size - 1).bit_length(), _SMALLEST_BLOCK)
        with no_fork(), self._lock:
            window, start = self._spare[room].pop() if self._spare[room] else self._fresh(room)
        block = np.frombuffer(window.memory, np.uint8, size, start)
        weakref.finalize(block, self._take_back, window, start, room).atexit = False
        return block

    def offset_of(self, array: NDArray[Any]) -> int:
        """Where in the file a block, or a part of one, lies."""
        host = array.ctypes.data
        window = next(window for window in self.windows if 0 <= host - window.host < len(window.memory))
        return int(window.offset + host - window.host)

    def private_copy(self, window: Window) -> NDArray[np.uint8]:
        """The system copies a page when it is first written."""
        memory = mmap.mmap(self.fileno(), len(window.memory), access=mmap.ACCESS_COPY, offset=window.offset)
        return np.frombuffer(memory, np.uint8)

    def _fresh(self, room: int) -> tuple[Window, int]:
        start = self._used + -self._used % min(room, mmap.ALLOCATIONGRANULARITY)
        if not self.windows or start + room > len(self.windows[-1].memory):
            size, start = max(room, min(max(self._file_bytes, _SMALLEST_WINDOW), _LARGEST_WINDOW)), 0
            self._file.truncate(self._file_bytes + size)
            memory = mmap.mmap(self.fileno(), size, offset=self._file_bytes)
            self.windows.append(Window(memory, np.frombuffer(memory, np.uint8).ctypes.data, self._file_bytes))
            self._file_bytes += size
        self._used = start + room
        return self.windows[-1], start

    def _take_back(self, window: Window, start: int, room: int) -> None:
        if os.getpid() != self._process:  # a forked child shares the file with its parent
            return
        if room >= mmap.PAGESIZE and hasattr(mmap, "MADV_REMOVE"):
            window.memory.madvise(mmap.MADV_REMOVE, start, room)
        else:
            np.frombuffer(window.memory, np.uint8, room, start).fill(0)
        self._spare[room].append((window, start))
