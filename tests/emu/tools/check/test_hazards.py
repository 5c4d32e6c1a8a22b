import pytest

from tests.emu.tools.check.cases import expect

FILLER = "v_mov_b32 v9, 0\n"
WMMA = "v_wmma_f32_16x16x16_f16 v[{}], v[{}], v[{}], 0".format
RDNA3, RDNA3_5, RDNA4 = {"arch": "gfx1100"}, {"arch": "gfx1151"}, {"arch": "gfx1201"}
RDNA3_WAVE64 = {"wave_size": 64}

# What comes first, what may not follow it, where that is so and where not, what is enough between and what is not.
HAZARDS = {
    "VALUTransUseHazard": (
        "v_rcp_f32 v2, v0",
        "v_add_f32 v3, v2, v2",
        [RDNA3, RDNA3_WAVE64],
        [RDNA3_5, RDNA4],
        ["s_waitcnt_depctr 0xfff", FILLER * 6, "v_exp_f32 v9, v0\n" * 2, "ds_store_b32 v1, v0"],
        ["s_delay_alu instid0(TRANS32_DEP_1)", FILLER * 5, "v_exp_f32 v9, v0", "s_branch on\non:"],
    ),
    "VcmpxPermlaneHazard": (
        "v_cmpx_gt_u32 9, v0",
        "v_permlanex16_b32 v2, v0, 0, 0",
        [RDNA3, RDNA3_5, RDNA4],
        [],
        [FILLER],
        ["v_nop", "s_nop 7"],
    ),
    "WMMA dependency": (
        WMMA("8:15", "16:23", "16:23"),
        WMMA("24:31", "16:23", "8:15"),
        [RDNA3, RDNA3_5],
        [],
        ["v_nop"],
        ["s_nop 0"],
    ),
    "VALUPartialForwardingHazard": (
        "v_mov_b32 v2, 1\n s_mov_b64 exec, -1\n v_mov_b32 v3, 2",
        "v_add_f32 v4, v2, v3",
        [RDNA3_WAVE64],
        [RDNA3, RDNA4 | RDNA3_WAVE64],
        ["s_waitcnt_depctr 0xfff", FILLER * 5],
        [FILLER * 4],
    ),
    "VALUMaskWriteHazard": (
        "v_cndmask_b32 v2, 0, v0\n s_mov_b32 vcc_lo, 0",
        "s_mov_b32 s6, vcc_lo",
        [RDNA3_WAVE64],
        [RDNA3],
        ["s_waitcnt_depctr 0xfffe"],
        ["s_waitcnt_depctr 0xfff", FILLER],
    ),
    "VALUReadSGPRHazard (SALU)": (
        "v_mov_b32 v2, s5\n s_mov_b32 s4, 0",
        "v_mov_b32 v3, s4",
        [RDNA4],
        [RDNA3, RDNA3_WAVE64],
        ["s_wait_alu 0xfffe", "s_load_b32 s8, s[0:1], 0", "s_mov_b32 s9, 0\n" * 10],
        ["s_wait_alu 0xf1ff", "s_mov_b32 s9, 0\n" * 9],
    ),
    "VALUReadSGPRHazard (VALU)": (
        "v_mov_b32 v2, s4\n v_readfirstlane_b32 s4, v0",
        "v_mov_b32 v3, s4",
        [RDNA4],
        [RDNA3],
        ["s_wait_alu 0xf1ff", "s_mov_b32 s9, s4", "s_mov_b32 s9, ttmp9"],
        ["s_wait_alu 0xfffe", "s_wait_alu 0xfffd"],
    ),
    "VALUReadSGPRHazard (VCC)": (
        "v_cmp_eq_u32 0, v0\n v_cndmask_b32 v2, 0, v0\n v_cmp_eq_u32 1, v0",
        "v_cndmask_b32 v2, 0, v0",
        [RDNA4],
        [RDNA3],
        ["s_wait_alu 0xfffd"],
        ["s_wait_alu 0xf1ff"],
    ),
}


@pytest.mark.parametrize("name", HAZARDS)
def test_hazard(name):
    first, second, affected, spared, enough, too_little = HAZARDS[name]
    for options in affected:
        for between in ("", *too_little):
            (finding,) = expect("hazard", f"{first}\n{between}\n{second} // !", **options).findings
            assert name.split()[0] in finding.message
        for between in enough:
            expect(None, f"{first}\n{between}\n{second}", **options)
        (finding,) = expect("hazard", f"{first}\n{second} // !", **options).findings
        if "depctr" in finding.fix:
            expect(
                None, f"{first}\n{finding.fix.removeprefix('put ').removesuffix(' between them')}\n{second}", **options
            )
    for options in spared:
        expect(None, f"{first}\n{second}", **options)


def test_rdna4_matrices_may_chain_through_the_accumulator_only():
    first = WMMA("8:15", "16:19", "16:19")
    expect(None, f"{first}\n{first[:-1]}v[8:15]", **RDNA4)
    expect("hazard", f"{first}\n{WMMA('24:31', '12:15', '16:19')} // !", **RDNA4)


def test_a_register_that_the_valu_never_read_is_safe():
    expect(None, "s_mov_b32 s8, 0\n v_mov_b32 v3, s8", **RDNA4)


def test_a_mask_that_the_valu_overwrites_is_only_a_hint():
    text = "v_cndmask_b32 v2, 0, v0\n v_cmp_eq_u32 0, v0\n {}\n v_cndmask_b32 v2, 0, v0"
    for between, count in (("", 1), ("s_waitcnt_depctr 0xfffd", 0)):
        hints = expect(None, text.format(between), **RDNA3_WAVE64).hints
        assert [hint.kind for hint in hints].count("possible-hazard") == count
