"""Which instructions a timed run executes only when the timing model reaches them.

Those are the ones whose result depends on when they run: clock reads, polled loads and atomics that return. The writes
that they could see must then not run ahead either.
"""

from collections.abc import Sequence
from enum import Flag, auto
from functools import reduce
from operator import or_

import numpy as np
from numpy.typing import NDArray

from emu.semantics.special_registers import reads_a_clock
from isa.instruction import EXEC_HI, EXEC_LO, Instruction
from isa.kernel import Kernel, Program, own_code
from isa.per_kernel import once_per_kernel


class MemoryKind(Flag):
    GLOBAL = auto()
    LDS = auto()
    SCRATCH = auto()


_MEMORIES = {"ds": MemoryKind.LDS, "flat": MemoryKind.GLOBAL | MemoryKind.LDS, "scratch": MemoryKind.SCRATCH}
_LONGEST_POLL = 32  # instructions in the loop


@once_per_kernel
def in_time_instructions(kernel: Kernel) -> NDArray[np.bool_]:
    """A flag for each instruction of the program."""
    instructions, watchers = kernel.program.instructions, watchers_of(kernel)
    chosen = np.array([reads_a_clock(each) for each in instructions], np.bool_)
    if watchers:
        watched = reduce(or_, (memory_of(instructions[index]) for index in watchers))
        chosen |= [writes_memory(each) and bool(memory_of(each) & watched) for each in instructions]
        chosen[list(watchers)] = True
    return chosen


@once_per_kernel
def watchers_of(kernel: Kernel) -> frozenset[int]:
    """The polled loads and returning atomics, through which a wave sees what others do while it runs."""
    instructions, polls = kernel.program.instructions, _polled_loads(kernel.program)
    found = (index for index in _reachable(kernel) if index in polls or _sees_other_waves(instructions[index]))
    return frozenset(index for index in found if memory_of(instructions[index]) != MemoryKind.SCRATCH)


def memory_of(access: Instruction) -> MemoryKind:
    return _MEMORIES.get(access.opcode.name.partition("_")[0], MemoryKind.GLOBAL)


def writes_memory(instruction: Instruction) -> bool:
    return not instruction.opcode.traits.isdisjoint({"store", "atomic"})


def _reachable(kernel: Kernel) -> Sequence[int]:
    """The functions beside a kernel count only if it can call them."""
    instructions, addresses = kernel.program.instructions, own_code(kernel)
    own = [index for index, each in enumerate(instructions) if each.address in addresses]
    leaves = any(_may_leave(instructions[index], addresses) for index in own)
    return range(len(instructions)) if leaves else own


def _may_leave(instruction: Instruction, addresses: range) -> bool:
    if instruction.branch_target is None:
        return not instruction.opcode.traits.isdisjoint({"jump", "call"})
    return instruction.branch_target not in addresses


def _sees_other_waves(instruction: Instruction) -> bool:
    """An atomic that returns, or a load that asks to pass the nearest cache, as atomic and volatile ones do."""
    if "atomic" in instruction.opcode.traits:
        return any(operand.written for operand in instruction.operands)
    return "load" in instruction.opcode.traits and ("glc" in instruction.modifiers or "scope" in instruction.modifiers)


def _polled_loads(program: Program) -> set[int]:
    """Within a workgroup, and in LDS, an atomic load is a plain one. Only the loop round it gives it away."""
    instructions, polls = program.instructions, set()
    for end, branch in enumerate(instructions):
        if not branch.opcode.traits.isdisjoint({"jump", "conditional"}):
            start = program.index_at.get(-1 if branch.branch_target is None else branch.branch_target, end)
            if 0 < end - start < _LONGEST_POLL:
                loop = instructions[start : end + 1]
                polls |= {start + place for place in range(len(loop)) if _polls(loop, place)}
    return polls


def _polls(loop: Sequence[Instruction], place: int) -> bool:
    """The instruction there loads from an address that the loop does not step, and the value reaches a branch."""
    load = loop[place]
    if "load" not in load.opcode.traits:
        return False
    address = load.reads - {EXEC_LO, EXEC_HI}
    if any(address & each.writes for each in loop if not each.opcode.name.startswith(("v_mov", "s_mov"))):
        return False
    dependent = load.writes
    for each in (*loop[place + 1 :], *loop[:place]):
        if dependent.isdisjoint(each.reads):
            dependent -= each.writes
        elif "conditional" in each.opcode.traits:
            return True
        else:
            dependent |= each.writes
    return False
