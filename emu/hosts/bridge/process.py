"""The program's process, as its server sees it: its memory, and the threads that are waiting for an answer.

Each thread has a socket of its own. It sends CALL with a name, and waits for RETURN. Until then the server may send
it CALL with a function's address, or KEEP_FILE with a file, and it answers each of those with RETURN.
"""

import mmap
import os
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

MESSAGE = struct.Struct("<QQ10Q96s")  # `struct message` of bridge.c

Answer = Callable[[str, tuple[int, ...]], int]

_WORD = (1 << 64) - 1
_MAP_FIXED, _MAP_NORESERVE, _PROT_NONE = 0x10, 0x4000, 0


class _Kind(IntEnum):
    RETURN = 0
    CALL = 1
    KEEP_FILE = 2


class BadPointer(Exception):
    """The program passed an address at which it has no memory."""

    def __init__(self, address: int, size: int) -> None:
        super().__init__(f"the program has no memory at the {size:,} bytes from {address:#x}")


class ThreadEnded(BaseException):
    """The calling thread is gone, as when its process exits. It unwinds whatever was answering that thread."""


class _Caller(threading.local):
    channel: socket.socket
    answer: Answer


class Process:
    """Memory can be read and written from any thread. The rest is done by the program's thread whose call is being
    answered, so it can only be used while answering one."""

    def __init__(self, lifeline: socket.socket) -> None:
        greeting, files, _, _ = socket.recv_fds(lifeline, MESSAGE.size, 1)
        if not files:
            raise ThreadEnded
        self.pid: int
        _, self.pid, self._mmap, self._munmap, *_ = MESSAGE.unpack(greeting)
        self._memory = files[0]
        self._caller = _Caller()
        self._given: dict[int, int] = {}

    def read(self, address: int, size: int) -> bytes:
        data = np.empty(size, np.uint8)
        self.read_into(address, data)
        return data.tobytes()

    def read_into(self, address: int, data: NDArray[np.uint8]) -> None:
        self._transfer(os.preadv, address, data.data)

    def write(self, address: int, data: bytes | NDArray[np.uint8]) -> None:
        self._transfer(os.pwritev, address, memoryview(data) if isinstance(data, bytes) else data.data)

    def unpack(self, layout: str, address: int) -> tuple[Any, ...]:
        """`layout` is as `struct` has it."""
        return struct.unpack(layout, self.read(address, struct.calcsize(layout)))

    def pack(self, layout: str, address: int, *values: object) -> None:
        self.write(address, struct.pack(layout, *values))

    def string(self, address: int) -> str:
        text = b""
        while b"\0" not in text:
            text += self.read(address + len(text), mmap.PAGESIZE - (address + len(text)) % mmap.PAGESIZE)
        return os.fsdecode(text.partition(b"\0")[0])

    def call(self, function: int, *arguments: int) -> int:
        """Call one of the program's functions, with up to six words. It may call the forwarder in its turn."""
        self._caller.channel.send(_message(_Kind.CALL, function, arguments))
        return self._await_return()

    def give(self, file: int) -> int:
        """Pass an open file to the program. Returns its number there."""
        socket.send_fds(self._caller.channel, [_message(_Kind.KEEP_FILE)], [file])
        return self._await_return()

    def share(self, file: int, offset: int, size: int, at: int | None = None) -> int:
        """Map part of a file that stays open here, in place of whatever is `at`. Returns the address."""
        if file not in self._given:
            self._given[file] = self.give(file)
        flags = mmap.MAP_SHARED | _MAP_FIXED * (at is not None)
        return self._map(at or 0, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, self._given[file], offset)

    def reserve(self, size: int, at: int = 0, *, replace: bool = False) -> int:
        """Set addresses aside, with no memory behind them. `at` is only a wish, unless it is to `replace` a mapping."""
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE | _MAP_FIXED * replace
        return self._map(at, size, _PROT_NONE, flags, -1, 0)

    def unmap(self, address: int, size: int) -> None:
        self.call(self._munmap, address, size)

    def answer_thread(self, channel: socket.socket, answer: Answer) -> None:
        """Answer one thread's calls until it ends."""
        self._caller.channel, self._caller.answer = channel, answer
        with suppress(ThreadEnded, ConnectionError):
            self._await_return()
        channel.close()  # not after a bug: the program would end, and the server with it, before the bug is told

    def _await_return(self) -> int:
        channel = self._caller.channel
        while message := channel.recv(MESSAGE.size):
            fields = MESSAGE.unpack(message)
            if fields[0] == _Kind.RETURN:
                return int(fields[1])
            result = self._caller.answer(fields[-1].partition(b"\0")[0].decode(), fields[2:-1])
            channel.send(_message(_Kind.RETURN, result))
        raise ThreadEnded

    def _map(self, at: int, size: int, *rest: int) -> int:
        address = self.call(self._mmap, at, size, *rest)
        if address == _WORD:
            raise MemoryError(f"the program cannot map {size:,} bytes")
        return address

    def _transfer(self, move: Callable[[int, list[memoryview], int], int], address: int, data: memoryview) -> None:
        done = 0
        while done < len(data):
            try:
                moved = move(self._memory, [data[done:]], address + done)
            except (OSError, OverflowError):
                raise BadPointer(address, len(data)) from None
            if not moved:  # the process has exited
                raise ThreadEnded
            done += moved


def _message(kind: _Kind, value: int = 0, arguments: tuple[int, ...] = ()) -> bytes:
    return MESSAGE.pack(kind, value & _WORD, *[word & _WORD for word in arguments], *[0] * (10 - len(arguments)), b"")
