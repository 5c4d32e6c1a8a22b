"""The caches and DRAM, as kernels see them. Expected figures are the cards' published ones."""

import numpy as np
import pytest

import emu
import isa
from emu.timing.chips.gpus import GPUS

SOURCE = """
kernel void copy(global float4 *to, global const float4 *from) { to[get_global_id(0)] = from[get_global_id(0)]; }

kernel void strided(global float *to, global const float *from, uint stride) {
  to[get_global_id(0)] = from[get_global_id(0) * stride];
}

kernel void chase(global uint *next, uint steps) {
  uint at = get_local_id(0);
  #pragma nounroll
  for (uint step = 0; step < steps; step++) at = next[at];
  next[1] = at;
}

kernel void count(global uint *counters, uint spread) {
  atomic_add(&counters[get_group_id(0) * spread + get_local_id(0)], 1);
}
"""
MIB = 1 << 20


def kernel(name, gpu="7900xtx"):
    return isa.compile_source(SOURCE, arch=GPUS[gpu].arch).kernel(name)


def copy_rate(mebibytes, gpu="7900xtx", **options):
    """In GB/s, of two buffers that have this size together."""
    buffers = [np.zeros(mebibytes * MIB // 2, np.uint8) for _ in range(2)]
    launch = {"grid": len(buffers[0]) // 4096, "block": 256, "gpu": gpu, "budget": 1_000_000}
    return mebibytes * MIB / emu.estimate(kernel("copy", gpu), *buffers, **launch, **options).milliseconds / 1e6


@pytest.mark.parametrize(("gpu", "pins"), [("7900xtx", 960), ("7900xt", 800), ("9070xt", 640), ("9070", 640)])
def test_a_stream_comes_near_the_cards_bandwidth(gpu, pins):
    assert 0.7 * pins < copy_rate(256, gpu) < pins


def test_buffers_that_fit_the_infinity_cache_stay_there_unless_the_start_is_cold():
    assert copy_rate(32) > 2 * 960
    assert copy_rate(32, cold=True) < 2 * 960  # its reads come from DRAM, and its writes stay in the cache


def load_nanoseconds(lines, buffer_bytes, **options):
    """Of each dependent load, round and round a ring of lines."""
    ring = np.zeros(buffer_bytes // 4, np.uint32)
    ring[: 32 * lines : 32] = np.roll(np.arange(lines) * 32, -1)
    short, long = (
        emu.run(kernel("chase"), ring, np.uint32(steps), block=1, trace=False, **options).milliseconds
        for steps in (max(lines - 1000, 2000), max(lines, 3000))
    )
    return (long - short) * 1e6 / 1000


def test_each_level_is_slower_than_the_one_before():
    l0, l1, l2 = (load_nanoseconds(lines, MIB) for lines in (64, 1024, 4096))
    infinity_cache = load_nanoseconds(1 << 17, 16 * MIB)
    dram = load_nanoseconds(1 << 17, 16 * MIB, cold=True)
    assert l0 + 10 < l1 < l2 - 10
    assert l2 + 30 < infinity_cache < dram - 30
    assert 150 <= infinity_cache < 190  # the loop's own instructions come on top


def test_uncoalesced_access_costs():
    def with_stride(stride):
        buffers = np.zeros(1 << 18, np.float32), np.zeros(1 << 23, np.float32)
        return emu.estimate(kernel("strided"), *buffers, np.uint32(stride), grid=1024, block=256)

    coalesced, scattered = with_stride(1), with_stride(32)
    assert scattered.cycles > 5 * coalesced.cycles
    assert scattered.bound == "memory bandwidth"
    assert next(iter(scattered.stalls)) == "uncoalesced" and "uncoalesced" not in coalesced.stalls


def test_atomics_on_one_line_take_turns():
    apart, together = (
        emu.run(kernel("count"), np.zeros(32 * 4096, np.uint32), np.uint32(spread), grid=4096, trace=False).cycles
        for spread in (32, 0)
    )
    assert together > 3 * apart
