"""Instructions that are described together get what each would get alone."""

import random

import numpy as np

import isa
from emu.timing.chips.cores import chip_of
from emu.timing.core import alike
from emu.timing.core.operations import operations_of

LINES = """v_fma_f32 v{0}, v{1}, -v{2}, v{3}
    v_fmac_f32 v{0}, s3, v{1}
    v_add_f64 v[{0}:{0}+1], v[{1}:{1}+1], v[{2}:{2}+1]
    v_dual_fmac_f32 v[{0}&~1], v[{1}&~3], v[{2}&~3] :: v_dual_mov_b32 v[{3}|1], v[{1}|1]
    v_wmma_f32_16x16x16_f16 v[{0}:{0}+7], v[{1}:{1}+7], v[{2}:{2}+7], v[{3}:{3}+7]
    global_store_b128 v{0}, v[{3}*2:{3}*2+3], s[0:1]
    ds_load_b64 v[{0}:{0}+1], v{1} offset:{2}
    s_waitcnt 0
"""


def test_groups_change_nothing(monkeypatch):
    rng = random.Random(0)
    code = isa.assemble("".join(LINES.format(*rng.choices(range(40), k=4)) for _ in range(60))).file
    together, alone = isa.load(code).kernel(), isa.load(code).kernel()
    chip = chip_of(together.target)
    table = operations_of(together, chip)
    monkeypatch.setattr(alike, "_FEWEST", 1000)
    assert np.array_equal(table, operations_of(alone, chip))
