import pytest

import isa
from tests.emu.tools.check.cases import check, expect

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


def hazards(text, **options):
    """Each one's name, and whether it is certain. They must be at the marked lines."""
    result, marked = check(text, **options)
    found = [each for each in (*result.findings, *result.hints) if each.kind != "strict-wait"]
    assert [each.pc for each in found] == marked, str(result)
    return [(each.hazard, each.kind == "hazard") for each in found]


@pytest.mark.parametrize("name", HAZARDS)
def test_hazard(name):
    first, second, affected, spared, enough, too_little = HAZARDS[name]
    expected = name.partition(" (")[0], "ReadSGPR" not in name  # LLVM 19 does not know of that one
    for options in affected:
        for between in ("", *too_little):
            assert hazards(f"{first}\n{between}\n{second} // !", **options) == [expected]
        result, _ = check(f"{first}\n{second}", **options)
        fix = (*result.findings, *result.hints)[0].fix.removeprefix("put ").removesuffix(" between them")
        for between in [*enough, *[fix] * ("depctr" in fix)]:
            assert not hazards(f"{first}\n{between}\n{second}", **options)
    for options in spared:
        assert not hazards(f"{first}\n{second}", **options)


def test_a_transcendental_leaves_the_other_half_free():
    assert not hazards("v_exp_f16 v0.l, v0.l\n v_add_f16 v2.l, v0.h, v0.h")
    assert hazards("v_exp_f16 v0.h, v0.l\n v_add_f16 v2.l, v0.h, v0.h // !") == [("VALUTransUseHazard", True)]


def test_one_hazard_in_many_places_is_one_finding_and_can_be_muted():
    text = "v_rcp_f32 v2, v0\n v_add_f32 v3, v2, v2 // !\n" * 12
    result, marked = check(text)
    (finding,) = result.findings
    assert [finding.pc, *finding.also] == marked
    assert "and 3 more" in str(finding)
    for name in ("hazard", "VALUTransUseHazard"):
        assert not check(text, mute=[name])[0].findings
    assert check(text, mute=["lds-race"])[0].findings
    with pytest.raises(isa.InputError, match="no kind or hazard 'hazzard'"):
        check(text, mute=["hazzard"])


EXPERT = "ds_store_b32 v1, v0\n s_wait_dscnt 0\n s_setreg_imm32_b32 hwreg(26, 0, 2), {}\n".format


@pytest.mark.parametrize(
    ("first", "second", "enough", "too_little", "is_certain"),
    [
        (f"v_mov_b32 v2, 0\n{FILLER}", "ds_store_b32 v1, v2", "va_vdst(1)", "va_vdst(2)", True),
        (f"v_rcp_f32 v2, v0\n{FILLER}", "ds_store_b32 v1, v2", "va_vdst(0)", "va_vdst(1)", True),
        ("v_mov_b32 v2, v0", "ds_load_b32 v0, v1", "va_vdst(0)", "va_vdst(1)", True),
        ("v_mov_b32 v2, v0", "global_load_b32 v0, v1, s[4:5]", "va_vdst(0)", "va_vdst(1)", False),
        ("ds_store_b32 v1, v0", "v_mov_b32 v0, 0", "vm_vsrc(0)", "vm_vsrc(1)", True),
    ],
)
def test_expert_mode(first, second, enough, too_little, is_certain):
    wait = f"{first}\n s_wait_alu depctr_{{}}\n {second}".format
    assert hazards(f"{EXPERT(2)}{wait(too_little)} // !", **RDNA4) == [("expert mode", is_certain)]
    assert not hazards(EXPERT(2) + wait(enough), **RDNA4)
    assert not hazards(EXPERT(2) + EXPERT(0) + wait(too_little), **RDNA4)


def test_a_store_that_is_done_has_read_its_sources():
    assert not hazards(EXPERT(2) + "ds_store_b32 v1, v0\n s_wait_dscnt 0\n v_mov_b32 v0, 0", **RDNA4)


@pytest.mark.parametrize(("options", "is_certain"), [(RDNA3, True), (RDNA4, False)])
def test_a_long_clause(options, is_certain):
    stores = "global_store_b32 v1, v0, s[4:5]\n" * 33
    assert hazards(f"s_clause 32 // !\n{stores}", **options) == [("long clause", is_certain)]
    assert not hazards(f"s_clause 31\n{stores}", **options)


def test_deallocation():
    message, store = "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)", "scratch_store_b32 off, v0, off\n"
    assert not hazards(f"global_store_b32 v1, v0, s[4:5]\n{message}")
    assert hazards(f"{message}\n v_mov_b32 v2, v0 // !") == [("deallocation", True)]
    assert hazards(f"{store}{message} // !") == [("deallocation", True)]
    assert not hazards(f"{store} s_waitcnt_vscnt null, 0\n{message}")


def test_a_wide_multiply_that_overlaps_its_source():
    text = "v_mad_u64_u32 v[{}], null, v1, v0, 0".format
    assert hazards(text("1:2") + " // !") == [("MAD overlap", False)]
    assert not hazards(text("2:3"))
    assert not hazards(text("1:2"), **RDNA3_5)


def test_rdna3_wants_the_factors_in_both_halves_of_the_wave():
    wmma = WMMA("8:15", "16:23", "16:23")
    assert hazards(f"v_mov_b32 v23, v0\n {wmma} // !") == [("WMMA halves", False)]
    assert not hazards(f"v_and_b32 v23, 15, v0\n {wmma}")


def test_scalar_offsets():
    text = "s_add_u32 s4, s4, {}\n s_mov_b32 s6, {}\n s_load_b32 s8, s[4:5], s6 offset:{}".format
    for parts in ((16, 4, -8), (2, 0, 2), (0, 3, 1)):
        assert hazards(text(*parts) + " // !") == [("scalar offset", False)]
    for parts in ((16, 8, -8), (2, 4, 4)):
        assert not hazards(text(*parts))


def test_rdna4_matrices_may_chain_through_the_accumulator_only():
    first = WMMA("8:15", "16:19", "16:19")
    expect(None, f"{first}\n{first[:-1]}v[8:15]", **RDNA4)
    expect("hazard", f"{first}\n{WMMA('24:31', '12:15', '16:19')} // !", **RDNA4)


def test_a_register_that_the_valu_never_read_is_safe():
    assert not hazards("s_mov_b32 s8, 0\n v_mov_b32 v3, s8", **RDNA4)


def test_a_mask_that_the_valu_overwrites_is_only_a_hint():
    text = "v_cndmask_b32 v2, 0, v0\n v_cmp_eq_u32 0, v0\n {}\n v_cndmask_b32 v2, 0, v0"
    for between, count in (("", 1), ("s_waitcnt_depctr 0xfffd", 0)):
        hints = expect(None, text.format(between), **RDNA3_WAVE64).hints
        assert [hint.kind for hint in hints].count("possible-hazard") == count
