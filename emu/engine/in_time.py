"""Which instructions a timed run executes only when the timing model reaches them.

Those are the ones whose result depends on when they run: clock reads, polled loads and atomics that return. The writes
that they could see must then not run ahead either.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from emu.semantics.special_registers import reads_a_clock
from isa.instruction import EXEC_HI, EXEC_LO, Instruction
from isa.kernel import Kernel, Program, own_code
from isa.per_kernel import once_per_kernel

_GLOBAL, _LDS = 1, 2
_MEMORIES = {"ds": _LDS, "flat": _GLOBAL | _LDS, "scratch": 0}  # by a mnemonic's first word; the others are global
_LONGEST_POLL = 32  # instructions in the loop


@once_per_kernel
def in_time_instructions(kernel: Kernel) -> NDArray[np.bool_]:
    """A flag for each instruction of the program."""
    instructions, polls = kernel.program.instructions, _polled_loads(kernel.program)
    chosen, watched = np.array([reads_a_clock(each) for each in instructions], np.bool_), 0
    for index in _reachable(kernel):
        instruction = instructions[index]
        if (index in polls or _sees_other_waves(instruction)) and (memories := _memories(instruction)):
            chosen[index], watched = True, watched | memories
    for index, instruction in enumerate(instructions if watched else ()):
        chosen[index] |= bool(instruction.opcode.traits & {"store", "atomic"} and _memories(instruction) & watched)
    return chosen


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


def _memories(instruction: Instruction) -> int:
    return _MEMORIES.get(instruction.opcode.name.partition("_")[0], _GLOBAL)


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
