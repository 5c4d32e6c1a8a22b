"""A kernel's instructions as the model sees them: one record each, worked out once."""

from enum import IntEnum
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit.records import Array, Int8, Int16, Int32, Record, UInt8
from emu.timing.chips.cores import Chip, Pipe
from emu.timing.core.alike import describe_all
from emu.timing.core.hazards import awaited_hazards, raised_hazards
from emu.timing.memory.policy import policy_of
from isa.classes import (
    VECTOR_ALUS,
    Counter,
    TokenKind,
    Unit,
    class_of,
    counters_of,
    immediate_of,
    is_skippable,
    is_workgroup_barrier,
    token_of,
    transfers_of,
    waits_of,
)
from isa.instruction import EXEC_HI, NULL, SCC, Instruction, Operand, Space, operands_of
from isa.kernel import Kernel, allocated_vgprs
from isa.per_kernel import once_per_kernel

FETCH_LINE = 64
SCALAR_REGISTERS = 129  # SCC is the last
NO_LIMIT = 127
_MOST_SOURCES, _MOST_RESULTS = 12, 8


class Gate(IntEnum):
    """What an instruction needs of its SIMD to issue. Each gate lets one through a cycle, but NONE any number."""

    NONE = 0
    VALU = 1
    TRANSCENDENTAL = 2  # and VALU
    SCALAR = 3
    MEMORY = 4
    BRANCH = 5
    MESSAGE = 6


class Action(IntEnum):
    """What the sequencer itself does for an instruction."""

    NOTHING = 0
    DELAY = 1
    WAIT = 2
    NOP = 3
    SLEEP = 4
    CLAUSE = 5
    PRIORITY = 6
    BARRIER = 7
    BARRIER_SIGNAL = 8
    BARRIER_WAIT = 9
    JUMP = 10
    END = 11
    FETCH_DISTANCE = 12
    ALU_WAIT = 13
    MARK = 14
    MARK_SHORT = 15


_ACTIONS = {
    "delay": Action.DELAY,
    "alu_wait": Action.ALU_WAIT,
    "wait": Action.WAIT,
    "register_wait": Action.WAIT,
    "nop": Action.NOP,
    "sleep": Action.SLEEP,
    "clause": Action.CLAUSE,
    "priority": Action.PRIORITY,
    "barrier": Action.BARRIER,
    "barrier_signal": Action.BARRIER_SIGNAL,
    "barrier_wait": Action.BARRIER_WAIT,
    "jump": Action.JUMP,
    "end": Action.END,
    "fetch_distance": Action.FETCH_DISTANCE,
}
_MARKS = {"s_ttracedata": Action.MARK, "s_ttracedata_imm": Action.MARK_SHORT}
_GATES = {
    **dict.fromkeys(VECTOR_ALUS, Gate.VALU),
    Unit.SEQUENCER: Gate.SCALAR,  # a wait whose limit is in an SGPR
    Unit.SALU: Gate.SCALAR,
    Unit.SMEM: Gate.SCALAR,
    Unit.LDS: Gate.MEMORY,
    Unit.VMEM: Gate.MEMORY,
    Unit.BRANCH: Gate.BRANCH,
    Unit.MESSAGE: Gate.MESSAGE,
    Unit.EXPORT: Gate.MESSAGE,
}


class Operation(Record):
    address: int
    first_line: Int32
    last_line: Int32
    following_line: Int32  # where the next instruction starts
    awaits: Int32  # a bit for each Hazard
    raises: Int32
    immediate: Int32
    op: Int16  # INST's, or -1
    unit: Int8
    gate: Int8
    action: Int8
    has_token: bool
    skippable: bool
    halves: Int8
    # Its Pipe.
    latency: Int16
    busy: Int16
    port: Int16
    token: Int16
    transcendental: Int16
    transfers: Int16  # VGPRs that a memory instruction sends
    lane_bytes: Int16  # that it reads or writes
    is_store: bool  # it returns nothing
    writes_memory: bool
    is_sample: bool
    has_six_operands: bool  # a wave64 instruction of one pass whose three sources are different VGPRs
    policy: Int16  # a bit for each Policy
    counters: Annotated[NDArray[np.int8], 2]  # or -1
    limited: UInt8  # a bit for each Counter that it waits for
    limits: Annotated[NDArray[np.int8], len(Counter)]
    # Lists of registers end in -1. VGPR sources stand in the order of their lookup.
    sources: Annotated[NDArray[np.int16], _MOST_SOURCES + 1]
    matrices: Annotated[NDArray[np.int16], 3, 2]  # a WMMA's sources, as ranges of VGPRs
    results: Annotated[NDArray[np.int16], _MOST_RESULTS + 1]
    scalar_sources: Annotated[NDArray[np.int16], _MOST_SOURCES + 1]
    scalar_results: Annotated[NDArray[np.int16], 6]
    reads_sgprs: bool
    compares: bool


@once_per_kernel
def operations_of(kernel: Kernel, chip: Chip) -> Array[Operation]:
    def row(instruction: Instruction, allocated: int) -> tuple[Any, ...]:
        return 0, 0, 0, 0, *_describe(instruction, chip, allocated)  # its address and its lines come later

    instructions = kernel.program.instructions
    table = Operation.array(len(instructions))
    describe_all(table, instructions, row, allocated_vgprs(kernel))
    table["address"] = addresses = np.array([each.address for each in instructions], np.int64)
    ends = addresses + [each.size for each in instructions]
    table["first_line"], table["last_line"] = addresses // FETCH_LINE, (ends - 1) // FETCH_LINE
    table["following_line"] = ends // FETCH_LINE
    # A message is checked while it is still behind a nop, so it is the nop that shows the wait.
    leads = np.flatnonzero((table["action"][:-1] == Action.NOP) & (table["gate"][1:] == Gate.MESSAGE))
    table["awaits"][leads] |= table["awaits"][leads + 1]
    return table


def _describe(instruction: Instruction, chip: Chip, allocated: int) -> tuple[Any, ...]:
    kind, token, limits = class_of(instruction), token_of(instruction), waits_of(instruction)
    issues = token.kind in (TokenKind.VALUINST, TokenKind.INST)
    gate = _GATES[kind.unit] if issues else Gate.NONE
    pipe = chip.pipes[kind.name].value if gate in (Gate.VALU, Gate.SCALAR) or kind.name == "jump" else Pipe(0)
    action = _ACTIONS.get(kind.name) or _MARKS.get(instruction.opcode.name, Action.NOTHING)
    if action in (Action.BARRIER_SIGNAL, Action.BARRIER_WAIT) and not is_workgroup_barrier(instruction):
        action = Action.NOTHING
    two_halves = instruction.wave_size == 64 and kind.name not in ("valu_dual", "valu_unmasked")
    moved = [operand for operand in instruction.operands if operand.role in ("dst", "data", "data1")]
    written = [operand for operand in _vector_operands(instruction) if operand.written]
    results = [register for each in written for register in range(each.index, min(each.index + each.dwords, allocated))]
    sources = _vector_sources(instruction) if gate is Gate.VALU else _sent(instruction) if gate is Gate.MEMORY else []
    scalar_sources = _scalar_sources(instruction)
    return (
        awaited_hazards(instruction),
        raised_hazards(instruction),
        immediate_of(instruction) if kind.unit is Unit.SEQUENCER and instruction.opcode.encoding == "SOPP" else 0,
        token.op,
        kind.unit,
        Gate.TRANSCENDENTAL if pipe.transcendental or kind.unit is Unit.WMMA else gate,
        action,
        token.kind is not TokenKind.NONE,
        is_skippable(instruction),
        2 if two_halves and kind.unit is not Unit.WMMA else 1,
        *pipe,
        transfers_of(instruction),
        4 * max(sum(operand.dwords for operand in moved if operand.written is way) for way in (False, True)),
        instruction.operand("dst") is None,
        not instruction.opcode.traits.isdisjoint({"store", "atomic"}),
        kind.name == "image_sample",
        instruction.wave_size == 64
        and not two_halves
        and len({each.index for each in sources if not each.written}) == 3,
        policy_of(instruction),
        _ended(list(counters_of(instruction)), 2),
        sum(1 << counter for counter in Counter if counter in limits or action is Action.END),
        [limits.get(counter, NO_LIMIT) for counter in Counter],
        _ended(_registers(sources, allocated)[:_MOST_SOURCES] if kind.unit is not Unit.WMMA else [], _MOST_SOURCES + 1),
        _ranges(sources if kind.unit is Unit.WMMA else [], allocated),
        _ended(results[:_MOST_RESULTS], _MOST_RESULTS + 1),
        _ended(scalar_sources[:_MOST_SOURCES], _MOST_SOURCES + 1),
        _ended(_scalars(instruction.writes)[:5], 6),
        any(operand.space is Space.SGPR and operand.read for operand in operands_of(instruction)),
        instruction.opcode.encoding == "SOPC",
    )


def _ended(items: list[int], length: int) -> list[int]:
    return items + [-1] * (length - len(items))


def _vector_operands(instruction: Instruction) -> list[Operand]:
    return [operand for operand in operands_of(instruction) if operand.space is Space.VGPR]


def _vector_sources(instruction: Instruction) -> list[Operand]:
    read = [operand for operand in _vector_operands(instruction) if operand.read]
    return sorted(read, key=lambda operand: "src2" if operand.role == "dst" else operand.role)


def _sent(instruction: Instruction) -> list[Operand]:
    """The address goes down the memory path first."""
    read = [operand for operand in _vector_operands(instruction) if operand.read and operand.role != "dst"]
    return sorted(read, key=lambda operand: "addr" not in operand.role)


def _ranges(operands: list[Operand], allocated: int) -> list[list[int]]:
    return [*([each.index, min(each.index + each.dwords, allocated)] for each in operands), *[[0, 0]] * 3][:3]


def _registers(sources: list[Operand], allocated: int) -> list[int]:
    """A source beyond the wave's allocation reads v0."""
    registers = (operand.index + dword for operand in sources for dword in range(operand.dwords))
    return list(dict.fromkeys(register if register < allocated else 0 for register in registers))


def _scalar_sources(instruction: Instruction) -> list[int]:
    """Lane masks, such as a carry or EXEC, reach the VALU by a path of their own, with no delay."""
    if class_of(instruction).unit not in VECTOR_ALUS:
        return _scalars(instruction.reads)
    read = (operand for operand in operands_of(instruction) if operand.space is Space.SGPR and operand.read)
    return _scalars(frozenset(o.index + dword for o in read if o.type != "mask" for dword in range(o.dwords)))


def _scalars(registers: frozenset[int]) -> list[int]:
    named = sorted(register for register in registers if register <= EXEC_HI and register != NULL)
    return [SCALAR_REGISTERS - 1] * (SCC in registers) + named
