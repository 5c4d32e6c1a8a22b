"""Kernels to debug."""

from functools import cache
from pathlib import Path

import numpy as np

import emu
import isa

NEIGHBOURS = Path(__file__).parents[4] / "examples/neighbours.cl"

# In round r, thread t puts t * r into LDS, and adds what the thread in the other wave put there to its element.
ROUNDS = """
    s_load_b64 s[4:5], s[0:1], 0
    s_load_b32 s6, s[0:1], 8
    v_lshlrev_b32 v1, 2, v0
    v_xor_b32 v2, 128, v1
    v_lshl_add_u32 v3, s2, 8, v1
    s_mov_b32 s8, 0
    s_waitcnt lgkmcnt(0)
round:
    s_add_u32 s8, s8, 1
    v_mul_lo_u32 v4, v0, s8
    ds_store_b32 v1, v4
    s_waitcnt lgkmcnt(0)
    s_barrier
    ds_load_b32 v5, v2
    global_load_b32 v6, v3, s[4:5]
    s_waitcnt vmcnt(0) lgkmcnt(0)
    v_add_nc_u32 v6, v6, v5
store:
    global_store_b32 v3, v6, s[4:5]
    s_barrier
    s_cmp_lt_u32 s8, s6
    s_cbranch_scc1 round
    s_endpgm
"""


@cache
def assembled(text, arch="gfx1100", wave_size=32):
    return isa.assemble(text, arch=arch, wave_size=wave_size, lds_bytes=256).kernel()


def rounds(count=5, groups=3):
    return emu.debug(assembled(ROUNDS), np.zeros(64 * groups, np.uint32), np.uint32(count), grid=groups, block=64)


def after_rounds(count, groups=3):
    return np.tile((np.arange(64) ^ 32) * (count * (count + 1) // 2), groups).astype(np.uint32)


def snapshot(debugger):
    """All that a kernel can see."""
    waves = [(each.name, each.pc, each.state, each.s[:16], each.v[:7].tobytes()) for each in debugger.waves]
    return debugger.time, waves, debugger["arg0"].tobytes()


@cache
def neighbours_kernel(arch="gfx1100"):
    return isa.load(NEIGHBOURS, arch=arch, flags="-g").kernel()


def neighbours(arch="gfx1100"):
    buffers = np.zeros(256, np.float32), np.arange(256, dtype=np.float32)
    return emu.debug(neighbours_kernel(arch), *buffers, np.uint32(256), grid=4)
