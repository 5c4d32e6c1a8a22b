"""Contexts, and the submissions of command buffers to them."""

import errno
import struct
import threading
from collections.abc import Callable
from itertools import count

from emu.hosts.amdgpu.buffers import Buffers
from emu.hosts.amdgpu.identity import COMPUTE, GRAPHICS
from emu.hosts.amdgpu.ioctls import AMDGPU, Unsupported, failure, ioctl
from emu.hosts.amdgpu.packets import Span
from emu.hosts.amdgpu.syncobjs import Syncobjs
from emu.hosts.bridge.process import Process

_ALLOCATE, _FREE, _QUERY_STATE, _GET_POWER_STATE = 1, 2, 4, 5
_WAS_RESET_AND_GUILTY = 0b101
_COMMANDS, _FENCE, _DEPENDENCIES, _WAITS, _SIGNALS, _BUFFERS, _TIMELINE_WAITS, _TIMELINE_SIGNALS = (
    1,
    2,
    3,
    4,
    5,
    6,
    8,
    9,
)
_MOST_CHUNKS, _MOST_DWORDS = 1 << 12, 1 << 20


class Submissions:
    """They run one at a time, within their ioctl. `execute` says whether all went well; if not, the device is lost."""

    def __init__(
        self, process: Process, buffers: Buffers, syncobjs: Syncobjs, execute: Callable[[list[Span]], bool]
    ) -> None:
        self._process, self._buffers, self._syncobjs, self._execute = process, buffers, syncobjs, execute
        self._contexts, self._numbers, self._lock = count(1), count(1), threading.Lock()
        self._is_lost = False

    @ioctl(AMDGPU + 0x02, "I", "2Q")
    def context(self, operation: int) -> tuple[int, int]:
        if operation not in (_ALLOCATE, _FREE, _QUERY_STATE, _GET_POWER_STATE):
            raise Unsupported(f"the operation {operation} on a context")
        if operation == _ALLOCATE:
            return next(self._contexts), 0
        return _WAS_RESET_AND_GUILTY * (operation == _QUERY_STATE and self._is_lost), 0

    @ioctl(AMDGPU + 0x04, "8xI4xQ", "Q")
    def submit(self, length: int, address: int) -> tuple[int]:
        if length > _MOST_CHUNKS:
            raise failure(errno.EINVAL)
        chunks: dict[int, list[bytes]] = {}
        for header in self._process.unpack(f"<{length}Q", address):
            kind, dwords, data = self._process.unpack("<IIQ", header)
            if dwords > _MOST_DWORDS:
                raise failure(errno.EINVAL)
            chunks.setdefault(kind, []).append(self._process.read(data, 4 * dwords))

        def take(kind: int, layout: str) -> list[tuple[int, ...]]:
            return [row for chunk in chunks.pop(kind, ()) for row in struct.iter_unpack(f"<{layout}", chunk)]

        def points(binary: int, timeline: int) -> list[tuple[int, int]]:
            rows = [(*row, 0) for row in take(binary, "I")] + take(timeline, "I4xQ")
            return [(handle, point) for handle, point in rows]

        commands, fences = take(_COMMANDS, "8xQII8x"), take(_FENCE, "II")
        waits, signals = points(_WAITS, _TIMELINE_WAITS), points(_SIGNALS, _TIMELINE_SIGNALS)
        if unknown := chunks.keys() - {_BUFFERS, _DEPENDENCIES}:  # all buffers are resident, and all earlier work done
            raise Unsupported(f"the chunk {min(unknown)} of a submission")
        if any(ring not in (GRAPHICS, COMPUTE) for *_, ring in commands):
            raise failure(errno.EINVAL)
        self._syncobjs.wait(waits)
        with self._lock:
            self._is_lost = self._is_lost or not self._execute([(start, size // 4) for start, size, _ in commands])
            number = next(self._numbers)
        self._syncobjs.signal(signals)
        if self._is_lost:
            raise failure(errno.ETIME)  # which Mesa takes for a reset that this context caused
        for handle, offset in fences:
            struct.pack_into("<Q", self._buffers.data(handle).data, offset, number)
        return (number,)

    @ioctl(AMDGPU + 0x09, "", "Q")
    def is_busy(self) -> tuple[int]:
        return (0,)
