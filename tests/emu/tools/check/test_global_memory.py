"""The sequences are those of LLVM's memory model for gfx11 and gfx12 (AMDGPUUsage), whole or with a part missing."""

import numpy as np
import pytest

import emu
import isa
from emu.device.options import LaunchOptions
from emu.tools.check import history
from emu.tools.check.footprint import Footprint
from emu.tools.check.run import check_launch
from tests.emu.tools.check.cases import PROLOGUE, check, expect

WORDS = {
    "gfx1100": {
        "id": "s2",
        "loaded": "s_waitcnt vmcnt(0)",
        "stored": "s_waitcnt_vscnt null, 0",
        "barrier": "s_barrier",
        "wide": "glc",
        "wide_store": "",
        "returns": "glc",
        "acquire_group": "buffer_gl0_inv",
        "acquire": "buffer_gl1_inv\n buffer_gl0_inv",
    },
    "gfx1201": {
        "id": "ttmp9",
        "loaded": "s_wait_loadcnt 0",
        "stored": "s_wait_storecnt 0",
        "barrier": "s_barrier_signal -1\n s_barrier_wait -1",
        "wide": "scope:SCOPE_DEV",
        "wide_store": "scope:SCOPE_DEV",
        "returns": "th:TH_ATOMIC_RETURN scope:SCOPE_DEV",
        "acquire_group": "global_inv scope:SCOPE_SE",
        "acquire": "global_inv scope:SCOPE_DEV",
    },
}
both_families = pytest.mark.parametrize("arch", WORDS)

EXCHANGE = """global_store_b32 v1, v1, s[4:5]
    {stored}
    {barrier}
    {acquire_group}
    v_xor_b32 v2, 128, v1
    global_load_b32 v3, v2, s[4:5]"""

HAND_OFF = """v_mov_b32 v2, 0
    s_cmp_eq_u32 {id}, {producer}
    s_cbranch_scc0 consumer
    global_store_b32 v1, v1, s[4:5] offset:256
    {stored}
    global_store_b32 v2, v0, s[4:5] {wide_store}
    s_endpgm
    consumer:
    global_load_b32 v3, v2, s[4:5] {wide}
    {loaded}
    v_cmp_eq_u32 0, v3
    s_cbranch_vccnz consumer
    {acquire}
    global_load_b32 v3, v1, s[4:5] offset:256 {data}"""


def findings(template, arch, grid=1, block=32, wgp_mode=True, **changes):
    text = template.format(**{"producer": 0, "data": ""} | WORDS[arch] | changes)
    return check(text, arch, wgp_mode=wgp_mode, grid=grid, block=block)[0].findings


def kinds(*arguments, **changes):
    return [finding.kind for finding in findings(*arguments, **changes)]


@both_families
@pytest.mark.parametrize(
    ("missing", "in_wgp_mode", "in_cu_mode"),
    [
        (None, [], []),
        ("stored", ["global-race"], []),
        ("barrier", ["global-race"], ["global-race"]),
        ("acquire_group", ["stale-read"], []),
    ],
)
def test_a_workgroup_exchanges_values(arch, missing, in_wgp_mode, in_cu_mode):
    changes = {missing: ""} if missing else {}
    assert kinds(EXCHANGE, arch, block=64, **changes) == in_wgp_mode
    assert kinds(EXCHANGE, arch, block=64, wgp_mode=False, **changes) == in_cu_mode


@both_families
def test_an_invalidate_before_the_barrier_is_too_early(arch):
    early = f"{WORDS[arch]['stored']}\n{WORDS[arch]['acquire_group']}"
    assert kinds(EXCHANGE, arch, block=64, stored=early, acquire_group="") == ["stale-read"]


@both_families
@pytest.mark.parametrize("producer", [0, 2])
def test_a_flag_hands_data_to_other_workgroups(arch, producer):
    def found(**changes):
        return findings(HAND_OFF, arch, grid=3, producer=producer, **changes)

    words = WORDS[arch]
    assert not found()
    (early,) = found(stored=words["loaded"])
    assert (early.kind, early.fix.startswith(f"put {words['stored']} before the flag")) == ("global-race", True)
    for too_little in ("", words["acquire_group"]):
        (stale,) = found(acquire=too_little)
        assert (stale.kind, words["acquire"].split("\n")[0] in stale.fix) == ("stale-read", True)
    assert not found(acquire="", data=words["wide"])
    (poll,) = found(wide="")
    assert (poll.kind, "for ever" in poll.message) == ("stale-read", True)
    assert not found(wide="", loaded=f"{words['loaded']}\n{words['acquire']}")


def test_each_scope_of_rdna4_must_hold_both_workgroups():
    for part in ("wide", "wide_store"):
        assert kinds(HAND_OFF, "gfx1201", grid=2, **{part: "scope:SCOPE_SE"}) == ["stale-read"]
    assert kinds(HAND_OFF, "gfx1100", grid=2, acquire="buffer_gl1_inv") == ["stale-read"]


@both_families
def test_the_flag_must_have_been_read_before_the_invalidate(arch):
    text = HAND_OFF.replace("{loaded}\n    v_cmp_eq_u32 0, v3\n    s_cbranch_vccnz consumer", "{loaded}")
    text = text.replace("global_load_b32 v3, v1", "global_load_b32 v4, v1")
    assert not findings(text, arch, grid=2)
    (finding,) = findings(text, arch, grid=2, loaded="")
    assert "before its read of the flag" in finding.message


@both_families
def test_stores_race_unless_they_agree_or_keep_to_their_own_bytes(arch):
    assert kinds("v_mov_b32 v2, 0\n global_store_b32 v2, v0, s[4:5]", arch, block=64) == ["global-race"]
    assert kinds("v_mov_b32 v2, {id}\n global_store_b32 v1, v2, s[4:5]", arch, grid=2) == ["global-race"]
    assert not kinds("global_store_b32 v1, v1, s[4:5]", arch, grid=2)
    assert not kinds("v_mov_b32 v2, {id}\n global_store_b8 v2, v2, s[4:5] offset:5", arch, grid=64)
    wide_then_byte = "s_cmp_eq_u32 {id}, 0\n s_cbranch_scc0 on\n global_store_b32 v1, v1, s[4:5]\n s_endpgm\n on:\n"
    assert kinds(wide_then_byte + "global_load_u8 v2, v1, s[4:5] offset:127", arch, grid=2) == ["global-race"]
    assert not kinds(wide_then_byte + "global_load_u8 v2, v1, s[4:5] offset:128", arch, grid=2)


@both_families
def test_a_read_by_an_earlier_workgroup_is_not_hidden_by_later_ones(arch):
    text = """v_mov_b32 v2, 0
        global_load_b32 v3, v2, s[4:5]
        {loaded}
        {barrier}
        s_cmp_eq_u32 {id}, 1
        s_cbranch_scc0 end
        global_store_b32 v1, v1, s[4:5]
        end:"""
    (finding,) = findings(text, arch, grid=2, block=128)
    assert "offset 0 of argument 0" in finding.message
    assert "of workgroup (0, 0, 0) reads" in finding.message


@both_families
def test_atomics_race_only_with_plain_accesses(arch):
    add = "v_mov_b32 v2, 0\n global_atomic_add_u32 v2, v0, s[4:5] {wide_store}\n"
    assert not kinds(add, arch, grid=4, block=64)
    assert not kinds(add + "global_load_b32 v3, v2, s[4:5] {wide}", arch, grid=4, block=64)
    assert kinds(add + "global_load_b32 v3, v2, s[4:5]", arch, grid=4) != []
    clear = "s_cmp_eq_u32 {id}, 0\n s_cbranch_scc0 on\n global_store_b32 v1, v1, s[4:5]\n on:\n"
    assert kinds(clear + add, arch, grid=2) == ["global-race"]


def test_atomics_of_too_narrow_a_scope_are_a_hint():
    result = expect(None, "v_mov_b32 v2, 0\n global_atomic_add_u32 v2, v0, s[4:5]", arch="gfx1201", grid=2)
    assert [hint.kind for hint in result.hints] == ["possible-race"]


def test_a_scalar_load_races_too():
    assert kinds("s_load_b32 s6, s[4:5], 0\n global_store_b32 v1, v1, s[4:5]", "gfx1100", grid=2) == ["global-race"]


def test_the_races_of_one_missing_barrier_are_one_finding():
    stores = "".join(f"global_store_b32 v1, v1, s[4:5] offset:{256 * n}\n" for n in range(4))
    loads = "".join(f"global_load_b32 v{3 + n}, v2, s[4:5] offset:{256 * n}\n" for n in range(4))
    (finding,) = findings(f"v_xor_b32 v2, 128, v1\n{stores}{loads}", "gfx1100", block=64)
    assert len(finding.also) >= 3
    assert f"also at {finding.also[0]:#x}" in str(finding)


@both_families
def test_a_full_history_hides_old_races_and_makes_none_up(arch, monkeypatch):
    monkeypatch.setattr(history, "_OPERATIONS", 1)
    assert not findings(HAND_OFF, arch, grid=3)
    assert not findings(EXCHANGE, arch, block=64, barrier="")


COPY = (
    "global_load_b32 v2, v1, s[4:5]\n s_waitcnt vmcnt(0)\n {}\n global_store_b32 v1, v2, s[4:5] offset:128\n s_endpgm"
)


def test_device_memory_that_nothing_wrote():
    device = emu.Device()
    data, copy = device.empty(64, np.uint32, name="data"), isa.assemble(PROLOGUE["gfx11"] + COPY.format(""))
    data[:30] = 0
    (finding,) = device.check(copy, data).findings
    assert (finding.kind, "offset 120 of data" in finding.message) == ("uninitialized", True)
    masked = isa.assemble(PROLOGUE["gfx11"] + COPY.format("v_cmp_gt_u32 30, v0\n v_cndmask_b32 v2, 0, v2"))
    assert not device.check(masked, data).findings
    device.run(isa.assemble(PROLOGUE["gfx11"] + "global_store_b32 v1, v0, s[4:5]\n s_endpgm"), data, timing=False)
    assert not device.check(copy, data).findings


@pytest.mark.parametrize(("atomic", "expected"), [("add_u32", ["uninitialized"]), ("swap_b32", [])])
def test_a_counter_that_nothing_cleared(atomic, expected):
    device = emu.Device()
    kernel = isa.assemble(PROLOGUE["gfx11"] + f"v_mov_b32 v2, 0\n global_atomic_{atomic} v2, v0, s[4:5]\n s_endpgm")
    assert [finding.kind for finding in device.check(kernel, device.empty(1, np.uint32)).findings] == expected


def test_data_may_happen_to_equal_the_marker():
    data = np.arange(64, dtype=np.uint32)
    data[[5, 15, 17]] = emu.Device().empty(1, np.uint32)
    assert not emu.check(isa.assemble(PROLOGUE["gfx11"] + COPY.format("")), data).findings


def test_a_footprint_has_the_exact_bytes():
    device, kernel = emu.Device(), isa.assemble(PROLOGUE["gfx11"] + COPY.format("")).kernel()
    data, first, second = device.zeros(128, np.uint32), Footprint(), Footprint()
    for footprint, start in ((first, 0), (second, 63)):
        with device.launching(kernel, [data[start:]], LaunchOptions()) as launch:
            check_launch(launch, footprint=footprint)
    assert second.reads.first_shared(first.writes) == device.address(data[63:])
    assert second.writes.first_shared(first.reads | first.writes) is None


@both_families
def test_a_barrier_of_the_grid_that_invalidates_first_is_a_hint_unless_the_old_data_was_read(arch):
    """As ROCm's `grid.sync()` does it."""
    text = """v_lshl_add_u32 v4, {id}, 8, v1
        v_xor_b32 v5, 256, v4
        v_mov_b32 v2, 0
        v_mov_b32 v3, 1
        {acquire}
        {peek}
        global_store_b32 v4, v1, s[4:5] offset:256
        {stored}
        {barrier}
        global_atomic_add_u32 v2, v3, s[4:5] {wide_store}
        again:
        global_load_b32 v3, v2, s[4:5] {wide}
        {loaded}
        v_cmp_gt_u32 128, v3
        s_cbranch_vccnz again
        {barrier}
        global_load_b32 v3, v5, s[4:5] offset:256"""
    peek = "global_load_b32 v6, v4, s[4:5] offset:256\n" + WORDS[arch]["loaded"]
    assert kinds(text, arch, grid=2, block=64, peek="") == []
    assert kinds(text, arch, grid=2, block=64, peek=peek) == ["stale-read"]
    assert kinds(text, arch, grid=2, block=64, peek="", acquire="") == ["stale-read"]


@both_families
def test_a_flag_orders_only_what_came_before_it(arch):
    text = """v_mov_b32 v2, 0
        global_atomic_add_u32 v3, v2, v0, s[4:5] {returns}
        {loaded}
        {acquire}
        global_store_b32 v2, v0, s[4:5] offset:256
        {stored}
        global_store_b32 v1, v0, s[4:5] offset:512"""
    assert kinds(text, arch, block=64) == ["global-race"]


def test_unwritten_memory_from_the_command_line(cli, tmp_path):
    (kernel := tmp_path / "copy.s").write_text("start:\n" + PROLOGUE["gfx11"] + "copy:\n" + COPY.format(""))
    status, out, _ = cli("check", kernel, "--arg", "empty:u32:64")
    assert status == 1 and "copy.s:6, copy): it reads offset 0 of argument 0" in out


def test_a_clock_is_no_unwritten_value():
    text = "s_nop 0\n" * 30 + "s_sendmsg_rtn_b64 s[6:7], sendmsg(MSG_RTN_GET_REALTIME)\n s_waitcnt lgkmcnt(0)\n"
    expect(
        None,
        text + "s_mov_b32 exec_lo, 1\n v_mov_b32 v2, 0\n v_add_nc_u32 v2, s6, v2\n global_store_b32 v1, v2, s[4:5]",
    )


@both_families
def test_a_flag_of_the_workgroup_does_not_order_other_workgroups(arch):
    text = """v_mov_b32 v2, {id}
        v_lshlrev_b32 v2, 7, v2
        global_atomic_add_u32 v3, v2, v0, s[4:5] {returns}
        {loaded}
        v_cmpx_eq_u32 32, v0
        global_store_b32 v1, v2, s[4:5] offset:1024
        {stored}
        global_store_b32 v2, v2, s[4:5] offset:4"""
    assert kinds(text, arch, grid=2, block=64) == ["global-race"]
