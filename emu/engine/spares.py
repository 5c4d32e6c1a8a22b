"""The machines of small launches, kept for the next: building one takes longer than such a launch does."""

import threading
from collections.abc import Callable, Hashable
from typing import NamedTuple

from _rdnasim.forks import no_fork
from emu.engine.machine import Machine

_MOST_MACHINES, _MOST_BYTES = 64, 1 << 20  # of each


class Spare(NamedTuple):
    machine: Machine
    advance: Callable[[], int]  # the dispatch loop, bound to it


_spares: dict[Hashable, Spare] = {}  # oldest first
_lock = threading.Lock()


def take_spare(key: Hashable) -> Spare | None:
    with no_fork(), _lock:
        return _spares.pop(key, None)


def keep_spare(key: Hashable, spare: Spare) -> None:
    machine = spare.machine
    arrays = machine.ops, machine.waves, machine.vgprs, machine.lds, machine.scratch, machine.paths.steps
    if sum(array.nbytes for array in arrays) <= _MOST_BYTES:
        with no_fork(), _lock:
            _spares[key] = spare
            if len(_spares) > _MOST_MACHINES:
                del _spares[next(iter(_spares))]
