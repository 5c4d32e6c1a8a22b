"""Running the program, so that no process of it outlives `exec`."""

import ctypes
import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from _rdnasim.errors import InputError

_SET_PDEATHSIG, _SET_CHILD_SUBREAPER = 1, 36  # of prctl(2)
_PASSED_ON = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT
_GRACE_SECONDS = 1


def run_program(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Its exit status, as a shell gives it. Signals are the program's to handle."""
    prctl = ctypes.CDLL(None).prctl
    try:
        program = subprocess.Popen(
            command, env=environment, close_fds=False, preexec_fn=lambda: prctl(_SET_PDEATHSIG, int(signal.SIGKILL))
        )
    except OSError as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}") from error

    def pass_on(number: int, _: object) -> None:
        if number not in (signal.SIGINT, signal.SIGQUIT) or not _is_in_foreground():
            program.send_signal(number)

    before = {number: signal.signal(number, pass_on) for number in _PASSED_ON}
    try:
        status = program.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return status if status >= 0 else 128 - status


def _is_in_foreground() -> bool:
    """Then the terminal signals the program itself."""
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


@contextmanager
def adopting_orphans() -> Iterator[None]:
    """At the end, stop every process that was started within this and still runs: its card is gone."""
    import psutil

    prctl, own = ctypes.CDLL(None).prctl, psutil.Process()
    earlier = set(own.children(recursive=True))
    prctl(_SET_CHILD_SUBREAPER, 1)
    try:
        yield
    finally:
        for stop in (psutil.Process.terminate, psutil.Process.kill):
            left = [child for child in own.children(recursive=True) if child not in earlier]
            for child in left:
                with suppress(psutil.Error):
                    stop(child)
            psutil.wait_procs(left, _GRACE_SECONDS)
        prctl(_SET_CHILD_SUBREAPER, 0)
