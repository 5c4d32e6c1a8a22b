"""`estimate` against the full run: python -m benchmarks.estimates [BUDGET [CASE...]]. It takes a few minutes."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np

import emu
from benchmarks.cases import KERNELS
from emu.tools.estimate import problem
from examples import gemm_ladder

BUDGET = 4_000_000  # a quarter of the default, so that launches which can be run in full are still sampled
EVERYTHING = 1 << 60

_sampled = partial(emu.Job, KERNELS / "sampled.cl")


def _floats(*sizes: int, then: tuple[Any, ...] = ()) -> Callable[[], list[Any]]:
    return lambda: [*(np.zeros(size, np.float32) for size in sizes), *then]


def _gather(in_order: int = 0) -> list[Any]:
    indices = np.random.default_rng(0).integers(0, 8 << 20, 6 << 20, np.uint32)
    indices[:in_order] = np.arange(in_order)
    return [*_floats(6 << 20, 8 << 20)(), indices]


def _ragged(long_ones: slice, steps: int) -> emu.Job:
    lengths = np.full(8192, 100, np.uint32)
    lengths[long_ones] = steps
    return _sampled(_floats(8192 * 64, then=(lengths,)), name="ragged", grid=8192, block=64)


def _alu(groups: int, steps: int) -> emu.Job:
    return emu.Job(KERNELS / "alu.cl", _floats(32 * groups, 32 * groups, then=(steps,)), grid=groups)


def _mandel(side: int, limit: int) -> emu.Job:
    return _sampled(_floats(side**2, then=(limit,)), name="mandel", grid=(side // 16,) * 2, block=(16, 16))


CASES = {
    "saxpy": emu.Job(KERNELS / "saxpy.cl", _floats(1 << 24, 1 << 24, then=(2.0,)), grid=1 << 16),
    "copy": _sampled(_floats(1 << 25, 1 << 25), name="copy", grid=1 << 15, block=256, gpu="9070xt"),
    "transpose": _sampled(_floats(3072**2, 3072**2), name="transpose", grid=(192, 192), block=(16, 16)),
    "stencil": _sampled(_floats(3074 * 3072, 3074 * 3072), name="stencil", grid=(96, 384), block=(32, 8), gpu="9070"),
    "gather": _sampled(_gather, name="gather", grid=24 << 10, block=256),
    "gather_later": _sampled(partial(_gather, 3 << 20), name="gather", grid=24 << 10, block=256),
    "sum": _sampled(_floats(1 << 18, 1 << 26, then=(256,)), name="sum", grid=256, block=256),
    "alu_rounds": _alu(20_000, 40),
    "alu_tail": _alu(3_300, 250),
    "alu_few": _alu(250, 3_000),
    "triangle": _sampled(_floats(3000 * 256, then=(200,)), name="triangle", grid=3000, block=256),
    "triangle_few": _sampled(_floats(500 * 256, then=(1200,)), name="triangle", grid=500, block=256),
    "mandel": _mandel(1536, 48),
    "mandel_deep": _mandel(512, 512),
    "one_long": _ragged(slice(5000, 5001), 50_000),
    "eight_long": _ragged(slice(77, None, 1024), 20_000),
    "every_64th": _ragged(slice(None, None, 64), 2_000),
    "tally": _sampled(_floats(2, then=(2000,)), name="tally", grid=400, block=128),
    "relay": _sampled(_floats(1500), name="relay", grid=1500, block=32),
    "naive": gemm_ladder.job("naive", 384, "7900xtx"),
    "lds_tiled": gemm_ladder.job("lds_tiled", 512, "7900xt"),
    "register_tiled": gemm_ladder.job("register_tiled", 896, "7900xtx"),
    "wmma": gemm_ladder.job("wmma", 2048, "9070xt"),
}


def _estimate(name: str, budget: int) -> emu.Estimate:
    [result] = emu.sweep([replace(CASES[name], budget=budget)])
    if isinstance(result, Exception):
        sys.exit(f"{name}: {result}")
    return result


def _against(full: emu.Estimate, sampled: emu.Estimate) -> str:
    timed, error = sampled.timed_instructions / full.instructions, sampled.cycles / full.cycles - 1
    low, high = (cycles / full.cycles - 1 for cycles in sampled.cycles_range)
    warns = set(sampled.warnings) - set(full.warnings)
    return f"{timed:7.0%}{error:+8.1%}{low:+8.1%}{high:+8.1%}{'yes' if warns else '':>6}"


def main(budget: str = str(BUDGET), *names: str) -> None:
    """The second set of columns treats each launch as one that is too big to be timed in full."""
    print(f"{'case':16}{'instructions':>14}" + f"{'timed':>7}{'error':>8}{'range':>16}{'warns':>6}" * 2)
    for name in names or CASES:
        sampled = _estimate(name, int(budget))
        full = sampled if sampled.timed_instructions == sampled.instructions else _estimate(name, EVERYTHING)
        with patch.object(problem, "AFFORDABLE", 0):
            as_if_big = _estimate(name, int(budget))
        print(f"{name:16}{full.instructions:14,}{_against(full, sampled)}{_against(full, as_if_big)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
