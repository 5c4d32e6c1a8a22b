"""Describing many instructions at once, where they differ only in their offsets and their VGPRs' numbers.

A description has no offset, and only lists the numbers. So it is a linear function of them, which a few samples settle.
That fails where two sources overlap or a register lies past the allocation, and those are described one by one.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.garbage import no_collection
from isa.instruction import OFFSETS, Instruction, Operand, Space, operands_of
from isa.sources import VGPR_COUNT

Describe = Callable[[Instruction, int], tuple[Any, ...]]  # from an instruction and the VGPRs allocated

_FEWEST = 16  # in a group that is worth its samples
_APART = 20  # the samples' operands, of which none is as wide


@no_collection()
def describe_all(table: Any, instructions: Sequence[Instruction], describe: Describe, allocated: int) -> None:
    """Fill a row of `table` for each instruction."""
    others: list[int] = []
    for members in _groups(instructions):
        if len(members) >= _FEWEST:
            members = _describe_group(table, instructions, members, describe, allocated)
        others += members
    distinct = {instructions[index].code: instructions[index] for index in others}
    rows = np.array([describe(each, allocated) for each in distinct.values()], table.dtype)
    row_of = {code: row for row, code in enumerate(distinct)}
    table[others] = rows[[row_of[instructions[index].code] for index in others]]


def _groups(instructions: Sequence[Instruction]) -> Iterator[list[int]]:
    groups: defaultdict[Hashable, list[int]] = defaultdict(list)
    vgpr = Space.VGPR
    for index, each in enumerate(instructions):
        # The decoder shares equal opcodes and operands, and their identity is the quickest thing to compare.
        operands = [(o.high, o.neg, o.abs) if o.space is vgpr else id(o) for o in operands_of(each)]
        second = each.dual and id(each.dual.opcode)
        modifiers = each.modifiers and [item for item in each.modifiers.items() if item[0] not in OFFSETS]
        groups[id(each.opcode), second, *operands, *modifiers].append(index)
    return iter(groups.values())


def _describe_group(
    table: Any, instructions: Sequence[Instruction], members: list[int], describe: Describe, allocated: int
) -> list[int]:
    """Gives the members that are left."""
    model, vgpr = instructions[members[0]], Space.VGPR
    vgprs = [operand for operand in operands_of(model) if operand.space is vgpr]
    flat = [o.index for index in members for o in operands_of(instructions[index]) if o.space is vgpr]
    numbers = np.array(flat, np.int64).reshape(len(members), len(vgprs))
    is_linear = _are_linear(numbers, vgprs, allocated)
    origin = _APART * np.arange(len(vgprs))
    points = origin, *(origin + step for step in np.eye(len(vgprs), dtype=np.int64))
    samples = np.array([describe(_renumbered(model, iter(at.tolist())), VGPR_COUNT) for at in points], table.dtype)
    rows = np.repeat(samples[:1], is_linear.sum())
    for name in table.dtype.names if vgprs else ():
        if (samples[name] != samples[name][0]).any():
            rows[name] += np.tensordot(numbers[is_linear] - origin, samples[name][1:] - samples[name][0], 1)
    table[np.compress(is_linear, members)] = rows
    return list(np.compress(~is_linear, members))


def _are_linear(numbers: NDArray[np.int64], vgprs: list[Operand], allocated: int) -> Any:
    ends = numbers + [operand.dwords for operand in vgprs]
    fits = (ends <= allocated).all(axis=1)
    for a, b in combinations((place for place, operand in enumerate(vgprs) if operand.read), 2):
        fits &= (ends[:, a] <= numbers[:, b]) | (ends[:, b] <= numbers[:, a])
    return fits


def _renumbered(instruction: Instruction, numbers: Iterator[int]) -> Instruction:
    operands = [replace(o, index=next(numbers)) if o.space is Space.VGPR else o for o in instruction.operands]
    dual = instruction.dual and _renumbered(instruction.dual, numbers)
    return replace(instruction, operands=tuple(operands), dual=dual)
