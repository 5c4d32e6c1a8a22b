"""The process that answers one of the program's: `python -m emu.hosts.bridge.server MODULE:CLASS LIFELINE`."""

import os
import pkgutil
import select
import socket
import sys
import threading
import traceback
import warnings
from typing import NoReturn, Protocol

from emu.hosts.bridge.process import MESSAGE, Process, ThreadEnded


class Service(Protocol):
    def __init__(self, process: Process) -> None: ...

    def answer(self, name: str, arguments: tuple[int, ...]) -> int:
        """The result of one call. Each of the program's threads is answered by a thread of its own, which may block."""

    def close(self) -> None:
        """The program's process has ended. Other threads may still be running, and are not waited for."""


def serve(service_name: str, lifeline: socket.socket) -> None:
    """Returns when the program's process ends, or `exec` does, which holds the other end of standard input."""
    process = Process(lifeline)
    service: Service = pkgutil.resolve_name(service_name)(process)
    while sys.stdin not in select.select([lifeline, sys.stdin], [], [])[0]:
        _, files, _, _ = socket.recv_fds(lifeline, MESSAGE.size, 1)
        if not files:
            break
        channel = socket.socket(fileno=files[0])
        threading.Thread(target=process.answer_thread, args=(channel, service.answer), daemon=True).start()
    service.close()


def _leave(status: int) -> NoReturn:
    """At once, since a kernel that never ends may be running."""
    sys.stderr.flush()
    os._exit(status)


def _thread_failed(failure: threading.ExceptHookArgs) -> None:
    """The program would wait for ever on a thread that has died. It notices when the whole server does."""
    if failure.exc_type is not ThreadEnded:
        traceback.print_exception(failure.exc_value)
        _leave(70)


if __name__ == "__main__":
    threading.excepthook = _thread_failed
    warnings.showwarning = lambda message, *_: print(f"rdnasim: warning: {message}", file=sys.stderr)
    try:
        serve(sys.argv[1], socket.socket(fileno=int(sys.argv[2])))
    except ThreadEnded:
        pass
    except Exception:
        traceback.print_exc()
        _leave(70)
    _leave(0)
