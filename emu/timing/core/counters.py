"""A wave's wait counters. Each is a ring of its accesses, in the order of their issue."""

from typing import Annotated

from _rdnasim.jit import jit
from _rdnasim.jit.records import Array, Int8, Record
from emu.timing.accounting.ledger import Ledger, Waste
from emu.timing.constants import NEVER
from emu.timing.core.head import Head, hold_for_memory

_RING = 64
COUNTER_MAX = _RING - 1


class CountedAccess(Record):
    done: int
    in_lds: bool
    cause: Int8  # of a wait for it
    waste: Waste


class WaitCounter(Record):
    counted: int
    waited: int  # those of them that the wave has seen to be over
    accesses: Annotated[Array[CountedAccess], _RING]


@jit
def count_access(counter: WaitCounter, done: int, in_lds: bool, cause: int) -> int:
    """Returns the access's place in the ring."""
    position = counter.counted % _RING
    counter.counted += 1
    access = counter.accesses[position]
    access.done, access.in_lds, access.cause, access.waste.percent = done, in_lds, cause, 0
    return position


@jit
def await_counter(ledger: Ledger, head: Head, counter: WaitCounter, limit: int, anchor: int) -> bool:
    """Hold the wave until at most `limit` accesses are left. False if the end of one is not known yet.

    A capture's `anchor` is when the wait was over, if it was for memory.
    """
    while counter.waited < counter.counted - limit:
        access = counter.accesses[counter.waited % _RING]
        if access.done == NEVER:
            return False
        done = access.done if access.in_lds else max(access.done, anchor)
        hold_for_memory(ledger, head, done, access.cause, access.waste)
        counter.waited += 1
    return True


@jit
def is_idle(counter: WaitCounter, now: int) -> bool:
    return counter.waited == counter.counted or counter.accesses[(counter.counted - 1) % _RING].done <= now
