"""Calls into the program that answer none of its own. They come on a thread that hsa.c starts for them."""

from concurrent.futures import Future
from queue import SimpleQueue

from emu.hosts.bridge.process import Process


class Callbacks:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._calls = SimpleQueue[tuple[tuple[int, ...], Future[int]]]()

    def call(self, function: int, *arguments: int) -> None:
        """From any thread. Waits until it has returned."""
        self._calls.put(((function, *arguments), result := Future[int]()))
        result.result()

    def hsa_amd_register_system_event_handler(self) -> None:
        """There are no such events: a fault is told to its queue's handler."""

    def serve(self) -> None:
        """Answers the call that that thread makes, for ever."""
        while True:
            call, result = self._calls.get()
            result.set_result(self._process.call(*call))
