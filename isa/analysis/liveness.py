"""Which VGPRs hold a value that is still to be read."""

from collections.abc import Callable, Iterable, Sequence

from isa.analysis.flow import successors
from isa.instruction import VGPR0, Instruction, Space
from isa.kernel import Program


def live_vgprs(program: Program) -> list[frozenset[int]]:
    """For each instruction, the VGPRs that are in use while it runs: those that it writes, and those still needed.

    A write is taken to replace all the lanes, and a call to read nothing.
    """
    return list(map(_members, _live_masks(program)))


def live_vgpr_counts(program: Program) -> list[int]:
    return [mask.bit_count() for mask in _live_masks(program)]


def _live_masks(program: Program) -> list[int]:
    instructions = program.instructions
    following = [successors(program, index) for index in range(len(instructions))]
    preceding: list[list[int]] = [[] for _ in instructions]
    for index, targets in enumerate(following):
        for target in targets:
            preceding[target].append(index)
    reads = [_mask(instruction.reads) for instruction in instructions]
    writes = [_mask(instruction.writes) for instruction in instructions]
    replaced = [written & ~_kept(each) for written, each in zip(writes, instructions, strict=True)]
    needed = _solve(following, preceding, lambda index, after: reads[index] | after & ~replaced[index], backwards=True)
    # A register of which only a half is ever written would otherwise count from the start of the program.
    filled = _solve(preceding, following, lambda index, before: before | reads[index] | writes[index], backwards=False)
    arrives = 1  # v0, with the thread ids
    return [need & (fill | arrives) | write for need, fill, write in zip(needed, filled, writes, strict=True)]


def _solve(
    sources: Sequence[Sequence[int]],
    users: Sequence[Sequence[int]],
    step: Callable[[int, int], int],
    *,
    backwards: bool,
) -> list[int]:
    """The least sets for which each is `step` of the union of its sources."""
    sets = [0] * len(sources)
    pending = dict.fromkeys(range(len(sets))[:: 1 if backwards else -1])
    while pending:
        index, union = pending.popitem()[0], 0
        for source in sources[index]:
            union |= sets[source]
        if (updated := step(index, union)) != sets[index]:
            sets[index] = updated
            pending |= dict.fromkeys(users[index])
    return sets


def _kept(instruction: Instruction) -> int:
    partly = (each for each in instruction.operands if each.partial and each.space is Space.VGPR)
    return sum((1 << each.dwords) - 1 << each.index for each in {each.index: each for each in partly}.values())


def _mask(registers: Iterable[int]) -> int:
    return sum(1 << register - VGPR0 for register in registers if register >= VGPR0)


def _members(mask: int) -> frozenset[int]:
    return frozenset(bit for bit in range(mask.bit_length()) if mask >> bit & 1)
