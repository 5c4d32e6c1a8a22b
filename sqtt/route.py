"""A program, reduced to what following a wave through it takes."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isa.classes import VECTOR_ALUS, TokenKind, class_of, token_of
from isa.instruction import Instruction
from isa.kernel import Program
from sqtt.layout import Kind

NONE = -1

# An instruction, as far as following a wave goes. `accepts` is a set of the bits below; a hint has none.
WAYPOINT = np.dtype([("address", np.int64), ("next", np.int32), ("target", np.int32), ("accepts", np.int64)])
ACCEPTS_BRANCH, ACCEPTS_INST, ACCEPTS_VALUINST, ACCEPTS_IMMEDIATE = 1, 2, 4, 8
ACCEPTS_END, ACCEPTS_NEW_PC, ACCEPTS_TRAP = 16, 32, 64

_KIND_OF = {TokenKind.IMMEDIATE: Kind.IMMEDIATE, TokenKind.VALUINST: Kind.VALUINST, TokenKind.INST: Kind.INST}


class Route(NamedTuple):
    waypoints: NDArray[Any]
    entry: int
    load_base: int


NO_ROUTE = Route(np.zeros(0, WAYPOINT), NONE, 0)


def route_of(program: Program, load_base: int, excluded: Collection[Kind], shows_barrier_waits: bool) -> Route:
    """`excluded` are the kinds of token that the hardware was told to leave out."""
    rows = []
    for instruction in program.instructions:
        address = instruction.branch_target
        target = NONE if address is None else program.index_at.get(address, NONE)
        following = program.index_at.get(instruction.address + instruction.size, NONE)
        accepts = _accepts(instruction, excluded, shows_barrier_waits)
        rows.append(
            (instruction.address, target if "call" in instruction.opcode.traits else following, target, accepts)
        )
    return Route(np.array(rows, WAYPOINT), program.entry, load_base)


def _accepts(instruction: Instruction, excluded: Collection[Kind], shows_barrier_waits: bool) -> int:
    """Wider than the class table, so that a card which disagrees with the table can still be followed."""
    family, token = class_of(instruction), token_of(instruction).kind
    if family.name == "end":
        return ACCEPTS_END
    if family.name == "barrier_wait" and shows_barrier_waits:
        token = TokenKind.IMMEDIATE
    if token is TokenKind.NONE or _KIND_OF[token] in excluded:
        return 0
    if family.name == "branch":
        return ACCEPTS_BRANCH
    if family.name == "jump":
        return ACCEPTS_BRANCH | ACCEPTS_INST | ACCEPTS_NEW_PC
    if family.name == "trap":
        return ACCEPTS_TRAP | ACCEPTS_INST | ACCEPTS_IMMEDIATE
    return ACCEPTS_INST | ACCEPTS_IMMEDIATE | (ACCEPTS_VALUINST if family.unit in VECTOR_ALUS else 0)
