"""A statement gives the same alone as after others that differ from it in their VGPRs."""

import random
import re

import pytest

import isa
from tests.isa import llvm

SHAPES = {
    "gfx1100": """v_fma_f32 v@, -v@, |v@|, neg(v@) clamp
        v_add_f16 v@.h, v@.l, v@.h
        v_add_f16 v@, v@, v@
        v_add_f32 v@, -v@, v@ row_shr:1
        v_fma_f32 v@, v@, v@, v@ dpp8:[0,1,2,3,4,5,6,7]
        v_fmamk_f32 v@, v@, 0x1234, v@
        v_dual_fmac_f32 v@, v@, v@ :: v_dual_mov_b32 v@, v@
        v_add_f64 v[#], v[#], [v@, v@]
        buffer_atomic_add_u32 v@, v@, s[0:3], 0 offen glc
        image_load v@, [v@, v@], s[0:7] dmask:1 dim:2D
        v_mov_b32 v@, v[@]
        v_add_nc_u32 v@, symbol, v@""",
    "gfx1201": """global_atomic_add_u64 v[#], v[#], v[#], off th:TH_ATOMIC_RETURN
        v_dual_mov_b32 v@, v@ :: v_dual_mov_b32 v@, v@
        ds_load_2addr_b32 v[#], v@ offset1:3""",
}
CASES = [(arch, line.strip()) for arch in SHAPES for line in SHAPES[arch].split("\n")]


def code_of(text, arch):
    try:
        return llvm.section(isa.assemble(f"symbol = 1\n{text}", arch=arch).file)
    except isa.InputError:
        return None


@pytest.mark.parametrize(("arch", "shape"), CASES)
def test_earlier_statements_change_nothing(arch, shape):
    rng, before, expected = random.Random(shape), "", b""

    def drawn(match):
        number = rng.choice([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 127, 128, 129, 255, 256])
        return f"{number}:{number + 1}" if match[0] == "#" else str(number)

    for _ in range(2000):
        line = re.sub("[@#]", drawn, shape)
        alone = code_of(line, arch)
        if alone or rng.random() < 0.05:
            assert code_of(before + line, arch) == (alone and expected + alone), line
        if alone:
            before, expected = f"{before}{line}\n", expected + alone
        if before.count("\n") == 25:
            break
    assert before


def test_symbols_and_register_counts_are_not_reused():
    text = """n = 1\nv_mov_b32 v1, n\nn = 2\nv_mov_b32 v2, n\nv_mov_b32 v3, s9\n.set .amdgcn.next_free_sgpr, 0
        v_mov_b32 v77, s9\n.long .amdgcn.next_free_vgpr, .amdgcn.next_free_sgpr"""
    assert llvm.section(isa.assemble(text).file) == llvm.machine_code(text)
