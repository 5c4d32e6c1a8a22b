"""A quantised matrix-vector product: RADV's wave64 code for kernels/matvec.comp, launched as any kernel is."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import isa
from emu.device.options import LaunchOptions
from emu.hosts.spirv.launch import shader_case
from emu.hosts.spirv.sources import ShaderOptions
from isa.kernel import own_code
from isa.objects.bare import made_up_descriptor, wrap_kernel

SOURCE = Path(__file__).with_name("kernels") / "matvec.comp"
ROWS, COLUMNS = 11008, 4096  # a feed-forward layer of a model with 7 billion weights
GRID, BLOCK = (ROWS, 1, 1), (64, 1, 1)

_BLOCK = np.dtype([("scale", "<f2"), ("nibbles", "u1", 16)])
_SPARE_SGPR = 96


def arguments(rows: int = ROWS) -> list[NDArray[Any]]:
    """Small whole numbers and powers of two, whose sum does not depend on its order."""
    random, weights = np.random.default_rng(0), np.empty((rows, COLUMNS // 32), _BLOCK)
    weights["scale"] = 2.0 ** random.integers(-3, 1, weights.shape)
    weights["nibbles"] = random.integers(0, 256, (*weights.shape, 16), np.uint8)
    return [np.zeros(rows, np.float32), weights.view(np.uint8), random.integers(-8, 9, COLUMNS).astype(np.float32)]


def outputs(_y: NDArray[Any], weights: NDArray[Any], x: NDArray[Any]) -> list[NDArray[Any]]:
    blocks = weights.view(_BLOCK)
    numbers = np.concatenate([blocks["nibbles"] & 15, blocks["nibbles"] >> 4], axis=2).view(np.int8) - 8
    sums = (numbers * x.astype(np.int8).reshape(-1, 32)).sum(axis=2, dtype=np.int32)
    return [(sums * blocks["scale"].astype(float)).sum(axis=1).astype(np.float32)]


def kernel() -> isa.Kernel:
    """A few instructions in front move the kernel's arguments to the SGPRs in which RADV would have put them."""
    case = shader_case(SOURCE, arguments(1), LaunchOptions(), ShaderOptions(arch="gfx1100", subgroup_size=64))
    shader, given = case.launch.dispatch.kernel, case.launch.dispatch.user_sgprs
    lines = [f"s_load_b256 s[{_SPARE_SGPR}:{_SPARE_SGPR + 7}], s[0:1], 0", "s_waitcnt lgkmcnt(0)"]
    for number, buffer in enumerate(case.buffers):
        first = given.index(buffer.address & 0xFFFFFFFF)
        lines += (f"s_mov_b32 s{first + half}, s{_SPARE_SGPR + 2 * number + half}" for half in range(2))
    prologue = isa.assemble("\n".join(lines), arch="gfx1100").kernel().program.instructions[: len(lines)]
    code = b"".join(each.code for each in prologue) + shader.image[own_code(shader).start : own_code(shader).stop]
    needs = shader.descriptor
    descriptor = replace(made_up_descriptor(shader.target, 64, True, 1, 0, 0), rsrc1=needs.rsrc1, rsrc2=needs.rsrc2)
    return isa.load(wrap_kernel(code, shader.target, "matvec", descriptor)).kernel()
