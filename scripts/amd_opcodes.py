"""Draft rows for the opcode table: numbers, operand types and implied registers, from tinygrad's copy of AMD's XML.

Names are matched by pattern here, once, so that the product never has to.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

from isa.encodings import encodings

_ENUMS_12 = {"FLAT": "VFLAT", "GLOBAL": "VGLOBAL", "SCRATCH": "VSCRATCH", "MUBUF": "VBUFFER", "MTBUF": "VBUFFER"}
_ENUMS_12 |= {"MIMG": "VIMAGE", "LDSDIR": "VDSDIR", "EXP": "VEXPORT"}
_ROLES = {"vdst": "dst", "vdsty": "dst", "sdata": "dst", "sbase": "saddr", "data0": "data", "vsrc": "data"}
_ROLES |= {"vdata": "data", "vaddr": "addr", "srsrc": "rsrc", "ssamp": "samp"}
_SYNTAXES = {
    "LABEL": "label",
    "HWREG": "hwreg",
    "SENDMSG": "sendmsg",
    "SENDMSG_RTN": "sendmsg",
    "WAITCNT": "waitcnt",
    "WAITCNT_DEPCTR": "depctr",
    "WAIT_ALU": "depctr",
    "DELAY": "delay",
    "VERSION": "version",
    "ATTR": "attr",
    "SSRC_BARRIER_ID": "barrier",
}
_PLAIN_TYPES = {"b16", "i16", "u16", "f16", "bf16", "i32", "u32", "f32", "i64", "u64", "f64"}
_OTHER_TYPES = {"m64": "mask", "i24": "i32", "u24": "u32", "b8": "b32"}
_OTHER_TYPES |= {f"pk2_{half}": f"pk_{half}" for half in ("f16", "bf16", "i16", "u16")}

# Where the XML disagrees with the pseudocode or says too little: name, role, type.
_TYPE_CORRECTIONS = (
    (r"v_ldexp_f16", "src1", "i16"),
    (r"v_cmpx?_class_f16", "src1", "b16"),
    (r"v_trig_preop_f64", "src1", "u32"),
    (r"v_fma_mix.*", "src.", "mix"),
    (r"v_s_.*_f16", "dst", "f16"),
    (r"s_cvt_pk_rtz_f16_f32", "dst", "pk_f16"),
    (r"s_cvt_hi_f32_f16", "src0", "pk_f16"),
    (r"s_pack_.*", "src.", "b32"),
    (r"s_sext_i32_.*", "src0", "i32"),
    (r"v_cvt_sr_..8_f32|ds_.*_d16.*", "dst", "b32"),
    (r"ds_store_b16", "data", "b32"),
    (r"v_dual_lshlrev_b32", ".*", "u32"),
    (r"v_align(bit|byte)_b32", "src2", "u16"),
)
# Where LLVM reads a constant otherwise than its type suggests: name, role, type, mark.
_CONSTANT_MARKS = (
    (r"v_ldexp_f16|v_cmpx?_class_f16", "src1", ".16", "as_f16"),
    (r"v_cvt_pk_f32_..8", "src0", ".16", "as_f16"),
    (r"s_(cmp|cvt_f32|ceil|floor|trunc|rndne)_.*", "src.", "f16", "as_i16"),
    (r"s_cvt_hi_f32_f16", "src0", ".*", "as_b32"),
    (r"v_pk_fmac_f16", "src0", ".*", "float_literal"),
)
_ACCUMULATES = r"[sv]_(dual_|pk_)?(fmac|dot2acc).*|v_swmmac.*|s_(cmovk?|bitset.|addk|mulk)_.*|v_swap.*"
_KEEPS_THE_REST = r".*_load_.*d16.*|v_writelane_b32|v_cvt_sr_..8_f32|v_fma_mix(lo|hi)_f16"
_TRAITS = {
    "load": r"(?!l?ds_(param|direct)).*_load(_.*)?|image_(sample|gather4|get|bvh).*",
    "store": r"(?!ds_cmpstore|ds_storexchg).*_store_.*|image_store",
    "atomic": r".*_atomic_.*|ds_(pk_add|add|r?sub|cond|inc|dec|min|max|and|x?or|mskor|cmpstore|storexchg|wrap).*",
    "jump": r"s_branch|s_setpc_b64|s_rfe_b64",
    "conditional": r"s_cbranch.*",
    "call": r"s_call_b64|s_swappc_b64",
    "end": r"s_endpgm.*|s_code_end|v_illegal",
    "relative": r"[sv]_(movrel|swaprel).*",
    "splat": r"v_pk_fmac_f16|v_(dual_)?dot2acc.*|v_dot2_b?f16_b?f16",
    "one_scalar": r"v_(lshl|lshr|ashr)rev_[bi]64",
    "matrix": r"v_(wmma|swmmac).*",
    "swizzle": r"ds_swizzle_b32",
    "gather": r"image_(gather4|msaa_load).*",
    "texel_offset": r"image_(sample|gather4).*_o(_g16)?",
    "bias": r"image_(sample|gather4).*_b(_.*)?",
    "compare": r"image_(sample|gather4)_c(_.*)?",
    "gradients": r"image_sample.*_d(_.*)?",
    "g16": r"image_.*_g16",
    "lod": r"image_.*_(l|cl|mip)(_.*)?",
    "no_coordinates": r"image_get_resinfo",
    "multisample": r"image_msaa_load",
    "two_values": r"image_atomic_cmpswap",
    "ray": r"image_bvh.*",
    "reads_m0": r"[sv]_(movrel|swaprel).*|ds_.*(addtid|gws|append|consume|ordered).*|s_sendmsg(halt)?|s_ttracedata"
    r"|l?ds_(param|direct)_load|global_.*_block",
    "reads_scc": r"s_(cselect|cmovk?|addc|subb|add_co_ci|sub_co_ci)_.*|s_cbranch_scc.",
    "reads_vcc": r"s_cbranch_vccn?z",
    "reads_exec": r"s_cbranch_execn?z|(?!s_|v_(readlane|writelane|s_|nop|pipeflush|illegal)).*",
    "updates_exec_lo": r"s_.*(save|wr)exec_b32",
    "updates_exec": r"s_.*(save|wr)exec_b64",
}
_RAY_ADDRESSES = {
    "bvh": (1, 1, 3, 3, 3),
    "bvh64": (2, 1, 3, 3, 3),
    "bvh_dual": (2, 2, 3, 3, 2),
    "bvh8": (2, 2, 3, 3, 1),
}
_RDNA2_ATOMICS = ("fmin", "fmax", "fcmpswap", "csub")
_RDNA2_NAMES = """s_inst_prefetch v_fmac_legacy_f32 v_fma_legacy_f32 v_mul_legacy_f32 v_dot2c_f32_f16 v_dot4_i32_i8
    v_dot8_i32_i4 v_cvt_pkrtz_f16_f32 global_load_dword_addtid global_store_dword_addtid image_atomic_fmin
    image_atomic_fmax s_andn1_saveexec_b32 s_andn2_saveexec_b32 s_andn1_wrexec_b32 s_andn2_wrexec_b32
    s_orn1_saveexec_b32 s_orn2_saveexec_b32"""
_SYNONYMS = """ds_subrev_u32 ds_subrev_u64 ds_subrev_rtn_u32 ds_subrev_rtn_u64 image_atomic_min_num_flt
    image_atomic_max_num_flt s_add_u64 s_sub_u64 v_add3_nc_u32 v_xor_add_u32 v_interp_p2_new_f32 v_cmp_tru_i32
    v_cmp_tru_i64 v_cmp_tru_u32 v_cmp_tru_u64 v_cmpx_tru_i32 v_cmpx_tru_i64 v_cmpx_tru_u32 v_cmpx_tru_u64
    bvh_intersect_ray bvh64_intersect_ray bvh8_intersect_ray bvh_dual_intersect_ray"""


@dataclass
class Draft:
    """An operand. Its kind is empty until LLVM has said what it accepts."""

    role: str
    type: str
    dwords: tuple[int, int]
    kind: str = ""
    vector: bool = False  # a field too narrow for a source code holds a VGPR, not an SGPR
    marks: set[str] = field(default_factory=set)


@dataclass
class Row:
    name: str
    encoding: str
    number: int
    operands: list[Draft]
    traits: set[str]
    modifiers: list[str] = field(default_factory=list)


def _plain(role: str, dwords: int, kind: str = "", *, vector: bool = False) -> Draft:
    return Draft(role, f"b{32 * dwords}", (dwords, dwords), kind, vector)


def _mask(role: str, kind: str, *marks: str) -> Draft:
    return Draft(role, "mask", (1, 2), kind, marks=set(marks))


def _draft(role: str, facts: tuple[Any, int, Any], generation: int) -> Draft:
    form, bits, place = facts[0].name.lower().removeprefix("fmt_").removeprefix("num_"), facts[1], facts[2].name[4:]
    dwords = (bits + 31) // 32
    draft = _plain(role, dwords, _SYNTAXES.get(place, ""), vector=place.startswith(("VGPR", "SRC")))
    draft.type = form if form in _PLAIN_TYPES else _OTHER_TYPES.get(form, "b16" if bits == 16 else draft.type)
    if form == "m64":
        draft.dwords = (1, 2)
    if form.startswith("wmma_"):
        element = form.rpartition("_")[2]
        draft.type = element if form.startswith("wmma_dc") else f"pk_{element}" if element.endswith("f16") else "b32"
        draft.dwords = (dwords, dwords if generation == 11 and form.startswith("wmma_ab") else max(dwords // 2, 1))
    if role == "simm16" and not draft.kind:
        draft.kind = "number"
    return draft


def _alu_operands(name: str, encoding: str, given: dict[str, Draft]) -> list[Draft]:
    if encoding != "VOP3SD" and "sdst" in given:
        given["src0" if re.match("s_(cmpk|setreg|waitcnt)", name) else "dst"] = given.pop("sdst")
    if name.startswith("v_cmpx"):
        given["dst"] = _mask("dst", "exec", "hidden")
    elif encoding == "VOPC":
        given["dst"] = _mask("dst", "vcc")
    if encoding == "VOP2" and "_co_ci_" in name:
        given["sdst"], given["src2"] = _mask("sdst", "vcc"), _mask("src2", "vcc")
    if encoding in ("VOP2", "VOPD") and "cndmask" in name:
        given["src2"] = _mask("src2", "vcc", *(["hidden"] if encoding == "VOPD" else []))
    if "div_fmas" in name:
        given["src3"] = _mask("src3", "vcc", "hidden")
    if "fmamk" in name:
        given["src2"] = given["src1"]
    if "fmamk" in name or "fmaak" in name:
        given["src1" if "fmamk" in name else "src2"] = Draft("", given["src0"].type, (1, 1), "literal")
    if name == "s_setreg_imm32_b32":
        given["src0"] = _plain("src0", 1, "literal")
    if name in ("s_waitcnt", "s_endpgm") and "simm16" not in given:
        given["simm16"] = Draft("", "b16", (1, 1), "waitcnt" if name == "s_waitcnt" else "number")
        given["simm16"].marks = set() if name == "s_waitcnt" else {"optional"}
    if name.startswith("s_subvector"):
        given |= {"dst": _plain("dst", 1), "simm16": Draft("", "i16", (1, 1), "label")}
    if name in ("s_get_barrier_state", "s_barrier_init", "s_barrier_join"):
        given |= {"src0": _plain("src0", 1, "barrier")} | ({"dst": _plain("dst", 1)} if "get" in name else {})
    if name == "v_fma_mixhi_f16":
        given["dst"].marks.add("high")
    if name.startswith("v_swap"):
        given["src0"].marks.add("rw")
    order = (
        ("simm16", "src0") if "setreg" in name else ("dst", "sdst", "src0", "src1", "src2", "src3", "simm16", "attr")
    )
    return [replace(given[role], role=role) for role in order if role in given]


def _data_operands(name: str, given: dict[str, Draft]) -> dict[str, Draft]:
    """A buffer or image instruction's one data field, under the role or roles that it has."""
    data = given["data"]
    if "_store" in name:
        return {"data": data}
    if "_atomic" not in name:
        return {"dst": data}
    return {"dst": replace(data, marks={"returned", "hidden"}), "data": data}


def _memory_operands(name: str, encoding: str, given: dict[str, Draft]) -> list[Draft]:
    address = Draft("addr", "address", (0, 0), vector=True)
    order = "dst addr data data1"
    if encoding == "SMEM":
        order = "dst data saddr soffset" if "atc_probe" in name else "dst saddr soffset data"
        given["soffset"] = Draft("soffset", "u32", (1, 1), marks={"optional"})
        if "dst" in given and "_load_" not in name:
            given["data"] = replace(given.pop("dst"), kind="number")
        given = {} if name.endswith("_inv") else given
    elif encoding == "DS":
        if "gws" in name and name.endswith(("init", "br", "barrier")):
            given["addr"] = _plain("addr", 1, vector=True)
        if re.search("swizzle|ordered", name):
            given["addr"] = _plain("addr", 1, vector=True)
        if "bvh" in name:
            given["addr"].marks.add("rw")
    elif encoding in ("FLAT", "GLOBAL", "SCRATCH") and given:
        order = "dst addr data saddr"
        given = {role: draft for role, draft in given.items() if role in ("dst", "data")}
        given |= {} if "addtid" in name else {"addr": address}
        given |= {} if encoding == "FLAT" else {"saddr": _plain("saddr", 2 if encoding == "GLOBAL" else 1)}
        if "_load_tr_" in name:
            given["dst"].dwords = (given["dst"].dwords[0], given["dst"].dwords[0] // 2)
        if "saddr" in given:
            given["saddr"].marks.add("optional")
        if "_atomic" in name:
            given["dst"].marks.add("returned")
    elif encoding in ("MUBUF", "MTBUF") and "data" in given:
        order = "dst data addr rsrc soffset"
        given = _data_operands(name, given) | {"addr": address, "rsrc": _plain("rsrc", 4)}
        given["soffset"] = Draft("soffset", "u32", (1, 1))
    elif encoding in ("MIMG", "VSAMPLE"):
        order = "dst data addr addr1 addr2 addr3 addr4 rsrc samp"
        roles = order.split()[2 : 7 if encoding == "MIMG" else 6]
        if ray := re.fullmatch("image_(.*)_intersect_ray", name):
            groups = zip(roles, _RAY_ADDRESSES[ray[1]], strict=True)
            given = {role: _plain(role, dwords, vector=True) for role, dwords in groups}
            given |= {"dst": _plain("dst", 4 if ray[1] in ("bvh", "bvh64") else 10, vector=True)}
            given["rsrc"] = _plain("rsrc", 4)
        else:
            given["data"].type, given["data"].dwords = "texel", (0, 0)
            given = _data_operands(name, given) | dict.fromkeys(roles, address) | {"rsrc": _plain("rsrc", 8)}
            given |= {"samp": _plain("samp", 4)} if re.search("sample|gather|get_lod", name) else {}
    elif encoding == "EXP":
        order = "target data data1 data2 data3"
        given = {role: _plain(role, 1, vector=True) for role in order.split()} | {"target": _plain("", 1, "target")}
    if "cmpswap" in name and given["dst"].type != "texel":
        half = given["data"].dwords[0] // 2
        given["dst"] = replace(given["dst"], type=f"b{32 * half}", dwords=(half, half))
    return [replace(given[role], role=role, marks=set(given[role].marks)) for role in order.split() if role in given]


def _row(name: str, encoding: str, number: int, facts: dict[str, Any], pseudocode: str, generation: int) -> Row:
    given = {}
    for key, fact in facts.items():
        role = _ROLES.get(key, re.sub(r"^[sv]?srcy?(\d)", r"src\1", key))
        given[role] = _draft(role, fact, generation)
    is_alu = encoding.startswith(("SOP", "VOP", "VINTERP", "LDSDIR"))
    operands = (_alu_operands if is_alu else _memory_operands)(name, encoding, given)
    for operand in operands:
        for names, roles, type_ in _TYPE_CORRECTIONS:
            if re.fullmatch(names, name) and re.fullmatch(roles, operand.role):
                operand.type = type_
        for *patterns, mark in _CONSTANT_MARKS:
            if all(map(re.fullmatch, patterns, (name, operand.role, operand.type))):
                operand.marks.add(mark)
        if operand.role == "dst" and re.fullmatch(_ACCUMULATES, name):
            operand.marks.add("rw")
        whole_registers = re.search("format_xy(zw)?$", name)
        if operand.role == "dst" and re.fullmatch(_KEEPS_THE_REST, name) and not whole_registers:
            operand.marks.add("partial")
        if operand.role == "dst" and generation == 11 and re.match("v_wmma_b?f16", name):
            operand.marks.add("partial")
    traits = {trait for trait, names in _TRAITS.items() if re.fullmatch(names, name)}
    if re.search(r"\bSCC = ", pseudocode) or re.fullmatch("s_(barrier_signal_isfirst|barrier_leave|alloc_vgpr)", name):
        traits.add("writes_scc")
    return Row(name, encoding, number, operands, traits)


def draft_rows(generation: int) -> Iterator[Row]:
    package = f"tinygrad.runtime.autogen.amd.rdna{generation - 8}"
    enums, operands = import_module(f"{package}.enum"), import_module(f"{package}.operands").OPERANDS
    pseudocode = import_module(f"{package}.str_pcode").PCODE
    yield Row("v_illegal", "VOP2", 0, [], {"end"})
    for encoding in encodings(generation):
        for opcode in getattr(enums, f"{_ENUMS_12.get(encoding, encoding) if generation == 12 else encoding}Op"):
            name = re.sub("_e(32|64)$", "", opcode.name.lower())
            if encoding not in ("MUBUF", "MTBUF") or name.startswith("tbuffer") == (encoding == "MTBUF"):
                facts = operands.get(opcode, {})
                yield _row(name, encoding, opcode.value, facts, pseudocode.get(opcode, ""), generation)


def earlier_names() -> set[str]:
    """The mnemonics of GCN and RDNA3, those of RDNA1 and RDNA2 that neither has, and LLVM's synonyms."""
    modules = [import_module(f"tinygrad.runtime.autogen.amd.{family}.enum") for family in ("cdna", "rdna3")]
    enums = [value for module in modules for name, value in vars(module).items() if name.endswith("Op")]
    names = {re.sub("_e(32|64)$", "", name.lower()) for enum in enums for name in enum.__members__}
    atomics = {f"{space}_atomic_{operation}" for space in ("buffer", "flat", "global") for operation in _RDNA2_ATOMICS}
    return names | atomics | {*_RDNA2_NAMES.split(), *_SYNONYMS.split()}
