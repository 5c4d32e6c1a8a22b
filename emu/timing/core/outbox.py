"""What a WGP has to tell the rest of the card: the vector accesses that it has sent, and the waves that have ended.

No access can be over sooner than a hit in L0, so it is left here for that long. The WGP's turn thereby needs what is
shared only near its end, and another host thread can work on the next WGP meanwhile.
"""

from typing import Annotated

from _rdnasim.jit import jit
from _rdnasim.jit.records import Array, Ints, Record
from emu.paths import MOST_LINES
from emu.timing.constants import NEVER, SIMDS_PER_WGP, SLOTS
from emu.timing.core.memory_queue import MemoryEntry
from emu.timing.memory.ports import LONGEST_WINDOW, Window

OUTBOX_ACCESSES, _LINES = 64, 4 * MOST_LINES


class Claims(Record):
    """The most places that a CU's accesses in the outbox can take in each of its windows."""

    loads: int
    misses: int
    stores: int


class Outbox(Record):
    due: int  # the last cycle in which it can be settled unnoticed; NEVER if it is empty
    count: int  # accesses
    waves_ended: int
    groups_ended: int
    ended: Annotated[Ints, SIMDS_PER_WGP * SLOTS]  # indices among all waves
    lines_used: int
    claims: Annotated[Array[Claims], 2]  # by CU of the WGP
    cus: Annotated[Ints, OUTBOX_ACCESSES]
    entries: Annotated[Array[MemoryEntry], OUTBOX_ACCESSES]
    lines: Annotated[Ints, _LINES]


@jit
def post_end(outbox: Outbox, wave: int, ends_group: bool) -> None:
    """Only the dispatcher cares, and it looks after the turn."""
    outbox.ended[outbox.waves_ended], outbox.due = wave, min(outbox.due, NEVER - 1)
    outbox.waves_ended += 1
    outbox.groups_ended += ends_group


@jit
def is_full(outbox: Outbox) -> bool:
    return outbox.count == OUTBOX_ACCESSES or outbox.lines_used > _LINES - MOST_LINES


@jit
def empty(outbox: Outbox) -> None:
    outbox.due = NEVER
    outbox.count = outbox.lines_used = outbox.waves_ended = outbox.groups_ended = 0
    for claims in outbox.claims:
        claims.loads = claims.misses = claims.stores = 0


@jit
def could_close(window: Window, most: int, claimed: int, more: int, now: int) -> bool:
    """Whether the window might hold the path up after `now`, were it to take `more` places beyond the `claimed`."""
    closes = claimed + more >= most
    for count in range(window.count + claimed + 1, window.count + claimed + more + 1):
        closes |= window.ends[(count - most) % LONGEST_WINDOW] > now
    return bool(closes)
