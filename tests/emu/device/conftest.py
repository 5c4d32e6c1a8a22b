from functools import cache
from pathlib import Path

import pytest

import emu
import isa
from tests.parts import require

KERNELS = Path(__file__).with_name("kernels.hip")
FLAGS = "-DVALUE=40 -DOFFSET=2"


@cache
def compiled(arch):
    try:
        return isa.load(KERNELS, arch=arch, flags=FLAGS)
    except isa.InputError as error:
        if "pip install" not in str(error):
            raise
        require(False, str(error))


@pytest.fixture(params=["7900xtx", "9070xt"])
def device(request):
    return emu.Device(request.param)


@pytest.fixture
def module(device):
    return device.load(compiled(device.gpu.arch))


@pytest.fixture
def run_kernel(cli):
    """`rdnasim run` on one kernel of kernels.hip."""
    compiled("gfx1100")
    flags = [f"--flags={flag}" for flag in FLAGS.split()]
    return lambda name, *options: cli("run", KERNELS, *flags, "--kernel", name, "--no-timing", *options)
