"""One instruction from text to bytes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from isa import encodings as layout
from isa.addressing import EXPORT_SOURCES, IMAGE_ADDRESSES, IMAGE_ENCODINGS
from isa.decoder import decode_one
from isa.encodings import SOURCE_BITS, Field
from isa.instruction import EXEC_LO, LITERAL, NULL, VGPR0, Instruction, Opcode, OperandSpec
from isa.sources import ACCEPTED, IMPLIED
from isa.syntax import rules
from isa.syntax.constants import constant_code
from isa.syntax.expressions import Address, Scope, Value, as_integer, expression, integer, resolve
from isa.syntax.immediates import ANY_16_BITS, SYNTAXES
from isa.syntax.mnemonics import opcode_forms, spellings
from isa.syntax.modifiers import defaults, parse_modifiers
from isa.syntax.operands import Written, parse_registers, parse_source, starts_register
from isa.syntax.printer import offset_is_an_operand
from isa.syntax.tokens import END, AssemblyError, Tokens
from isa.targets import Target

_ANY_32_BITS = range(-(1 << 31), 1 << 32)
_DPP_ONLY = layout.DPP16_MODIFIERS.keys() - {"neg", "abs"}


@dataclass(frozen=True, slots=True)
class Fixup:
    """Bytes that can be filled in only when every label is known."""

    offset: int
    size: int
    value: Callable[[], int]


@dataclass(frozen=True, slots=True)
class Encoded:
    instruction: Instruction
    fixups: list[Fixup]
    vgprs: list[tuple[int, Field]]  # the number of each that the text names, in its order, and where that went


def encode(tokens: Tokens, scope: Scope, target: Target, wave_size: int) -> Encoded:
    """The shortest form of the instruction that fits its operands."""
    column, mnemonic = tokens.column, tokens.word
    forms, wants_dpp = opcode_forms(tokens, target)
    start, errors = tokens.position, []
    for opcode in forms:
        for specs in spellings(opcode):
            tokens.seek(start)
            try:
                encoded = _Builder(tokens, scope, target, wave_size, column).build(opcode, specs)
            except AssemblyError as error:
                errors.append((tokens.position, error))
                continue
            if wants_dpp and not {"dpp8", "dpp_ctrl"} & encoded.instruction.modifiers.keys():
                raise AssemblyError(f"{mnemonic} needs a pattern such as row_shr:1 or dpp8:[...]", tokens.column)
            return encoded
    raise max(reversed(errors), key=lambda pair: pair[0])[1]  # from the form that read furthest


@dataclass(slots=True)
class _Builder:
    tokens: Tokens
    scope: Scope
    target: Target
    wave_size: int
    column: int
    bits: int = 0
    literal: Value | None = None
    word: int | None = None  # DPP
    fixups: list[Fixup] = field(default_factory=list)
    vgprs: list[tuple[int, Field]] = field(default_factory=list)
    # Of the instruction, or of the half of a VOPD that is being read:
    written: dict[str, Written] = field(default_factory=dict)
    modifiers: dict[str, int] = field(default_factory=dict)

    def build(self, opcode: Opcode, specs: list[OperandSpec]) -> Encoded:
        encoding = layout.encodings(self.target.generation)[opcode.encoding]
        self.bits = encoding.opcode.put(encoding.blank, opcode.number)
        halves = [self._half(opcode, specs, encoding.operands)]
        if opcode.encoding == "VOPD":
            halves.append(self._second_half(opcode, encoding.opcode))
        self.tokens.expect_end()
        size = encoding.size + 4 * ("nsa" in self.modifiers)
        if self.literal is not None and not isinstance(self.literal, int):
            self.fixups.append(Fixup(size, 4, self._late_literal(self.literal, size, halves)))
            self.literal = 0
        code = self.bits.to_bytes(size, "little")
        code += b"".join(word.to_bytes(4, "little") for word in (self.word, self.literal) if isinstance(word, int))
        instruction = decode_one(code, self.target, self.wave_size)
        rules.check(instruction, halves, self.column)
        return Encoded(instruction, self.fixups, self.vgprs)

    def _late_literal(self, literal: Value, offset: int, halves: list[dict[str, Written]]) -> Callable[[], int]:
        """A label stands for its distance from the literal."""
        place, column = Address(self.scope.segment, self.scope.here.offset + offset), self.column
        has_minus = any(each.has_minus and each.value is literal for half in halves for each in half.values())

        def value() -> int:
            known = resolve(literal)
            if isinstance(known, Address):
                if has_minus:
                    raise AssemblyError("with a minus, a label is an absolute address, which cannot be linked", column)
                known = known.absolute - place.absolute
            return as_integer(known, column, _ANY_32_BITS)

        return value

    def _second_half(self, first: Opcode, first_field: Field) -> dict[str, Written]:
        if self.wave_size != 32:
            raise AssemblyError("dual instructions exist only in wave32", self.column)
        if first.number not in first_field.values:
            raise AssemblyError(f"{first.name} can only be the second half of a dual instruction", self.column)
        self.tokens.expect("::")
        column, (second, *_) = self.tokens.column, opcode_forms(self.tokens, self.target)[0]
        if second.encoding != "VOPD":
            raise AssemblyError(f"{second.name} cannot be half of a dual instruction", column)
        parity = self.bits & layout.VOPD_PARITY
        self.bits = layout.VOPD_Y_OPCODE.put(self.bits, second.number)
        written = self._half(second, spellings(second)[-1], layout.VOPD_Y_OPERANDS)
        self.bits ^= layout.VOPD_PARITY
        if self.bits & layout.VOPD_PARITY != parity:
            raise AssemblyError(
                "one destination must be an even register and the other an odd one", written["dst"].column
            )
        return written

    def _half(self, opcode: Opcode, specs: list[OperandSpec], fields: Mapping[str, Field]) -> dict[str, Written]:
        self.written, self.modifiers = {}, defaults(opcode)
        for spec in specs:
            if spec is not specs[0]:
                self.tokens.skip(",")
            if self.tokens.next == END and "optional" not in spec.marks:
                raise AssemblyError(f"{opcode.name} needs more operands", self.tokens.column)
            self._operand(opcode, spec, fields)
        self.modifiers |= parse_modifiers(self.tokens, self.scope, opcode, self.target)
        rules.check_halves(opcode, self.written, self.modifiers.get("op_sel", 0))
        is_dpp = "dpp8" in self.modifiers or "dpp_ctrl" in self.modifiers
        for spec in opcode.operands:
            if spec.role in self.written:
                code = self._code(opcode, spec, self.written[spec.role], is_dpp)
                if spec.kind not in IMPLIED:
                    self.bits = fields[spec.role].put(self.bits, code)
            elif spec.kind == "exec" and spec.role in fields:
                self.bits = fields[spec.role].put(self.bits, EXEC_LO)
        if is_dpp:
            self._add_dpp(fields["src0"])
            fields = {**fields, "src0": layout.dpp_source(8 if fields["src0"].mask >> 32 else 4)}
        elif not _DPP_ONLY.isdisjoint(self.modifiers):
            raise AssemblyError("a DPP instruction needs a pattern such as row_shr:1", self.tokens.column)
        for name, modifier in layout.modifier_fields(opcode, self.target):
            if name in self.modifiers or self.bits & modifier.mask:
                self.bits = modifier.put(self.bits, self.modifiers.get(name, 0))
        codes = ((role, written.code or 0) for role, written in self.written.items())
        self.vgprs += [(code - VGPR0, fields[role]) for role, code in codes if code >= VGPR0]
        return self.written

    def _operand(self, opcode: Opcode, spec: OperandSpec, fields: Mapping[str, Field]) -> None:
        tokens, column = self.tokens, self.tokens.column
        if spec.kind == "label":
            self._branch(expression(tokens, self.scope), column)
        elif spec.kind in SYNTAXES:
            if tokens.next != END:
                value = SYNTAXES[spec.kind].parse(tokens, self.scope, self.target.generation)
                allowed = ANY_16_BITS if fields[spec.role].width == 16 else fields[spec.role].values
                self.bits = fields[spec.role].put(self.bits, as_integer(value, column, allowed))
        elif opcode.encoding == "SMEM" and spec.role == "soffset":
            self._scalar_offset(opcode)
        elif opcode.encoding in IMAGE_ENCODINGS and spec.role == "addr":
            parts = parse_registers(tokens, self.scope)
            if len(parts) > sum(other.role in IMAGE_ADDRESSES for other in opcode.operands):
                raise AssemblyError("there are too many addresses; the last may be a range", column)
            self.written |= zip(IMAGE_ADDRESSES, parts, strict=False)
            if len(parts) > 1 and "nsa" in layout.encodings(self.target.generation)[opcode.encoding].modifiers:
                self.modifiers["nsa"] = 1
        elif not (_may_be_off(opcode, spec) and tokens.skip("off")):
            written = self.written[spec.role] = parse_source(tokens, self.scope)
            rules.check_class(spec, written)
            if opcode.encoding == "SCRATCH" and spec.role == "addr":
                self.modifiers["sve"] = 1
            if opcode.encoding == "EXP":
                self._set("en", 1 << EXPORT_SOURCES.index(spec.role))

    def _branch(self, destination: Value, column: int) -> None:
        here = self.scope.here

        def distance() -> int:
            known = resolve(destination)
            if not isinstance(known, Address):
                return as_integer(known, column, ANY_16_BITS)
            words, rest = divmod(known.offset - here.offset - 4, 4)
            if known.segment is not here.segment or rest or not -0x8000 <= words < 0x8000:
                raise AssemblyError("a branch reaches only instructions within 128 KiB, in its own section", column)
            return words

        if isinstance(destination, int):
            self.bits |= distance() & 0xFFFF
        else:
            self.fixups.append(Fixup(0, 2, distance))

    def _scalar_offset(self, opcode: Opcode) -> None:
        tokens = self.tokens
        self.written["soffset"] = Written(tokens.column, NULL)
        if tokens.next != END and not starts_register(tokens) and tokens.word not in opcode.modifiers:
            allowed = layout.encodings(self.target.generation)["SMEM"].modifiers["offset"].values
            self.modifiers["offset"] = integer(tokens, self.scope, allowed)
            if not (offset_is_an_operand(opcode) and tokens.skip(",")):
                return
        if starts_register(tokens):
            self.written["soffset"] = parse_source(tokens, self.scope)

    def _code(self, opcode: Opcode, spec: OperandSpec, written: Written, is_dpp: bool) -> int:
        """An operand's source code. Its modifiers join those of the instruction."""
        is_short = opcode.encoding in ("VOP1", "VOP2", "VOPC")
        signs = ("neg", written.neg, "neg_lo"), ("abs", written.abs, "neg_hi")
        for mark, given, packed in signs if written.neg or written.abs else ():
            if given and (not ("neg" in spec.marks and is_dpp) if is_short else mark not in spec.marks):
                raise AssemblyError(f"this operand takes no {'negation' if mark == 'neg' else '|...|'}", written.column)
            if given:
                self._set(packed if spec.type == "mix" else mark, SOURCE_BITS[spec.role])
        if written.code is None:
            return self._constant(spec, written, is_dpp)
        rules.check_class(spec, written)
        if written.half and ("half" not in spec.marks or written.code < VGPR0):
            raise AssemblyError("this operand is a whole register, not a half", written.column)
        if "half" in spec.marks and is_short:
            if written.code >= VGPR0 + layout.HIGH_HALF:
                raise AssemblyError("a 16-bit operand of a 32-bit encoding is one of v0 to v127", written.column)
            return written.code + layout.HIGH_HALF * (written.half == ".h")
        if written.half == ".h":
            self._set("op_sel", SOURCE_BITS[spec.role])
        return written.code

    def _constant(self, spec: OperandSpec, written: Written, is_dpp: bool) -> int:
        code, literal = LITERAL, written.value
        if isinstance(literal, int | float):
            dwords = spec.dwords[self.wave_size == 64]
            code, literal = constant_code(literal, spec, dwords, written.column, is_literal=written.is_literal)
        if code != LITERAL:
            return code
        if "literal" not in ACCEPTED[spec.kind] or is_dpp:
            rules.refuse_unknown_name(literal, written.column)
            raise AssemblyError("a literal cannot stand here, only an inline constant or a register", written.column)
        if spec.type == "f64" and (written.neg or written.abs) and not isinstance(written.value, float):
            raise AssemblyError("write a double as a float to negate it, or to take its magnitude", written.column)
        if self.literal not in (None, literal):
            rules.refuse_unknown_name(literal, written.column)
            raise AssemblyError("an instruction has room for only one literal", written.column)
        self.literal = literal
        return code

    def _add_dpp(self, source: Field) -> None:
        if source.get(self.bits) < VGPR0:
            raise AssemblyError("the first source of a DPP instruction must be a VGPR", self.written["src0"].column)
        if "dpp8" in self.modifiers:
            marker, fields = layout.DPP8_FI if self.modifiers.pop("fi", 0) else layout.DPP8, layout.DPP8_MODIFIERS
        else:
            marker, fields = layout.DPP16, layout.DPP16_MODIFIERS
        values = {"row_mask": 15, "bank_mask": 15} | self.modifiers
        is_long = source.mask >> 32 != 0  # then `neg` and `abs` are in the instruction itself
        self.word = source.get(self.bits) - VGPR0
        for name in layout.DPP16_MODIFIERS | layout.DPP8_MODIFIERS:
            if is_long and name in ("neg", "abs"):
                continue
            if name in fields:
                self.word = fields[name].put(self.word, values.get(name, 0))
            elif name in self.modifiers:
                raise AssemblyError(f"dpp8 does not go with {name}", self.column)
        self.bits = source.put(self.bits, marker)

    def _set(self, modifier: str, bit: int) -> None:
        self.modifiers[modifier] = self.modifiers.get(modifier, 0) | bit


def _may_be_off(opcode: Opcode, spec: OperandSpec) -> bool:
    return opcode.encoding == "EXP" or spec.type == "address" or "optional" in spec.marks
