"""Cases that emulators are known to get wrong, and that random operands seldom or never make."""

from itertools import product

import numpy as np
import pytest

import emu
import isa
from tests.emu.semantics.bench import FAMILIES, VCC, check, execute, mask_of, set_mode, states
from tests.emu.semantics.spaces import with_some_lanes_off
from tests.isa import llvm

SATURATING = set_mode(0x8000F0)
ONE, TINY, MILLION, INFINITY = 0x3F800000, 0x00800000, 0x49742400, 0x7F800000

# The line, what v1, v2 and v3 hold, and what v0 then holds. It starts as 0xaaaabbbb.
ON_BOTH = [
    ("v_add_f32 v0, v1, v2", (1, 1, 0), 2),
    # Zero stays positive when it is converted under rounding down.
    ("s_round_mode 10\nv_cvt_f32_u32 v0, v1", (0, 0, 0), 0),
    ("s_round_mode 10\nv_cvt_f64_u32 v[2:3], v1\nv_mov_b32 v0, v3", (0, 1, 1), 0),
    ("s_denorm_mode 0\nv_add_f32 v0, v1, v2", (1, 1, 0), 0),
    # (1 + 2^-12)^2 is a tie, which an addend too small for an f64 sum decides.
    ("v_fma_f32 v0, v1, v2, v3", (0x3F800800, 0x3F800800, TINY), 0x3F801001),
    ("v_fma_f32 v0, v1, v2, -v3", (0x3F800800, 0x3F800800, TINY), 0x3F801000),
    # So is 1.5 * 683 in f16, for a sum in f32.
    ("v_fma_f16 v0, v1, v2, v3", (0x3E00, 0x6156, 1), 0xAAAA6401),
    ("v_pk_fma_f16 v0, v1, v2, v3", (0x3E003E00, 0x61566156, 0x80010001), 0x64006401),
    ("v_fma_mixhi_f16 v0, v1, v2, v3", (0x3FC00000, 0x442AC000, TINY), 0x6401BBBB),
    ("s_mov_b32 vcc_lo, -1\nv_div_fmas_f32 v0, v1, v2, v3", (1, INFINITY, ONE), INFINITY),
    ("v_add_nc_u32_e64 v0, v1, v2 clamp", (0xFFFFFFFE, 5, 0), 0xFFFFFFFF),
    ("v_pk_sub_i16 v0, v1, v2 clamp", (0x80007FFF, 0x0001FFFF, 0), 0x80007FFF),
    ("v_add_f32_e64 v0, v1, v2 clamp", (0x7FC00000, ONE, 0), 0),
    ("v_cvt_i32_f32 v0, v1", (0xFFC00000, 0, 0), 0),
    ("v_cvt_f16_f32 v0, v1", (0x7F800001, 0, 0), 0xAAAA7E00),
    ("v_max_f32 v0, v1, v2", (0x7FC00000, ONE, 0), ONE),
    (f"{SATURATING}v_rcp_f16 v0, v1", (0, 0, 0), 0xAAAA7BFF),
    (f"{SATURATING}v_rsq_f16 v0, v1", (0x8000, 0, 0), 0xAAAAFBFF),
    (f"{SATURATING}v_log_f16 v0, v1", (0, 0, 0), 0xAAAAFBFF),
    (f"{SATURATING}v_log_f16 v0, v1", (0x7C00, 0, 0), 0xAAAA7C00),
    (f"{set_mode(0xF0)}v_frexp_mant_f32 v0, v1", (0xFF80002A, 0, 0), 0xFFC0002A),
]
KNOWN = {
    "gfx1100": [
        *ON_BOTH,
        ("v_max_f32 v0, v1, v2", (0x7F800001, ONE, 0), 0x7FC00001),
        (f"{set_mode(0x2F0)}v_pack_b32_f16 v0, v1, v2 clamp", (0x7C02, 0x4000, 0), 0x3C007E02),
    ],
    "gfx1201": [
        *ON_BOTH,
        ("v_max_num_f32 v0, v1, v2", (0x7F800001, ONE, 0), ONE),
        ("v_cvt_pk_fp8_f32 v0, v1, -v1", (MILLION, 0, 0), 0xAAAAFF7F),
        (f"{SATURATING}v_cvt_pk_fp8_f32 v0, v1, -v1", (MILLION, 0, 0), 0xAAAAFE7E),  # 448
        (f"{SATURATING}v_cvt_pk_fp8_f32 v0, v1, -v1", (INFINITY, 0, 0), 0xAAAAFF7F),
        (f"{SATURATING}v_cvt_pk_bf8_f32 v0, v1, v2", (MILLION, INFINITY, 0), 0xAAAA7C7B),
    ],
}


@pytest.mark.parametrize("arch", FAMILIES)
def test_known_answers(arch):
    lines, sources, expected = zip(*KNOWN[arch], strict=True)
    before = states(len(lines))
    before["v"][..., 0], before["v"][..., 1:4] = 0xAAAABBBB, np.array(sources)[:, None]
    got = execute([set_mode(0x3F0) + line for line in lines], before, arch)["v"][0, :, 0, 0].tolist()
    assert list(zip(lines, map(hex, got), strict=True)) == list(zip(lines, map(hex, expected), strict=True))


@pytest.mark.parametrize("arch", FAMILIES)
def test_compiled_rounding_to_bf16_keeps_nans_and_breaks_ties_to_even(arch):
    text = """__attribute__((amdgpu_kernel)) void narrow(float *in, __bf16 *out) {
        out[__builtin_amdgcn_workitem_id_x()] = in[__builtin_amdgcn_workitem_id_x()];
    }"""
    cases = {0x7F800001: 0x7FC0, 0xFFFFFFFF: 0xFFFF, 0x3F808000: 0x3F80, 0x3F818000: 0x3F82, 0x7F7FFFFF: 0x7F80}
    code, out = llvm.link(llvm.clang(text, "-O1", language="c", arch=arch)), np.zeros(len(cases), np.uint16)
    emu.run(isa.load(code), np.array(list(cases), np.uint32), out, block=len(cases), timing=False)
    assert out.tolist() == list(cases.values())


def check_with_lanes_off(cases, arch):
    check(cases, with_some_lanes_off(states(len(cases), 3, rng=np.random.default_rng(1))), arch)


@pytest.mark.parametrize("arch", FAMILIES)
def test_any_sgpr_holds_a_wave32_mask_and_its_neighbours_stay(arch):
    """s102 to s105 were special on older chips. They and VCC are filled from s0 to s5, and copied back there."""
    top = ["s102", "s103", "s104", "s105", "vcc_lo", "vcc_hi"]

    def case(number, register):
        def model(state):
            v, active = state["v"], mask_of(state)
            less = v[:, 4] < v[:, 5]
            total = v[:, 6].astype(np.uint64) + v[:, 7] + less
            v[active, 0], v[active, 1] = np.where(less, v[:, 4], v[:, 5])[active], total[active] % 2**32
            state["s"][number] = np.packbits(active & (total >= 2**32), bitorder="little").view(np.uint32)[0]
            state["s"][VCC : VCC + 2] = state["s"][4:6]

        lines = [
            *(f"s_mov_b32 {each}, s{n}" for n, each in enumerate(top)),
            f"v_cmp_lt_u32_e64 {register}, v4, v5",
            f"v_cndmask_b32_e64 v0, v5, v4, {register}",
            f"v_add_co_ci_u32_e64 v1, {register}, v6, v7, {register}",
            *(f"s_mov_b32 s{n}, {each}" for n, each in enumerate(top)),
        ]
        return "\n".join(lines), model

    check_with_lanes_off([case(*each) for each in enumerate(top)], arch)


@pytest.mark.parametrize("arch", FAMILIES)
def test_vopd_reads_both_halves_before_it_writes(arch):
    def swap(state):
        state["v"][mask_of(state), :2] = state["v"][mask_of(state), 1::-1]

    def mix(state):
        v, active = state["v"], mask_of(state)
        v[active, 0], v[active, 1] = v[active, 1], v[active, 0] + v[active, 2]

    cases = [
        ("v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v0", swap),
        ("v_dual_mov_b32 v0, v1 :: v_dual_add_nc_u32 v1, v0, v2", mix),
    ]
    check_with_lanes_off(cases, arch)


@pytest.mark.parametrize(("arch", "lanes"), list(product(FAMILIES, (32, 64))))
def test_a_move_between_lanes_may_overwrite_its_source(arch, lanes):
    lines = [
        "v_mov_b32_dpp v0, v0 row_xmask:1",
        "v_add_nc_u32_e64_dpp v0, v0, v1 dpp8:[1,0,3,2,5,4,7,6]",
        "s_mov_b32 s4, 0x67452301\ns_mov_b32 s5, 0xefcdab89\nv_permlane16_b32 v0, v0, s4, s5",
        "v_xor_b32 v0, 1, v0\nv_lshlrev_b32 v0, 2, v0\nds_bpermute_b32 v0, v0, v63",
        "ds_swizzle_b32 v0, v0 offset:swizzle(SWAP,1)",
    ]
    before = states(len(lines), lanes=lanes)
    before["v"][..., 0] = np.arange(lanes)
    assert execute(lines, before, arch)["v"][0, :, :, 0].tolist() == [[lane ^ 1 for lane in range(lanes)]] * len(lines)
