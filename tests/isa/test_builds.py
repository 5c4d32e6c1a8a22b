"""What our own builds compute, and how their launch is set up."""

import numpy as np
import pytest

import emu
import isa

HALVES = """typedef _Float16 f16;
typedef f16 f16x4 __attribute__((ext_vector_type(4)));
static inline ulong bits(double x) { return x != x ? 7 : as_ulong(x); }
kernel __attribute__((reqd_work_group_size(128, 1, 1)))
void k(global ulong *out, global ulong *unused, global const ulong *in, global const float *x, uint n) {
    uint i = __builtin_amdgcn_workgroup_id_x() * 128 + __builtin_amdgcn_workitem_id_x();
    ushort u = in[(i * 49 + 126) & 255];
    f16 a = x[(i * 47 + 93) & 255], b = x[(i * 25 + 223) & 255];
    f16x4 p = {a + (f16)0.125f, 1 == u ? a : (f16)0.5f, (uint)(n * 844942252825ul) >> 1 & 1 ? b : a, (f16)(float)b};
    f16x4 q = {(f16)(float)(uint)(n * 741459911260ul), b + (f16)1.0f, (f16)-1.0f, b * b};
    p *= q.yxwz;
    out[i] = bits(p.x);
    out[i] ^= bits(p.y) * 3 + bits(p.z) * 5 + bits(p.w) * 7;
}"""
IDS = """s_load_b64 s[6:7], s[0:1], 0
    s_waitcnt 0
    v_mov_b32 v0, {0}
    v_lshlrev_b32 v1, 2, v0
    global_store_b32 v1, v0, s[6:7]
    s_endpgm"""


def test_no_half_of_a_vector_is_lost():
    """LLVM 22 loses one with its real-true16 feature."""
    x, out, i = np.arange(256, dtype=np.float32) / 64, np.zeros(128, np.uint64), np.arange(128)
    arguments = out, None, np.zeros(256, np.uint64), x, np.uint32(1)
    emu.run(isa.compile_source(HALVES).kernel(), *arguments, block=128, timing=False)
    a, b = x.astype(np.float16)[np.array([i * 47 + 93, i * 25 + 223]) & 255]
    p = np.array([(a + 0.125) * (b + 1), np.full(128, np.inf), a * (b * b), -b]).view(np.uint64)
    assert (out == p[0] ^ (p[1] * 3 + p[2] * 5 + p[3] * 7)).all()


@pytest.mark.parametrize(("arch", "register"), [("gfx1100", "s2"), ("gfx1153", "s2"), ("gfx1201", "ttmp9")])
def test_bare_code_finds_its_workgroup_id_where_the_manual_says(arch, register):
    out = np.zeros(3, np.uint32)
    emu.run(isa.assemble(IDS.format(register), arch=arch).kernel(), out, grid=3, block=1, timing=False)
    assert out.tolist() == [0, 1, 2]


def test_on_rdna4_the_workgroups_information_follows_the_user_sgprs():
    text = """k: s_load_b64 s[4:5], s[0:1], 0
        v_and_b32 v1, s2, 63
        v_and_b32 v2, s3, 63
        v_mov_b32 v0, 0
        s_wait_kmcnt 0
        global_store_b64 v0, v[1:2], s[4:5]
        s_endpgm
        .amdhsa_kernel k
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_system_sgpr_workgroup_info 1
        .amdhsa_next_free_vgpr 3
        .amdhsa_next_free_sgpr 8
        .end_amdhsa_kernel"""
    out = np.zeros(2, np.uint32)
    emu.run(isa.assemble(text, arch="gfx1201").kernel(), out, block=128, timing=False)
    assert out.tolist() == [4, 0]


def test_a_pipeline_can_be_stepped_through_machine_code():
    assert emu.SQTTState(bytes.fromhex("000080bf")).run().done


def test_flags_add_up(cli, tmp_path):
    (tmp_path / "k.cl").write_text('kernel void k() { _Static_assert(A + B == 3, ""); }')
    assert cli("run", tmp_path / "k.cl", "--flags=-DA=1", "--flags=-DB=2", "--no-timing")[0] == 0
