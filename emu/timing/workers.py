"""Host threads that take the WGPs' turns between them, with the result that one thread would have.

A WGP's own work needs nothing from the others, so several turns can be under way at once. But before a turn touches
what WGPs share (the caches, the path source, the trace), it waits until all turns that come before it are over.
"""

import ctypes
from functools import cache
from typing import Annotated, NamedTuple

from _rdnasim.jit import call_native, jit, read_shared, write_shared
from _rdnasim.jit.records import Array, Ints, Record

_SPINS = 256  # before the thread offers its core to another


class Worker(Record):
    number: int  # worker 0 also does what comes between two rounds of turns
    rounds: int  # that it has finished
    wgp: int  # whose turn it is taking; past the last between two rounds
    is_first: bool  # all earlier turns are over
    requests: int  # a bit for each Request
    starved: int  # how many of `Model.starved` count
    is_refilled: bool  # Python has been asked to refill the last of them
    apart: Annotated[Ints, 8]  # from another worker's record, in the host's caches


class Position(Record):
    """How far a worker has come. All turns, and the times between rounds, are numbered in their order."""

    turn: int
    apart: Annotated[Ints, 15]


class Crew(NamedTuple):
    """As one of them sees it."""

    own: Array[Worker]
    positions: Array[Position]  # by worker
    yield_core: int  # the address of a C function


_POSITION_BYTES = Position.dtype.itemsize


@cache
def address_of_yield() -> int:
    return ctypes.cast(ctypes.CDLL(None).sched_yield, ctypes.c_void_p).value or 0


@jit
def move_to(crew: Crew, turn: int) -> None:
    worker = crew.own[0]
    worker.is_first = len(crew.positions) == 1
    write_shared(crew.positions.ctypes.data + worker.number * _POSITION_BYTES, turn)


@jit
def await_worker(crew: Crew, number: int, turn: int) -> None:
    """Until that worker is past the turn."""
    spins = 0
    while read_shared(crew.positions.ctypes.data + number * _POSITION_BYTES) <= turn:
        spins += 1
        if spins % _SPINS == 0:
            call_native(crew.yield_core, 0, 0)


@jit
def await_earlier_turns(crew: Crew) -> None:
    worker = crew.own[0]
    if not worker.is_first:
        for number in range(len(crew.positions)):
            if number != worker.number:
                await_worker(crew, number, crew.positions[worker.number].turn)
        worker.is_first = True
