"""The caches and DRAM, as kernels see them. These show each mechanism; docs/accuracy.md has the figures."""

from dataclasses import replace

import numpy as np
import pytest

import emu
import isa
from emu.device.options import LaunchOptions
from emu.device.state import DeviceState
from emu.timing.chips.gpus import GPUS
from emu.timing.memory import tags
from emu.timing.memory.warmth import crowds_channels
from tests.emu.timing.programs import loop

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
# So that a short launch outgrows its caches and fills its DRAM.
SMALL = replace(
    GPUS["7600"], wgps_per_engine=2, l2_mib=0.25, infinity_cache_mib=0.5, memory_bus_bits=32, memory_gb_per_second=72
)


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


def cycles_of(code, size=MIB, arch="gfx1100", **launch):
    """The buffer's address is in s[0:1], and each thread's number in v1."""
    number = "s2" if arch == "gfx1100" else "ttmp9"
    start = f"s_load_b64 s[0:1], s[0:1], 0\nv_lshl_add_u32 v1, {number}, 5, v0\ns_waitcnt 0"
    program = isa.assemble(f"{start}\n{code}\ns_endpgm", arch=arch)
    return emu.run(program, np.zeros(size, np.uint8), trace=False, **launch).cycles


def cycles_each(body, count=100, **options):
    """Of one more turn of a loop."""
    once, twice = (cycles_of(loop(body, turns), **options) for turns in (count, 2 * count))
    return (twice - once) / count


def test_warmth_goes_by_what_is_touched_and_not_by_the_size_of_the_buffer():
    times = [load_nanoseconds(4096, mebibytes * MIB) for mebibytes in (1, 32, 128)]
    assert max(times) < 1.02 * min(times)


@pytest.mark.parametrize("times_too_large", [1.1, 1.3, 2])
def test_the_share_that_a_lone_launch_finds_is_what_the_tags_would_keep(times_too_large):
    sets, hits, lines = tags.new_sets(512), [], int(512 * times_too_large)
    for dice, line in enumerate(list(range(lines)) * 8):
        ways = sets[tags.spread(line, len(sets))]
        way = tags.find(ways, line)
        hits.append(way != tags.ABSENT)
        tags.promote(ways, way if hits[-1] else tags.victim_among_older(ways, dice))
        ways[0] = tags.tag_of(line)
    assert np.mean(hits[4 * lines :]) == pytest.approx(tags.share_kept(lines, 512), abs=0.1)


LOAD, WAIT = "global_load_b32 v2, v0, s[0:1]", "s_waitcnt 0"


@pytest.mark.parametrize(
    ("arch", "body", "parameter"),
    [
        ("gfx1100", f"{LOAD} glc", "l2_latency"),
        ("gfx1100", f"buffer_gl0_inv\n{LOAD}", "l1_latency"),
        ("gfx1100", f"buffer_gl1_inv\nbuffer_gl0_inv\n{LOAD}", "l2_latency"),
        ("gfx1201", f"{LOAD} scope:SCOPE_DEV", "l2_latency"),
        ("gfx1201", f"global_inv scope:SCOPE_CU\n{LOAD}", "l0_latency"),
        ("gfx1201", "global_inv scope:SCOPE_DEV", "l2_latency"),
    ],
)
def test_policy_bits_and_invalidates_send_a_load_further(arch, body, parameter):
    values = GPUS["7900xtx" if arch == "gfx1100" else "9070xt"].parameters
    plain, changed = (cycles_each(f"{each}\n{WAIT}", arch=arch) for each in (LOAD, body))
    assert changed - plain == pytest.approx(values[parameter].value - values["l0_latency"].value, abs=25)


def test_a_load_cannot_return_a_store_before_that_has_landed():
    alone, after_a_store = (
        cycles_each(f"global_store_b32 v0, v0, s[0:1] offset:{offset}\n{LOAD} glc\ns_waitcnt vmcnt(0)")
        for offset in (1024, 0)
    )
    assert after_a_store > alone + 50


def test_a_load_that_does_not_allocate_never_finds_the_infinity_cache_warm():
    walk = "v_add_nc_u32 v0, 128, v0\n" + LOAD
    kept, passed = (cycles_each(f"{walk} {bit}\n{WAIT}", arch="gfx1201") for bit in ("", "th:TH_LOAD_NT"))
    assert passed > kept + 150


def test_more_pages_than_the_tlb_holds_slow_each_load():
    def over(pages):
        """Always 64 lines, which L2 holds."""
        page = f"s_and_b32 s5, s10, {pages - 1}\ns_lshl_b32 s5, s5, 21\ns_and_b32 s6, s10, 63\ns_lshl_b32 s6, s6, 7"
        return cycles_each(f"{page}\nv_add_nc_u32 v0, s5, s6\n{LOAD} glc\n{WAIT}", 128, size=128 * MIB)

    assert over(64) > over(16) + 30


def streamed(stride, access, size=4 * MIB, grid=8192):
    return cycles_of(f"v_mul_u32_u24 v0, {stride}, v1\n{access}\n{WAIT}", size + 4096, gpu=SMALL, grid=grid)


def test_a_power_of_two_stride_crowds_some_channels():
    crowded, padded = (streamed(stride, LOAD, 66 * MIB, grid=512) for stride in (4096, 4096 + 128))
    assert crowded > 1.7 * padded  # one of its two channels


@pytest.mark.parametrize(("step", "crowds"), [(128, False), (32 * 4096, True)], ids=["along rows", "down a column"])
def test_only_a_stride_that_stays_on_its_channels_counts_as_crowding(step, crowds):
    walk = loop(f"{LOAD}\nv_add_nc_u32 v0, {step}, v0", 16)
    kernel = isa.assemble(f"s_load_b64 s[0:1], s[0:1], 0\nv_lshlrev_b32 v0, 12, v0\n{WAIT}\n{walk}").kernel()
    with DeviceState.for_kernel(kernel).launching(kernel, [np.zeros(2 * MIB, np.uint8)], LaunchOptions()) as launch:
        assert crowds_channels(launch) == crowds


def test_a_line_that_is_only_partly_written_has_to_be_read_too():
    whole = streamed(16, "global_store_b128 v0, v[4:7], s[0:1]")
    assert 1.7 < streamed(16, "global_store_b64 v0, v[4:5], s[0:1]") / whole < 2.6
    assert 1.7 < streamed(16, "global_store_b128 v0, v[4:7], s[0:1] offset:1") / whole < 2.6


def test_reads_mixed_with_writes_lose_time():
    load, store = "global_load_b128 v[8:11], v0, s[0:1]", "global_store_b128 v0, v[4:7], s[0:1]"
    mixed = streamed(16, f"{load}\n{WAIT}\nv_add_nc_u32 v0, {4 * MIB}, v0\n{store}", 8 * MIB)
    assert mixed > 1.02 * (streamed(16, load) + streamed(16, store))


def test_a_wave_that_never_waits_is_held_back_by_its_stores():
    stores = loop("v_add_nc_u32 v0, 4096, v0\nglobal_store_b128 v0, v[4:7], s[0:1]", 250)
    program = isa.assemble(f"s_load_b64 s[0:1], s[0:1], 0\nv_lshlrev_b32 v0, 7, v0\n{WAIT}\n{stores}")
    result = emu.run(program, np.zeros(4 * MIB, np.uint8), gpu=SMALL, trace=False)
    assert next(iter(result.stalls)) in ("memory sources", "uncoalesced")
    assert result.milliseconds > 1.5 * MIB / 72e6  # 1 MiB of lines is read and written, less what the caches keep


def test_lanes_of_an_atomic_take_turns_at_one_address():
    apart, together = (
        cycles_of(f"v_mul_u32_u24 v0, {stride}, v0\nglobal_atomic_add_u32 v0, v1, s[0:1]", grid=512)
        for stride in (4, 0)
    )
    assert together > 20 * apart


def lds_cycles(kibibytes, flag):
    """Of workgroups on one WGP that do little but meet in banks."""
    source = f"""kernel __attribute__((reqd_work_group_size(64, 1, 1))) void k(global int *out, int stride) {{
      local int table[{kibibytes * 256}]; volatile local int *x = table; int at = get_local_id(0) % 32 * stride;
      for (int i = 0; i < 16; i++) at += x[at] & 0x10000;
      out[0] = at; }}"""
    kernel = isa.compile_source(source, flags=[flag])
    one_wgp = replace(GPUS["7600"], engines=1, wgps_per_engine=1)
    return emu.run(kernel, np.zeros(1, np.int32), np.int32(32), grid=16, block=64, gpu=one_wgp, trace=False).cycles


def test_in_wgp_mode_small_allocations_have_only_one_half_of_lds():
    one_half = lds_cycles(4, "-mno-cumode")
    assert one_half == pytest.approx(2 * lds_cycles(4, "-mcumode"), rel=0.05)
    assert lds_cycles(64, "-mno-cumode") < 0.95 * one_half
