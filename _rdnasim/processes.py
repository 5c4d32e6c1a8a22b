"""Running a tool so that it cannot outlive us, however we end."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

# A shell runs the tool beside a reader of our pipe. The pipe closes when we die, even by SIGKILL.
_WATCHED = """exec 3<&0
{ read _ <&3; kill -KILL 0; } >/dev/null 2>&1 &
ulimit -d "$1" 2>/dev/null; shift
"$@" </dev/null 3<&-
status=$?; kill $!; wait; exit $status"""


@contextmanager
def running(command: Sequence[str], seconds: float, max_bytes: int | None = None) -> Iterator[subprocess.Popen[bytes]]:
    """Its `stdout` has both of its streams. It is killed, with its children, at the end of the block.

    Raises `TimeoutError` if it had to be killed before that, for taking too long. Its allocations fail past
    `max_bytes`, where the system can see to that.
    """
    is_posix, kilobytes = os.name == "posix", str(max_bytes >> 10) if max_bytes else "unlimited"
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHED, "sh", kilobytes, *command] if is_posix else command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=is_posix,
    ) as process:

        def kill() -> None:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL) if is_posix else process.kill()

        deadline = time.monotonic() + seconds
        timer = threading.Timer(seconds, kill)
        timer.start()
        try:
            yield process
        finally:
            timer.cancel()
            kill()
    if time.monotonic() >= deadline:
        raise TimeoutError
