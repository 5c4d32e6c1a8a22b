"""For each opcode, a kernel that runs it once and harms nothing."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

import emu
import isa
from isa import Instruction, Kernel
from isa.classes import class_of
from isa.decoder import decode_one
from isa.encodings import VOPD_Y_OPCODE, VOPD_Y_OPERANDS, encodings, modifier_fields
from isa.instruction import M0, NULL, VGPR0, Opcode, OperandSpec
from isa.opcodes import opcode_table
from isa.sources import ACCEPTED, IMPLIED, INLINE_INTEGERS
from isa.targets import Target

# Every source is zero, so a buffer descriptor has no records. The one argument's address is in s[0:1] and v[40:41].
_POINTER_SGPR, _ZERO_SGPR, _RESULT_SGPR, _POINTER_VGPR, _RESULT_VGPR = 0, 4, 16, 40, 48
_SOURCE_VGPRS = {"src0": 0, "src1": 9, "src2": 18}  # apart, and with room for a matrix each
_PROLOGUE = [
    "s_load_b64 s[0:1], s[0:1], 0",
    *(f"s_mov_b32 s{_ZERO_SGPR + n}, 0" for n in range(4)),
    "s_mov_b32 m0, 0",
    *(f"v_mov_b32 v{n}, 0" for n in range(32)),
    "s_waitcnt 0",
    *(f"v_mov_b32 v{_POINTER_VGPR + n}, s{n}" for n in range(2)),
]
_EPILOGUE = ["s_waitcnt 0"]
ENDING = ["s_endpgm", *["s_code_end"] * 96]  # a card fetches ahead, and must not find an unmapped page there
OWN_TOKENS = slice(len(_PROLOGUE), -len(_EPILOGUE))  # of a probe's issue tokens: each of those lines gives one

_MODE_BIT_0 = 1  # as `hwreg`; the bit is zero already
_WORKGROUP_BARRIER = next(code for code, value in INLINE_INTEGERS.items() if value == -1)
# These act beyond the wave or leave its code, or hang or are illegal on their own.
_UNSAFE_CLASSES = frozenset(
    {"end", "jump", "trap", "trap_return", "halt", "message", "clause", "barrier_wait", "barrier_join"}
    | {"image_read", "image_sample", "image_write"}  # no card has shown that a descriptor of zeros is harmless
)


@dataclass(frozen=True)
class Probe:
    instruction: Instruction
    kernel: Kernel | None  # None if it is not safe to run


def probe_for(opcode: Opcode, target: Target, argument_bytes: int) -> Probe:
    """A kernel is safe if its instruction stays within the wave and the emulator runs it without a fault."""
    instruction = _instance(opcode, target)
    if class_of(instruction).name in _UNSAFE_CLASSES:
        return Probe(instruction, None)
    before, after = _surroundings(target)
    kernel = isa.load(before + instruction.code + after, arch=target.name).kernel()
    try:
        emu.run(kernel, np.zeros(argument_bytes, np.uint8), timing=False)
    except emu.GuestFault:
        return Probe(instruction, None)
    return Probe(instruction, replace(kernel, name=f"the probe of {opcode.name}"))


@cache
def _surroundings(target: Target) -> tuple[bytes, bytes]:
    text = "\n".join([*_PROLOGUE, *_EPILOGUE, *ENDING])
    codes = [each.code for each in isa.assemble(text, arch=target.name).kernel().program.instructions]
    return b"".join(codes[: len(_PROLOGUE)]), b"".join(codes[len(_PROLOGUE) :])


def _instance(opcode: Opcode, target: Target) -> Instruction:
    encoding = encodings(target.generation)[opcode.encoding]
    bits, number, fields = encoding.blank, encoding.opcode, encoding.operands
    if opcode.encoding == "VOPD":  # as the second half, which takes every opcode, of a move from another bank
        [move] = opcode_table(target).named("v_dual_mov_b32")
        bits = fields["dst"].put(fields["src0"].put(number.put(bits, move.number), VGPR0 + 1), _RESULT_VGPR)
        number, fields = VOPD_Y_OPCODE, VOPD_Y_OPERANDS
    bits = number.put(bits, opcode.number)
    for spec in opcode.operands:
        if spec.role in fields and spec.kind not in IMPLIED:
            bits = fields[spec.role].put(bits, _operand_code(opcode, spec))
    values = {"op_sel_hi": 0b111, **opcode.forced}  # as assemblers write a packed instruction
    for name, field in modifier_fields(opcode, target):
        bits = field.put(bits, values[name]) if name in values else bits
    return decode_one(bits.to_bytes(16, "little"), target)


def _operand_code(opcode: Opcode, spec: OperandSpec) -> int:
    """A field that is too narrow for a VGPR's source code takes just the register's number."""
    accepted = ACCEPTED.get(spec.kind, frozenset())
    if "vgpr" in accepted:
        is_pointer = spec.role == "addr" and opcode.encoding == "FLAT"
        return VGPR0 + (
            _RESULT_VGPR if spec.written else _POINTER_VGPR if is_pointer else _SOURCE_VGPRS.get(spec.role, 0)
        )
    if "sgpr" in accepted:
        is_pointer = spec.role == "saddr" and spec.dwords[0] == 2
        return _RESULT_SGPR if spec.written else _POINTER_SGPR if is_pointer else _ZERO_SGPR
    return {"barrier": _WORKGROUP_BARRIER, "null": NULL, "m0": M0, "hwreg": _MODE_BIT_0}.get(spec.kind, 0)
