"""A program with the thinnest route in: it runs `scale` three times, and then each kernel that is named."""

import sys

import numpy as np

import isa
from emu.device.options import LaunchOptions
from emu.hosts.program.card import ProgramCard

SOURCE = """
    kernel void scale(global float *x) { x[get_global_id(0)] *= 2; }
    kernel void count(global float *x) { for (int i = 0; i < 3000; i++) x[get_global_id(0)] += 1; }
    kernel void race(global float *x) { x[0] = get_global_id(0); }
    kernel void stray(global float *x) { x[-1] = 0; }"""

card = ProgramCard.from_environment()
code, x = isa.compile_source(SOURCE, arch=card.device.gpu.arch), card.device.arrays.zeros((256,), np.float32, None)
x[:] = 1
for name in ("scale", "scale", "scale", *sys.argv[1:]):
    with card.device.launching(code.kernel(name), [x], LaunchOptions(4, 64)) as launch:
        card.submit(launch)
print(x[-1], card.timestamp(), card.timestamp())
