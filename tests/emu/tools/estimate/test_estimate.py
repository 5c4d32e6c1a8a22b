import json
from dataclasses import replace

import numpy as np
import pytest

import emu
import isa
from benchmarks.cases import KERNELS
from emu.timing.chips.evidence import guessed
from emu.timing.chips.gpus import GPUS
from emu.tools.estimate import problem, unproven
from examples import gemm_ladder


def sampled(name):
    return isa.load(KERNELS / "sampled.cl").kernel(name)


def zeros(*sizes):
    return [np.zeros(size, np.float32) for size in sizes]


def alu(groups, steps):
    return isa.load(KERNELS / "alu.cl"), [*zeros(32 * groups, 32 * groups), steps], {"grid": groups}


def gemm(name, n):
    grid = (n // gemm_ladder.TILES[name],) * 2
    return isa.load(gemm_ladder.SOURCE).kernel(name), gemm_ladder.arguments(name, n), {"grid": grid}


LAUNCHES = {  # and a budget that leaves each to be sampled
    "many rounds": lambda: (sampled("copy"), zeros(1 << 23, 1 << 23), {"grid": 8000, "block": 256}, 600_000),
    "a partial last round": lambda: (*alu(3300, 30), 500_000),
    "one round, cut short": lambda: (*alu(96, 1000), 15_000),
    "shared lines": lambda: (sampled("stencil"), zeros(1 << 21, 1 << 21), {"grid": (32, 200), "block": (32, 8)}, 10**6),
    "uneven": lambda: (sampled("triangle"), [*zeros(6000 * 64), 60], {"grid": 6000, "block": 64}, 250_000),
    "barriers": lambda: (*gemm("lds_tiled", 256), 200_000),
}


@pytest.fixture
def too_big(monkeypatch):
    """Launches that a test can run in full are treated as those that nobody could."""
    monkeypatch.setattr(problem, "AFFORDABLE", 0)


def assert_near_the_run(kernel, arguments, launch, budget, tolerance=0.04):
    result = emu.estimate(kernel, *arguments, **launch, budget=budget)
    full = emu.run(kernel, *arguments, **launch, trace=False)
    assert result.timed_instructions < full.instructions / 2
    assert result.cycles == pytest.approx(full.cycles, rel=tolerance)
    assert result.instructions == pytest.approx(full.instructions, rel=min(tolerance, 0.1))


@pytest.mark.parametrize("name", LAUNCHES)
def test_a_sample_gives_the_full_runs_time(name, too_big):
    assert_near_the_run(*LAUNCHES[name]())


def test_a_slice_of_the_card_gets_its_part_of_a_scarce_bandwidth(monkeypatch, too_big):
    """Its workgroups share lines with those of other WGPs, so that is four times its proportion.

    It comes out a third too slow all the same.
    """
    small = replace(GPUS["7900xtx"], l2_mib=0.125, infinity_cache_mib=0.25, memory_gb_per_second=30)
    monkeypatch.setitem(GPUS, "7900xtx", small)
    assert_near_the_run(*gemm("lds_tiled", 384), 1_600_000, tolerance=0.4)


def test_a_small_launch_is_timed_in_full_and_the_arrays_are_left_alone():
    kernel, arguments, launch = alu(100, 10)
    result = emu.estimate(kernel, *arguments, **launch)
    assert not arguments[0].view(np.uint32).any() and not arguments[1].any()
    full = emu.run(kernel, *arguments, **launch)
    assert arguments[0].view(np.uint32).any()
    assert (result.cycles, result.milliseconds) == (full.cycles, full.milliseconds)
    assert result.instructions == result.timed_instructions == full.instructions


def test_arrays_that_overlap_still_do():
    source = """kernel void k(global volatile uint *whole, global volatile uint *tail) {
      whole[2] = 100;
      for (uint i = 0; i < tail[0]; i++) whole[0] = i;
    }"""
    kernel, data = isa.compile_source(source), np.zeros(8, np.uint32)
    result = emu.estimate(kernel, data, data[2:], block=1)
    full = emu.run(kernel, data, data[2:], block=1)
    assert data[0] == 99
    assert (result.instructions, result.cycles) == (full.instructions, full.cycles)


def test_workgroups_that_take_their_work_from_a_queue(too_big):
    source = """kernel void k(global uint *next, global float *out, uint items) {
      for (uint item; (item = __builtin_amdgcn_readfirstlane(get_local_id(0) ? 0 : atomic_inc(next))) < items;) {
        float x = get_local_id(0);
        #pragma nounroll
        for (uint i = 0; i < 30; i++) x = x * x + 0.1f;
        out[item] = x;
      }
    }"""
    arguments = [np.zeros(1, np.uint32), np.zeros(10_000, np.float32), 10_000]
    assert_near_the_run(isa.compile_source(source), arguments, {"grid": 96, "block": 32}, 50_000, tolerance=0.1)


def test_a_fault_in_the_sample_names_the_workgroup_of_the_launch():
    with pytest.raises(emu.GuestFault, match=r"workgroup \([5-9]\d{4}, 0, 0\).*outside every buffer"):
        emu.estimate(sampled("copy"), *zeros(128 * 50_000, 128 * 50_000), grid=100_000, block=32, budget=100_000)


def test_the_command(cli):
    launch = KERNELS / "saxpy.cl", "--grid", 64, "--arg", "zeros:f32:16384", "--arg", "rand:f32:16384", "--arg", "f32:2"
    status, out, _ = cli("estimate", *launch, "--gpu", "9070xt", "--json")
    answer, run = json.loads(out), json.loads(cli("run", *launch, "--gpu", "9070xt", "--json")[1])
    assert (status, answer["cycles"], answer["bound"]) == (0, run["cycles"], "occupancy")
    assert answer["milliseconds"] == pytest.approx(run["cycles"] / 2.97e6)
    assert "limited by the grid" in cli("estimate", *launch)[1]
    assert cli("estimate", *launch, "--budget", 0)[::2] == (
        2,
        "error: the budget must be at least 10,000 instructions, and is 0\n",
    )


def ragged(long_ones, steps):
    lengths = np.full(4096, 10, np.uint32)
    lengths[long_ones] = steps
    return sampled("ragged"), *zeros(4096 * 32), lengths


@pytest.mark.parametrize("long_ones", [slice(2500, 2501), slice(77, None, 512), slice(None, None, 64)])
def test_a_few_long_workgroups_are_found(long_ones):
    result = emu.estimate(*ragged(long_ones, 2000), grid=4096, block=32, budget=50_000)
    assert result.cycles == pytest.approx(emu.run(*ragged(long_ones, 2000), grid=4096, block=32).cycles, rel=0.05)


def test_long_workgroups_that_may_have_been_missed_give_a_warning(too_big):
    result = emu.estimate(*ragged(slice(0), 0), grid=4096, block=32, budget=10_000)
    assert "can depend on its place or its data" in result.warnings[0] and "warning" in str(result)


def test_a_grid_barrier_is_no_deadlock():
    source = """kernel void k(global uint *arrived) {
      if (get_local_id(0) == 0) atomic_inc(arrived);
      while (__atomic_load_n(arrived, __ATOMIC_ACQUIRE) < get_num_groups(0)) __builtin_amdgcn_s_sleep(1);
    }"""
    kernel, launch = isa.compile_source(source), {"grid": 384, "block": 64}
    result = emu.estimate(kernel, *zeros(1), **launch, budget=10_000)
    assert result.cycles == emu.run(kernel, *zeros(1), **launch).cycles


def test_a_part_of_the_model_without_evidence_gives_a_warning(monkeypatch):
    def warnings(load):
        start = "s_load_b64 s[4:5], s[0:1], 0\ns_waitcnt lgkmcnt(0)\nv_mov_b32 v2, s4\nv_mov_b32 v3, s5"
        return emu.estimate(isa.assemble(f"{start}\n{load}\ns_waitcnt 0\ns_endpgm"), *zeros(1), block=32).warnings

    assert warnings("global_load_b32 v1, v[2:3], off") == ()
    assert warnings("flat_load_b32 v1, v[2:3]") == (
        "no capture of gfx1100 shows the timing of these instructions: flat read",
    )
    card, streaming = GPUS["7900xtx"], (sampled("copy"), *zeros(1 << 22, 1 << 22))
    named = {*unproven.LATENCIES.values(), *(name for names in unproven.RATES.values() for name in names)}
    guesses = {name: guessed(card.parameters[name].value, "") for name in named}
    monkeypatch.setitem(GPUS, "7900xtx", replace(card, parameters={**card.parameters, **guesses}))
    assert "dram_efficiency" in emu.estimate(*streaming, grid=4096, block=256, cold=True).warnings[-1]
