"""What an instruction's cache bits say about the waves with which it agrees on memory."""

from collections.abc import Sequence
from enum import IntEnum

from isa import Instruction
from isa.classes import Counter, Unit, class_of, waits_of

_RELEASE_REACH = 12  # instructions between a release's wait and its store


class Scope(IntEnum):
    """Numbered as in RDNA4's `scope`, where the second is called SE."""

    CU = 0  # which has an L0 cache of its own
    WGP = 1
    DEVICE = 2


def scope_of(instruction: Instruction) -> Scope:
    """On RDNA3 all writes go through to L2, and `glc` makes a load miss every cache before it."""
    if instruction.target.generation == 12:
        return Scope(min(instruction.modifiers.get("scope", 0), Scope.DEVICE))
    is_cached = "load" in instruction.opcode.traits and "glc" not in instruction.modifiers
    return Scope.CU if is_cached else Scope.DEVICE


def invalidates_l0(instruction: Instruction) -> bool:
    name = instruction.opcode.name
    return name in ("buffer_gl0_inv", "s_dcache_inv") or (_is_global_inv(name) and scope_of(instruction) >= Scope.WGP)


def invalidates_l1(instruction: Instruction) -> bool:
    name = instruction.opcode.name
    return name in ("buffer_gl1_inv", "s_gl1_inv") or (_is_global_inv(name) and scope_of(instruction) >= Scope.DEVICE)


def _is_global_inv(name: str) -> bool:
    return name in ("global_inv", "global_wbinv")


def scope_in_loop(load: Instruction, loop: Sequence[Instruction]) -> Scope:
    """A poll need not bypass the caches that its loop invalidates."""
    if not any(map(invalidates_l0, loop)):
        return scope_of(load)
    return max(scope_of(load), Scope.DEVICE if any(map(invalidates_l1, loop)) else Scope.WGP)


def looks_atomic(instructions: Sequence[Instruction], index: int) -> bool:
    """Whether a store has the marks of an atomic or volatile one: a scope, a cache bit, or a release's wait."""
    modifiers = instructions[index].modifiers
    if "scope" in modifiers or ("slc" not in modifiers and ("dlc" in modifiers or "glc" in modifiers)):
        return True
    for earlier in reversed(instructions[max(index - _RELEASE_REACH, 0) : index]):
        if waits_of(earlier).get(Counter.STORE) == 0:
            return True
        if class_of(earlier).unit in (Unit.VMEM, Unit.MESSAGE):
            break
    return False
