"""Synchronization objects. A submission is over when its ioctl returns, so every fence here has been signalled.

An object therefore only knows how far its timeline has come. Mesa holds back a submission that waits for more.
"""

import errno
import os
import threading
import time
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

from emu.hosts.amdgpu.ioctls import Unsupported, failure, ioctl
from emu.hosts.bridge.process import Process

_EMPTY = -1  # it has no fence; a binary fence is point 0
_CREATE_SIGNALLED = _AS_SYNC_FILE = _WAIT_FOR_ALL = 1
_WAIT_FOR_SUBMIT = 2 | 4  # or for the fence to be available, which is the same here
_MOST_HANDLES = 1 << 16


class Syncobjs:
    def __init__(self, process: Process) -> None:
        self._process, self._handles, self._changed = process, count(1), threading.Condition()
        self._reached: dict[int, int] = {}

    def _point(self, handle: int) -> int:
        if handle not in self._reached:
            raise failure(errno.ENOENT)
        return self._reached[handle]

    def _array(self, element: str, address: int, length: int) -> tuple[int, ...]:
        if not 0 < length <= _MOST_HANDLES:
            raise failure(errno.EINVAL)
        return self._process.unpack(f"<{length}{element}", address) if address else (0,) * length

    def _pairs(self, handles: int, points: int, length: int) -> list[tuple[int, int]]:
        return list(zip(self._array("I", handles, length), self._array("Q", points, length), strict=True))

    def signal(self, pairs: Iterable[tuple[int, int]]) -> None:
        """Each is a handle and a point."""
        with self._changed:
            for handle, point in pairs:
                reached = self._point(handle)
                self._reached[handle] = max(reached, point) if point > 0 else point
            self._changed.notify_all()

    def wait(self, pairs: Sequence[tuple[int, int]], flags: int = _WAIT_FOR_ALL, deadline: int = 0) -> int:
        """The index of the first that is signalled. The deadline is in nanoseconds of the monotonic clock."""
        with self._changed:
            while True:
                done = [self._point(handle) >= point for handle, point in pairs]
                if not flags & _WAIT_FOR_SUBMIT and not all(done):
                    raise failure(errno.EINVAL)
                if all(done) or (any(done) and not flags & _WAIT_FOR_ALL):
                    return done.index(True) if done else 0
                if (left := deadline - time.monotonic_ns()) <= 0:
                    raise failure(errno.ETIME)
                self._changed.wait(min(left / 1e9, threading.TIMEOUT_MAX))

    @ioctl(0xBF, "4xI", "I")
    def create(self, flags: int) -> tuple[int]:
        self._reached[handle := next(self._handles)] = 0 if flags & _CREATE_SIGNALLED else _EMPTY
        return (handle,)

    @ioctl(0xC0, "I")
    def destroy(self, handle: int) -> None:
        if self._reached.pop(handle, None) is None:
            raise failure(errno.EINVAL)

    @ioctl(0xC1, "II", "i", at=8)
    def export(self, handle: int, flags: int) -> tuple[int]:
        """An event that has happened polls as a signalled sync file does."""
        if flags != _AS_SYNC_FILE:
            raise Unsupported("exporting a semaphore or a fence")
        self.wait([(handle, 0)])
        with os.fdopen(os.eventfd(1), "rb") as event:
            return (self._process.give(event.fileno()),)

    @ioctl(0xC2, "IIi")
    def import_(self, handle: int, flags: int, file: int) -> None:
        if flags != _AS_SYNC_FILE or "eventfd" not in Path(f"/proc/{self._process.pid}/fd/{file}").readlink().name:
            raise Unsupported("importing another device's semaphore or fence")
        self.signal([(handle, 0)])

    @ioctl(0xC3, "QqII", "I", at=24)
    def wait_for_binary(self, handles: int, deadline: int, length: int, flags: int) -> tuple[int]:
        return (self.wait(self._pairs(handles, 0, length), flags, deadline),)

    @ioctl(0xCA, "QQqII", "I", at=32)
    def wait_for_points(self, handles: int, points: int, deadline: int, length: int, flags: int) -> tuple[int]:
        return (self.wait(self._pairs(handles, points, length), flags, deadline),)

    @ioctl(0xC4, "QI")
    def reset(self, handles: int, length: int) -> None:
        self.signal((handle, _EMPTY) for handle in self._array("I", handles, length))

    @ioctl(0xC5, "QI")
    def signal_binary(self, handles: int, length: int) -> None:
        self.signal(self._pairs(handles, 0, length))

    @ioctl(0xCD, "QQI")
    def signal_points(self, handles: int, points: int, length: int) -> None:
        self.signal(self._pairs(handles, points, length))

    @ioctl(0xCB, "QQI")
    def query(self, handles: int, points: int, length: int) -> None:
        reached = [max(self._point(handle), 0) for handle in self._array("I", handles, length)]
        self._process.pack(f"<{length}Q", points, *reached)

    @ioctl(0xCC, "IIQQ")
    def transfer(self, source: int, destination: int, source_point: int, destination_point: int) -> None:
        self.wait([(source, source_point)])
        self.signal([(destination, destination_point)])
