"""Real parts that some tests need: HIP's runtime, Triton, RADV."""

import os

import pytest


def require(present, reason):
    """Skip without the part, except where `.ci/run` has installed them all."""
    if not present:
        if os.environ.get("RDNASIM_REQUIRE_PARTS"):
            pytest.fail(reason)
        pytest.skip(reason, allow_module_level=True)
