"""What depends on time happens when the timing model reaches it."""

import numpy as np
import pytest

import emu
import isa
from emu.engine.in_time import in_time_instructions

SOURCE = """
#define PEEK(p) __opencl_atomic_load((global atomic_uint *)(p), __ATOMIC_ACQUIRE, __OPENCL_MEMORY_SCOPE_DEVICE)
#define POST(p, v) __opencl_atomic_store((global atomic_uint *)(p), v, __ATOMIC_RELEASE, __OPENCL_MEMORY_SCOPE_DEVICE)
#define NAP(n) for (uint nap = 0; nap < (n); nap++) __builtin_amdgcn_s_sleep(10)
kernel void grid_barrier(global uint *count, uint stages) {
  for (uint stage = 1; stage <= stages; stage++) {
    if (get_local_id(0) == 0) {
      atomic_inc(count);
      while (PEEK(count) < stage * get_num_groups(0)) __builtin_amdgcn_s_sleep(1);
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
  }
}
kernel void chain(global uint *links) {
  uint group = get_group_id(0), value = 0;
  if (group) while (!(value = PEEK(links + group - 1)));
  POST(links + group, value + 1);
}
kernel void chase(global uint *links, uint steps) {
  uint at = 0;
  for (uint step = 0; step < steps; step++) at = PEEK(links + at);
  links[1] = at;
}
kernel void tickets(global uint *count, global uint *drawn) {
  NAP(get_num_groups(0) - get_group_id(0));
  drawn[get_group_id(0)] = atomic_inc(count);
}
kernel void hand_over(global uint *out) {
  volatile local uint flag;
  flag = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) < 32) { NAP(10); flag = 1; }
  else { while (!flag); NAP(10); }
}
kernel void sum(global const uint *in, global uint *total, uint count) {
  uint sum = 0;
  for (uint index = get_local_id(0); index < count && in[index]; index += 32) sum += in[index];
  atomic_add(total, sum);
}
"""
NAP = 640  # cycles
targets = pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])


def kernel(name, arch="gfx1100"):
    return isa.compile_source(SOURCE, arch=arch).kernel(name)


def words(count):
    return np.zeros(count, np.uint32)


def stamping(read, between, arch="gfx1100"):
    """Stores what `read` gives before and after."""
    code = f"""s_load_b64 s[0:1], s[0:1], 0
        s_waitcnt lgkmcnt(0)
        {read.format("s4")}
        {between}
        {read.format("s5")}
        s_waitcnt lgkmcnt(0)
        v_mov_b32 v0, 0
        v_mov_b32 v2, s4
        v_mov_b32 v3, s5
        global_store_b64 v0, v[2:3], s[0:1]
        s_endpgm"""
    return isa.assemble(code, arch=arch).kernel()


@targets
def test_the_cycle_counter_counts_a_sleep(arch):
    stamps = words(2)
    emu.run(stamping("s_getreg_b32 {}, hwreg(29)", "s_sleep 20", arch), stamps)
    assert 19 * 64 <= stamps[1] - stamps[0] <= 20 * 64 + 10


def test_the_cycle_counter_agrees_with_the_trace():
    stamps = words(2)
    run = emu.run(stamping("s_getreg_b32 {}, hwreg(29)", "v_rcp_f32 v1, v1\n" * 30), stamps)
    [wave] = run.capture.waves
    text = run.kernel.program.instructions
    first, second = (
        cycle for cycle, index in wave.issues[["cycle", "instruction"]].tolist() if "getreg" in str(text[index])
    )
    assert stamps[1] - stamps[0] == second - first > 60


def test_real_time_runs_at_100_mhz_and_goes_on_from_launch_to_launch():
    device, stamps = emu.Device("7900xtx@1000"), words(2)
    timer = stamping("s_sendmsg_rtn_b32 {}, sendmsg(MSG_RTN_GET_REALTIME)", "s_sleep 100")
    for _ in range(2):
        before = device.cycle
        device.run(timer, stamps)
        assert before / 10 <= stamps[0] < stamps[1] <= device.cycle / 10
        assert stamps[1] - stamps[0] == pytest.approx(640, abs=8)


def round_trip(arch):
    short, long = (emu.run(kernel("chase", arch), words(2), steps, block=1).cycles for steps in (10, 30))
    return (long - short) / 20


@targets
def test_each_link_of_a_chain_takes_a_trip_to_l2_or_two(arch):
    links = words(100)
    cycles = emu.run(kernel("chain", arch), links, grid=100, block=1).cycles
    assert links.tolist() == list(range(1, 101))
    assert 1 <= cycles / 100 / round_trip(arch) < 3


@targets
def test_a_grid_barrier_takes_a_few_trips(arch):
    short, long = (
        emu.run(kernel("grid_barrier", arch), words(1), stages, grid=8, block=64).cycles for stages in (2, 12)
    )
    assert 1 <= (long - short) / 10 / round_trip(arch) < 8


def test_a_grid_barrier_of_more_than_the_card_holds_is_a_deadlock():
    with pytest.raises(emu.GuestFault, match=r"deadlock.*1 workgroups have no room"):
        emu.run(kernel("grid_barrier"), words(1), 1, grid=13, block=32, lds_bytes=65536, gpu="780m")


@targets
def test_atomics_return_in_the_order_of_time(arch):
    drawn = words(12)
    emu.run(kernel("tickets", arch), words(1), drawn, grid=12, block=1)
    assert drawn.tolist() == list(range(11, -1, -1))


@targets
def test_a_wave_waits_for_a_flag_in_lds_until_it_is_written(arch):
    assert emu.run(kernel("hand_over", arch), words(1), block=64).cycles == pytest.approx(20 * NAP, rel=0.1)


def test_a_run_is_the_same_whether_its_instructions_are_linked_or_not():
    fresh = isa.load(kernel("grid_barrier").file).kernel("grid_barrier")
    runs = [emu.run(fresh, words(1), 3, grid=60, block=96) for _ in range(2)]
    assert len({(run.cycles, run.instructions, bytes(run.capture.streams[0])) for run in runs}) == 1


def test_a_fault_in_time_is_reported():
    with pytest.raises(emu.GuestFault, match=r"global_load_b32.*outside every buffer"):
        emu.run(kernel("chase"), np.array([9, 0], np.uint32), 3, block=1)


@targets
def test_a_kernel_that_watches_nothing_runs_ahead(arch):
    assert not in_time_instructions(kernel("sum", arch)).any()
