import io

import pytest
from elftools.elf.elffile import ELFFile

import isa
from isa.objects.descriptors import settings
from isa.opcodes import opcode_table
from isa.targets import TARGETS
from tests.isa import llvm
from tests.isa.programs import HAND_WRITTEN, OPENCL, essentials

SPELLINGS = {
    "gfx1100": """
        v_add_f32 v0, v1, s2
        v_add_f32 v0, -v1, abs(v2) mul:2
        v_cmp_eq_u32 v0, v1
        v_cmp_eq_u32 s4, v0, v1
        v_cndmask_b32 v0, v1, v2
        v_add_f16 v200, v1, v2
        v_mad_u16 v1, v2, v3, v4 op_sel:[1,0,0,1]
        v_mul_f32 v0, 3.14, v[1]
        v_mul_f16 v0, -3.14, v1
        v_mov_b32 v[2+1], 0b101 + 017 + 0xff
        v_mov_b32 v0, 1 + 2 | 4 * 3 << 1
        v_mov_b32 v0, -7 / 2 + -7 % 2 + (1 < 2) + ~0 + !5 + 'a'
        v_mov_b32 v0, 1e-3
        v_mov_b32 v0, .25e+1
        v_mov_b32 v0, .5
        v_mov_b32 v0, v1 quad_perm:[1,0,3,2]
        s_mov_b64 [s0, s1], exec
        s_load_dwordx2 s[0:1], s[2:3]
        s_andn2_b32 s0, s1, scc
        s_andn2_saveexec_b32 s0, s1
        v_xor_add_u32 v0, v1, v2, v3
        image_sample_d v[0:2], v[8:15], s[4:11], s[12:15] dmask:7 dim:2D
        global_load_dword v0, v[0:1], off noglc
        ds_read_b32 v0, v1 offset:4*4
        s_waitcnt vmcnt(1) & lgkmcnt(2)
        s_waitcnt vmcnt_sat(100)
        s_waitcnt 0
        s_getreg_b32 s0, hwreg(HW_REG_MODE, 4, 2)
        s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)
        ds_swizzle_b32 v0, v1 offset:swizzle(BROADCAST,8,3)
        ds_swizzle_b32 v0, v1 offset:swizzle(REVERSE,16)
        ds_swizzle_b32 v0, v1 offset:swizzle(ROTATE,1,5)
        ds_swizzle_b32 v0, v1 offset:swizzle(FFT,9)
        tbuffer_load_format_x v0, off, s[0:3], 0 format:[BUF_DATA_FORMAT_32,BUF_NUM_FORMAT_FLOAT]
        image_load v0, v[1:2], s[0:7] dmask:1 dim:2D
        1: s_branch 1f
        s_branch 1b
        1: s_cbranch_scc0 end
        s_mov_b32 s0, end - 1b
        .long LATER
        size = 3
        size = size * 2
        .byte size, -1, 0, 0
        .short 1, 2
        .quad 0x1122334455667788
        .float 1.5
        .double -2.5
        .asciz "a;\\n\\x41\\101//"
        .p2align 3
        .fill 2, 4, 0xbf800001
        .zero 4
        .p2alignl 6, 0xbf9f0000
        end: s_endpgm
        .set LATER, 1234
        .end
        not read
    """,
    "gfx1200": """
        s_add_u32 s0, s1, s2
        v_max_f32 v0, v1, v2
        s_waitcnt_depctr depctr_va_vdst(0)
        s_getreg_b32 s0, hwreg(HW_REG_MODE)
        s_add_u64 s[0:1], s[2:3], s[4:5]
        ds_subrev_u32 v0, v1
        image_atomic_min_num_flt v0, v1, s[0:7] dmask:1 dim:1D
        s_load_b32 s0, s[2:3], 0 scope:2
        s_barrier_signal -1
        s_barrier_wait -1
        global_atomic_add_u32 v0, v1, v2, s[0:1] th:TH_ATOMIC_RETURN scope:SCOPE_DEV
    """,
}


@pytest.mark.parametrize("arch", SPELLINGS)
def test_other_spellings_give_llvms_bytes(arch):
    assert (
        llvm.section(isa.assemble(SPELLINGS[arch], arch=arch).file).hex()
        == llvm.machine_code(SPELLINGS[arch], arch=arch).hex()
    )


@pytest.mark.parametrize(
    "line",
    [
        "s_load_b32 s0, s[2:3], 0 th:TH_LOAD_NT_RT",
        "global_load_b32 v0, v[0:1], off th:TH_STORE_NT",
        "global_store_b32 v[0:1], v0, off th:TH_STORE_BYPASS scope:SCOPE_DEV",
        "global_store_b32 v[0:1], v0, off th:TH_STORE_WB scope:SCOPE_SYS",
    ],
)
def test_a_temporal_hint_that_does_not_fit_is_refused(line):
    with pytest.raises(isa.InputError, match=r"one of TH_|called BYPASS"):
        isa.assemble(line, arch="gfx1200")
    with pytest.raises(llvm.RefusedError):
        llvm.clang(line, arch="gfx1200")


def test_a_double_is_cut_to_a_literal_with_a_warning():
    text = "v_add_f64 v[0:1], 0.1, v[2:3]"
    with pytest.warns(UserWarning, match="upper half of a double"):
        assert llvm.section(isa.assemble(text).file) == llvm.machine_code(text)


def test_every_alias_names_an_opcode():
    for table in map(opcode_table, TARGETS.values()):
        assert len(table.aliases) > 100
        assert set(table.aliases.values()) <= table.names


@pytest.mark.parametrize(
    ("line", "column", "message"),
    [
        ("v_ad_f32 v0, v1, v2", 1, "unknown instruction `v_ad_f32`; did you mean v_add_f32?"),
        ("s_wait_loadcnt 0", 1, "gfx1100 has no s_wait_loadcnt; gfx1200 has"),
        ("v_add_f32 v0, v1", 17, "needs more operands"),
        ("v_add_f32 v0, v1, v2, v3", 23, "no more operands"),
        ("v_add_f32 v0, v256, v1", 15, "no such register"),
        ("v_add_f32 s0, v1, v2", 11, "must be a VGPR"),
        ("v_add_f32 w0, v1, v2", 11, "neither a register nor a symbol"),
        ("v_add_f32 v0, v1, v2 glc", 22, "takes no `glc`"),
        ("v_add_f64 v[0:1], v2, v[4:5]", 19, "is 2 registers, not 1"),
        ("v_cmp_eq_u32 vcc, v0, v1", 14, "is one register in wave32, not 2"),
        ("v_and_b32 v0, -v1, v2", 15, "takes no negation"),
        ("v_fma_f32 v0, s0, s1, s2", 1, "reads 3 SGPRs and literals"),
        ("v_fma_f32 v0, 100, 200, v0", 20, "only one literal"),
        ("v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v2, v2", 41, "an even register and the other an odd"),
        ("v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v3, v5", 45, "same bank"),
        ("v_dual_mul_f32 v1, vcc_lo, v2 :: v_dual_cndmask_b32 v6, s1, v3", 1, "reads 3 SGPRs and literals"),
        ("v_add_f16_dpp v200.l, v1.l, v2.l row_shr:1", 15, "one of v0 to v127"),
        ("v_add_f16 v0.h, v1.h, v2.h op_sel:[0,1,1]", 17, "op_sel disagrees"),
        ("v_add_f16 v0.h, v1.h, v2", 23, "needs .l or .h"),
        ("image_load v0, v1, s[0:7] dmask:1", 34, "needs a dimension"),
        ("s_mov_b64 s[1:2], 0", 11, "multiple of 2"),
        ("s_mov_b32 s0, 0x100000000", 15, "does not fit"),
        ("s_mov_b32 s0, 1 / 0", 17, "division by zero"),
        ("s_waitcnt vmcnt(64)", 17, "range of 0 to 63"),
        ("s_branch nowhere", 10, "`nowhere` is not defined"),
        ("global_load_b32 v0, v[0:1], off offset:4096", 40, "range of -4096 to 4095"),
        ("global_atomic_add_u32 v0, v[2:3], v1, off", 23, "returns nothing"),
        ("start: s_nop 0", 1, "defined already, in line 1"),
        (".bogus 1", 1, "unknown directive"),
    ],
)
def test_an_error_names_its_line_and_column(line, column, message):
    text = f"start: s_nop 0\n{line}\n"
    with pytest.raises(isa.InputError) as error:
        isa.assemble(text)
    assert str(error.value).startswith(f"<assembly>:2:{column}: ")
    assert message in str(error.value)
    with pytest.raises(llvm.RefusedError):
        llvm.clang(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("; nothing", "no instructions"),
        ("s_nop 0 /* open", ":1: this comment has no closing"),
        ("s_nop 0\n.fill 1 << 28, 8, 0", "past the limit"),
        (".set a, b\n.set b, a + 1\n.long a", "in terms of itself"),
        (".long " + "1" * 100_000 + "x", "expected a value"),
        ('.ascii "' + '\\"' * 100_000 + "x", "a string in quotes"),
        (".long " + "(" * 5000, "nested too deeply"),
        (HAND_WRITTEN.replace("count:", "other:"), "no label count"),
        (HAND_WRITTEN.replace(".amdhsa_next_free_sgpr", ";"), "lacks .amdhsa_next_free_sgpr"),
        (HAND_WRITTEN.replace(".size: 8,", ".size: [8,"), ":34:.*not valid YAML"),
        (HAND_WRITTEN.replace("[1, 2]", "[&a [1], *a]"), "alias"),
        (HAND_WRITTEN.replace("gfx1100", "gfx90a"), "is for gfx90a"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_file_that_cannot_be_assembled(text, message):
    with pytest.raises(isa.InputError, match=message):
        isa.assemble(text)


def test_a_hand_written_kernel_equals_llvms():
    ours, theirs = isa.assemble(HAND_WRITTEN).kernel(), isa.load(llvm.clang(HAND_WRITTEN)).kernel()
    assert essentials(ours) == essentials(theirs)
    assert (ours.name, ours.arguments[0].name, ours.descriptor.vgprs) == ("count", "n", 8)


@pytest.mark.parametrize(("arch", "wave_size"), [("gfx1100", 32), ("gfx1201", 64)])
def test_compiler_output_equals_its_object(arch, wave_size):
    options = {"language": "cl", "arch": arch, "wave_size": wave_size}
    ours = isa.assemble(llvm.clang(OPENCL, "-O2", "-g", "-S", **options).decode())
    theirs = isa.load(llvm.clang(OPENCL, "-O2", **options))
    assert essentials(ours.kernel("second")) == essentials(theirs.kernel("second"))
    assert essentials(ours.kernel("first"))[:3] == essentials(theirs.kernel("first"))[:3]


@pytest.mark.parametrize(("arch", "wave_size"), [("gfx1100", 64), ("gfx1200", 32)])
def test_every_descriptor_setting_equals_llvms(arch, wave_size):
    text, known = "", settings(TARGETS[arch].generation)
    for name, (field, default) in known.items():
        value = 3 if name == "shared_vgpr_count" else 0 if default else field.values[-1]
        value = {"wavefront_size32": int(wave_size == 32), "user_sgpr_count": 16}.get(name, value)
        text += f""".text\n.p2align 8\n{name}: s_endpgm\n.rodata\n.p2align 6\n.amdhsa_kernel {name}
            .amdhsa_{name} {value}\n.amdhsa_next_free_vgpr 41\n.amdhsa_next_free_sgpr 50\n.end_amdhsa_kernel\n"""
    ours = isa.assemble(text, arch=arch, wave_size=wave_size)
    theirs = isa.load(llvm.clang(text, arch=arch, wave_size=wave_size))
    assert len(theirs.kernel_names) == len(known) > 30
    for name in known:
        assert essentials(ours.kernel(name)) == essentials(theirs.kernel(name)), name


def test_the_code_object_is_linked_elf():
    file = ELFFile(io.BytesIO(isa.assemble(HAND_WRITTEN).file))
    (dynamic,) = file.iter_segments("PT_DYNAMIC")
    symbols = {symbol.name: symbol["st_value"] for symbol in dynamic.iter_symbols()}
    descriptor = file.get_section_by_name(".rodata").data()
    assert (file["e_type"], file["e_machine"], file["e_flags"]) == ("ET_DYN", "EM_AMDGPU", 0x41)
    assert symbols["count"] % 256 == symbols["count.kd"] % 64 == 0
    assert symbols["count.kd"] + int.from_bytes(descriptor[16:24], "little", signed=True) == symbols["count"]
    assert [note["n_name"] for segment in file.iter_segments("PT_NOTE") for note in segment.iter_notes()] == ["AMDGPU"]


def test_bare_instructions():
    kernel = isa.assemble("v_mov_b32 v17, v99\ns_endpgm").kernel()
    needs = kernel.descriptor
    assert (kernel.target.name, needs.wave_size, needs.wgp_mode, needs.vgprs) == ("gfx1100", 32, False, 24)
    assert (needs.lds_bytes, needs.scratch_bytes, needs.rsrc2 >> 1 & 31, kernel.arguments) == (0, 0, 2, None)
    told = isa.assemble("mine: ds_store_b32 v0, v0", arch="gfx1201", wave_size=64, wgp_mode=True).kernel()
    needs = isa.load(told.file).kernel("mine").descriptor
    assert (needs.wave_size, needs.wgp_mode, needs.lds_bytes) == (64, True, 65536)
    assert isa.assemble("ds_store_b32 v0, v0", lds_bytes=128).kernel().descriptor.lds_bytes == 128
