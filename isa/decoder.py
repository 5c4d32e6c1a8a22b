"""Machine code to instructions."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from isa import encodings as layout
from isa.addressing import operand_sizes
from isa.encodings import Encoding, Field
from isa.instruction import (
    EXEC_HI,
    EXEC_LO,
    EXECZ,
    LITERAL,
    M0,
    NULL,
    SCC,
    UNKNOWN,
    VCC_HI,
    VCC_LO,
    VCCZ,
    VGPR0,
    Instruction,
    Opcode,
    Operand,
    OperandSpec,
    Space,
)
from isa.opcodes import generation_table, opcode_table, opcodes
from isa.sources import ACCEPTED, CLASSES, EXECUTABLE, IMPLIED, SPECIALS, VGPR_COUNT, constant_value
from isa.targets import Target

__all__ = ["decode", "decode_one", "opcodes"]

_MAX_BYTES = 12
_NOTHING: frozenset[int] = frozenset()


class _IllegalError(Exception):
    """The bytes have a known opcode, but are no instruction."""


def decode(code: bytes, target: Target, wave_size: int = 32, address: int = 0) -> list[Instruction]:
    """All of `code`, which starts at `address`. A word that starts no instruction has the opcode `UNKNOWN`."""
    instructions = []
    offset = 0
    while offset < len(code):
        instruction = decode_one(code[offset : offset + _MAX_BYTES], target, wave_size, address + offset)
        instructions.append(instruction)
        offset += instruction.size
    return instructions


def decode_one(code: bytes, target: Target, wave_size: int = 32, address: int = 0) -> Instruction:
    """The instruction with which `code` starts."""
    bits = int.from_bytes(code[:_MAX_BYTES], "little")
    candidates = _encodings_starting(target.generation, bits >> 23 & 0x1FF)
    with suppress(_IllegalError):
        for table, later in ((opcode_table, False), (generation_table, True)):
            for encoding in candidates:
                matches = bits & encoding.mask == encoding.match
                if matches and (opcode := table(target).find(encoding.name, encoding.opcode.get(bits))):
                    reader = _Reader(code, bits, encoding, target, wave_size, address, encoding.size, undefined=later)
                    return reader.instruction(opcode)
    meaning = UNKNOWN, (), dict[str, int](), _NOTHING, _NOTHING
    return Instruction(address, len(code[:4]), *meaning, code[:4], target, wave_size, _printer=_text)


def _text(instruction: Instruction) -> str:
    from isa.syntax.printer import instruction_text  # most runs never print

    return instruction_text(instruction)


@cache
def _encodings_starting(generation: int, leading_bits: int) -> list[Encoding]:
    known = layout.encodings(generation).values()
    return [encoding for encoding in known if leading_bits & encoding.mask >> 23 == encoding.match >> 23]


@dataclass(slots=True)
class _Reader:
    code: bytes
    bits: int
    encoding: Encoding
    target: Target
    wave_size: int
    address: int
    size: int  # grows when a literal or a DPP word turns up
    undefined: bool
    dpp_source: int | None = None

    def instruction(self, opcode: Opcode) -> Instruction:
        if self.encoding.name != "VOPD":
            return self._half(opcode, self.encoding.operands, self.bits)
        second = opcode_table(self.target).find("VOPD", layout.VOPD_Y_OPCODE.get(self.bits))
        if second is None or self.wave_size != 32:
            raise _IllegalError
        x = self._half(opcode, self.encoding.operands, self.bits)
        y = self._half(second, layout.VOPD_Y_OPERANDS, self.bits ^ layout.VOPD_PARITY)
        reads, writes = x.reads | y.reads, x.writes | y.writes
        return replace(x, size=y.size, code=y.code, reads=reads, writes=writes, dual=y, undefined=y.undefined)

    def _half(self, opcode: Opcode, fields: Mapping[str, Field], bits: int) -> Instruction:
        modifiers = {
            name: value for name, field in layout.modifier_fields(opcode, self.target) if (value := field.get(bits))
        }
        if self.encoding.name in layout.DPP_ENCODINGS and opcode.operands:
            self._read_dpp(opcode, modifiers)
        if "nsa" in modifiers:
            self.size += 4
        neg = modifiers.pop("neg", 0) | modifiers.get("neg_lo", 0)
        abs_ = modifiers.pop("abs", 0) | modifiers.get("neg_hi", 0)
        has_base = "saddr" in fields and fields["saddr"].get(bits) != NULL
        sizes = operand_sizes(opcode, modifiers, self.target.generation, has_base)
        reads, writes = _implied_registers(opcode.traits, self.wave_size)
        operands = []
        for spec in opcode.operands:
            dwords = sizes.get(spec.role, spec.dwords[self.wave_size == 64])
            code = IMPLIED.get(spec.kind) or (fields[spec.role].get(bits) if dwords else NULL)
            if spec.kind not in ACCEPTED:
                operands.append(Operand(spec.role, Space.CONSTANT, 0, spec.type, 1, code))
            elif dwords and not (code == NULL and "optional" in spec.marks):
                bit = layout.SOURCE_BITS.get(spec.role, 0)
                code, type_, high = self._source(spec, code, fields, modifiers, dwords)
                constant = self._constant(opcode, code, type_, high) if CLASSES[code] in ("inline", "literal") else None
                operand, read, written = _operand(
                    spec, code, type_, dwords, constant, bool(neg & bit), bool(abs_ & bit), high, self.wave_size
                )
                operands.append(operand)
                reads, writes = reads | read, writes | written
        if self.size > len(self.code):
            raise _IllegalError
        meaning = opcode, tuple(operands), modifiers, reads, writes
        origin = self.code[: self.size], self.target, self.wave_size
        return Instruction(self.address, self.size, *meaning, *origin, undefined=self.undefined, _printer=_text)

    def _read_dpp(self, opcode: Opcode, modifiers: dict[str, int]) -> None:
        marker = self.encoding.operands["src0"].get(self.bits)
        if marker not in (layout.DPP8, layout.DPP8_FI, layout.DPP16):
            return
        if "dpp" not in opcode.modifiers:
            raise _IllegalError
        word = self._next_word()
        self.dpp_source = VGPR0 + layout.DPP_SOURCE.get(word)
        for name, field in (layout.DPP16_MODIFIERS if marker == layout.DPP16 else layout.DPP8_MODIFIERS).items():
            overruled = name in ("neg", "abs") and self.encoding.size > 4  # VOP3 has its own
            if ((value := field.get(word)) and not overruled) or name in ("dpp_ctrl", "dpp8"):
                modifiers[name] = value
        if marker == layout.DPP8_FI:
            modifiers["fi"] = 1
        if marker == layout.DPP16 and layout.dpp_control(modifiers["dpp_ctrl"]) is None:
            raise _IllegalError

    def _next_word(self) -> int:
        self.size = self.encoding.size + 4
        return self.bits >> 8 * self.encoding.size & 0xFFFFFFFF

    def _source(
        self, spec: OperandSpec, code: int, fields: Mapping[str, Field], modifiers: Mapping[str, int], dwords: int
    ) -> tuple[int, str, bool]:
        """An operand's source code, its type, and whether it is the upper half."""
        if spec.role == "src0" and self.dpp_source is not None:
            code = self.dpp_source
        elif spec.kind == "v" and fields[spec.role].width < 9:
            code += VGPR0
        if code not in CLASSES or (code == LITERAL and (self.dpp_source is not None or not self._takes_literals(spec))):
            raise _IllegalError
        self.undefined |= CLASSES[code] not in EXECUTABLE[spec.kind]
        bit = layout.SOURCE_BITS.get(spec.role, 0)
        selected = bool(modifiers.get("op_sel", 0) & bit)
        if spec.type == "mix":
            return (code, "f16", selected) if modifiers.get("op_sel_hi", 0) & bit else (code, "f32", False)
        if spec.type in ("address", "texel"):
            return code, f"b{32 * dwords}", False
        if "half" not in spec.marks:
            return code, spec.type, "high" in spec.marks
        if self.encoding.size > 4:
            return code, spec.type, selected
        high = code >= VGPR0 + layout.HIGH_HALF
        return code - high * layout.HIGH_HALF, spec.type, high

    def _takes_literals(self, spec: OperandSpec) -> bool:
        return self.encoding.name in layout.LITERAL_ENCODINGS and not spec.written

    def _constant(self, opcode: Opcode, code: int, type_: str, high: bool) -> int:
        literal = self._next_word() if code == LITERAL else 0
        return constant_value(code, literal, type_, high=high, splat="splat" in opcode.traits)


@lru_cache(maxsize=1 << 14)
def _operand(
    spec: OperandSpec,
    code: int,
    type_: str,
    dwords: int,
    value: int | None,
    neg: bool,
    abs_: bool,
    high: bool,
    wave_size: int,
) -> tuple[Operand, frozenset[int], frozenset[int]]:
    """The operand, the registers that it reads, and those that it writes."""
    registers = _NOTHING
    if value is not None:
        space = Space.CONSTANT
    elif code in SPECIALS:
        space, registers = Space.SPECIAL, _masks(wave_size).get(code, _NOTHING)
    else:
        space, end = (Space.VGPR, VGPR0 + VGPR_COUNT) if code >= VGPR0 else (Space.SGPR, EXEC_HI + 1)
        if code != NULL:
            if code + dwords > end:
                raise _IllegalError
            registers = frozenset(range(code, code + dwords)) - {NULL}
    is_source = spec.role != "dst"
    partial = spec.written and not spec.marks.isdisjoint(("half", "partial"))
    flags = spec.read, spec.written, neg and is_source, abs_ and is_source, high, partial
    operand = Operand(spec.role, space, code % VGPR0, type_, dwords, value or 0, *flags)
    return operand, registers if spec.read else _NOTHING, registers if spec.written else _NOTHING


@cache
def _masks(wave_size: int) -> dict[int, frozenset[int]]:
    """The registers behind each one-bit source."""
    words = wave_size // 32
    return {
        VCCZ: frozenset((VCC_LO, VCC_HI)[:words]),
        EXECZ: frozenset((EXEC_LO, EXEC_HI)[:words]),
        SCC: frozenset({SCC}),
    }


@cache
def _implied_registers(traits: frozenset[str], wave_size: int) -> tuple[frozenset[int], frozenset[int]]:
    """What an opcode reads and writes without naming it."""
    masks = _masks(wave_size)
    updated = {"updates_exec_lo": _masks(32)[EXECZ], "updates_exec": _masks(64)[EXECZ]}
    read = {"reads_m0": frozenset({M0}), "reads_scc": masks[SCC], "reads_vcc": masks[VCCZ], "reads_exec": masks[EXECZ]}
    reads, writes = (
        _NOTHING.union(*(registers for trait, registers in table.items() if trait in traits))
        for table in (read | updated, {"writes_scc": masks[SCC]} | updated)
    )
    return reads, writes
