"""From the bits of one field to the operand that they name."""

from functools import cache, lru_cache
from typing import NamedTuple

from isa.encodings import HIGH_HALF, Field
from isa.instruction import (
    EXEC_HI,
    EXEC_LO,
    EXECZ,
    LITERAL,
    NULL,
    SCC,
    VCC_HI,
    VCC_LO,
    VCCZ,
    VGPR0,
    Operand,
    OperandSpec,
    Space,
)
from isa.sources import ACCEPTED, CLASSES, EXECUTABLE, IMPLIED, SPECIALS, VGPR_COUNT, constant_value

NOTHING: frozenset[int] = frozenset()
NEEDS_LITERAL = Operand("", Space.CONSTANT, LITERAL, "", 0)  # stands for what `Slot.constant` makes of the next word

_MAX_SLOTS, _MAX_VALUES = 1024, 1024  # that are kept


class IllegalError(Exception):
    """The bytes are no instruction."""


class Use(NamedTuple):
    """All but its own field that settles what an operand is."""

    spec: OperandSpec
    field: Field | None  # unless the operand is implied
    dwords: int
    wave_size: int
    is_long: bool  # the encoding has 64 bits or more
    names_vgpr: bool  # the field has a VGPR's number, not a source code
    takes_literals: bool
    splat: bool
    neg: bool
    abs: bool
    op_sel: bool
    op_sel_hi: bool


class Filled(NamedTuple):
    operand: Operand | None  # None for `off`
    reads: frozenset[int] = NOTHING
    writes: frozenset[int] = NOTHING
    is_undefined: bool = False


class Slot(dict[int, Filled]):
    """By an instruction's bits under `mask`. Raises `IllegalError`."""

    def __init__(self, use: Use) -> None:
        self._use = use
        self.mask = use.field.mask if use.field else 0

    def __missing__(self, bits: int) -> Filled:
        if len(self) > _MAX_VALUES:
            self.clear()
        filled = self[bits] = self._filled(bits)
        return filled

    def constant(self, code: int, literal: int) -> Operand:
        _, type_, high = self._meaning(code)
        value = constant_value(code, literal, type_, high=high, splat=self._use.splat)
        return self._operand(Space.CONSTANT, code, type_, high, value)

    def _filled(self, bits: int) -> Filled:
        use, spec = self._use, self._use.spec
        code = use.field.get(bits) if use.field else IMPLIED.get(spec.kind, NULL)
        if spec.kind not in ACCEPTED:
            return Filled(Operand(spec.role, Space.CONSTANT, 0, spec.type, 1, code))
        if code == NULL and "optional" in spec.marks:
            return Filled(None)
        code += VGPR0 * use.names_vgpr
        if code not in CLASSES or (code == LITERAL and not use.takes_literals):
            raise IllegalError
        is_undefined = CLASSES[code] not in EXECUTABLE[spec.kind]
        if CLASSES[code] in ("inline", "literal"):
            return Filled(NEEDS_LITERAL if code == LITERAL else self.constant(code, 0), is_undefined=is_undefined)
        code, type_, high = self._meaning(code)
        space, registers = _registers(code, use.dwords, use.wave_size)
        reads, writes = registers if spec.read else NOTHING, registers if spec.written else NOTHING
        return Filled(self._operand(space, code, type_, high, 0), reads, writes, is_undefined)

    def _meaning(self, code: int) -> tuple[int, str, bool]:
        """The source code, the type, and whether it is the upper half."""
        use, spec = self._use, self._use.spec
        if spec.type == "mix":
            return (code, "f16", use.op_sel) if use.op_sel_hi else (code, "f32", False)
        if spec.type in ("address", "texel"):
            return code, f"b{32 * use.dwords}", False
        if "half" not in spec.marks:
            return code, spec.type, "high" in spec.marks
        if use.is_long:
            return code, spec.type, use.op_sel
        high = code >= VGPR0 + HIGH_HALF
        return code - high * HIGH_HALF, spec.type, high

    def _operand(self, space: Space, code: int, type_: str, high: bool, value: int) -> Operand:
        use, spec = self._use, self._use.spec
        partial = spec.written and not spec.marks.isdisjoint(("half", "partial"))
        flags = spec.read, spec.written, use.neg, use.abs, high, partial
        return Operand(spec.role, space, code % VGPR0, type_, use.dwords, value, *flags)


slot_for = lru_cache(_MAX_SLOTS)(Slot)


@cache
def _registers(code: int, dwords: int, wave_size: int) -> tuple[Space, frozenset[int]]:
    if code in SPECIALS:
        return Space.SPECIAL, mask_registers(wave_size).get(code, NOTHING)
    space, end = (Space.VGPR, VGPR0 + VGPR_COUNT) if code >= VGPR0 else (Space.SGPR, EXEC_HI + 1)
    if code == NULL:
        return space, NOTHING
    if code + dwords > end:
        raise IllegalError
    return space, frozenset(range(code, code + dwords)) - {NULL}


@cache
def mask_registers(wave_size: int) -> dict[int, frozenset[int]]:
    """The registers behind each one-bit source."""
    words = wave_size // 32
    return {
        VCCZ: frozenset((VCC_LO, VCC_HI)[:words]),
        EXECZ: frozenset((EXEC_LO, EXEC_HI)[:words]),
        SCC: frozenset({SCC}),
    }
