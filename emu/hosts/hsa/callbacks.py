"""Calls into the program, which all come on one thread of its own: handlers of signals, and of a queue's errors."""

import threading
from collections import deque
from concurrent.futures import Future
from typing import NamedTuple

from emu.hosts.bridge.process import Process
from emu.hosts.hsa.api import U32, HsaError, Status, signed
from emu.hosts.hsa.signals import Condition, Signals, Wait


class _Handler(NamedTuple):
    wait: Wait
    function: int
    data: int


class Callbacks:
    def __init__(self, process: Process, signals: Signals) -> None:
        self._process, self._signals = process, signals
        self._handlers: list[_Handler] = []
        self._calls: deque[tuple[tuple[int, ...], Future[int]]] = deque()
        self._news = signals.create(0)  # counts the additions to either
        self._running = threading.Lock()

    def call(self, function: int, *arguments: int) -> None:
        """From any thread. Waits until it has returned."""
        self._calls.append(((function, *arguments), result := Future[int]()))
        self._signals.add(self._news, 1)
        result.result()

    def forget_handlers(self) -> None:
        """Once this returns, none is running, so the program may destroy what they use."""
        with self._running:
            self._handlers.clear()

    def hsa_amd_signal_async_handler(self, signal: int, condition: U32, other: int, function: int, data: int) -> None:
        if condition > max(Condition) or not function:
            raise HsaError(Status.INVALID_ARGUMENT)
        self._signals.require(signal)
        self._handlers.append(_Handler(Wait(signal, Condition(condition), signed(other)), function, data))
        self._signals.add(self._news, 1)

    def hsa_amd_register_system_event_handler(self) -> None:
        """There are no such events: a fault is told to its queue's handler."""

    def serve(self) -> None:
        """Answers the call that the program's thread for callbacks makes, for ever."""
        while True:
            news = Wait(self._news, Condition.UNEQUAL, self._signals.value(self._news))
            while self._calls:
                call, result = self._calls.popleft()
                result.set_result(self._process.call(*call))
            handlers = self._handlers.copy()
            which, value = self._signals.wait_any([*(handler.wait for handler in handlers), news])
            with self._running:
                if which < len(handlers) and (handler := handlers[which]) in self._handlers:
                    self._handlers.remove(handler)
                    if self._process.call(handler.function, value, handler.data) & 0xFF:  # it wants more
                        self._handlers.append(handler)
