"""The benchmark cases, and what NumPy says that each must give."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import isa

KERNELS = Path(__file__).with_name("kernels")

Array = NDArray[Any]
Arguments = list[Any]


@dataclass(frozen=True)
class Case:
    name: str
    source: str | Callable[[], isa.Kernel]  # a name in KERNELS, and of its function in host.c
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    arguments: Callable[[], Arguments]
    outputs: Callable[..., list[Array]]  # the first arguments after the run, from all of them before it
    side: int = 256  # of a matrix
    lds_bytes: int = 0
    tolerance: float = 0

    @cached_property
    def kernel(self) -> isa.Kernel:
        if callable(self.source):
            return self.source()
        flags = ["-O3", "-mcumode", "-w", f"-DN={self.side}"]
        return isa.load(KERNELS / f"{self.source}.cl", arch="gfx1100", flags=flags).kernel()

    @cached_property
    def expected(self) -> list[Array]:
        return self.outputs(*self.arguments())

    def is_right(self, arguments: Arguments) -> bool:
        return all(
            np.allclose(np.frombuffer(found, wanted.dtype), wanted.ravel(), rtol=0, atol=self.tolerance)
            if self.tolerance
            else bytes(found) == wanted.tobytes()
            for found, wanted in zip(arguments, self.expected, strict=False)
        )


def _fma(a: Array, b: Array, c: Array) -> Array:
    """Of f32s. The f64 sum is rounded to odd, so that rounding it again is the same as rounding once."""
    product = np.float64(a) * np.float64(b)
    total = product + c
    error = (product - (total - (total - product))) + (c - (total - product))
    even = total.view(np.int64) & 1 == 0
    return np.where((error != 0) & even, np.nextafter(total, np.copysign(np.inf, error)), total).astype(np.float32)


def _random(seed: int, *shape: int) -> Array:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def _gemm(c: Array, a: Array, b: Array) -> list[Array]:
    for k in range(len(b)):
        c = _fma(a[:, k, None], b[k], c)
    return [c]


def _alu(hashes: Array, sums: Array, steps: int) -> list[Array]:
    hashes = np.arange(1, len(hashes) + 1, dtype=np.uint32)
    for step in range(steps):
        hashes ^= hashes << 13
        hashes ^= hashes >> 17
        hashes ^= hashes << 5
        hashes += step
        sums = sums * np.float32(0.5) + (hashes & 0xFFFF).astype(np.float32)  # halving is exact
    return [hashes, sums]


def _mandel(counts: Array, limit: int) -> list[Array]:
    ci, cr = np.mgrid[:128, :128].astype(np.float32) * np.float32(3 / 128)
    ci, cr, x, y = ci - 1.5, cr - 2, np.zeros_like(cr), np.zeros_like(cr)
    for _ in range(limit):
        inside = x * x + y * y <= 4
        x, y, counts = np.where(inside, x * x - y * y + cr, x), np.where(inside, 2 * x * y + ci, y), counts + inside
    return [counts]


def saxpy(groups: int = 4096) -> Case:
    def arguments() -> Arguments:
        return [_random(0, groups * 256), _random(1, groups * 256), np.float32(1.7)]

    return Case("saxpy", "saxpy", (groups, 1, 1), (256, 1, 1), arguments, lambda y, x, a: [_fma(a, x, y)])


def gemm(source: str = "gemm", side: int = 256) -> Case:
    def arguments() -> Arguments:
        return [np.zeros((side, side), np.float32), _random(0, side, side), _random(1, side, side)]

    return Case(source, source, (side // 16, side // 16, 1), (16, 16, 1), arguments, _gemm, side)


def alu(waves: int, steps: int) -> Case:
    def arguments() -> Arguments:
        return [np.zeros(32 * waves, np.uint32), np.zeros(32 * waves, np.float32), np.uint32(steps)]

    return Case(f"alu, {'one wave' if waves == 1 else 'many waves'}", "alu", (waves, 1, 1), (32, 1, 1), arguments, _alu)


def mandel(limit: int = 256) -> Case:
    def arguments() -> Arguments:
        return [np.zeros((128, 128), np.uint32), np.uint32(limit)]

    return Case("mandel", "mandel", (4, 128, 1), (32, 1, 1), arguments, _mandel)


def wmma(side: int = 256) -> Case:
    def arguments() -> Arguments:
        """Small whole numbers, whose sum does not depend on its order."""
        factors = np.random.default_rng(0).integers(-8, 8, (2, side, side)).astype("f2")
        return [np.zeros((side, side), np.float32), *factors]

    def product(c: Array, a: Array, b: Array) -> list[Array]:
        """In integers, since BLAS leaves threads spinning, which would count as the contestant's time."""
        return [c + (a.astype(int) @ b.T.astype(int)).astype(np.float32)]

    return Case("wmma", "wmma", (side // 16, side // 16, 1), (32, 1, 1), arguments, product, side)


CASES = [saxpy(), gemm(), alu(512, 200), alu(1, 40_000), mandel(), wmma()]
LONG_CASES = [saxpy(40_960), gemm(side=512), alu(512, 2000), alu(1, 400_000), mandel(4096), wmma(1024)]
