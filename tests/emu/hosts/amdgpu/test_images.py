"""Images under the real RADV, against lavapipe."""

from functools import cache

import numpy as np
import pytest

from tests.emu.hosts.amdgpu.running import require_vulkan, run

require_vulkan()

# How far apart the two may be. lavapipe approximates sRGB, and our filters place a sample within 1/512 of a texel.
TOLERANCES = {"copies": 0, "storage": 0, "formats": 1e-6, "samples": 0.004, "samplers": 0.004}
SRGB_TOLERANCE = 0.002


@cache
def results_on(gpu, family=0):
    outcome = run("image_programs", *TOLERANCES, *["passes"] * (family == 0), gpu=gpu, family=family)
    assert outcome.status == 0, outcome.errors
    return outcome.results


@pytest.mark.parametrize("program", TOLERANCES)
@pytest.mark.parametrize(("gpu", "family"), [("7900xtx", 0), ("9070xt", 1)])
def test_images_give_what_lavapipe_gives(gpu, family, program):
    expected = {key: array for key, array in results_on(None).items() if key.startswith(program + ".")}
    assert len(expected) > 3
    for key, array in expected.items():
        tolerance = SRGB_TOLERANCE if key.endswith("SRGB") and program == "formats" else TOLERANCES[program]
        assert np.count_nonzero(array), key
        np.testing.assert_allclose(results_on(gpu, family)[key], array, rtol=0, atol=tolerance, err_msg=key)


def test_a_render_pass_that_only_clears_needs_no_draw():
    ours, theirs = (results_on(*where)["passes.texels"] for where in (("7900xtx", 0), (None,)))
    assert np.count_nonzero(theirs.view("<u4") == 0xFF996633) == 2 * (19 * 10 + 9 * 5)
    assert ours.tolist() == theirs.tolist()


def test_one_that_clears_a_part_of_an_image_is_refused():
    outcome = run("image_programs", "partial_pass", gpu="9070xt")
    assert outcome.status == 1
    assert "fault: a render pass clears a part of an image" in outcome.errors and "VkErrorDeviceLost" in outcome.errors
