"""What a handler is compiled for. Instructions that differ only in registers, constants and offsets share a form."""

from collections.abc import Hashable
from typing import NamedTuple

from emu.codegen.floats import FORMATS
from emu.codegen.mode import FLOAT_MODE_BITS
from emu.codegen.state import MAX_OPERANDS
from isa.instruction import EXEC_HI, EXEC_LO, NULL, OFFSETS, Instruction, Operand, Space

_WITHOUT_EFFECT = frozenset({"glc", "slc", "dlc", "th", "scope"})  # cache policy
_SELECTORS = frozenset({"hwreg", "sendmsg"})  # immediates that say what the instruction does


class Unsupported(Exception):
    """Why an instruction cannot be executed."""


class OperandForm(NamedTuple):
    role: str
    type: str
    dwords: int
    per_lane: bool
    read: bool
    neg: bool
    abs: bool
    high: bool  # a 16-bit value, or the first of a pair, is the register's upper half
    second_high: bool  # so is the second of a pair
    is_null: bool


class Form(NamedTuple):
    name: str
    operands: tuple[OperandForm, ...]
    modifiers: tuple[tuple[str, int], ...]
    traits: tuple[str, ...]
    generation: int
    lanes: int
    mode: int
    writes_exec: bool
    dual: "Form | None"


def halves_of(form: Form) -> list[tuple[Form, int]]:
    """One, or a VOPD's two, each with its first slot among the operands of an OP."""
    return [(form, 0), *([(form.dual, MAX_OPERANDS // 2)] if form.dual else [])]


def mode_mask(instruction: Instruction) -> int:
    """The bits of MODE that can change what the instruction does."""
    floats = any(operand.type.removeprefix("pk_") in FORMATS for operand in instruction.operands)
    if floats or "atomic" in instruction.opcode.traits:  # whose data is typed as bits, floats too
        return FLOAT_MODE_BITS
    return mode_mask(instruction.dual) if instruction.dual else 0


def form_of(instruction: Instruction, mode: int) -> Form:
    opcode = instruction.opcode
    modifiers = {name: bits for name, bits in instruction.modifiers.items() if name not in {*OFFSETS, *_WITHOUT_EFFECT}}
    for spec in opcode.operands:
        if spec.kind in _SELECTORS and (selector := instruction.operand(spec.role)):
            modifiers[spec.kind] = selector.value & 0xFFFF
    traits = {*opcode.traits, *["vop3p"] * (opcode.encoding == "VOP3P")}
    return Form(
        opcode.name,
        tuple(_operand_form(operand, instruction) for operand in instruction.operands),
        tuple(sorted(modifiers.items())),
        tuple(sorted(traits)),
        instruction.target.generation,
        instruction.wave_size,
        mode & mode_mask(instruction),
        not instruction.writes.isdisjoint((EXEC_LO, EXEC_HI)),
        form_of(instruction.dual, mode) if instruction.dual else None,
    )


def kind_of(operand: Operand) -> Hashable:
    """All that `form_of` reads of an operand."""
    is_special = operand.space is Space.SGPR and operand.index + operand.dwords > NULL
    is_immediate = operand.space is Space.CONSTANT and operand.index == 0  # as a selector is
    own = operand.index if is_special else operand.value if is_immediate else None
    flags = operand.space is Space.VGPR, operand.neg, operand.abs, operand.high
    return operand.role, operand.type, operand.dwords, flags, own


def _operand_form(operand: Operand, instruction: Instruction) -> OperandForm:
    high, second_high = operand.high, True
    if (
        operand.type.startswith("pk_")
        and operand.role.startswith("src")
        and "op_sel_hi" in instruction.opcode.modifiers
    ):
        picks = (instruction.modifiers.get(name, 0) for name in ("op_sel", "op_sel_hi"))
        high, second_high = (bool((bits >> int(operand.role[-1])) & 1) for bits in picks)
    return OperandForm(
        operand.role,
        operand.type,
        operand.dwords,
        operand.space is Space.VGPR,
        operand.read,
        operand.neg,
        operand.abs,
        high,
        second_high,
        operand.space is Space.SGPR and operand.index == NULL and operand.written,
    )
