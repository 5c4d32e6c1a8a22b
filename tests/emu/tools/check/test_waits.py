import re

import numpy as np
import pytest

import emu
import isa
from emu.tools.check import automaton
from examples import gemm_epilogue as example
from tests.emu.tools.check.cases import expect

LOAD = "global_load_b32 {}, v1, s[4:5]\n".format
# A descriptor of zeros is bound to nothing, and reads as zeros.
UNBOUND = "".join(f"s_mov_b64 s[{n}:{n + 1}], 0\n" for n in range(8, 20, 2))
SAMPLE = "image_sample_lz {}, v1, s[8:15], s[16:19] dmask:0x1 dim:SQ_RSRC_IMG_1D\n".format
TEXEL = "image_load {}, v1, s[8:15] dmask:0x1 dim:SQ_RSRC_IMG_1D\n".format
FLAT_ADDRESS = "v_mov_b32 v8, s4\n v_mov_b32 v9, s5\n"

RDNA3 = {
    "no wait": LOAD("v2") + "v_mov_b32 v3, v2 // !",
    "the older of two": LOAD("v2") + LOAD("v3") + "s_waitcnt vmcnt(1)\n v_mov_b32 v4, v2\n v_mov_b32 v4, v3 // !",
    "wrong counter": "ds_load_b32 v2, v1\n s_waitcnt vmcnt(0)\n v_mov_b32 v3, v2 // !",
    "stores count apart": LOAD("v2") + "global_store_b32 v1, v0, s[4:5]\n s_waitcnt vmcnt(1)\n v_mov_b32 v3, v2 // !",
    "LDS stores count": "ds_load_b32 v2, v1\n ds_store_b32 v1, v0\n s_waitcnt lgkmcnt(1)\n v_mov_b32 v3, v2",
    "scalar loads are unordered": """s_load_b32 s6, s[4:5], 0
        s_load_b32 s7, s[4:5], 64
        s_waitcnt lgkmcnt(1)
        s_mov_b32 s8, s6 // !""",
    "a scalar load pushes no LDS load out": """ds_load_b32 v2, v1
        s_load_b32 s6, s[4:5], 0
        s_waitcnt lgkmcnt(1)
        v_mov_b32 v3, v2 // !""",
    "LDS keeps its order beside a scalar load": """s_load_b32 s6, s[4:5], 0
        ds_load_b32 v2, v1
        ds_load_b32 v3, v1
        s_waitcnt lgkmcnt(1)
        v_mov_b32 v4, v2
        s_mov_b32 s7, s6 // !""",
    "flat with one counter": FLAT_ADDRESS + "flat_load_b32 v2, v[8:9]\n s_waitcnt vmcnt(0)\n v_mov_b32 v3, v2 // !",
    "flat with both": FLAT_ADDRESS + "flat_load_b32 v2, v[8:9]\n s_waitcnt vmcnt(0) lgkmcnt(0)\n v_mov_b32 v3, v2",
    "overwritten": LOAD("v2") + "v_mov_b32 v2, 0 // !",
    "overwritten in order": LOAD("v2") + LOAD("v2") + "s_waitcnt vmcnt(0)\n v_mov_b32 v3, v2",
    "overwritten from another queue": LOAD("v2") + "ds_load_b32 v2, v1 // !",
    "an address may be overwritten": LOAD("v2") + "v_mov_b32 v1, 0",
    "the last register of four": "ds_load_b128 v[4:7], v1\n v_dual_mov_b32 v2, v0 :: v_dual_mov_b32 v3, v7 // !",
    "a returning atomic": "global_atomic_add_u32 v2, v1, v0, s[4:5] glc\n s_waitcnt_vscnt null, 0\n"
    "v_not_b32 v3, v2 // !",
    "a permute": "ds_bpermute_b32 v2, v1, v0\n v_mov_b32 v3, v2 // !",
    "the other half": """v_mov_b32 v2, 0
        global_load_d16_hi_b16 v2, v1, s[4:5]
        ds_store_b16 v1, v2
        ds_store_b16_d16_hi v1, v2 // !""",
    "a write to the other half": "global_load_d16_hi_b16 v2, v1, s[4:5]\n v_mov_b16 v2.l, 5 // !",
    "loads of both halves": "global_load_d16_hi_b16 v2, v1, s[4:5]\n global_load_d16_b16 v2, v1, s[4:5]",
    "a sample counts as a load": UNBOUND
    + SAMPLE("v2")
    + TEXEL("v3")
    + "s_waitcnt vmcnt(1)\n v_mov_b32 v4, v2\n v_mov_b32 v4, v3 // !",
    "samples write in order": UNBOUND + SAMPLE("v2") + SAMPLE("v2"),
    "a load may overtake a sample": UNBOUND + SAMPLE("v2") + TEXEL("v2").rstrip() + " // !",
    "a full counter": LOAD("v2") + LOAD("v3") * 64 + "v_mov_b32 v4, v2",
    "only from the second iteration": f"""s_mov_b32 s6, 3
        v_mov_b32 v2, 0
        again:
        v_mov_b32 v3, v2 // !
        {LOAD("v2")}
        s_sub_u32 s6, s6, 1
        s_cbranch_scc0 again""",
    "a path that is never taken": f"""{LOAD("v2")}
        s_cbranch_execz over
        s_waitcnt vmcnt(0)
        over:
        v_mov_b32 v3, v2""",
}
RDNA4 = {
    "the older of two": LOAD("v2") + LOAD("v3") + "s_wait_loadcnt 1\n v_mov_b32 v4, v2\n v_mov_b32 v4, v3 // !",
    "LDS and scalar loads count apart": """s_load_b32 s6, s[4:5], 0
        ds_load_b32 v2, v1
        s_wait_dscnt 0
        v_mov_b32 v3, v2
        s_mov_b32 s7, s6 // !""",
    "a combined wait": LOAD("v2") + "ds_load_b32 v3, v1\n s_wait_loadcnt_dscnt 0\n v_add_f32 v4, v2, v3",
    "the wrong combined wait": LOAD("v2") + "s_wait_storecnt_dscnt 0\n v_mov_b32 v3, v2 // !",
    "samples count apart": UNBOUND
    + SAMPLE("v2")
    + TEXEL("v3")
    + "s_wait_loadcnt 0\n v_mov_b32 v4, v3\n v_mov_b32 v4, v2 // !",
    "the older of two samples": UNBOUND
    + SAMPLE("v2")
    + SAMPLE("v3")
    + "s_wait_samplecnt 1\n v_mov_b32 v4, v2\n v_mov_b32 v4, v3 // !",
    "loads write in any order": LOAD("v2") + "global_load_b32 v2, v1, s[4:5] // !",
}


@pytest.mark.parametrize("name", RDNA3)
def test_rdna3(name):
    expect("missing-wait", RDNA3[name])


@pytest.mark.parametrize("wave_size", [32, 64])
@pytest.mark.parametrize("name", RDNA4)
def test_rdna4(name, wave_size):
    expect("missing-wait", RDNA4[name], arch="gfx1201", wave_size=wave_size)


@pytest.mark.parametrize(("arch", "fix"), [("gfx1100", "s_waitcnt vmcnt(2)"), ("gfx1200", "s_wait_loadcnt 2")])
def test_a_finding_names_the_load_and_the_weakest_wait_that_would_do(arch, fix):
    text = LOAD("v2") + LOAD("v3") + LOAD("v4") + "v_mov_b32 v5, v2 // !\n v_mov_b32 v6, v2"
    (finding,) = expect("missing-wait", text, arch=arch, grid=5, block=96).findings
    assert finding.other_instruction == LOAD("v2").strip()
    assert fix in finding.fix


def test_strict_waits_are_hints():
    text = LOAD("v2") + LOAD("v3") + "s_waitcnt vmcnt(0)\n v_mov_b32 v4, v2\n"
    (hint,) = expect(None, text + "s_waitcnt vmcnt(0)\n v_mov_b32 v4, v3").hints
    assert (hint.kind, hint.fix) == ("strict-wait", "s_waitcnt vmcnt(1) would do")
    assert not expect(None, text + "v_mov_b32 v4, v3").hints
    assert not expect(None, text + "s_barrier").hints


def test_forgetting_what_was_learnt_changes_nothing(monkeypatch):
    monkeypatch.setattr(automaton, "_MOST_TRANSITIONS", 1)
    expect("missing-wait", RDNA3["only from the second iteration"], grid=3, block=64)


EPILOGUE = example.KERNEL.read_text()
WAITS = list(re.finditer(r"s_waitcnt +(\w+)\((\d)\)", EPILOGUE))


def check_epilogue(text):
    acc, c = np.ones((2, 11, 38), np.float32), np.zeros((11, 38), np.uint16)
    arguments = example.arguments(c.copy(), acc, c, np.ones(38, np.float32), 1.5, 0.5)
    return emu.check(isa.assemble(text), *arguments, grid=example.grid(*acc.shape), block=example.BLOCK)


def test_the_epilogue_is_clean_and_its_waits_are_exact():
    result = check_epilogue(EPILOGUE)
    assert (result.findings, result.hints) == ((), ())
    assert len(WAITS) == EPILOGUE.count("s_waitcnt") == 9


@pytest.mark.parametrize("weakened", [False, True])
@pytest.mark.parametrize("wait", WAITS, ids=lambda wait: f"line {EPILOGUE.count(chr(10), 0, wait.start()) + 1}")
def test_every_wait_of_the_epilogue_is_missed(wait, weakened):
    counter, count = wait.groups()
    replacement = f"s_waitcnt {counter}({int(count) + 1})" if weakened else ""
    (finding,) = check_epilogue(EPILOGUE[: wait.start()] + replacement + EPILOGUE[wait.end() :]).findings
    assert f"{counter}({count})" in finding.fix
