"""How a kernel is to be launched."""

from collections.abc import Sequence
from math import prod
from operator import index
from typing import NamedTuple

import numpy as np

from _rdnasim.errors import InputError
from emu.engine.dispatch import Triple
from isa.kernel import Kernel
from isa.targets import MAX_BLOCK_THREADS

Shape = int | Sequence[int]


class LaunchOptions(NamedTuple):
    grid: Shape = 1  # in workgroups
    block: Shape | None = None
    lds_bytes: int = 0  # dynamic LDS, beyond the kernel's own
    max_instructions: int | None = None

    def shapes(self, kernel: Kernel) -> tuple[Triple, Triple]:
        """The grid and the block, which is by default the size that the kernel requires, or one wave."""
        grid, limit = triple("grid", self.grid), min(kernel.max_block_threads or MAX_BLOCK_THREADS, MAX_BLOCK_THREADS)
        default = kernel.required_block or min(kernel.descriptor.wave_size, limit)
        block = triple("block", default if self.block is None else self.block)
        if kernel.required_block not in (None, block):
            raise InputError(
                f"{kernel.demangled} was compiled for a block of {kernel.required_block}, and was given {block}"
            )
        if prod(block) > limit:
            raise InputError(
                f"a block of {kernel.demangled} has at most {limit:,} threads, and {block} has {prod(block):,}"
            )
        return grid, block


def triple(name: str, shape: Shape) -> Triple:
    try:
        # NumPy takes any kind of shape, but slowly.
        given = (shape,) if type(shape) is int else shape if type(shape) is tuple else np.array(shape, object, ndmin=1)
        sizes = list(map(index, given))
    except (TypeError, ValueError):
        sizes = []
    if not 1 <= len(sizes) <= 3 or min(sizes) < 1:
        raise InputError(f"the {name} must be one to three positive whole numbers, and is {shape!r}")
    x, y, z = (*sizes, 1, 1)[:3]
    return x, y, z
