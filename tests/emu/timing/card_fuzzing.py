"""What must hold for any card file, and files to start from. `fuzz/cards.py` drives this with coverage."""

from functools import cache

import numpy as np

import emu
import isa
from emu.timing.chips.gpus import gpu_named

SEEDS = (
    b'base = "w7900"  # 96 CUs\nname = "W7800"\nengines = 5\nwgps_per_engine = 7\nmemory_gb_per_second = 576.0\n',
    b'base = "820m"\nl2_mib = 0.125\nmemory_gib = 0.25\nmemory_bus_bits = 32\nclock_mhz = 100\n',
    b"\xef\xbb\xbfbase = \"9060XT\"\r\nproduct = 'caf\xc3\xa9'\r\npci_id = 0x7590\r\ninfinity_cache_mib = 1e-9\r\n",
    b'base = "7600"\nengines = 1\nwgps_per_engine = 1\nmemory_gb_per_second = 1\nclock_mhz = 10_000\n',
)


@cache
def _kernel(arch):
    return isa.compile_source("kernel void twice(global uint *x) { x[get_global_id(0)] *= 2; }", arch=arch).kernel()


def check(data, path):
    """It is refused with a message that names the file, or it is a card that runs a kernel. Says which."""
    path.write_bytes(data)
    try:
        card = gpu_named(path)
    except isa.InputError as error:
        assert str(error).startswith(f"{path}: ")
        return False
    x = np.arange(256, dtype=np.uint32)
    result = emu.run(_kernel(card.arch), x, grid=4, block=64, gpu=card, cold=True, trace=False)
    assert x.tolist() == list(range(0, 512, 2))
    assert 0 < result.milliseconds < result.dispatch_milliseconds < 1 and card.name in str(result)
    return True
