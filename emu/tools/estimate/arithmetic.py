"""The rates of a kernel's f32 and matrix arithmetic. Inactive lanes count too."""

import re
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emu.timing.chips.cores import chip_of
from emu.timing.chips.gpus import Gpu
from emu.timing.constants import SIMDS_PER_WGP
from isa import Kernel
from isa.classes import class_of

_F32_FLOPS = {  # in a lane
    **{f"v_{form}{name}_f32": 2 for form in ("", "dual_") for name in ("fmac", "fmaak", "fmamk")},
    **{f"v_{form}{name}_f32": 1 for form in ("", "dual_") for name in ("add", "sub", "subrev", "mul", "mul_dx9_zero")},
    **dict.fromkeys(("v_fma_f32", "v_fma_mix_f32", "v_fma_dx9_zero_f32", "v_fmac_dx9_zero_f32"), 2),
}
_PEAK_F32_FLOPS = 32 * 2 * 2  # of a SIMD in a cycle: two multiply-adds in each lane


class Rate(NamedTuple):
    """In 10^12 operations a second."""

    achieved: float
    peak: float


def f32_rate(kernel: Kernel, hits: NDArray[Any], card: Gpu, cycles: int) -> Rate:
    parts = [(each, each.dual) if each.dual else (each,) for each in kernel.program.instructions]
    flops = np.array([sum(_F32_FLOPS.get(part.opcode.name, 0) for part in each) for each in parts])
    return _rate(float(flops @ hits) * kernel.descriptor.wave_size, _PEAK_F32_FLOPS, card, cycles)


def matrix_rate(kernel: Kernel, hits: NDArray[Any], card: Gpu, cycles: int) -> Rate:
    """The peak is that of the kernel's own mix of types. A sparse product counts as a dense one."""
    pipes, operations, busy = chip_of(kernel.target).pipes, 0.0, 0.0
    for instruction, count in zip(kernel.program.instructions, hits.tolist(), strict=True):
        if count and "matrix" in instruction.opcode.traits:
            [sides] = re.findall(r"(\d+)x(\d+)x(\d+)", instruction.opcode.name)
            operations += count * 2 * prod(map(int, sides))
            busy += count * pipes[class_of(instruction).name].value.busy
    return _rate(operations, operations / busy if busy else 0, card, cycles)


def _rate(operations: float, simd_peak: float, card: Gpu, cycles: int) -> Rate:
    scale = card.clock_mhz / 1e6
    return Rate(operations / cycles * scale, simd_peak * SIMDS_PER_WGP * card.wgps * scale)
