"""The gates through which a SIMD's waves issue, and the clauses that keep one for a wave."""

from typing import Annotated, TypeAlias

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import jit
from _rdnasim.jit.records import Array, Ints, Record
from emu.timing.constants import NOBODY, SLOTS
from emu.timing.core.operations import Gate


class GateState(Record):
    opens: int  # the unit behind it sets this
    grace: int  # a cycle in which it lets one more through, before it sees that it is shut
    last_issue: int
    issued: int  # so far
    owner: int  # the slot whose clause holds it, or NOBODY


Gates: TypeAlias = Array[GateState]  # by Gate


class Contest(Record):
    """What the arbiter sees of a SIMD."""

    next: int  # the first cycle in which something may issue
    waves: int
    unsorted: bool  # a wave has ended or changed its priority
    order: Annotated[NDArray[np.int8], SLOTS]  # the slots in use, by priority and then by age
    occupants: Annotated[NDArray[np.int32], SLOTS]  # by slot, an index among all waves, or NOBODY
    wanted: Annotated[NDArray[np.int8], SLOTS]  # by slot, the Gate
    ready: Annotated[Ints, SLOTS]  # by slot; NEVER while the wave is parked
    gates: Annotated[Gates, len(Gate)]


class Clause(Record):
    left: int  # instructions
    port: int  # that it holds, or NOBODY


@jit
def port_of(gate: int) -> int:
    return Gate.VALU.value if gate == Gate.TRANSCENDENTAL.value else gate


@jit
def is_open(gates: Gates, gate: int, slot: int, now: int) -> bool:
    owner, state = gates[port_of(gate)].owner, gates[gate]
    if owner != NOBODY and owner != slot:
        return False
    return state.opens <= now or (state.grace == now and state.last_issue < now)


@jit
def clause_length(immediate: int) -> int:
    return (immediate & 0x3F) + 1


@jit
def follow_clause(gates: Gates, clause: Clause, slot: int, gate: int) -> None:
    """From a clause's first issue to its last, no other wave may use its port. Anything of another kind breaks it."""
    port = port_of(gate)
    clause.left -= 1
    if gate == Gate.NONE.value or gate >= Gate.BRANCH.value or (clause.port != NOBODY and clause.port != port):
        clause.left = 0
    if clause.left:
        gates[port].owner, clause.port = slot, port
    else:
        leave_clause(gates, clause)


@jit
def leave_clause(gates: Gates, clause: Clause) -> None:
    if clause.port != NOBODY:
        gates[clause.port].owner = NOBODY
    clause.left, clause.port = 0, NOBODY
