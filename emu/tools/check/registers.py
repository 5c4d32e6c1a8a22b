"""The registers that an instruction uses, down to their halves. They are numbered as in `Instruction.reads`."""

from collections.abc import Iterable
from typing import NamedTuple

from isa.instruction import (
    EXEC_HI,
    EXEC_LO,
    M0,
    NULL,
    SCC,
    TTMP0,
    VCC_HI,
    VCC_LO,
    VGPR0,
    Instruction,
    Operand,
    Space,
    operands_of,
)
from isa.sources import type_bits

LOW, HIGH, WHOLE = 0xFFFF, 0xFFFF0000, 0xFFFFFFFF

_NAMES = {VCC_LO: "vcc_lo", VCC_HI: "vcc_hi", M0: "m0", EXEC_LO: "exec_lo", EXEC_HI: "exec_hi", SCC: "scc"}
_SPACES = ("global", "flat", "scratch", "buffer")
# The opcode table gives a memory instruction's data a whole register, though these move one half of it.
_DATA_HALVES = {
    f"{space}_{suffix}": half
    for half, spaces, suffixes in (
        (LOW, _SPACES, "store_b8 store_b16 load_d16_u8 load_d16_i8 load_d16_b16"),
        (HIGH, _SPACES, "store_d16_hi_b8 store_d16_hi_b16 load_d16_hi_u8 load_d16_hi_i8 load_d16_hi_b16"),
        (LOW, ("buffer", "tbuffer"), "store_d16_format_x load_d16_format_x"),
        (HIGH, ("buffer",), "store_d16_hi_format_x load_d16_hi_format_x"),
        (LOW, ("ds",), "store_b8 store_b16 load_u8_d16 load_i8_d16 load_u16_d16"),
        (HIGH, ("ds",), "store_b8_d16_hi store_b16_d16_hi load_u8_d16_hi load_i8_d16_hi load_u16_d16_hi"),
    )
    for space in spaces
    for suffix in suffixes.split()
}
BLOCK_DWORDS = 32  # the operand of a block load or store, of which M0 picks some


class Use(NamedTuple):
    register: int
    bits: int
    role: str  # the operand's, or "" if the opcode implies the register


def registers_of(operand: Operand) -> range:
    """Those that are certain, so only the first of a block."""
    if operand.space not in (Space.SGPR, Space.VGPR) or (operand.space is Space.SGPR and operand.index == NULL):
        return range(0)
    first = operand.index + VGPR0 * (operand.space is Space.VGPR)
    return range(first, first + (1 if operand.dwords == BLOCK_DWORDS else operand.dwords))


def _bits(instruction: Instruction, operand: Operand) -> int:
    if operand.role in ("data", "dst") and instruction.opcode.name in _DATA_HALVES:
        return _DATA_HALVES[instruction.opcode.name]
    is_half = operand.space is Space.VGPR and operand.dwords == 1 and type_bits(operand.type) == 16
    return (HIGH if operand.high else LOW) if is_half else WHOLE


def uses_of(instruction: Instruction, operand: Operand) -> list[Use]:
    return [Use(number, _bits(instruction, operand), operand.role) for number in registers_of(operand)]


def _uses(instruction: Instruction, operands: list[Operand], all_: frozenset[int]) -> list[Use]:
    named = [use for each in operands for use in uses_of(instruction, each)]
    implied = all_ - {use.register for use in named}
    return named + [Use(register, WHOLE, "") for register in sorted(implied) if register < VGPR0]


def sources_of(instruction: Instruction) -> list[Use]:
    return _uses(instruction, [each for each in operands_of(instruction) if each.read], instruction.reads)


def results_of(instruction: Instruction) -> list[Use]:
    return _uses(instruction, [each for each in operands_of(instruction) if each.written], instruction.writes)


def halves_of(uses: Iterable[Use]) -> int:
    """Two bits for each register."""
    mask = 0
    for use in uses:
        mask |= (bool(use.bits & LOW) | bool(use.bits & HIGH) << 1) << 2 * use.register
    return mask


def vgpr_halves(uses: Iterable[Use]) -> int:
    return halves_of(use for use in uses if use.register >= VGPR0)


def first_name(halves: int) -> str:
    return register_name((halves & -halves).bit_length() - 1 >> 1)


def register_name(register: int) -> str:
    if register >= VGPR0:
        return f"v{register - VGPR0}"
    return _NAMES.get(register) or (f"ttmp{register - TTMP0}" if register >= TTMP0 else f"s{register}")
