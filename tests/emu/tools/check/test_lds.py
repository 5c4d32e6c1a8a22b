import pytest

from tests.emu.tools.check.cases import check, expect

STORE = "ds_store_b32 v1, v0\n"
WAIT = "s_waitcnt lgkmcnt(0)\n"
PARTNER = "v_xor_b32 v2, 256, v1\n"  # the address of the same lane, 64 threads away
FIRST_WAVES_ONLY = "v_cmpx_gt_u32 64, v0\n"
LAST_WAVES_ONLY = "v_cmpx_le_u32 64, v0\n"
ALL_LANES = "s_mov_b64 exec, -1\n"


def pairs(text, **options):
    """The opcodes of each race."""
    result, _ = check(PARTNER + text, block=128, **options)
    assert {each.kind for each in result.findings} <= {"lds-race"}, str(result)
    return [sorted(text.split()[0] for text in (each.instruction, each.other_instruction)) for each in result.findings]


LOAD_AND_STORE = [["ds_load_b32", "ds_store_b32"]]
CASES = {
    "no barrier": (STORE + WAIT + "ds_load_b32 v3, v2", LOAD_AND_STORE),
    "a barrier": (STORE + WAIT + "s_barrier\n ds_load_b32 v3, v2", []),
    "no wait before the barrier": (STORE + "s_barrier\n" + WAIT + "ds_load_b32 v3, v2", LOAD_AND_STORE),
    "a store in flight that nobody reads": (
        STORE + "ds_store_b32 v1, v0 offset:512\n s_waitcnt lgkmcnt(1)\n s_barrier\n ds_load_b32 v3, v2",
        [],
    ),
    "a second barrier": (STORE + "s_barrier\n" + WAIT + "s_barrier\n ds_load_b32 v3, v2", []),
    "overwritten while read": ("ds_load_b32 v3, v2\n" + WAIT + STORE, LOAD_AND_STORE),
    "a load in flight at the barrier": ("ds_load_b32 v3, v2\n s_barrier\n" + STORE, LOAD_AND_STORE),
    "the reader runs first": (
        FIRST_WAVES_ONLY + "ds_load_b32 v3, v2\n" + ALL_LANES + LAST_WAVES_ONLY + STORE,
        LOAD_AND_STORE,
    ),
    "its own wave's": (STORE + "v_xor_b32 v2, 4, v1\n ds_load_b32 v3, v2", []),
    "two values": ("v_mov_b32 v2, 0\n ds_store_b32 v2, v0", [["ds_store_b32"] * 2]),
    "one value": ("v_mov_b32 v2, 0\n ds_store_b32 v2, v2\n ds_load_b32 v3, v2", []),
    "bytes of one dword": ("v_lshrrev_b32 v2, 5, v0\n ds_store_b8 v2, v0", []),
    "a byte of a dword": (STORE + "ds_load_u8 v3, v2 offset:3", [["ds_load_u8", "ds_store_b32"]]),
    "the second address": (
        FIRST_WAVES_ONLY + STORE + ALL_LANES + "ds_load_2addr_b32 v[4:5], v2 offset0:200",
        [["ds_load_2addr_b32", "ds_store_b32"]],
    ),
    "atomics": ("v_mov_b32 v2, 0\n ds_add_u32 v2, v0", []),
    "an atomic in flight at the barrier": (
        "v_mov_b32 v2, 0\n ds_add_u32 v2, v0\n s_barrier\n ds_load_b32 v3, v2",
        [["ds_add_u32", "ds_load_b32"]],
    ),
    "a load too wide to be atomic": (
        "v_mov_b32 v2, 0\n ds_add_u32 v2, v0\n ds_load_b128 v[4:7], v2",
        [["ds_add_u32", "ds_load_b128"]],
    ),
    "read in a loop": (
        STORE + "s_mov_b32 s6, 3\non:\n ds_load_b32 v3, v2\n"
        "v_xor_b32 v2, 4, v2\n v_cmp_eq_u32 0, v0\n s_sub_u32 s6, s6, 1\n s_cbranch_scc0 on",
        LOAD_AND_STORE,
    ),
    "read again and again": (
        STORE + "s_mov_b32 s6, 3\non:\n ds_load_b32 v3, v2\n s_sub_u32 s6, s6, 1\n s_cbranch_scc0 on",
        LOAD_AND_STORE,
    ),
    "a writer that has ended": (
        STORE + LAST_WAVES_ONLY + "s_cbranch_execz end\n" + WAIT + "s_barrier\n ds_load_b32 v3, v2\nend:",
        [],
    ),
    "through a flat pointer": (
        STORE + "s_mov_b64 s[6:7], src_shared_base\n v_mov_b32 v3, s7\n flat_load_b32 v4, v[2:3]",
        [["ds_store_b32", "flat_load_b32"]],
    ),
}


@pytest.mark.parametrize("wave_size", [32, 64])
@pytest.mark.parametrize("name", CASES)
def test_races(name, wave_size):
    text, expected = CASES[name]
    assert pairs(text, wave_size=wave_size, grid=3) == expected


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("store wait signal barrier load", []),
        ("store signal wait barrier load", LOAD_AND_STORE),
        ("store wait signal load barrier", LOAD_AND_STORE),
        ("signal store wait barrier load", LOAD_AND_STORE),
        ("store wait signal barrier load wait signal barrier " * 5, []),
    ],
)
def test_split_barriers(order, expected):
    lines = {
        "store": STORE,
        "wait": "s_wait_dscnt 0",
        "signal": "s_barrier_signal -1",
        "barrier": "s_barrier_wait -1",
        "load": "ds_load_b32 v3, v2",
    }
    assert pairs("\n".join(lines[word] for word in order.split()), arch="gfx1201") == expected


def test_a_race_is_not_also_an_unwritten_read():
    text = PARTNER + STORE + "s_barrier\n ds_load_b32 v3, v2\n" + WAIT + "global_store_b32 v1, v3, s[4:5]"
    (finding,) = expect("lds-race", text.replace("v3, v2", "v3, v2 // !"), block=128).findings
    assert "s_waitcnt lgkmcnt(0) before the barrier" in finding.fix
    assert pairs(text.replace("s_barrier", "").removeprefix(PARTNER)) == LOAD_AND_STORE


def test_a_load_that_meets_an_atomic_may_be_atomic_itself():
    """It is what LLVM makes of an atomic xor with 0."""
    result = expect(None, "v_mov_b32 v2, 0\n ds_add_u32 v2, v0\n ds_load_b32 v3, v2", block=64)
    assert [hint.kind for hint in result.hints] == ["possible-race"]


def test_out_of_range():
    expect(None, STORE, lds_bytes=128)
    (finding,) = expect("out-of-bounds", "ds_store_b32 v1, v0 offset:4 // !", lds_bytes=128).findings
    assert "0x80" in finding.message
    assert "lane 31" in finding.message
    expect("out-of-bounds", "v_mov_b32 v2, -4\n ds_load_b32 v3, v2 // !")


@pytest.mark.parametrize(("stride", "factors"), [(1, []), (2, ["2"]), (32, ["32"]), (33, [])])
def test_bank_conflicts_are_hints(stride, factors):
    hints = expect(None, f"v_mul_u32_u24 v2, {stride}, v1\n ds_store_b32 v2, v0").hints
    assert [hint.message.split(": ")[1].split()[0] for hint in hints if hint.kind == "bank-conflict"] == factors


@pytest.mark.parametrize(("between", "expected"), [("", ["lds-race"]), ("s_waitcnt lgkmcnt(0)\n s_barrier", [])])
def test_a_lock_must_be_set_up_before_it_is_taken(between, expected):
    clear = "v_mov_b32 v2, 0\n v_cmpx_eq_u32 0, v0\n ds_store_b32 v2, v2\n s_mov_b32 exec_lo, -1"
    take = "v_cmpx_eq_u32 32, v0\n ds_storexchg_rtn_b32 v3, v2, v0"
    assert [each.kind for each in check(f"{clear}\n{between}\n{take}", block=64)[0].findings] == expected
