"""Code that ran on a card, and tinygrad's kernels: the check must find nothing in either."""

import warnings

import numpy as np
import pytest

import emu
import sqtt
from emu.tools.check.findings import Findings
from emu.tools.check.hazards import Hazards
from emu.tools.check.waits import Waits


def test_no_wait_is_missing_and_no_hazard_met_on_the_paths_of_real_captures(captures_root):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        captures = [each for each in sqtt.find_captures(captures_root) if each.program and each.waves]
    compiled = [capture for capture in captures if capture.kernel.arguments is not None]
    assert compiled
    for capture in compiled:
        findings = Findings(capture.kernel)
        for rule in (Waits(capture.kernel, findings), Hazards(capture.kernel, findings)):
            state = rule.start
            for index in capture.waves[0].path()[:3000].tolist():
                state = rule.step(state, index)
        assert not [str(finding) for finding in findings.report()[0]], capture.name


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
def test_tinygrad_kernels(arch):
    tinygrad = pytest.importorskip("tinygrad")
    from emu.tinygrad import record

    def tensor(*shape, dtype=np.float32):
        return tinygrad.Tensor(np.random.default_rng(0).standard_normal(shape).astype(dtype))

    with tinygrad.Context(DEV=f"RDNA::{arch}", PARALLEL=0, CACHELEVEL=0), record(timing=False) as launches:
        (tensor(32, 32, dtype=np.float16) @ tensor(32, 32, dtype=np.float16)).realize()
        tensor(1, 3, 9, 9).conv2d(tensor(4, 3, 3, 3), padding=1).realize()
        tensor(2, 8, 16).scaled_dot_product_attention(tensor(2, 8, 16), tensor(2, 8, 16)).realize()
        tensor(4096).sum().realize()
    assert any(launch.kernel.descriptor.lds_bytes for launch in launches)
    for launch in launches:
        result = emu.check(launch.kernel, *launch.arguments, grid=launch.grid, block=launch.block)
        assert not result.findings, str(result)
