"""What kernel authors tune shows as a cost, with its name."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import emu
import isa
from examples import gemm_ladder
from tests.emu.timing.programs import loop


def estimate(body, *arguments, start="", lds_bytes=0, grid=384):
    code = isa.assemble(f"{start}\n{loop(body, 16)}", lds_bytes=lds_bytes)
    return emu.estimate(code, *arguments, grid=grid, block=128, budget=400_000)


def test_bank_conflicts():
    loads = "ds_load_b32 v1, v0\n" * 8 + "s_waitcnt lgkmcnt(0)"
    apart, eight_deep = (estimate(loads, start=f"v_lshlrev_b32 v0, {shift}, v0", lds_bytes=4096) for shift in (2, 5))
    assert 6 < eight_deep.cycles / apart.cycles < 8.5
    assert eight_deep.bound == "LDS"
    assert next(iter(eight_deep.stalls)) == "lds conflicts" and "lds conflicts" not in apart.stalls


def test_vopd_register_placement():
    def multiply_adds(*banks):
        """Each operand in the given one of the four banks, and not used again while the operand cache has it."""
        text = "v_dual_fmac_f32 v{}, v{}, v{} :: v_dual_fmac_f32 v{}, v{}, v{}"
        rows = [[24 * row + 4 * place + bank for place, bank in enumerate(banks)] for row in range(8)]
        return estimate("\n".join(text.format(*row) for row in rows * 2))

    two_deep, three_deep = multiply_adds(0, 1, 2, 3, 2, 1), multiply_adds(0, 0, 0, 1, 1, 1)
    assert 3 / 2 <= three_deep.cycles / two_deep.cycles <= 3 / (6 / 4)  # a bank gives one operand a cycle
    assert next(iter(three_deep.stalls)) == "vgpr banks"


def test_lost_occupancy():
    start = "s_load_b64 s[4:5], s[0:1], 0\nv_lshlrev_b32 v0, 2, v0\ns_waitcnt lgkmcnt(0)"
    body, buffer = "global_load_b32 v1, v0, s[4:5]\ns_waitcnt vmcnt(0)", np.zeros(128, np.float32)
    full, starved = (estimate(body, buffer, start=start, lds_bytes=size, grid=1536) for size in (1024, 64 << 10))
    assert starved.cycles > 5 * full.cycles
    assert (full.bound, full.waves_per_simd) == ("latency", 16)
    assert (starved.bound, starved.waves_per_simd, starved.occupancy_limiter) == ("occupancy", 2, "lds")


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
@pytest.mark.parametrize("name", gemm_ladder.TILES)
def test_the_ladders_gemms_multiply(name, arch):
    n = 256
    arguments, (_, a, b, _) = gemm_ladder.arguments(name, n), gemm_ladder.arguments("naive", n)
    kernel = isa.load(gemm_ladder.SOURCE, arch=arch).kernel(name)
    emu.run(kernel, *arguments, grid=(n // gemm_ladder.TILES[name],) * 2, timing=False)
    np.testing.assert_array_equal(arguments[0], a @ b)


def test_the_ladders_estimates_are_in_order():
    jobs = [replace(gemm_ladder.job(name, 1536, "7900xtx"), budget=600_000) for name in gemm_ladder.TILES]
    results = emu.sweep(jobs)
    for slower, quicker in pairwise(results):
        assert slower.cycles > 1.25 * quicker.cycles
    _, lds_tiled, register_tiled, wmma = results
    assert (lds_tiled.bound, wmma.bound) == ("LDS", "WMMA") and register_tiled.units["VALU"] > 0.6
    assert wmma.matrix_tflops == pytest.approx(2 * 1536**3 / wmma.milliseconds / 1e9)
    assert wmma.matrix_peak_tflops == pytest.approx(122.9, rel=0.01)  # AMD's data sheet
