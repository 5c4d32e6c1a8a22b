"""Where each field of an instruction lies. An operand's field has the name of its role."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from isa.instruction import Opcode
from isa.targets import Target


@dataclass(frozen=True, slots=True)
class Field:
    """Bits of an instruction, written `high:low`, with commas between pieces and the most significant first.

    A final `s` makes the field signed, and `*N` says that it counts in units of N.
    """

    pieces: tuple[tuple[int, int], ...]  # (lowest bit, width)
    width: int
    mask: int
    signed: bool
    unit: int

    @classmethod
    def parse(cls, text: str) -> "Field":
        ranges, _, unit = text.removesuffix("s").partition("*")
        bounds = [[int(bit) for bit in piece.split(":")] for piece in ranges.split(",")]
        pieces = tuple((bits[-1], bits[0] - bits[-1] + 1) for bits in bounds)
        mask = sum((1 << width) - 1 << low for low, width in pieces)
        return cls(pieces, mask.bit_count(), mask, text.endswith("s"), int(unit or 1))

    def get(self, bits: int) -> int:
        value = 0
        for low, width in self.pieces:
            value = value << width | bits >> low & (1 << width) - 1
        if self.signed:
            value -= value >> self.width - 1 << self.width
        return value * self.unit

    def put(self, bits: int, value: int) -> int:
        bits &= ~self.mask
        value //= self.unit
        for low, width in reversed(self.pieces):
            bits |= (value & (1 << width) - 1) << low
            value >>= width
        return bits

    @property
    def values(self) -> range:
        lowest = -(1 << self.width - 1) if self.signed else 0
        return range(lowest * self.unit, (lowest + (1 << self.width)) * self.unit, self.unit)


def fields(text: str) -> dict[str, Field]:
    return {name: Field.parse(bits) for name, _, bits in (item.partition("=") for item in text.split())}


@dataclass(frozen=True, slots=True)
class Encoding:
    name: str
    size: int  # in bytes, without a literal, DPP or further image addresses
    mask: int  # the bits of the first word that tell the encoding...
    match: int  # ...and their values
    opcode: Field
    operands: Mapping[str, Field]
    modifiers: Mapping[str, Field]  # in the order of the text; of two that overlap, the first is the usual reading
    blank: int  # an instruction before any field is filled in


# size, the leading bits of the first word ("." is any), opcode, operands, modifiers[, bits set unless filled in]
_Row = tuple[int, str, str, str, str] | tuple[int, str, str, str, str, int]

_VOP3_OPERANDS = "dst=7:0 src0=40:32 src1=49:41 src2=58:50"
_NO_SADDR_11, _NO_SADDR_12 = 124 << 48, 124
_FLAT_11 = "dst=63:56 addr=39:32 data=47:40 saddr=54:48"
_BUFFER_11 = "dst=47:40 data=47:40 addr=39:32 rsrc=52:48*4 soffset=63:56"
_BUFFER_MODIFIERS_11 = "idxen=55 offen=54 offset=11:0 glc=14 slc=12 dlc=13"
_CACHE_11, _CACHE_12 = "glc=14 slc=15 dlc=13", "th=54:52 scope=51:50"
_FLAT_12 = "dst=39:32 addr=71:64 data=62:55 saddr=6:0"
_BUFFER_12 = "dst=39:32 data=39:32 addr=71:64 rsrc=49:41 soffset=6:0"
_BUFFER_MODIFIERS_12 = f"idxen=63 offen=62 offset=95:72 {_CACHE_12}"
_IMAGE_12 = "dst=39:32 data=39:32 addr=71:64 addr1=79:72 addr2=87:80 addr3=95:88 rsrc=49:41"
_DS = "dst=63:56 addr=39:32 data=47:40 data1=55:48"
_DS_OFFSETS = "offset=15:0 offset0=7:0 offset1=15:8"

_GFX11: dict[str, _Row] = {
    "SOP1": (4, "101111101", "15:8", "dst=22:16 src0=7:0", ""),
    "SOP2": (4, "10", "29:23", "dst=22:16 src0=7:0 src1=15:8 src2=15:8", ""),
    "SOPC": (4, "101111110", "22:16", "src0=7:0 src1=15:8", ""),
    "SOPK": (4, "1011", "27:23", "dst=22:16 src0=22:16 simm16=15:0", ""),
    "SOPP": (4, "101111111", "22:16", "simm16=15:0", ""),
    "SMEM": (8, "111101", "25:18", "dst=12:6 data=12:6 saddr=5:0*2 soffset=63:57", "offset=52:32s glc=14 dlc=13"),
    "VOP1": (4, "0111111", "16:9", "dst=24:17 src0=8:0", ""),
    "VOP2": (4, "0", "30:25", "dst=24:17 src0=8:0 src1=16:9 src2=16:9", ""),
    "VOPC": (4, "0111110", "24:17", "src0=8:0 src1=16:9", ""),
    "VOP3": (
        8,
        "110101",
        "25:16",
        _VOP3_OPERANDS,
        "neg=63:61 abs=10:8 op_sel=14:11 byte_sel=11,12 clamp=15 omod=60:59",
    ),
    "VOP3SD": (8, "110101", "25:16", f"{_VOP3_OPERANDS} sdst=14:8", "neg=63:61 clamp=15 omod=60:59"),
    "VOP3P": (
        8,
        "11001100",
        "22:16",
        _VOP3_OPERANDS,
        "op_sel=13:11 index_key=12:11 op_sel_hi=14,60:59 neg_lo=63:61 neg_hi=10:8 clamp=15",
    ),
    "VOPD": (8, "110010", "25:22", "dst=63:56 src0=8:0 src1=16:9 src2=16:9", ""),
    "VINTERP": (8, "11001101", "22:16", _VOP3_OPERANDS, "neg=63:61 clamp=15 op_sel=14:11 wait_exp=10:8"),
    "LDSDIR": (4, "11001110", "21:20", "dst=7:0 attr=15:8", "wait_vdst=19:16"),
    "DS": (8, "110110", "25:18", _DS, f"{_DS_OFFSETS} gds=17"),
    "FLAT": (8, "110111........00", "24:18", _FLAT_11, f"offset=11:0 {_CACHE_11}", _NO_SADDR_11),
    "SCRATCH": (8, "110111........01", "24:18", _FLAT_11, f"sve=55 offset=12:0s {_CACHE_11}", _NO_SADDR_11),
    "GLOBAL": (8, "110111........10", "24:18", _FLAT_11, f"offset=12:0s {_CACHE_11}", _NO_SADDR_11),
    "MUBUF": (8, "111000", "25:18", _BUFFER_11, f"{_BUFFER_MODIFIERS_11} tfe=53"),
    "MTBUF": (8, "111010", "18:15", _BUFFER_11, f"format=25:19 {_BUFFER_MODIFIERS_11}"),
    "MIMG": (
        8,
        "111100",
        "25:18",
        "dst=47:40 data=47:40 addr=39:32 addr1=71:64 addr2=79:72 addr3=87:80 addr4=95:88 rsrc=52:48*4 samp=62:58*4",
        "nsa=0 dmask=11:8 dim=4:2 unorm=7 glc=14 slc=12 dlc=13 r128=15 a16=16 tfe=53 lwe=54 d16=17",
    ),
    "EXP": (8, "111110", "10", "target=9:4 data=39:32 data1=47:40 data2=55:48 data3=63:56", "en=3:0 done=11 row_en=13"),
}

_GFX12: dict[str, _Row] = _GFX11 | {
    "SMEM": (
        8,
        "111101",
        "18:13",
        "dst=12:6 data=10:6 saddr=5:0*2 soffset=63:57",
        "offset=55:32s th=24:23 scope=22:21",
    ),
    "LDSDIR": (*_GFX11["LDSDIR"][:4], "wait_va_vdst=19:16 wait_vm_vsrc=23"),
    "DS": (*_GFX11["DS"][:4], _DS_OFFSETS),
    "FLAT": (12, "11101100", "21:14", _FLAT_12, f"offset=95:72s {_CACHE_12}", _NO_SADDR_12),
    "SCRATCH": (12, "11101101", "21:14", _FLAT_12, f"sve=49 offset=95:72s {_CACHE_12}", _NO_SADDR_12),
    "GLOBAL": (12, "11101110", "21:14", _FLAT_12, f"offset=95:72s {_CACHE_12}", _NO_SADDR_12),
    "MUBUF": (12, "110001....0", "21:14", _BUFFER_12, f"{_BUFFER_MODIFIERS_12} tfe=22", 1 << 55),
    "MTBUF": (12, "110001....1", "21:14", _BUFFER_12, f"format=61:55 {_BUFFER_MODIFIERS_12}"),
    "MIMG": (
        12,
        "110100",
        "21:14",
        f"{_IMAGE_12} addr4=63:56",
        f"dmask=25:22 dim=2:0 {_CACHE_12} r128=4 a16=6 tfe=55 d16=5",
    ),
    "VSAMPLE": (
        12,
        "111001",
        "21:14",
        f"{_IMAGE_12} samp=63:55",
        f"dmask=25:22 dim=2:0 unorm=13 {_CACHE_12} r128=4 a16=6 tfe=3 lwe=40 d16=5",
    ),
}

# The second half of a VOPD. The lowest bit of its destination is the opposite of the first half's.
VOPD_Y_OPCODE = Field.parse("21:17")
VOPD_Y_OPERANDS = fields("dst=55:49,56 src0=40:32 src1=48:41 src2=48:41")
VOPD_PARITY = 1 << 56

SOURCE_BITS = {"src0": 1, "src1": 2, "src2": 4, "dst": 8}  # each role's bit in neg, abs and op_sel

# In a 32-bit encoding, this bit of a 16-bit operand's VGPR number selects the upper half.
HIGH_HALF = 128

# The `byte_sel` of a conversion to 8 bits picks a byte of the destination, and lies elsewhere.
DESTINATION_BYTE_SEL = Field.parse("14:13")

# One of these source codes in `src0` announces a DPP word, which holds the real `src0`.
DPP8, DPP8_FI, DPP16 = 233, 234, 250
DPP_ENCODINGS = frozenset({"VOP1", "VOP2", "VOPC", "VOP3", "VOP3SD", "VOP3P"})
LITERAL_ENCODINGS = DPP_ENCODINGS | {"SOP1", "SOP2", "SOPC", "SOPK", "VOPD"}
DPP8_MODIFIERS = fields("dpp8=31:8")
DPP16_MODIFIERS = fields("neg=22,20 abs=23,21 dpp_ctrl=16:8 row_mask=31:28 bank_mask=27:24 bound_ctrl=19 fi=18")
# The values of `dpp_ctrl`: the first, and the arguments that follow from there.
DPP_CONTROLS = {
    "quad_perm": (0x000, range(256)),
    "row_shl": (0x101, range(1, 16)),
    "row_shr": (0x111, range(1, 16)),
    "row_ror": (0x121, range(1, 16)),
    "row_mirror": (0x140, range(1)),
    "row_half_mirror": (0x141, range(1)),
    "row_share": (0x150, range(16)),
    "row_xmask": (0x160, range(16)),
}


def dpp_source(size: int) -> Field:
    """The real `src0`, in the word that follows an encoding of this size."""
    return Field.parse(f"{8 * size + 7}:{8 * size}")


def dpp_control(value: int) -> tuple[str, int] | None:
    """The name and the argument of a `dpp_ctrl`, unless it is reserved."""
    for name, (first, arguments) in DPP_CONTROLS.items():
        if 0 <= value - first < len(arguments):
            return name, arguments[value - first]
    return None


def _encoding(name: str, size: int, prefix: str, opcode: str, operands: str, modifiers: str, ones: int = 0) -> Encoding:
    pattern = prefix.ljust(32, ".")
    mask, match = int(pattern.replace("0", "1").replace(".", "0"), 2), int(pattern.replace(".", "0"), 2)
    return Encoding(name, size, mask, match, Field.parse(opcode), fields(operands), fields(modifiers), match | ones)


@cache
def encodings(generation: int) -> dict[str, Encoding]:
    """By name, the most specific first: a word belongs to the first that matches it."""
    found = [_encoding(name, *row) for name, row in {11: _GFX11, 12: _GFX12}[generation].items()]
    return {encoding.name: encoding for encoding in sorted(found, key=lambda encoding: -encoding.mask.bit_count())}


def modifier_fields(opcode: Opcode, target: Target) -> tuple[tuple[str, Field], ...]:
    """The modifiers that an opcode's bits hold. Of two readings of the same bits, the one that it names wins."""
    key = target.generation, opcode.encoding, opcode.number
    if key not in _modifier_fields:
        known = encodings(target.generation)[opcode.encoding].modifiers
        chosen: dict[str, Field] = {}
        for name in sorted(known, key=lambda name: name not in opcode.modifiers):
            if not any(known[name].mask & field.mask for field in chosen.values()):
                chosen[name] = known[name]
        if "byte_sel" in chosen and "partial" in opcode.operands[0].marks:
            chosen["byte_sel"] = DESTINATION_BYTE_SEL
        _modifier_fields[key] = tuple((name, chosen[name]) for name in known if name in chosen)
    return _modifier_fields[key]


_modifier_fields: dict[tuple[int, str, int], tuple[tuple[str, Field], ...]] = {}
