"""The raw dispatch, beneath the HSA ABI."""

from dataclasses import replace

import numpy as np
import pytest

import emu
import isa
from emu.device.options import LaunchOptions
from emu.tools.run import RunOptions, run_launch

MARK = """
    kernel void mark(global int *out) {
        atomic_inc(out + __builtin_amdgcn_workgroup_id_y() * 16 + __builtin_amdgcn_workgroup_id_x());
    }"""

WORKGROUP_INFO = """
    .amdgcn_target "amdgcn-amd-amdhsa--gfx1201"
    .text
    k:
        s_load_b64 s[4:5], s[0:1], 0
        s_and_b32 s6, s2, 63
        v_mov_b32 v0, 0
        v_mov_b32 v1, s6
        s_wait_kmcnt 0
        global_store_b32 v0, v1, s[4:5]
        s_endpgm
    .rodata
    .p2align 6
    .amdhsa_kernel k
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_system_sgpr_workgroup_id_x 1
        .amdhsa_system_sgpr_workgroup_info 1
        .amdhsa_next_free_vgpr 3
        .amdhsa_next_free_sgpr 8
        .amdhsa_wavefront_size32 1
    .end_amdhsa_kernel"""


@pytest.mark.parametrize("timing", [False, True])
def test_start_offsets_and_partial_workgroups(device, timing):
    kernel, out = isa.compile_source(MARK, arch=device.gpu.arch).kernel(), device.zeros((4, 16), np.int32)
    with device.launching(kernel, [out], LaunchOptions((3, 2), (16, 4))) as launch:
        dispatch = replace(launch.dispatch, origin=(5, 1, 0), last_block=(3, 2, 1))
        run_launch(device, replace(launch, dispatch=dispatch), RunOptions(timing))
    expected = np.zeros_like(out)
    expected[1:3, 5:8] = np.outer([4, 2], [16, 16, 3])
    assert np.array_equal(out, expected)


def test_rdna4_has_the_workgroup_info_right_after_the_user_sgprs():
    emu.run(isa.assemble(WORKGROUP_INFO), waves := np.zeros(1, np.uint32), block=128, timing=False)
    assert waves[0] == 4
