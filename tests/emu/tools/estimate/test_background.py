import numpy as np
import pytest

import emu
import isa
from benchmarks.cases import KERNELS
from emu.device.options import LaunchOptions
from emu.device.state import DeviceState
from emu.tools.estimate import background, estimate_launch


@pytest.mark.parametrize("most_copied", [1 << 30, 0])
def test_an_estimate_is_of_the_launch_as_it_was_started(most_copied, monkeypatch):
    monkeypatch.setattr(background, "_MOST_COPIED", most_copied)
    kernel, device = isa.load(KERNELS / "sampled.cl").kernel("ragged"), DeviceState("7900xtx")
    out, lengths = np.zeros(64 * 32, np.float32), np.zeros(64, np.uint32)
    estimators, expected, futures = background.Estimators(2), [], []
    for steps, grid in ((50, 64), (200, 64), (10, 32), (10, 65)):
        lengths[:] = steps
        with device.launching(kernel, [out, lengths], LaunchOptions(grid, 32)) as launch:
            expected += [estimate_launch(device, launch)] if grid <= 64 else []
            futures.append(estimators.start(device, launch))
            lengths[:] = 0
    assert [future.result() for future in futures[:3]] == expected
    assert expected[1].cycles > 2 * expected[0].cycles and not out.any()
    assert isinstance(futures[3].exception(), emu.GuestFault)
