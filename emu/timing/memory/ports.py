"""Where accesses queue for bandwidth.

An access books every port that it needs for the cycle in which it was sent, so each sees its bookings nearly in time
order, and the access is over when the slowest has served it.
"""

from enum import IntEnum
from typing import Annotated

from _rdnasim.jit import jit
from _rdnasim.jit.records import Ints, Record

TICKS = 1 << 12  # of a port's time, in a cycle
QUANTUM = 64  # WGPs take turns of this many cycles, so their accesses are out of order by as much
LONGEST_WINDOW = 256


class Link(IntEnum):
    """The kinds of port."""

    SCALAR = 0  # a WGP's scalar cache
    L0 = 1  # a CU's
    L1 = 2  # between a CU and its shader array
    ARRAY = 3  # between a shader array and L2
    L2 = 4  # a slice of it
    INFINITY_CACHE = 5  # a channel's
    DRAM = 6  # likewise


class Port(Record):
    byte_ticks: float  # for which a byte holds it
    burst: int  # ticks of idleness that it can make up for
    free: int  # in ticks
    moved: int  # bytes so far, with time that was lost counted as bytes too


class Window(Record):
    """A limit on what is in flight: the next has to wait for the end of one that went so many before it."""

    count: int
    opens: int
    ends: Annotated[Ints, LONGEST_WINDOW]


@jit
def occupy(port: Port, size: int, now: int) -> int:
    """When `size` bytes have passed."""
    port.moved += size
    port.free = max(port.free, now * TICKS - port.burst) + int(size * port.byte_ticks)
    return max(now, port.free // TICKS)


@jit
def enter(window: Window, most: int, end: int) -> None:
    window.ends[window.count % LONGEST_WINDOW] = end
    window.count += 1
    window.opens = max(window.opens, int(window.ends[(window.count - most) % LONGEST_WINDOW]))
