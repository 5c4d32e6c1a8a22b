import json

import numpy as np
import pytest

import emu
import isa
from emu.device.cases import Buffer
from emu.tools.diff import buffers

# x[i] = y[i], doubled; the middle is what the versions differ in.
TEXT = """s_load_b128 s[4:7], s[0:1], 0
    v_lshl_add_u32 v0, s2, {shift}, v0
    v_lshlrev_b32 v0, 2, v0
    s_waitcnt lgkmcnt(0)
    global_load_b32 v1, v0, s[6:7]
    s_waitcnt vmcnt(0)
    {middle}
    global_store_b32 v0, v1, s[4:5]
    s_endpgm"""
QUICK = TEXT.format(shift=5, middle="v_add_f32 v1, v1, v1")
SLOW = TEXT.format(shift=5, middle="v_mul_f32 v120, 2.0, v1\n s_sleep 2\n v_mov_b32 v1, v120")
WRONG = TEXT.format(shift=5, middle="v_mul_f32 v1, v1, v1")


def diff(a, b, **options):
    x, y = np.zeros((2, 32), np.float32), np.arange(64, dtype=np.float32)
    result = emu.diff(isa.assemble(a), isa.assemble(b), x, y, **{"grid": 2} | options)
    assert not x.any()
    return result


def test_the_same_outputs_in_less_time():
    result = diff(SLOW, QUICK)
    assert result.identical
    assert [buffer.argument for buffer in result.buffers] == [0]
    assert result.speedup > 1
    assert result.a.stalls["sleep"] > 0 == result.b.stalls.get("sleep", 0)
    assert (result.a.mix["v_mul_f32"], result.b.mix["v_add_f32"]) == (2, 2)
    assert (result.a.vgprs, result.b.vgprs, result.a.waves_per_simd, result.b.waves_per_simd) == (121, 2, 10, 16)
    for shown in (str(result), result._repr_html_()):
        assert all(word in shown for word in ("byte-identical", "times as fast", "sleep", "v_mul_f32", "-119"))


def test_other_outputs():
    result = diff(QUICK, WRONG, timing=False)
    (buffer,) = result.buffers
    assert (result.identical, result.speedup, buffer.differing) == (False, None, 62)  # all but 0 and 2
    assert (buffer.first.index, buffer.first.a, buffer.first.b) == ((0, 1), 2, 1)
    assert (buffer.worst.index, buffer.largest_error) == ((1, 31), 63 * 63 - 2 * 63)


def test_each_version_has_its_own_launch():
    wider = TEXT.format(shift=6, middle="v_add_f32 v1, v1, v1")
    assert diff(QUICK, wider, grid_b=1, block_b=64).identical
    assert not diff(QUICK, wider, grid_b=1).identical
    with pytest.raises(emu.GuestFault, match="version B"):
        diff(QUICK, wider)
    with pytest.raises(isa.InputError, match="version B"):
        diff(QUICK, wider, grid_b=0)


@pytest.mark.parametrize(
    ("dtype", "a", "b", "count", "error", "ulps"),
    [
        (np.float32, [np.nan, 0.0], [np.nan, -0.0], 1, 0, 0),
        (np.float32, [1, 1], [1 + 2**-22, np.nan], 2, np.inf, 2),
        (np.float16, [2**-24, 3], [-(2**-24), 3], 1, 2**-23, 2),
        (np.uint8, [1, 200], [255, 100], 2, 254, None),
        (np.int64, [0, -(2**63)], [1, 2**63 - 1], 2, 2**64 - 1, None),
        ("u2,f4", [(1, 2), (3, 4)], [(1, 2), (3, 5)], 1, None, None),
    ],
)
def test_errors(monkeypatch, dtype, a, b, count, error, ulps):
    monkeypatch.setattr(buffers, "_CHUNK", 1)
    a, b = np.array(a, dtype), np.array(b, dtype)
    found = buffers._compare(Buffer("argument 0", (0,), 0, a.dtype, a.shape), a, b)
    assert (found.differing, found.largest_error, found.largest_ulps) == (count, error, ulps)


@pytest.fixture
def files(tmp_path):
    infinite = TEXT.format(shift=5, middle="v_mov_b32 v1, 0x7f800000")
    for name, text in {"quick": QUICK, "slow": SLOW, "infinite": infinite}.items():
        (tmp_path / f"{name}.s").write_text(text)
    return tmp_path


LAUNCH = ("--arg", "zeros:f32:64", "--arg", "rand:f32:64", "--grid", "2")


def test_command(cli, files):
    status, out, _ = cli("diff", files / "slow.s", files / "quick.s", *LAUNCH, "--json")
    assert (status, json.loads(out)["identical"]) == (0, True)
    status, out, _ = cli("diff", files / "quick.s", files / "infinite.s", *LAUNCH, "--json")
    assert (status, json.loads(out)["buffers"][0]["largest_error"]) == (1, "inf")
    status, out, _ = cli("diff", files / "quick.s", *LAUNCH, "--grid-b", "1")
    assert (status, "32 of 64 elements differ" in out) == (1, True)
    assert cli("diff", files / "quick.s", *LAUNCH)[0] == 2


def test_captures(cli, files):
    for name in ("slow", "quick"):
        assert cli("run", files / f"{name}.s", *LAUNCH, "--out", files / name)[0] == 0
    status, out, _ = cli("diff", files / "slow", files / "quick", "--json")
    result = json.loads(out)
    assert (status, result["identical"], result["a"]["vgprs"]) == (0, None, 121)
    assert result["speedup"] > 1
    assert "sleep" in result["a"]["stalls"]
    status, _, error = cli("diff", files / "slow", files / "quick.s")
    assert (status, "not one of each" in error) == (2, True)
