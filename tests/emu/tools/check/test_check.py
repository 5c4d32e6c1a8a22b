import json
import re
from pathlib import Path

import numpy as np
import pytest

import emu
import isa
from tests.emu.tools.check.cases import PROLOGUE, check, expect

CORRECT = Path(__file__).with_name("correct.cl").read_text()
NAMES = re.findall(r"^KERNEL\((\w+)\)", CORRECT, re.MULTILINE)


def compiled(source, names, arch, wave_size, level):
    source = re.sub(
        r"^KERNEL\((\w+)\).*?^}",
        lambda kernel: kernel[0] * (kernel[1] in names),
        source,
        flags=re.MULTILINE | re.DOTALL,
    )
    return isa.compile_source(source, arch=arch, wave_size=wave_size, flags=[level, f"-DWAVE={wave_size}"])


def check_compiled(kernel):
    data = np.random.default_rng(1).integers(0, 1 << 32, 16384, np.uint32)
    return emu.check(kernel, np.zeros_like(data), data, 37, grid=3, block=128)


@pytest.mark.parametrize(
    ("arch", "wave_size", "level", "names"),
    [
        ("gfx1100", 32, "-O3", NAMES),
        ("gfx1201", 32, "-O2", NAMES),
        ("gfx1100", 64, "-O1", NAMES),
        ("gfx1100", 64, "-O0", ["histogram", "lock_and_flag"]),
        ("gfx1201", 64, "-O0", ["conditionally_set"]),
    ],
)
def test_nothing_is_found_in_compiler_output(arch, wave_size, level, names):
    code = compiled(CORRECT, names, arch, wave_size, level)
    for name in names:
        result = check_compiled(code.kernel(name))
        assert not result.findings, str(result)
        assert result.workgroups == 3


@pytest.mark.parametrize(
    ("name", "right", "wrong", "kind"),
    [
        ("tree_reduction", "SYNC;\n        if (L < step)", "if (L < step)", "lds-race"),
        ("interleaved_bytes", "127 - L < n ?", "127 - L <= n ?", "uninitialized"),
        ("private_arrays", "% count * 2]", "% count]", "uninitialized"),
        ("guarded", "I + 500", "I + 16300", "out-of-bounds"),
    ],
)
def test_mistakes_in_source_are_found_at_their_line(name, right, wrong, kind):
    findings = check_compiled(compiled(CORRECT.replace(right, wrong), [name], "gfx1100", 32, "-O3").kernel()).findings
    assert {finding.kind for finding in findings} == {kind}
    assert any(finding.line for finding in findings)


def test_a_fault_is_a_finding_after_those_before_it():
    result, marked = check(
        "ds_load_b32 v2, v1\n v_mov_b32 v2, 0 // !\n global_store_b32 v1, v0, s[4:5] offset:4000 // !"
    )
    assert [(each.kind, each.pc) for each in result.findings] == [
        ("missing-wait", marked[0]),
        ("out-of-bounds", marked[1]),
    ]
    assert "lane 24" in result.findings[1].message
    assert result.workgroups == 0


def test_a_fault_through_an_unwritten_pointer_names_the_cause_too():
    result, _ = check("global_store_b32 v1, v0, s[20:21]")
    assert [finding.kind for finding in result.findings] == ["uninitialized", "out-of-bounds"]


@pytest.mark.parametrize("line", ["v_mov_b32 v8, 0", "v_mov_b32 v99, 0", "v_mov_b32 v1, v99"])
def test_vgprs_beyond_the_descriptor(line):
    text = f"k: {line}\ns_endpgm\n.rodata\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr 8\n.amdhsa_next_free_sgpr 1\n"
    (finding,) = emu.check(isa.assemble(text + ".end_amdhsa_kernel")).findings
    assert finding.kind == "out-of-bounds"
    assert ".amdhsa_next_free_vgpr" in finding.fix


def test_a_workgroup_that_fits_no_card_is_refused():
    with pytest.raises(isa.InputError, match="192 VGPRs"):
        check("v_mov_b32 v191, 0", arch="gfx1103", block=1024)


def test_deadlocks():
    expect("deadlock", "s_barrier_wait -1 // !", arch="gfx1200", block=64)
    spin = "spin:\n global_load_b32 v2, v1, s[4:5] glc\n s_waitcnt 0\n v_cmp_eq_u32 0, v2\n s_cbranch_vccnz spin"
    assert [finding.kind for finding in check(spin, block=64, grid=2)[0].findings] == ["deadlock"]


def test_a_workgroup_may_wait_for_a_later_one():
    text = """s_cmp_eq_u32 s2, 4
        s_cbranch_scc0 spin
        global_store_b32 v1, v1, s[4:5]
        spin:
        global_load_b32 v2, v1, s[4:5] glc
        s_waitcnt 0
        v_cmp_ne_u32 v1, v2
        s_cbranch_vccnz spin"""
    assert expect(None, text, grid=5, block=64).workgroups == 5


def test_a_runaway_stops_at_the_limit():
    (finding,) = check("s_mov_b32 s6, 0\non:\n s_add_u32 s6, s6, 1\n s_branch on", max_instructions=5000)[0].findings
    assert (finding.kind, "5,000" in finding.message) == ("fault", True)


def test_a_race_on_every_turn_of_a_long_loop_is_one_finding():
    text = "s_mov_b32 s6, 9999\n v_mov_b32 v2, 0\non:\n v_add_nc_u32 v0, 1, v0\n ds_store_b32 v2, v0 // !\n"
    assert expect("lds-race", text + "s_sub_u32 s6, s6, 1\n s_cbranch_scc0 on", block=64).workgroups == 1


def test_a_sample_has_the_last_workgroup():
    text = "s_cmp_eq_u32 s2, 999\n s_cbranch_scc0 end\n global_store_b32 v1, v2, s[4:5] // !\nend:"
    result = expect("uninitialized", text, grid=1000, sample=3)
    assert (result.workgroups, result.launched_workgroups) == (3, 1000)
    assert "3 of 1,000 workgroups" in str(result)
    with pytest.raises(isa.InputError, match="sample"):
        check(text, sample=0)


def test_arguments_are_left_alone_and_may_overlap():
    text = """s_load_b128 s[4:7], s[0:1], 0
        v_mov_b32 v1, 0
        s_waitcnt 0
        global_store_b32 v1, v1, s[4:5] offset:8
        global_load_b32 v2, v1, s[6:7]
        s_waitcnt 0
        global_load_b32 v2, v2, s[6:7]
        s_endpgm"""
    data = np.full(8, 1 << 20, np.uint32)
    assert not emu.check(isa.assemble(text), data, data[2:]).findings
    assert emu.check(isa.assemble(text), data, data[3:]).findings
    assert np.all(data == 1 << 20)


def test_command(cli, tmp_path):
    kernel = tmp_path / "kernel.s"
    loads = PROLOGUE["gfx11"] + "global_load_b32 v2, v1, s[4:5]\n"
    kernel.write_text(loads + "v_mov_b32 v3, v2\ns_endpgm")
    status, out, _ = cli("check", kernel, "--arg", "zeros:u32:32", "--json")
    (finding,) = json.loads(out)["findings"]
    assert (status, finding["kind"], finding["pc"] - finding["other_pc"]) == (1, "missing-wait", 8)
    assert "fix: put s_waitcnt vmcnt(0) before it" in cli("check", kernel, "--arg", "zeros:u32:32")[1]

    kernel.write_text(loads + "s_waitcnt vmcnt(0)\ns_endpgm")
    status, out, _ = cli("check", kernel, "--arg", "zeros:u32:32", "--json")
    assert (status, json.loads(out)["findings"], len(json.loads(out)["hints"])) == (0, [], 1)
    assert "no hints" in cli("check", kernel, "--arg", "zeros:u32:32", "--mute", "strict-wait")[1]
    assert cli("check", kernel, "--grid", "0")[0] == 2


def test_display_in_a_notebook():
    html = check("ds_load_b32 v2, v1\n v_mov_b32 v3, v2")[0]._repr_html_()
    assert "missing-wait" in html
    assert "ds_load_b32 v2, v1" in html
