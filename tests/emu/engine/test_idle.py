"""A kernel that waits for its host, or for a clock."""

from dataclasses import replace

import numpy as np
import pytest

import emu
import isa
from emu.device.options import LaunchOptions
from emu.device.state import DeviceState
from emu.engine.launch import Host
from emu.tools.run import RunOptions, run_launch

SOURCE = "kernel void f(global int *words) { while (!__atomic_load_n(words, __ATOMIC_ACQUIRE)); words[1] = 5; }"


class SlowHost(Host):
    may_write = True

    def __init__(self, words):
        self.words, self.idled = words, 0

    def idle(self):
        self.idled += 1
        self.words[0] = self.idled >= 20


def run(tmp_path, limit):
    (source := tmp_path / "f.cl").write_text(SOURCE)
    kernel, words = isa.load(source, arch="gfx1100").kernel(), np.zeros(2, np.int32)
    device = DeviceState.for_kernel(kernel)
    with device.launching(kernel, [words], LaunchOptions(1, 1, 0, limit)) as launch:
        return run_launch(device, replace(launch, host=SlowHost(words)), RunOptions(timing=False)), words


def test_the_wait_does_not_count_toward_the_limit(tmp_path):
    done, words = run(tmp_path, None)
    assert words.tolist() == [1, 5]
    assert done.instructions < done.hits.sum() / 5


def test_a_limit_that_the_user_sets_stops_it(tmp_path):
    with pytest.raises(emu.GuestFault, match="limit of 2,000,000"):
        run(tmp_path, 2_000_000)


def test_without_timing_a_delay_of_a_tenth_of_a_second_is_no_runaway():
    delay = """
        again: s_sendmsg_rtn_b32 s0, sendmsg(MSG_RTN_GET_REALTIME)
        s_waitcnt lgkmcnt(0)
        s_cmp_lt_u32 s0, 10000000
        s_cbranch_scc1 again
        s_endpgm
    """
    assert 1e6 < emu.run(isa.assemble(delay, arch="gfx1100").kernel(), timing=False).instructions < 5e6
