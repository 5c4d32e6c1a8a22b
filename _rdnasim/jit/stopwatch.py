"""How long this process has waited for compilers and linkers, so that a run can leave that out of its own time."""

import threading
import time

from _rdnasim.forks import no_fork


class Stopwatch:
    """Runs while any thread is inside it."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._inside, self._since = 0, 0.0
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        with no_fork(), self._lock:
            self._inside += 1
            if self._inside == 1:
                self._since = time.perf_counter()

    def __exit__(self, *_: object) -> None:
        with no_fork(), self._lock:
            self._inside -= 1
            if self._inside == 0:
                self.seconds += time.perf_counter() - self._since


compiling = Stopwatch()


def working_clock() -> float:
    """Seconds on a clock that stands still during compilation."""
    return time.perf_counter() - compiling.seconds
