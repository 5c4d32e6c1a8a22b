"""Each way in which a wave's accesses are moved, against NumPy's indexing."""

import numpy as np
import pytest

import emu
import isa

LANES = np.arange(64)
PATTERNS = {  # each lane's dword
    "consecutive": LANES,
    "consecutive in groups": LANES % 8 + (7 - LANES // 8) * 24,
    "shared in groups": LANES // 8 * 12,
    "the same in each half": LANES % 16 * 5 + LANES // 32 * 100,
    "one lane astray": np.where(LANES == 21, 200, LANES),
    "scattered": np.random.default_rng(0).permutation(64) * 4,
}
START = """
    s_load_b256 s[4:11], s[0:1], 0
    v_lshlrev_b32 v1, 2, v0
    v_lshlrev_b32 v2, 4, v0
    s_waitcnt 0
    global_load_b32 v1, v1, s[8:9]
    s_waitcnt 0
"""


def run(body, dwords, wave_size, *arrays):
    text = body.format(bits=32 * dwords, data=f"v[4:{3 + dwords}]")
    emu.run(isa.assemble(f"{START}\n{text}\ns_endpgm", wave_size=wave_size), *arrays, 0, 0, block=64, timing=False)


@pytest.mark.parametrize("wave_size", [32, 64])
@pytest.mark.parametrize("dwords", [1, 2, 3, 4])
def test_loads_and_stores(dwords, wave_size):
    values = np.arange(1, 301, dtype=np.uint32)
    load = "global_load_b{bits} {data}, v1, s[6:7]\ns_waitcnt 0\nglobal_store_b{bits} v2, {data}, s[4:5]"
    store = "global_load_b{bits} {data}, v2, s[6:7]\ns_waitcnt 0\nglobal_store_b{bits} v1, {data}, s[4:5]"
    for name, pattern in PATTERNS.items():
        offsets, (loaded, stored, expected) = (4 * pattern).astype(np.uint32), np.zeros((3, 300), np.uint32)
        run(load, dwords, wave_size, loaded, values, offsets)
        assert (loaded[:256].reshape(64, 4)[:, :dwords] == values[pattern[:, None] + np.arange(dwords)]).all(), name
        run(store, dwords, wave_size, stored, values, offsets)
        for lane, first in enumerate(pattern):
            expected[first : first + dwords] = values[4 * lane : 4 * lane + dwords]
        assert (stored == expected).all(), name


@pytest.mark.parametrize("offset", [4 * 61, 1 << 30, (1 << 32) - 4])
def test_one_lane_past_the_buffer_faults(offset):
    offsets, values = np.where(LANES == 37, offset, 0).astype(np.uint32), np.zeros(64, np.uint32)
    with pytest.raises(emu.GuestFault, match="lane 5"):
        run("global_load_b{bits} {data}, v1, s[6:7]", 4, 32, values.copy(), values, offsets)
