"""Three HIP kernels in turn on one device, for an RDNA3 and an RDNA4 card: python examples/hash_table.py [FOLDER]"""

import sys
from pathlib import Path

import numpy as np

import emu

ENTRIES, KEYS, BUCKETS, BLOCK, MULTIPLIER = 2000, 500, 256, 64, 2654435761
NODE = np.dtype([("key", "u4"), ("value", "u4"), ("next", "u8")])

generator = np.random.default_rng(0)
keys, values = (generator.integers(0, high, ENTRIES, np.uint32) for high in (KEYS, 1000))
folder = Path(sys.argv[1] if len(sys.argv) > 1 else "out/hash_table")

for gpu in ("7900xtx", "9070xt"):
    device = emu.Device(gpu)
    module = device.load(Path(__file__).with_suffix(".hip"))
    module.symbol("multiplier").view(np.uint32)[0] = MULTIPLIER
    table = device.zeros(BUCKETS, np.uint64), device.zeros(ENTRIES, NODE), BUCKETS  # a tuple is a struct
    sums, longest = device.zeros(KEYS, np.uint32), device.zeros(1, np.uint32)

    launches = {
        "insert": (ENTRIES, keys, values, ENTRIES),
        "look_up": (KEYS, np.arange(KEYS, dtype=np.uint32), sums, KEYS),
        "longest_chain": (BUCKETS, longest),
    }
    for name, (threads, *arguments) in launches.items():
        run = device.run(module.kernel(name), table, *arguments, grid=-(-threads // BLOCK), block=BLOCK)
        run.capture.save(folder / f"{gpu}-{name}")
        print(f"{gpu:8} {name:14} {run.cycles:7,} cycles; synthetic trace in {folder / f'{gpu}-{name}'}")

    assert module.symbol("nodes_used").view(np.uint32)[0] == ENTRIES
    assert np.array_equal(sums, np.bincount(keys, values, KEYS))
    assert longest[0] == np.bincount((keys * np.uint32(MULTIPLIER) >> 16) % BUCKETS).max()
    print(f"{gpu:8} agrees with NumPy, and the longest chain has {longest[0]} nodes")
