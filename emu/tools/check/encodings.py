"""Instructions that break a rule on their own, wherever they stand."""

from collections.abc import Iterable

from emu.tools.check.findings import Findings
from emu.tools.check.registers import register_name, registers_of
from isa import Instruction, Kernel
from isa.classes import immediate_of
from isa.instruction import VGPR0, Space, operands_of

_LONGEST_CLAUSE = 32


def check_vgprs(kernel: Kernel, instructions: Iterable[Instruction], findings: Findings) -> bool:
    """Says whether any uses a VGPR beyond the descriptor's. The highest of them comes first."""

    def highest(instruction: Instruction) -> int:
        return max((register for each in operands_of(instruction) for register in registers_of(each)), default=0)

    declared = kernel.descriptor.vgprs
    beyond = sorted((each for each in instructions if highest(each) >= VGPR0 + declared), key=highest, reverse=True)
    for instruction in beyond:
        message = (
            f"it uses {register_name(highest(instruction))}, and the kernel's descriptor asks for {declared} VGPRs"
        )
        fix = f"raise .amdhsa_next_free_vgpr to at least {highest(instruction) - VGPR0 + 1}"
        findings.add("out-of-bounds", instruction, None, message, fix, causes=["VGPRs"])
    return bool(beyond)


def check_encodings(kernel: Kernel, instructions: Iterable[Instruction], findings: Findings) -> None:
    for instruction in instructions:
        name = instruction.opcode.name
        if name == "s_clause" and (length := (immediate_of(instruction) & 63) + 1) > _LONGEST_CLAUSE:
            message = f"it starts a clause of {length} instructions, and more than {_LONGEST_CLAUSE} can hang RDNA3"
            fix = f"split it into clauses of at most {_LONGEST_CLAUSE}"
            findings.add_hazard("long clause", instruction, None, message, fix, kernel.target.generation == 11)
        elif name in ("v_mad_u64_u32", "v_mad_i64_i32") and kernel.target.instruction_set == "rdna3":
            result = set(registers_of(instruction.operands[0]))
            sources = (each for each in instruction.operands if each.read and each.space is Space.VGPR)
            if shared := result & {register for each in sources for register in registers_of(each)}:
                message = f"its result overlaps its source {register_name(min(shared))}, which may be forwarded wrongly"
                findings.add_hazard("MAD overlap", instruction, None, message, "give the result other VGPRs", False)
