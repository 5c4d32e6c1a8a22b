import pytest

from tests.emu.tools.check.cases import expect

OUT = "global_store_b32 v1, v2, s[4:5]"
WAIT = "\ns_waitcnt 0\n"

CASES = {
    "stored": f"{OUT} // !",
    "an accumulator": f"v_fmac_f32 v2, v0, v0 // !\n v_add_f32 v2, 1.0, v2\n {OUT}",
    "beyond all that are written": f"v_mov_b32 v2, v200 // !\n {OUT}",
    "times zero": f"v_mul_f32 v2, 0, v3 // !\n {OUT}",
    "an SGPR": f"s_add_u32 s20, s21, 1 // !\n v_mov_b32 v2, s20\n {OUT}",
    "never used": "v_add_f32 v2, v3, v4\n s_add_u32 s20, s21, 1",
    "in some lanes": f"v_cmpx_gt_u32 7, v0\n v_mov_b32 v2, 0\n s_mov_b32 exec_lo, -1\n {OUT} // !",
    "in idle lanes": f"v_cmpx_gt_u32 7, v0\n v_mov_b32 v2, 0\n {OUT}",
    "not selected": f"v_cmp_eq_u32 v0, v0\n v_cndmask_b32 v2, v3, v0\n {OUT}",
    "masked off": f"v_lshl_or_b32 v2, v3, 16, v0\n v_and_b32 v2, 0xffff, v2\n {OUT}",
    "the half that is stored": "v_mov_b16 v2.l, v0.l\n global_store_b16 v1, v2, s[4:5]",
    "the other half": "v_mov_b16 v2.l, v0.l\n global_store_d16_hi_b16 v1, v2, s[4:5] // !",
    "the upper half of an addend": f"v_mov_b32 v4, 1\n v_mad_u64_u32 v[2:3], null, v0, v0, v[4:5]\n {OUT}",
    "from another lane": f"""v_cmpx_gt_u32 7, v0
        v_mov_b32 v3, 0
        s_mov_b32 exec_lo, -1
        v_readlane_b32 s6, v3, 6
        v_readlane_b32 s7, v3, 7 // !
        v_mov_b32 v2, s6
        {OUT}
        v_mov_b32 v2, s7
        {OUT}""",
    "an address": "v_and_b32 v3, 0xfc, v3 // !\n global_load_b32 v2, v3, s[4:5]" + WAIT + OUT,
    "an LDS address": "ds_store_b32 v3, v0 // !",
    "a branch": "s_cmp_eq_u32 s20, 0 // !\n s_cbranch_scc1 end\nend:",
    "SCC": "s_cbranch_scc1 end // !\nend:",
    "a carry": f"v_add_co_ci_u32 v2, vcc_lo, v0, v0, vcc_lo // !\n {OUT}",
    "EXEC": f"v_cmpx_eq_u32 0, v3 // !\n v_mov_b32 v2, 0\n {OUT}",
    "LDS": "ds_load_b32 v2, v1 // !" + WAIT + OUT,
    "the second dword of LDS": """v_lshlrev_b32 v4, 1, v1
        ds_store_b32 v4, v0
        ds_load_b64 v[2:3], v4 // !
        s_waitcnt 0
        global_store_b64 v1, v[2:3], s[4:5]""",
    "parked in LDS": "ds_store_b32 v1, v3",
    "through LDS": "v_not_b32 v3, v3 // !\n ds_store_b32 v1, v3\n ds_load_b32 v2, v1" + WAIT + OUT,
    "scratch": "scratch_store_b32 off, v0, off\n scratch_load_b32 v2, off, off offset:4 // !" + WAIT + OUT,
    "through scratch": """v_not_b32 v4, v5 // !
        v_mov_b32 v3, 0
        scratch_store_b64 off, v[3:4], off offset:8
        scratch_load_b32 v2, off, off offset:12
        s_waitcnt 0
        """
    + OUT,
    "an indexed register": f"s_mov_b32 m0, 5\n v_movrels_b32 v2, v0 // !\n {OUT}",
    "the clock": f"s_getreg_b32 s6, hwreg(HW_REG_SHADER_CYCLES)\n v_add_nc_u32 v2, s6, v0\n {OUT}",
}


@pytest.mark.parametrize("name", CASES)
def test_undefined_values_count_where_they_have_an_effect(name):
    expect("uninitialized", CASES[name], grid=2, mute=["global-race"] * (name == "an address"))


def test_a_copied_structures_padding_is_only_a_hint():
    text = "scratch_store_b16 off, v0, off\n scratch_load_b32 v2, off, off" + WAIT + OUT
    assert "padding" in [hint.kind for hint in expect(None, text).hints]


def test_the_upper_lanes_of_a_wave64():
    text = f"s_mov_b32 exec_hi, 0\n v_mov_b32 v2, 0\n s_mov_b32 exec_hi, -1\n {OUT} // !"
    expect("uninitialized", text, wave_size=64)


def test_rdna4_has_no_workgroup_id_in_an_sgpr():
    expect(None, f"v_mov_b32 v2, s2\n {OUT}")
    expect(None, f"v_mov_b32 v2, ttmp9\n {OUT}", arch="gfx1200")
    expect("uninitialized", f"v_mov_b32 v2, s2 // !\n {OUT}", arch="gfx1200")


def test_a_finding_names_the_register_and_where_it_ends_up():
    (finding,) = expect("uninitialized", CASES["an SGPR"]).findings
    assert "s21" in finding.message
    assert finding.other_instruction == OUT
