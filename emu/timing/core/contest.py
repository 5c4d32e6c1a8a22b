"""Which of a SIMD's waves are ready to issue, and when the others will be.

A wave has a rank, by priority and then by age. A set of waves is a mask with a bit for each rank, so that its lowest
bit is the one that wins, and a cycle costs the same however many waves are waiting.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import jit, trailing_zeros
from _rdnasim.jit.records import Ints, Record
from emu.timing.constants import NEVER, SLOTS
from emu.timing.core.gates import Gates
from emu.timing.core.operations import Gate

RANKS = 2 * SLOTS  # a wave that ends leaves a gap, and the gaps are closed only now and then
_REACH = 32  # cycles


class Contest(Record):
    next: int  # the first cycle in which something may issue
    now: int  # the last that it has run
    due: int  # the waves that are ready
    calendar: int  # bit n: whether some become ready n cycles from now
    distant: int  # the waves that become ready later than the calendar reaches
    first_distant: int
    unsorted: bool  # a wave has changed its priority
    wanting: Annotated[Ints, len(Gate)]  # by Gate, the waves that stand at it
    wanted: Annotated[NDArray[np.int8], RANKS]  # by rank, the Gate
    ranked: Annotated[NDArray[np.int32], RANKS]  # by rank, an index among all waves, or NOBODY
    arrivals: Annotated[NDArray[np.uint32], _REACH]  # a ring: by cycle, the waves that become ready
    gates: Annotated[Gates, len(Gate)]
    ready: Annotated[Ints, RANKS]  # by rank, for the distant waves
    waves: int
    ranks: int  # given out
    occupants: Annotated[NDArray[np.int32], SLOTS]  # by slot, an index among all waves, or NOBODY


@jit
def enlist(contest: Contest, rank: int, gate: int, ready: int) -> None:
    """The wave stands at `gate` from cycle `ready` on."""
    bit, ahead = 1 << rank, max(ready - contest.now, 1)
    contest.wanted[rank] = gate
    contest.wanting[gate] |= bit
    contest.next = min(contest.next, contest.now + ahead)
    if ahead < _REACH:
        contest.arrivals[(contest.now + ahead) % _REACH] |= bit
        contest.calendar |= 1 << ahead
    else:
        contest.ready[rank], contest.first_distant = ready, min(contest.first_distant, ready)
        contest.distant |= bit


@jit
def enlist_as_due(contest: Contest, rank: int, gate: int) -> None:
    contest.wanted[rank] = gate
    contest.wanting[gate] |= 1 << rank
    contest.due |= 1 << rank


@jit
def withdraw(contest: Contest, rank: int, gate: int) -> None:
    contest.due &= ~(1 << rank)
    contest.wanting[gate] &= ~(1 << rank)


@jit
def clear_contest(contest: Contest) -> None:
    contest.due = contest.calendar = contest.distant = 0
    contest.first_distant = NEVER
    for gate in range(len(contest.wanting)):
        contest.wanting[gate] = 0
    for cycle in range(_REACH):
        contest.arrivals[cycle] = 0


@jit
def begin_cycle(contest: Contest, now: int) -> int:
    """Returns the waves that become ready. No cycle in which some do may have been left out."""
    arrived, contest.arrivals[now % _REACH] = int(np.int64(contest.arrivals[now % _REACH])), 0
    contest.calendar = contest.calendar >> (now - contest.now) % _REACH & ~1
    contest.now = now
    if contest.first_distant <= now:
        left, first = contest.distant, NEVER
        while left:
            rank = trailing_zeros(left)
            left &= left - 1
            arrived |= (contest.ready[rank] <= now) << rank
            first = min(first, contest.ready[rank] if contest.ready[rank] > now else NEVER)
        contest.distant, contest.first_distant = contest.distant & ~arrived, first
    contest.due |= arrived
    return arrived


@jit
def next_cycle(contest: Contest) -> int:
    """The first in which a wave becomes ready, or a gate opens at which a ready one stands."""
    now, left = contest.now, contest.due
    soonest = min(contest.first_distant, now + trailing_zeros(contest.calendar) if contest.calendar else NEVER)
    while left and soonest > now + 1:
        gate = contest.wanted[trailing_zeros(left)]
        left &= ~contest.wanting[gate]
        shut = contest.gates[gate]
        soonest = min(soonest, now + 1 if shut.grace > now else max(now + 1, shut.opens))
    return soonest
