import numpy as np
import pytest
from tinygrad import Context

import emu.tinygrad  # noqa: F401


@pytest.fixture(params=["gfx1100", "gfx1201"])
def arch(request):
    """Makes the emulator the default device. Kernels compile in this process, and never come from tinygrad's cache."""
    with Context(DEV=f"RDNA::{request.param}", PARALLEL=0, CACHELEVEL=0):
        yield request.param


@pytest.fixture
def normal():
    generator = np.random.default_rng(0)
    return lambda *shape, dtype=np.float32: generator.standard_normal(shape).astype(dtype)
