"""The sequencer's interlocks.

The sequencer does not track registers. It counts each wave's unfinished instructions of a few kinds, and holds an
instruction until the counts that concern it are zero. `s_wait_alu` names the same counts.
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import Annotated

import numpy as np

from _rdnasim.jit import jit
from _rdnasim.jit.records import Ints, Record
from emu.timing.accounting.stalls import Cause
from emu.timing.chips.parameters import CoreParameters
from emu.timing.constants import NEVER
from isa.classes import VECTOR_ALUS, Unit, class_of, immediate_of
from isa.instruction import EXEC_HI, EXEC_LO, EXECZ, NULL, TTMP0, VCC_HI, VCC_LO, VCCZ, Instruction, Space, operands_of


class Hazard(IntEnum):
    """In the order in which a stall is put down to them."""

    LDS_SOURCES = 0  # LDS instructions that have yet to read their VGPRs
    VMEM_SOURCES = 1
    VALU = 2  # any VALU instruction
    VALU_WRITES_SGPR = 3
    VALU_WRITES_VCC = 4
    VALU_WRITES_EXEC = 5
    SGPR_WRITES_FULL = 6  # each of the three before is at its limit
    VCC_WRITES_FULL = 7
    EXEC_WRITES_FULL = 8
    VALU_READS_SGPR = 9
    VALU_READS_VCC = 10
    SALU = 11  # any SALU instruction
    SALU_WRITES_EXEC = 12
    SALU_SETS_REGISTER = 13
    SALU_WRITTEN_BACK = 14  # any SALU instruction again, for a reader that gets no forwarded result
    VALU_UNDECODED = 15  # one stands at the mouth of a full queue, so what it reads and writes is not counted yet
    SALU_UNDECODED = 16


SCALAR_WRITES = 3  # kinds of VALU write, from VALU_WRITES_SGPR on
CAUSES = np.array(
    [Cause.MEMORY_SOURCES] * 2
    + [Cause.VALU_RESULT] * 9
    + [Cause.SALU_RESULT] * 4
    + [Cause.VALU_RESULT, Cause.SALU_BUSY]
)

_VCC, _EXEC = {VCC_LO, VCC_HI, VCCZ}, {EXEC_LO, EXEC_HI, EXECZ}
_TTMPS = set(range(TTMP0, NULL))
_MEMORY_SOURCES = (Hazard.LDS_SOURCES, Hazard.VMEM_SOURCES)
# The fields of s_wait_alu. Limits above zero in the first two are for `alu_wait_end`, and in the others no wait.
_ALU_WAIT_FIELDS = {
    0xF000: (Hazard.VALU,),
    0x0E00: (Hazard.VALU_WRITES_SGPR,),
    0x0100: (Hazard.VALU_READS_SGPR,),
    0x001C: _MEMORY_SOURCES,
    0x0002: (Hazard.VALU_WRITES_VCC,),
    0x0001: (Hazard.SALU,),
}
_WRITES_RING, _VALU_RING = 8, 16


class Interlocks(Record):
    raised: int  # a bit for each hazard that may not be over when the wave is next ready
    valu_count: int
    clear: Annotated[Ints, len(Hazard)]  # when each hazard is over
    memory_queued: int  # instructions that have yet to read their VGPRs
    valu_over: Annotated[Ints, _VALU_RING]  # when each of the latest is over, and all before it
    scalar_write_count: Annotated[Ints, SCALAR_WRITES]
    scalar_writes: Annotated[Ints, SCALAR_WRITES, _WRITES_RING]  # when the latest of each kind are over


@jit
def raise_hazard(interlocks: Interlocks, hazard: int, over: int, now: int) -> None:
    interlocks.clear[hazard] = over
    interlocks.raised |= (over > now + 1) << hazard


@jit
def note_valu(interlocks: Interlocks, over: int, now: int) -> None:
    over = max(interlocks.clear[Hazard.VALU.value], over)
    raise_hazard(interlocks, Hazard.VALU.value, over, now)
    interlocks.valu_over[interlocks.valu_count % _VALU_RING] = over
    interlocks.valu_count += 1


@jit
def alu_wait_end(interlocks: Interlocks, immediate: int) -> int:
    """When s_wait_alu's va_vdst and va_sdst are met. A field of all ones sets no limit."""
    results, writes, end = immediate >> 12 & 15, immediate >> 9 & 7, 0
    if results < _VALU_RING - 1:
        end = interlocks.valu_over[(interlocks.valu_count - 1 - results) % _VALU_RING]
    if writes < _WRITES_RING - 1:
        end = max(end, interlocks.scalar_writes[0, (interlocks.scalar_write_count[0] - 1 - writes) % _WRITES_RING])
    return end


@jit
def note_scalar_write(chip: CoreParameters, interlocks: Interlocks, hazard: int, over: int, now: int) -> None:
    kind = hazard - Hazard.VALU_WRITES_SGPR.value
    most = chip.exec_writes_in_flight if hazard == Hazard.VALU_WRITES_EXEC.value else chip.scalar_writes_in_flight
    count = interlocks.scalar_write_count[kind]
    interlocks.scalar_write_count[kind], interlocks.scalar_writes[kind, count % _WRITES_RING] = count + 1, over
    raise_hazard(interlocks, hazard, max(interlocks.clear[hazard], over), now)
    has_room = interlocks.scalar_writes[kind, (count + 1 - most) % _WRITES_RING]
    raise_hazard(interlocks, hazard + SCALAR_WRITES, has_room, now)


@jit
def note_sources_queued(interlocks: Interlocks, is_lds: bool) -> None:
    interlocks.memory_queued += 1
    _set_sources(interlocks, is_lds, NEVER)


@jit
def note_sources_read(chip: CoreParameters, interlocks: Interlocks, is_lds: bool, read: int) -> None:
    interlocks.memory_queued -= 1
    if interlocks.memory_queued == 0:  # they were all of one kind, since either waits for the other
        _set_sources(interlocks, is_lds, read + chip.memory_drain)


@jit
def _set_sources(interlocks: Interlocks, is_lds: bool, clear: int) -> None:
    raise_hazard(interlocks, Hazard.LDS_SOURCES.value if is_lds else Hazard.VMEM_SOURCES.value, clear, 0)


def awaited_hazards(instruction: Instruction) -> int:
    return sum({1 << hazard for hazard in (Hazard.SALU_SETS_REGISTER, *_awaited(instruction))})


def raised_hazards(instruction: Instruction) -> int:
    return sum({1 << hazard for hazard in _raised(instruction)})


def _awaited(instruction: Instruction) -> Iterator[Hazard]:
    kind, touched = class_of(instruction), instruction.reads | instruction.writes
    named = _named_scalars(instruction, read=True) | _named_scalars(instruction, read=False)
    if kind.name == "alu_wait":
        bits = immediate_of(instruction)
        yield from (hazard for field, hazards in _ALU_WAIT_FIELDS.items() if not bits & field for hazard in hazards)
    elif kind.unit in VECTOR_ALUS:
        scalar = Hazard.SALU if named - _EXEC - _TTMPS else Hazard.SALU_WRITES_EXEC
        yield from (*_MEMORY_SOURCES, Hazard.SALU_UNDECODED, scalar)
        yield from (Hazard(hazard + SCALAR_WRITES) for hazard in _scalar_writes(instruction))
    elif kind.unit in (Unit.LDS, Unit.VMEM, Unit.EXPORT):
        yield Hazard.VMEM_SOURCES if kind.unit is Unit.LDS else Hazard.LDS_SOURCES
        yield from (Hazard.VALU, Hazard.SALU_WRITTEN_BACK)
    elif kind.name == "message":
        yield from _MEMORY_SOURCES
    elif kind.name == "end":
        yield from (*_MEMORY_SOURCES, Hazard.VALU, Hazard.SALU)
    elif kind.unit in (Unit.SALU, Unit.SMEM, Unit.BRANCH):
        if kind.name != "branch":
            yield from (Hazard.VALU_WRITES_SGPR, Hazard.VALU_READS_SGPR, Hazard.VALU_READS_VCC, Hazard.VALU_UNDECODED)
        if kind.name in ("get_register", "set_register"):
            yield Hazard.SALU_WRITTEN_BACK
        if kind.name == "smem" or (kind.unit is Unit.BRANCH and instruction.reads):
            yield Hazard.SALU
        if touched & _VCC:
            yield Hazard.VALU_WRITES_VCC
        if touched & _EXEC:
            yield Hazard.VALU_WRITES_EXEC


def _raised(instruction: Instruction) -> Iterator[Hazard]:
    kind = class_of(instruction)
    if kind.unit in VECTOR_ALUS:
        yield from _scalar_writes(instruction)
        if read := _named_scalars(instruction, read=True):
            yield Hazard.VALU_READS_SGPR if read - _VCC else Hazard.VALU_READS_VCC
    elif kind.unit is Unit.SALU or kind.name == "jump":
        yield Hazard.SALU
        if instruction.writes & _EXEC:
            yield Hazard.SALU_WRITES_EXEC
        if kind.name == "set_register":
            yield Hazard.SALU_SETS_REGISTER


def _scalar_writes(instruction: Instruction) -> Iterator[Hazard]:
    """A result that goes to NULL counts as one to an SGPR."""
    for register in _named_scalars(instruction, read=False):
        if register in _EXEC:
            yield Hazard.VALU_WRITES_EXEC
        else:
            yield Hazard.VALU_WRITES_VCC if register in _VCC else Hazard.VALU_WRITES_SGPR


def _named_scalars(instruction: Instruction, *, read: bool) -> set[int]:
    scalars = [operand for operand in operands_of(instruction) if operand.space is Space.SGPR]
    if read:
        return {operand.index for operand in scalars if operand.read} - {NULL}
    return {operand.index for operand in scalars if operand.written}
