"""The gates through which a SIMD's waves issue, and the clauses that keep one for a wave."""

from typing import TypeAlias

from _rdnasim.jit import jit
from _rdnasim.jit.records import Array, Int8, Record
from emu.timing.constants import NOBODY
from emu.timing.core.operations import Gate


class GateState(Record):
    opens: int  # the unit behind it sets this
    grace: int  # a cycle in which it lets one more through, before it sees that it is shut
    last_issue: int
    issued: int  # so far
    owner: int  # the slot whose clause holds it, or NOBODY


Gates: TypeAlias = Array[GateState]  # by Gate


class Clause(Record):
    left: Int8  # instructions
    port: Int8  # that it holds, or NOBODY


@jit
def port_of(gate: int) -> int:
    return Gate.VALU.value if gate == Gate.TRANSCENDENTAL.value else gate


@jit
def is_open(gate: GateState, now: int) -> bool:
    return gate.opens <= now or (gate.grace == now and gate.last_issue < now)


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
