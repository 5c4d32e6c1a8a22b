"""Signals: words that the host, the queues and kernels wait for. Their atomics and their waiting are in hsa.c."""

import ctypes
import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from ctypes import c_int, c_int64, c_uint32, c_uint64, c_void_p
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from emu.hosts.bridge.process import Process
from emu.hosts.bridge.route import LIBRARY_VARIABLE
from emu.hosts.hsa.api import U32, Handles, HsaError, Status, signed, u64
from emu.hosts.hsa.arena import Arena
from emu.hosts.program.card import ProgramCard

USER, DOORBELL = 1, -1

_MAX_SIGNALS = 1 << 18
_FOREVER = (1 << 64) - 1
_BYTES = 64
_KIND, _VALUE, _MAILBOX, _INDEX, _START, _END = range(6)  # the words of amd_signal_t


class Condition(IntEnum):
    EQUAL = 0
    UNEQUAL = 1
    LESS = 2
    NOT_LESS = 3

    def holds(self, value: int, other: int) -> bool:
        return (value == other, value != other, value < other, value >= other)[self]


class Wait(NamedTuple):
    signal: int  # its handle
    condition: Condition = Condition.EQUAL
    other: int = 0


class Signals:
    """A handle is the signal's address in the program, and on the card."""

    def __init__(self, process: Process, card: ProgramCard, arena: Arena) -> None:
        self._process, self._card = process, card
        table = arena.allocate(_BYTES * _MAX_SIGNALS, "the signals")
        self._first, self._words = table.address, table.data.view(np.int64).data
        self._shift = table.data.ctypes.data - table.address  # from a handle to its address here
        self._live = Handles[int](Status.INVALID_SIGNAL)  # the first of each one's words
        self._unused, self._spare = itertools.count(1), deque[int]()
        library = ctypes.CDLL(os.environ[LIBRARY_VARIABLE])
        self._add = ctypes.CFUNCTYPE(None, c_void_p, c_int64)(("hsa_signal_add_relaxed", library))
        wait_any = ctypes.CFUNCTYPE(c_uint32, c_uint32, c_void_p, c_void_p, c_void_p, c_uint64, c_int, c_void_p)
        self._wait_any = wait_any(("hsa_amd_signal_wait_any", library))

    def create(self, value: int, kind: int = USER) -> int:
        try:
            index = self._spare.popleft()
        except IndexError:
            if (index := next(self._unused)) >= _MAX_SIGNALS:
                raise MemoryError(f"the limit is {_MAX_SIGNALS:,} signals") from None
        handle, word = self._first + _BYTES * index, _BYTES // 8 * index
        # A kernel sends an interrupt only for a signal with a mailbox. All share a word of the first entry.
        for field, content in enumerate((kind, value, self._first + 8 * _MAILBOX, index, 0, 0)):
            self._words[word + field] = content
        self._live[handle] = word
        return handle

    def require(self, signal: int) -> None:
        if signal not in self._live:
            raise _no_signal(signal)

    def value(self, signal: int) -> int:
        return self._words[self._live[signal] + _VALUE]

    def add(self, signal: int, amount: int) -> None:
        self._add(self._here(signal), amount)

    def wake_all(self) -> None:
        """After a kernel has changed one."""
        self._add(self._first + self._shift, 0)

    def wait_any(self, waits: Sequence[Wait]) -> tuple[int, int]:
        """Which of them is over, and its signal's value."""
        count, value = len(waits), c_int64()
        signals = (c_void_p * count)(*[self._here(wait.signal) for wait in waits])
        conditions = (c_int * count)(*[wait.condition for wait in waits])
        others = (c_int64 * count)(*[wait.other for wait in waits])
        return self._wait_any(count, signals, conditions, others, _FOREVER, 0, ctypes.byref(value)), value.value

    def complete(self, signal: int, began: float) -> None:
        """The work of a packet or a copy is done. Its times are never 0, which libamdhip64 takes for none."""
        if word := self._live.get(signal):
            self._words[word + _START], self._words[word + _END] = round(began) + 1, round(self._card.nanoseconds) + 1
            self.add(signal, -1)

    def after(self, dependencies: Sequence[int], work: Callable[[], object], completion: int) -> None:
        """Do `work` once all those signals are 0."""

        def finish() -> None:
            for dependency in pending:
                self.wait_any([Wait(dependency)])
            began = self._card.nanoseconds
            work()
            self.complete(completion, began)

        if completion:
            self.require(completion)
        if pending := [dependency for dependency in dependencies if self.value(dependency)]:
            threading.Thread(target=finish, daemon=True).start()
        else:
            finish()

    def hsa_signal_create(self, value: int, count: U32, consumers: int, out: int) -> None:
        self._process.write(out, u64(self.create(signed(value))))

    def hsa_amd_signal_create(self, value: int, count: U32, consumers: int, attributes: int, out: int) -> None:
        self.hsa_signal_create(value, count, consumers, out)

    def hsa_signal_destroy(self, signal: int) -> None:
        self._spare.append(self._live.take(signal) * 8 // _BYTES)

    def hsa_amd_signal_value_pointer(self, signal: int, out: int) -> None:
        self._process.write(out, u64(self._first + 8 * (self._live[signal] + _VALUE)))

    def hsa_amd_profiling_get_dispatch_time(self, agent: int, signal: int, out: int) -> None:
        self.hsa_amd_profiling_get_async_copy_time(signal, out)

    def hsa_amd_profiling_get_async_copy_time(self, signal: int, out: int) -> None:
        word = self._live[signal]
        self._process.write(out, self._words[word + _START : word + _END + 1].tobytes())

    def hsa_amd_profiling_set_profiler_enabled(self) -> None:
        """Times are always kept."""

    hsa_amd_profiling_async_copy_enable = hsa_amd_profiling_set_profiler_enabled

    def _here(self, signal: int) -> int:
        """A signal may be destroyed while a wait for it is pending, so any entry of the table will do."""
        if not 0 < signal - self._first < _BYTES * _MAX_SIGNALS or signal % _BYTES:
            raise _no_signal(signal)
        return signal + self._shift


def _no_signal(handle: int) -> HsaError:
    return HsaError(Status.INVALID_SIGNAL, f"there is no signal at {handle:#x}")
