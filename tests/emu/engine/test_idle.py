"""A kernel that waits for its host."""

from dataclasses import replace

import numpy as np
import pytest

import isa
from emu import GuestFault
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
    with pytest.raises(GuestFault, match="limit of 2,000,000"):
        run(tmp_path, 2_000_000)
