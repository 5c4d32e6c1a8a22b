"""What the executor tells the timing model."""

import numpy as np
import pytest

import isa
from emu import paths
from emu.device.options import LaunchOptions
from emu.device.state import DeviceState
from emu.engine.executor import Executor


def steps_of(code, **options):
    kernel = isa.assemble(f"{code}\ns_endpgm", **options).kernel()
    with DeviceState.for_kernel(kernel).launching(kernel, [np.zeros(1 << 16, np.uint8)], LaunchOptions()) as launch:
        executor = Executor(launch)
        recorded = executor.open(1)
        executor.start_groups()
    return recorded.steps[0, 0, : recorded.written[0, 0]]


def strided(stride, access, **options):
    return steps_of(f"s_load_b64 s[0:1], s[0:1], 0\nv_mul_u32_u24 v0, {stride}, v0\n{access}", **options)[-2]


@pytest.mark.parametrize(
    ("stride", "access", "lines", "row", "apart"),
    [
        (0, "global_load_b32 v1, v0, s[0:1]", 1, 1, 0),
        (4, "global_load_b32 v1, v0, s[0:1]", 1, 1, 0),
        (4, "global_store_b32 v0, v0, s[0:1] offset:2", 2, 2, 0),
        (16, "global_load_b128 v[4:7], v0, s[0:1]", 4, 4, 0),
        (1024, "global_load_u8 v1, v0, s[0:1]", 32, 1, 8),
        (128, "v_and_b32 v0, 0x180, v0\nglobal_load_b32 v1, v0, s[0:1]", 4, 4, 0),
        (128, "v_and_b32 v0, 0x480, v0\nglobal_load_b32 v1, v0, s[0:1]", 4, 2, 8),
    ],
)
def test_cache_lines(stride, access, lines, row, apart):
    step = strided(stride, access)
    assert (step["flags"], step["count"], step["row"], step["stride"]) == (paths.HAS_DIGEST, lines, row, apart)


@pytest.mark.parametrize(
    ("stride", "access", "options", "passes", "conflicts"),
    [
        (0, "ds_load_b32 v1, v0", {}, 1, 0),
        (4, "ds_load_b32 v1, v0", {}, 1, 0),
        (8, "ds_load_b32 v1, v0", {}, 2, 1),
        (128, "ds_store_b32 v0, v0", {}, 32, 31),
        (132, "ds_load_b32 v1, v0", {}, 1, 0),
        (128, "v_and_b32 v0, 0x180, v0\nds_load_b32 v1, v0", {}, 4, 3),
        (8, "ds_load_b64 v[2:3], v0", {}, 2, 0),
        (4, "ds_load_2addr_b32 v[2:3], v0 offset1:1", {}, 2, 0),
        (16, "ds_load_b128 v[4:7], v0", {}, 4, 0),
        (4, "ds_load_b32 v1, v0", {"wave_size": 64}, 2, 0),
        # Lanes 0 and 4 meet in a bank. They share a phase on RDNA4 only.
        (32, "s_mov_b32 exec_lo, 0x11\nds_load_b128 v[4:7], v0", {}, 2, 0),
        (32, "s_mov_b32 exec_lo, 0x11\nds_load_b128 v[4:7], v0", {"arch": "gfx1201"}, 2, 1),
    ],
)
def test_lds_banks(stride, access, options, passes, conflicts):
    step = strided(stride, access, **options)
    assert (step["flags"], step["count"], step["stride"]) == (paths.HAS_DIGEST | paths.IN_LDS, passes, conflicts)


def test_branches_and_empty_exec():
    steps = steps_of("s_cbranch_execz 1\ns_mov_b32 exec_lo, 0\ns_cbranch_execz 1\ns_nop 0\nv_nop")
    assert steps["instruction"].tolist() == [0, 1, 2, 4, 5]
    assert steps["flags"][:4].tolist() == [0, 0, paths.EXEC_ZERO | paths.BRANCH_TAKEN, paths.EXEC_ZERO]
