"""A decoded instruction, in a form that does not depend on its encoding or its generation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from isa.targets import Target

# Scalar registers are numbered as the hardware numbers them; s0 to s105 come first.
VCC_LO, VCC_HI, TTMP0, NULL, M0, EXEC_LO, EXEC_HI = 106, 107, 108, 124, 125, 126, 127
SHARED_BASE, SHARED_LIMIT, PRIVATE_BASE, PRIVATE_LIMIT = 235, 236, 237, 238
VCCZ, EXECZ, SCC = 251, 252, 253
LITERAL = 255  # the source code of a constant that follows the instruction
VGPR0 = 256  # where v0 stands in `Instruction.reads` and `Instruction.writes`
OFFSETS = ("offset", "offset0", "offset1")  # the modifiers that are added to an address


class Space(Enum):
    VGPR = auto()
    SGPR = auto()  # 0 to 127, so VCC, the TTMPs, NULL, M0 and EXEC too
    SPECIAL = auto()  # read-only sources: SCC, VCCZ, EXECZ and the apertures
    CONSTANT = auto()  # an inline constant, a literal, or an immediate field such as SIMM16


@dataclass(frozen=True, slots=True)
class Operand:
    """One operand. An unused one (`off`) is left out of its instruction.

    ALU roles are `dst`, `sdst` (a second, scalar result) and `src0` to `src2`, numbered as LLVM prints them.
    A VCC that the encoding implies is there like any other, and so is the EXEC that `v_cmpx` writes, as `dst`.
    The VCC that `v_div_fmas` reads is `src3`.
    Memory roles are `dst`, `addr`, `saddr` (SMEM's base too), `data`, `data1`, `rsrc` and `soffset`.
    A buffer atomic that returns has `data` and `dst` in the same registers. Images add `addr1` to `addr4` and `samp`.
    SOPP and SOPK immediates are `simm16`; the register that `s_cmpk` and `s_setreg` read is `src0`.
    """

    role: str
    space: Space
    index: int  # the first register, or the source code of a special or a constant
    type: str  # "f32", "i16", "u64", "b128", "bf16", "pk_f16", "pk_i16", "mask" (a bit per lane), ...
    dwords: int  # registers covered, for this wave size
    value: int = 0  # a constant's bits as the hardware expands it to this type, unsigned
    read: bool = True  # an accumulating `dst` is both read and written
    written: bool = False
    neg: bool = False  # neg_lo in a packed instruction
    abs: bool = False  # neg_hi in a packed instruction
    high: bool = False  # the upper 16 bits: true16 `.h`, or op_sel
    partial: bool = False  # the write keeps part of the register: the other half, or the other lanes


@dataclass(frozen=True, slots=True)
class OperandSpec:
    """What a row of the opcode table says of one operand. `isa/tables/README.md` explains the words."""

    role: str
    kind: str  # what may stand here: a key of `isa.sources.ACCEPTED`, or the syntax of an immediate
    type: str  # as in `Operand`, or a rule by which the modifiers settle it: "mix", "address", "texel"
    dwords: tuple[int, int]  # in wave32 and in wave64
    marks: frozenset[str]

    @property
    def written(self) -> bool:
        return self.role in ("dst", "sdst") or "rw" in self.marks

    @property
    def read(self) -> bool:
        return self.role not in ("dst", "sdst") or "rw" in self.marks


@dataclass(frozen=True, slots=True)
class Opcode:
    """A row of the opcode table. An opcode with a 32-bit and a VOP3 form has two rows of the same name."""

    name: str  # LLVM's mnemonic, without `_e32`, `_e64` or `_dpp`
    encoding: str  # RDNA3's name for it, on RDNA4 too: GLOBAL for VGLOBAL, MUBUF and MTBUF for VBUFFER, ...
    number: int
    operands: tuple[OperandSpec, ...] = field(default=(), repr=False, hash=False)  # in the order of the text
    modifiers: Mapping[str, int] = field(default_factory=dict, repr=False, hash=False)  # the bits that text may change
    forced: Mapping[str, int] = field(default_factory=dict, repr=False, hash=False)  # modifiers with one valid value
    traits: frozenset[str] = field(default=frozenset(), repr=False, hash=False)  # load, atomic, jump, writes_scc, ...


UNKNOWN = Opcode(".long", "", 0)  # four bytes that decode to nothing


@dataclass(slots=True)  # never changed, but a frozen one takes half as long again to decode
class Instruction:
    address: int
    size: int  # in bytes
    opcode: Opcode
    operands: tuple[Operand, ...]
    # By LLVM's names, zeros left out: clamp, omod, op_sel, op_sel_hi, offset (signed), offset0, offset1, glc, th,
    # scope, offen, idxen, dpp_ctrl, row_mask, bank_mask, bound_ctrl, fi, ... `dpp_ctrl` and `dpp8` stay when zero.
    modifiers: Mapping[str, int]
    reads: frozenset[int]  # every register read, the implied EXEC, VCC, M0 and SCC too
    writes: frozenset[int]
    code: bytes
    target: Target = field(repr=False)
    wave_size: int
    dual: "Instruction | None" = None  # VOPD: the Y half of this X half, whose `reads` and `writes` cover both
    # The hardware issues it, but its result is not defined: the opcode is a later chip's, or an operand is of the
    # wrong register file. It can be timed and traced, not executed.
    undefined: bool = False
    _printer: Callable[["Instruction"], str] = field(default=repr, repr=False, compare=False)  # the decoder gives it

    def operand(self, role: str) -> Operand | None:
        return next((operand for operand in self.operands if operand.role == role), None)

    @property
    def branch_target(self) -> int | None:
        """The address that a branch or `s_call_b64` names."""
        if not self.operands or self.opcode.operands[-1].kind != "label":
            return None
        return self.address + 4 + 4 * int.from_bytes(self.code[:2], "little", signed=True)

    def __str__(self) -> str:
        """The instruction in LLVM's syntax."""
        return self._printer(self)


def operands_of(instruction: Instruction) -> tuple[Operand, ...]:
    """Of both halves of a VOPD."""
    return instruction.operands + (instruction.dual.operands if instruction.dual else ())
