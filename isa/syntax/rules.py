"""What an instruction must obey beyond the fields of its encoding."""

from collections.abc import Iterator, Mapping, Sequence

from isa.addressing import DIMENSIONS, IMAGE_ENCODINGS
from isa.encodings import DPP_ENCODINGS, SOURCE_BITS
from isa.instruction import (
    EXEC_HI,
    LITERAL,
    M0,
    NULL,
    TTMP0,
    UNKNOWN,
    VCC_LO,
    VGPR0,
    Instruction,
    Opcode,
    OperandSpec,
    Space,
)
from isa.sources import ACCEPTED, CLASSES, IMPLIED, INVERSE_TWO_PI
from isa.syntax.expressions import Value
from isa.syntax.names import BYPASS, SYSTEM_SCOPE
from isa.syntax.operands import Written
from isa.syntax.tokens import AssemblyError

_CLASS_NAMES = {"vgpr": "a VGPR", "sgpr": "an SGPR", "null": "null", "m0": "m0", "exec": "exec"}
_CLASS_NAMES |= {"inline": "an inline constant", "literal": "a literal"}
_VGPR_BANKS = {"src0": 4, "src1": 4, "src2": 2}  # the halves of a VOPD must read each source from different banks


def check_class(spec: OperandSpec, written: Written) -> None:
    accepted = ACCEPTED[spec.kind]
    if spec.kind == "vcc":
        fits = written.code == VCC_LO
    elif written.code is None:
        fits = bool(accepted & {"inline", "literal"})
    else:
        fits = CLASSES[written.code] in accepted
    if not fits:
        refuse_unknown_name(written.value, written.column)
        raise AssemblyError(f"this operand must be {_described(spec.kind)}", written.column)


def _described(kind: str) -> str:
    *some, last = ["vcc"] if kind == "vcc" else [text for name, text in _CLASS_NAMES.items() if name in ACCEPTED[kind]]
    return f"{', '.join(some)} or {last}" if some else last


def check_halves(opcode: Opcode, written: Mapping[str, Written], op_sel: int) -> None:
    """There are two ways to name the half of a VGPR, and they must not disagree."""
    if not any(text.half for text in written.values()):
        return
    for role in (spec.role for spec in opcode.operands if "half" in spec.marks and spec.role in written):
        text = written[role]
        if not text.half and (text.code or 0) >= VGPR0:
            raise AssemblyError("other operands name their half, so this one needs .l or .h", text.column)
        if text.half and op_sel and (text.half == ".h") != bool(op_sel & SOURCE_BITS[role]):
            raise AssemblyError(f"op_sel disagrees with this {text.half}", text.column)


def refuse_unknown_name(value: Value, column: int) -> None:
    """A misspelt register reads as a symbol that is yet to be defined: say that, rather than what follows from it."""
    if callable(value):
        raise AssemblyError("this is neither a register nor a symbol that is defined above", column)


def check(instruction: Instruction, written: Sequence[Mapping[str, Written]], column: int) -> None:
    """`written` has the operands of the text, for each half of a VOPD."""
    if instruction.opcode is UNKNOWN:
        raise AssemblyError("an operand needs more registers than follow the one named", column)
    halves = [instruction, instruction.dual] if instruction.dual else [instruction]
    for half, operands in zip(halves, written, strict=True):
        _check_registers(half, operands, column)
    if instruction.dual:
        _check_banks(instruction, instruction.dual, written[1], column)
    if instruction.opcode.encoding in DPP_ENCODINGS | {"VOPD"}:
        _check_scalar_reads(halves, column)
    if problem := next(_problems(instruction), None):
        raise AssemblyError(problem, column)


def _check_registers(instruction: Instruction, written: Mapping[str, Written], column: int) -> None:
    for spec in instruction.opcode.operands:
        operand, text = instruction.operand(spec.role), written.get(spec.role)
        if text is None:
            if operand and spec.kind in ACCEPTED and spec.kind not in IMPLIED and "hidden" not in spec.marks:
                what = "the register for its result" if "returned" in spec.marks else "more address registers"
                raise AssemblyError(f"with these modifiers, {instruction.opcode.name} needs {what}", column)
        elif operand is None and text.code != NULL:
            cause = "the atomic returns nothing" if "returned" in spec.marks else "this operand is not used"
            raise AssemblyError(f"with these modifiers, {cause}", text.column)
        elif operand and text.code is not None and text.dwords:
            is_padded = spec.type == "address" and text.dwords == 8 > operand.dwords > 4 and "addr1" not in written
            if text.dwords != operand.dwords and not is_padded:  # LLVM once had no ranges of five to seven
                wave = f" in wave{instruction.wave_size}" * (spec.dwords[0] != spec.dwords[1])
                wanted = f"{operand.dwords} registers" if operand.dwords > 1 else "one register"
                raise AssemblyError(f"this operand is {wanted}{wave}, not {text.dwords}", text.column)
            if text.dwords == 3 and TTMP0 <= text.code < VGPR0:
                raise AssemblyError("TTMPs go in groups of 1, 2, 4, 8 or 16", text.column)
            step = min(1 << (text.dwords - 1).bit_length(), 4)
            if text.code < VGPR0 and text.code % step:
                raise AssemblyError(f"{text.dwords} SGPRs must start at a multiple of {step}", text.column)


def _check_banks(x: Instruction, y: Instruction, written: Mapping[str, Written], column: int) -> None:
    for role, banks in _VGPR_BANKS.items():
        first, second = (half.operand("dst" if role == "src2" and half.operands[0].read else role) for half in (x, y))
        if not (first and second and first.space is second.space is Space.VGPR) or (first.index - second.index) % banks:
            continue
        if x.target.generation >= 12 and x.opcode == y.opcode and len(x.operands) == 2:  # two moves use both ports
            continue
        place = written[second.role].column if second.role in written else column
        raise AssemblyError(
            f"v{first.index} and v{second.index} are in the same bank, so both halves cannot read them", place
        )


def _check_scalar_reads(halves: Sequence[Instruction], column: int) -> None:
    opcode = halves[0].opcode
    read = {(M0, 1)} if "relative" in opcode.traits else set()
    for half in halves:
        implied = {spec.role for spec in half.opcode.operands if spec.kind == "vcc"}
        for operand in (each for each in half.operands if each.role.startswith("src")):
            if operand.role in implied:  # LLVM counts it apart from a `vcc_lo` that is named
                read.add((VCC_LO, 2))
            elif operand.space is Space.CONSTANT:
                read |= {(LITERAL, operand.dwords)} if operand.index == LITERAL else set()
            elif operand.space is not Space.VGPR and operand.index != NULL:
                read.add((operand.index, operand.dwords if operand.space is Space.SGPR else 1))
    limit = 1 if "one_scalar" in opcode.traits else 2
    if len(read) > limit:
        raise AssemblyError(f"this instruction reads {len(read)} SGPRs and literals, but the limit is {limit}", column)


def _problems(instruction: Instruction) -> Iterator[str]:
    opcode, modifiers = instruction.opcode, instruction.modifiers
    second, base = instruction.operand("src1"), instruction.operand("saddr")
    if "no_text" in opcode.traits:
        yield f"LLVM has no text for this form of {opcode.name}"
    if modifiers.keys() & {"dpp8", "dpp_ctrl"} and second:
        unpacked = opcode.encoding == "VOP3P" and not second.type.startswith("pk_")
        if second.space is not Space.VGPR and (unpacked or instruction.target.instruction_set == "rdna3"):
            yield "the second source of this DPP instruction must be a VGPR"
        if unpacked and second.type == "b32" and instruction.operands[-1].space is not Space.VGPR:
            yield "the third source of this DPP instruction must be a VGPR"
    if opcode.encoding == "SCRATCH" and base and base.index == EXEC_HI:
        yield "exec_hi cannot be a scratch address"
    is_buffer = opcode.encoding in ("MUBUF", "MTBUF") or (base and base.dwords == 4)
    if is_buffer and not 0 <= modifiers.get("offset", 0) < 1 << 23:
        yield "an offset into a buffer cannot be negative, or as large as 0x800000"
    if "atomic" in opcode.traits and (modifiers.get("th"), modifiers.get("scope")) == (BYPASS, SYSTEM_SCOPE):
        yield "this temporal hint does not go with SCOPE_SYS"
    if "index_key" in modifiers and instruction.wave_size == 32 and second:
        keys = 1 if opcode.modifiers["index_key"] == 1 and second.dwords == 4 else 2
        if modifiers["index_key"] >= keys:
            yield f"index_key must be below {keys} in wave32"
    if "matrix" in opcode.traits and second and second.type == "pk_bf16" and instruction.target.generation == 11:
        accumulator = instruction.operands[-1]
        if accumulator.space is Space.CONSTANT and accumulator.index == INVERSE_TWO_PI:
            yield "1/(2*pi) cannot be the addend of a bf16 matrix product"
    if opcode.encoding in IMAGE_ENCODINGS and "ray" not in opcode.traits:
        yield from _image_problems(opcode, modifiers)


def _image_problems(opcode: Opcode, modifiers: Mapping[str, int]) -> Iterator[str]:
    dmask, is_multisampled = modifiers.get("dmask", 0), "MSAA" in DIMENSIONS[modifiers.get("dim", 0)][0]
    if "gather" in opcode.traits and dmask.bit_count() != 1:
        yield "a gather reads one component, so its dmask has one bit"
    if "gather" in opcode.traits and "multisample" not in opcode.traits and "d16" in modifiers and "tfe" in modifiers:
        yield "a gather cannot have both d16 and tfe"
    masks = (3, 15) if "two_values" in opcode.traits else (1, 3)
    if "atomic" in opcode.traits and dmask not in masks:
        yield f"the dmask of this atomic is {masks[0]:#x} or {masks[1]:#x}"
    if "multisample" in opcode.traits and not is_multisampled:
        yield f"{opcode.name} needs a multisampled dimension"
    if is_multisampled and ("lod" in opcode.traits or opcode.operands[-1].role == "samp"):
        yield "a multisampled image has no mip levels, and cannot be sampled"
