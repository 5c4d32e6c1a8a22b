"""What steers a kernel's branches, and so what a few workgroups can tell of the others.

Values are followed through registers, LDS and scratch, over every way through the code. EXEC counts only at a branch:
switching lanes off can shorten a loop, but not lengthen it.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emu.engine.in_time import MemoryKind, in_time_instructions, memory_of, watchers_of, writes_memory
from emu.engine.start import group_id_sgprs
from isa import Kernel
from isa.analysis.flow import control_flow, loops, successors
from isa.instruction import EXEC_HI, EXEC_LO, VGPR0, Instruction, Space
from isa.per_kernel import once_per_kernel

_EXEC = frozenset({EXEC_LO, EXEC_HI})
_STAND_INS = {MemoryKind.LDS: -1, MemoryKind.SCRATCH: -2}  # each as one more register


@dataclass(frozen=True)
class Steering:
    """The branches that depend on some kind of value. Instructions are named by their index in the program."""

    branches: frozenset[int]
    decides_a_loop: bool  # one of them leaves a loop, or a call goes to code that was not followed
    decides_an_address: bool  # of a global load or atomic


def waits_for_others(kernel: Kernel) -> bool:
    """Whether a loop goes by what other workgroups do meanwhile, as with a lock, a grid barrier or a queue of work."""
    instructions = kernel.program.instructions
    watchers = {index for index in watchers_of(kernel) if MemoryKind.GLOBAL in memory_of(instructions[index])}
    return bool(watchers) and _follow(kernel, (), watchers.__contains__).decides_a_loop


@once_per_kernel
def steering_by_workgroup(kernel: Kernel) -> Steering:
    """With no such branch, all workgroups take the same path. Data counts if its address depends on the workgroup."""
    in_time, instructions = in_time_instructions(kernel), kernel.program.instructions
    return _follow(
        kernel,
        group_id_sgprs(kernel)[0],
        lambda index: bool(in_time[index]) or instructions[index].opcode.name == "s_getreg_b32",
    )


@once_per_kernel
def steering_by_data(kernel: Kernel) -> Steering:
    """By what vector loads bring from global memory."""
    instructions = kernel.program.instructions
    return _follow(
        kernel, (), lambda index: _reads_global(instructions[index]) and EXEC_LO in instructions[index].reads
    )


def waiting_loops(kernel: Kernel) -> NDArray[np.bool_]:
    """A flag for each instruction: whether it is in an innermost loop that watches other waves."""
    flags, loops = np.zeros(len(kernel.program.instructions), np.bool_), _loops_of(kernel)
    for loop in loops:
        flags[list(loop)] |= bool(loop & watchers_of(kernel)) and not any(inner < loop for inner in loops)
    return flags


def may_hide_long_groups(kernel: Kernel, hits: NDArray[Any]) -> bool:
    """Whether workgroups could take much longer than those that executed each instruction so often."""
    steering, program = steering_by_workgroup(kernel), kernel.program
    if steering.decides_a_loop:
        return True
    for branch in steering.branches:
        unseen: set[int] = set()
        ahead = [branch] if hits[branch] else []
        while ahead:
            fresh = [index for index in successors(program, ahead.pop()) if not hits[index] and index not in unseen]
            unseen.update(fresh)
            ahead += fresh
        if unseen and (len(unseen) * hits[branch] > hits.sum() or any(loop <= unseen for loop in _loops_of(kernel))):
            return True
    return False


@once_per_kernel
def _loops_of(kernel: Kernel) -> list[frozenset[int]]:
    return [loop.instructions for loop in loops(control_flow(kernel.program))]


def _follow(kernel: Kernel, given: Collection[int], is_source: Callable[[int], bool]) -> Steering:
    """From the registers that are `given` at the start, and from the results of the sources.

    Compilers leave a loop by setting a flag on one side of a branch and testing it later, so such flags count too.
    """
    direct, instructions = _follow_values(kernel, given, is_source), kernel.program.instructions
    steered = {index for loop in _loops_of(kernel) if loop & direct.branches for index in loop}
    flags = {index for index in steered if _sets_a_flag(instructions[index])}
    return _follow_values(kernel, given, lambda index: index in flags or is_source(index)) if flags else direct


def _sets_a_flag(instruction: Instruction) -> bool:
    source = instruction.operand("src0") if instruction.opcode.name in ("s_mov_b32", "s_mov_b64") else None
    return source is not None and source.space is Space.CONSTANT and ~source.value & 0xFFFFFFFF == 0


def _follow_values(kernel: Kernel, given: Collection[int], is_source: Callable[[int], bool]) -> Steering:
    program, branches, calls, addresses = kernel.program, set(), False, False
    graph = control_flow(program)
    on_entry, waiting = {program.entry: frozenset(given)}, {program.entry}
    while waiting:
        waiting.remove(block := min(waiting))
        marked = set(on_entry[block])
        for index in graph.nodes[block]["instructions"]:
            instruction = program.instructions[index]
            calls |= "call" in instruction.opcode.traits
            if "conditional" in instruction.opcode.traits and not marked.isdisjoint(instruction.reads):
                branches.add(index)
            addresses |= _reads_global(instruction) and not marked.isdisjoint(_address_registers(instruction))
            _pass_on(instruction, marked, is_source(index))
        for following in graph.successors(block):
            if following not in on_entry or not marked <= on_entry[following]:
                on_entry[following] = on_entry.get(following, frozenset()) | marked
                waiting.add(following)
    leaves = (not loop.issuperset(successors(program, each)) for loop in _loops_of(kernel) for each in branches & loop)
    return Steering(frozenset(branches), calls or any(leaves), addresses)


def _reads_global(instruction: Instruction) -> bool:
    return not instruction.opcode.traits.isdisjoint({"load", "atomic"}) and MemoryKind.GLOBAL in memory_of(instruction)


def _address_registers(access: Instruction) -> list[int]:
    parts = (each for each in access.operands if each.role in ("addr", "saddr", "soffset"))
    return [each.index + VGPR0 * (each.space is Space.VGPR) for each in parts if each.space in (Space.VGPR, Space.SGPR)]


def _pass_on(instruction: Instruction, marked: set[int], is_source: bool) -> None:
    is_access = writes_memory(instruction) or "load" in instruction.opcode.traits
    places = {number for kind, number in _STAND_INS.items() if is_access and kind in memory_of(instruction)}
    from_registers = not marked.isdisjoint(instruction.reads - _EXEC)
    if is_source or from_registers or not marked.isdisjoint(places):
        marked |= instruction.writes
    else:
        marked -= instruction.writes
    if from_registers and writes_memory(instruction):
        marked |= places
