"""The machines of launches, kept for the next: building one takes longer than a small launch does."""

import threading
from collections.abc import Callable, Hashable
from typing import NamedTuple

from _rdnasim.forks import no_fork
from emu.engine.machine import Machine

_MOST_MACHINES, _MOST_BYTES = 64, 64 << 20  # in all


class Spare(NamedTuple):
    machine: Machine
    advance: Callable[[], int]  # the dispatch loop, bound to it


class _Kept(NamedTuple):
    key: Hashable
    size: int
    spare: Spare


_kept: list[_Kept] = []  # oldest first; a launch on several threads leaves as many with one key
_lock = threading.Lock()


def take_spare(key: Hashable) -> Spare | None:
    with no_fork(), _lock:
        index = next((index for index in reversed(range(len(_kept))) if _kept[index].key == key), None)
        return None if index is None else _kept.pop(index).spare


def keep_spare(key: Hashable, spare: Spare) -> None:
    machine, paths = spare.machine, spare.machine.paths
    arrays = machine.ops, machine.waves, machine.vgprs, machine.lds, machine.scratch, paths.steps, paths.lines
    # Scratch is cleared for each launch, which for much of it takes longer than getting fresh pages does.
    if (size := sum(array.nbytes for array in arrays)) <= _MOST_BYTES // 2 and machine.scratch.nbytes <= 1 << 20:
        with no_fork(), _lock:
            _kept.append(_Kept(key, size, spare))
            while len(_kept) > _MOST_MACHINES or sum(each.size for each in _kept) > _MOST_BYTES:
                del _kept[0]
