"""A wave's wait counters. Each has a ring of its accesses, in the order of their issue."""

from typing import TypeAlias

from _rdnasim.jit import jit
from _rdnasim.jit.records import Array, Int8, Record
from emu.timing.accounting.ledger import Ledger, Waste
from emu.timing.constants import NEVER
from emu.timing.core.head import Head, hold_for_memory
from isa.classes import Counter

_RING = 64
_MOST_COUNTED = _RING - 1


class CountedAccess(Record):
    done: int
    in_lds: bool
    cause: Int8  # of a wait for it
    waste: Waste


# The rings of all counters of all waves, by place and then by ring. A counter that has drained starts again at its
# first place, so that most kernels touch only the start of this.
CountedAccesses: TypeAlias = Array[CountedAccess]


class WaitCounter(Record):
    ring: int  # its number among all
    counted: int  # since it last drained
    waited: int  # those of them that the wave has seen to be over


def new_counted_accesses(waves: int) -> CountedAccesses:
    return CountedAccess.array(_RING * len(Counter) * waves)


@jit
def _place_of(accesses: CountedAccesses, counter: WaitCounter, number: int) -> int:
    return number % _RING * (len(accesses) // _RING) + counter.ring


@jit
def count_access(accesses: CountedAccesses, counter: WaitCounter, done: int, in_lds: bool, cause: int) -> int:
    """Returns the access's index in `accesses`."""
    place = _place_of(accesses, counter, counter.counted)
    counter.counted += 1
    access = accesses[place]
    access.done, access.in_lds, access.cause, access.waste.percent = done, in_lds, cause, 0
    return place


@jit
def await_counter(
    ledger: Ledger, accesses: CountedAccesses, head: Head, counter: WaitCounter, limit: int, anchor: int
) -> bool:
    """Hold the wave until at most `limit` accesses are left. False if the end of one is not known yet.

    A capture's `anchor` is when the wait was over, if it was for memory.
    """
    while counter.waited < counter.counted - limit:
        access = accesses[_place_of(accesses, counter, counter.waited)]
        if access.done == NEVER:
            return False
        done = access.done if access.in_lds else max(access.done, anchor)
        hold_for_memory(ledger, head, done, access.cause, access.waste)
        counter.waited += 1
    if counter.waited == counter.counted:
        counter.waited = counter.counted = 0
    return True


@jit
def await_room(ledger: Ledger, accesses: CountedAccesses, head: Head, counter: WaitCounter) -> bool:
    has_room = counter.counted - counter.waited < _MOST_COUNTED
    return has_room or await_counter(ledger, accesses, head, counter, _MOST_COUNTED - 1, 0)


@jit
def is_idle(accesses: CountedAccesses, counter: WaitCounter, now: int) -> bool:
    return counter.waited == counter.counted or accesses[_place_of(accesses, counter, counter.counted - 1)].done <= now
