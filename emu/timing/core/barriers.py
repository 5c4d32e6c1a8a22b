"""A workgroup's barrier."""

from _rdnasim.jit import jit
from _rdnasim.jit.records import Record


class Workgroup(Record):
    started: int
    lds_half: int  # of its WGP, in WGP mode
    members: int
    live: int  # a wave that has ended no longer counts at a barrier
    arrived: int
    passed: int  # barriers so far
    released: int  # when the latest one lets its waves go
    stranded: int  # a bit for each member to which a refill brought no step


class BarrierTicket(Record):
    signalled: int  # the number of the last barrier at which the wave arrived, from 1
    waiting: bool


@jit
def arrive(group: Workgroup, ticket: BarrierTicket) -> None:
    group.arrived += 1
    ticket.signalled = group.passed + 1


@jit
def leave(group: Workgroup, ticket: BarrierTicket) -> None:
    group.live -= 1
    group.arrived -= ticket.signalled > group.passed


@jit
def release_if_complete(group: Workgroup, released: int) -> bool:
    if group.arrived == 0 or group.arrived < group.live:
        return False
    group.arrived, group.released = 0, released
    group.passed += 1
    return True
