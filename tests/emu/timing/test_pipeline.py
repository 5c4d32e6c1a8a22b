"""The core's rules, one at a time. The expected figures are those of real captures, LLVM's and Mesa's tables, and AMD's
manuals, as each test says."""

import numpy as np
import pytest

import emu
import isa
from emu import SQTTState
from emu.timing.accounting.stalls import Cause
from emu.tools.replay.stalls import stalls_of
from sqtt import Kind


def traced(*lines, arch="gfx1100", wave_size=32, **launch):
    kernel = isa.assemble("\n".join([*lines, "s_endpgm"]), arch=arch, wave_size=wave_size).kernel()
    return SQTTState(kernel, **launch).capture


def gaps(*lines, **options):
    return np.diff(traced(*lines, **options).waves[0].issues["cycle"]).tolist()


def executions(capture):
    tokens = capture.tokens(0).of(Kind.ALUEXEC)
    return tokens.cycle[tokens.field("source") & 2 != 0]


def stalled(capture, cause):
    runs = stalls_of(capture).runs
    return int(runs["cycles"][runs["cause"] == cause].sum())


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
@pytest.mark.parametrize(
    ("instruction", "interval"),
    [
        ("v_add_f32 v{n}, v40, v41", 1),
        ("v_lshlrev_b64 v[{n}:{next}], 2, v[40:41]", 2),
        ("v_mul_lo_u32 v{n}, v40, v41", 4),
        ("v_rcp_f32 v{n}, v40", 4),
        ("v_add_f64 v[{n}:{next}], v[40:41], v[42:43]", 32),
    ],
)
def test_issue_rates_of_discover_ops(arch, instruction, interval):
    lines = [instruction.format(n=n, next=n + 1) for n in range(2, 12, 2)]
    assert gaps(*lines, "v_mov_b32 v47, 0", arch=arch)[:-1] == [interval] * 4


@pytest.mark.parametrize(
    ("arch", "instruction", "interval"),
    [
        ("gfx1100", "v_wmma_f32_16x16x16_f16 v[0:7], v[8:15], v[8:15], 1.0", 32),
        ("gfx1100", "v_wmma_i32_16x16x16_iu4 v[0:7], v[8:9], v[8:9], 1", 16),
        ("gfx1201", "v_wmma_f32_16x16x16_f16 v[0:7], v[8:11], v[8:11], v[0:7]", 16),
        ("gfx1201", "v_wmma_i32_16x16x16_iu8 v[0:7], v[8:9], v[8:9], v[0:7]", 8),
    ],
)
def test_wmmas_issue_back_to_back_until_the_queue_fills(arch, instruction, interval):
    capture = traced(*[instruction] * 12, arch=arch)
    issued = np.diff(capture.waves[0].issues["cycle"]).tolist()
    assert (issued[:7], issued[8:]) == ([1] * 7, [interval] * 3)
    assert np.diff(executions(capture)).tolist() == [interval] * 11


@pytest.mark.parametrize(("operands", "interval"), [("v[9:16], v[18:25]", 32), ("v[8:15], v[18:25]", 34)])
def test_a_wmma_is_quicker_when_its_matrices_start_in_three_banks(operands, interval):
    """As llvm-project's issue 204254 found on gfx1151."""
    capture = traced(*[f"v_wmma_f32_16x16x16_f16 v[28:35], {operands}, v[28:35]"] * 4, arch="gfx1151")
    assert np.diff(executions(capture)).tolist() == [interval] * 3


def test_s_wait_alu_leaves_as_many_results_outstanding_as_it_says():
    def wait(limit):
        slow = ["v_add_f64 v[2:3], v[8:9], v[8:9]", "v_add_f64 v[4:5], v[8:9], v[8:9]"]
        return gaps(*slow, f"s_waitcnt_depctr {limit << 12 | 0xFFF}")[-1]

    assert wait(0) - wait(1) == 32  # by which the second follows the first
    assert wait(1) > wait(2) == 3


def test_a_store_takes_the_read_port_of_its_banks_from_another_waves_valu():
    """As in E_32_32_4, whose stores leave while other waves still compute."""

    def lateness(stored):
        store = [f"ds_store_b32 v{stored}, v{stored + 4}"] * 8
        reads = [f"v_mov_b32 v1, v{8 + 4 * n}" for n in range(20)]
        parting = "s_sleep 2", "s_cmp_eq_u32 s2, 0", "s_cbranch_scc1 other", "s_sleep 2"
        text = "\n".join([*parting, *store, "s_endpgm", "other: s_sleep 2", *reads, "s_endpgm"])
        return np.ptp(executions(SQTTState(isa.assemble(text, lds_bytes=1024), grid=2).capture))

    assert lateness(0) > lateness(1) == 20 - 1


def test_the_transcendental_unit_runs_beside_the_valu():
    assert gaps("v_rcp_f32 v1, v0", "v_mov_b32 v2, 0", "v_mov_b32 v3, 0", "v_rcp_f32 v4, v0") == [1, 1, 2]


@pytest.mark.parametrize(
    ("producer", "hint", "latency"),  # LLVM's latencies
    [
        ("v_add_f32 v1, v0, v0", "VALU_DEP_1", 5),
        ("v_lshlrev_b64 v[1:2], 1, v[4:5]", "VALU_DEP_1", 6),
        ("v_mul_lo_u32 v1, v0, v0", "VALU_DEP_1", 8),
        ("v_rcp_f32 v1, v0", "TRANS32_DEP_1", 10),
        ("v_add_f64 v[1:2], v[4:5], v[4:5]", "VALU_DEP_1", 38),
    ],
)
def test_s_delay_alu_waits_out_the_latency(producer, hint, latency):
    assert gaps(producer, f"s_delay_alu instid0({hint})", "v_mov_b32 v3, v1") == [latency]


@pytest.mark.parametrize(
    ("instruction", "passes"),
    [("v_lshlrev_b32 v{}, 2, v0", 2), ("v_add_f32 v{}, 1.0, v0", 1), ("v_lshlrev_b16 v{}, 2, v0", 1)],
)
def test_wave64_takes_two_passes_but_for_simple_operations(instruction, passes):
    assert gaps(*map(instruction.format, range(1, 5)), wave_size=64) == [passes] * 3


@pytest.mark.parametrize(("last", "wave_size", "cycles"), [("v3", 64, 1.5), ("v2", 64, 1), ("v3", 32, 1)])
def test_three_vgpr_sources_slow_a_wave64_instruction_of_one_pass(last, wave_size, cycles):
    lines = [f"v_fma_f32 v{4 + n % 16}, v1, v2, {last}" for n in range(81)]
    assert sum(gaps(*lines, wave_size=wave_size)[-40:]) == 40 * cycles


def test_wave64_skips_a_half_without_active_lanes():
    lines = ["s_mov_b32 exec_hi, 0", *(f"v_lshlrev_b32 v{n}, 2, v0" for n in range(1, 5))]
    assert gaps(*lines, wave_size=64)[1:] == [1] * 3


def test_vopd_is_slower_when_its_operands_meet_in_a_bank():
    def cycles_each(x0, x1, y0, y1):
        pairs = [
            f"v_dual_fmac_f32 v{n}, v{n + x0}, v{n + x1} :: v_dual_fmac_f32 v{n + 1}, v{n + y0}, v{n + y1}"
            for n in range(0, 64, 4)
        ]
        capture = traced("v_mov_b32 v255, 0", *pairs * 8)
        return np.diff(executions(capture)[32:]).mean(), stalled(capture, Cause.VGPR_BANKS)

    # Every operand misses the cache, and a bank reads one a cycle: the fullest has two of them, or three.
    (spread, spread_stalls), (crowded, crowded_stalls) = cycles_each(66, 131, 67, 130), cycles_each(64, 128, 65, 129)
    assert spread == pytest.approx(2, abs=0.5)
    assert crowded >= 3
    assert crowded_stalls > spread_stalls > 0


def test_operands_that_stay_in_the_cache_let_vopd_run_every_cycle():
    pairs = [f"v_dual_mul_f32 v{n}, v40, v42 :: v_dual_mul_f32 v{n + 1}, v41, v43" for n in range(0, 48, 2) if n < 40]
    assert set(np.diff(executions(traced("v_mov_b32 v47, 0", *pairs))[2:])) == {1}


@pytest.mark.parametrize(
    ("lines", "expected"),  # from captures of compiled kernels
    [
        (["s_lshl_b32 s5, s0, 5", "v_add_nc_u32 v1, s5, v0"], 9),
        (["s_mov_b32 s5, 0", "v_add_nc_u32 v1, s5, v0"], 7),
        (["s_mov_b32 s5, 0", "v_mov_b32 v1, 0"], 1),
        (["v_mov_b32 v2, 0", "s_nop 20", "v_add_nc_u32 v1, 4, v0", "ds_load_b32 v3, v2"], 17),
        (["v_mov_b32 v2, 0", "s_nop 20", "v_cmpx_ne_u32 99, v0", "s_cbranch_execz 0"], 17),
        (["ds_load_b32 v1, v0", "s_waitcnt lgkmcnt(0)"], 31),
        (["ds_store_b32 v0, v0", "s_waitcnt lgkmcnt(0)"], 33),
        (["s_branch 0", "s_mov_b32 s5, 0"], 9),
        (["s_cbranch_execz 0", "s_mov_b32 s5, 0"], 3),
    ],
)
def test_the_last_gap(lines, expected):
    assert gaps(*lines)[-1] == expected


def test_a_long_loop_is_fetched_again_on_rdna3_only():
    loop = ["s_mov_b32 s5, 3", "top:", *["v_mov_b32 v1, 1.5"] * 40, "s_add_i32 s5, s5, -1", "s_cmp_eq_u32 s5, 0"]
    after_branch = {arch: gaps(*loop, "s_cbranch_scc0 top", arch=arch)[43] for arch in ("gfx1100", "gfx1201")}
    assert after_branch == {"gfx1100": 26, "gfx1201": 9}


def test_under_exec_zero_only_what_writes_an_sgpr_still_issues():
    lines = "s_mov_b32 exec_lo, 0", "v_add_f32 v1, v0, v0", "ds_load_b32 v2, v0", "v_cmp_eq_u32 vcc_lo, v0, v0"
    assert traced(*lines).waves[0].issues["kind"][1:].tolist() == [Kind.IMMEDIATE, Kind.IMMEDIATE, Kind.VALUINST]


def test_sleep_counts_ticks_of_64_cycles():
    assert gaps("s_sleep 1", "s_sleep 1", "s_sleep 4", "s_sleep 0") == [64, 256, 1]


WORK = [f"v_mov_b32 v{n % 8 + 1}, 0" for n in range(60)]


def test_the_older_wave_wins():
    first, second = traced("s_sleep 2", *WORK, grid=2).waves
    assert first.issues["cycle"][-1] < second.issues["cycle"][1]


def test_priority_beats_age():
    raise_the_second = "s_cmp_eq_u32 s2, 1", "s_cbranch_scc0 1", "s_setprio 2"
    first, second = traced(*raise_the_second, "s_sleep 2", *WORK, grid=2).waves
    assert second.issues["cycle"][-1] < first.issues["cycle"][-len(WORK)]


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
def test_lds_time_grows_with_bank_conflicts(arch):
    """On a 9070 XT, 64 reads take 692 cycles with a stride of 4 bytes and 2,897 with one of 128: 34 more for each."""

    def run(shift):
        wait = "s_waitcnt lgkmcnt(0)" if arch == "gfx1100" else "s_wait_dscnt 0"
        capture = traced(f"v_lshlrev_b32 v1, {shift}, v0", *["ds_load_b32 v2, v1"] * 64, wait, arch=arch)
        return capture.cycles, stalled(capture, Cause.LDS_CONFLICTS)

    cycles, conflicts = zip(*map(run, range(2, 8)), strict=True)
    assert list(cycles) == sorted(set(cycles))
    assert cycles[-1] - cycles[0] == pytest.approx(2897 - 692, rel=0.15)
    assert conflicts[0] == 0
    assert conflicts[-1] == pytest.approx(cycles[-1] - cycles[0], rel=0.15)


@pytest.mark.parametrize(("shift", "scattered"), [(2, False), (7, True)])
def test_scattered_loads_have_a_cause_of_their_own(shift, scattered):
    lines = "s_load_b64 s[4:5], s[0:1], 0", f"v_lshlrev_b32 v1, {shift}, v0", "s_waitcnt lgkmcnt(0)"
    text = "\n".join([*lines, "global_load_b32 v2, v1, s[4:5]", "s_waitcnt vmcnt(0)"])
    capture = SQTTState(text, np.zeros(1024, np.float32)).capture
    assert (stalled(capture, Cause.UNCOALESCED) > stalled(capture, Cause.VECTOR_LOAD)) == scattered


@pytest.mark.parametrize(
    ("arch", "barrier"), [("gfx1100", "s_barrier"), ("gfx1201", "s_barrier_signal -1\ns_barrier_wait -1")]
)
def test_a_barrier_waits_for_a_wave_on_another_simd(arch, barrier):
    late_if_second = "v_readfirstlane_b32 s5, v0\ns_cmp_eq_u32 s5, 0\ns_cbranch_scc1 1\ns_sleep 10"
    kernel = isa.assemble(f"{late_if_second}\n{barrier}\nv_mov_b32 v1, 0\ns_endpgm", arch=arch).kernel()
    alone, together = (emu.run(kernel, block=block).capture for block in (32, 64))
    assert len(together.waves) == 1
    assert stalled(alone, Cause.BARRIER) < 20
    assert 9 * 64 < stalled(together, Cause.BARRIER) < 11 * 64
