import ml_dtypes
import numpy as np
import pytest

import emu
import isa
from emu.tools.debug.numbers import decoded
from tests.emu.tools.debug.programs import assembled, neighbours, rounds


def leaves(write):
    return [leaf for cause in write.causes for leaf in leaves(cause)] or [write]


def test_who_goes_to_the_last_writer():
    debugger = rounds()
    debugger.resume()
    write = debugger.who("arg0[100]")
    assert (write.workgroup, write.wave, write.lane, write.site.place.label) == ((1, 0, 0), 1, 4, "store")
    assert (debugger.wave.pc, debugger.wave.s[8], debugger.lane) == (write.pc, 5, 4)
    assert (debugger["arg0[100]"], debugger["v6"]) == (4 * 10, 4 * 15)
    assert "ds_load_b32" in str(debugger.who("v5").site.instruction)
    write = debugger.who("lds[16]")
    assert (write.wave, write.lane, write.value) == (0, 4, 4 * 5)


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
def test_why_leads_from_a_wrong_element_to_the_inputs(arch):
    debugger = neighbours(arch)
    debugger.resume()
    time, write = debugger.time, debugger.why("out[127]")
    assert sorted(each.place.name for each in leaves(write)) == ["x[126]", "x[127]", "x[129]"]
    assert "neighbours.cl:9" in str(write) and debugger.time == time


@pytest.mark.parametrize(
    ("instruction", "source"),
    [
        ("v_mov_b32_dpp v2, v1 row_shr:1", "v1[4]"),
        ("v_permlanex16_b32 v2, v1, 0, 0", "v1[16]"),
        ("ds_swizzle_b32 v2, v1 offset:swizzle(SWAP,2)", "v1[7]"),
        ("v_dual_mov_b32 v3, v0 :: v_dual_mov_b32 v2, v1", "v1"),
    ],
)
def test_sources_in_other_lanes(instruction, source):
    debugger = emu.debug(assembled(f"v_add_nc_u32 v1, 100, v0\n {instruction}\n s_endpgm"))
    debugger.step(2)
    assert [each.place.name for each in debugger.why("v2[5]").sources if each.place.name != "v2"] == [source]


def test_a_masked_lane_keeps_its_earlier_writer():
    debugger = emu.debug(assembled("v_mov_b32 v1, 7\n s_mov_b32 exec_lo, 1\n v_mov_b32 v1, 7\n s_endpgm"))
    debugger.step(3)
    assert [debugger.why(f"v1[{lane}]").time for lane in (0, 1)] == [2, 0]
    assert debugger.why("v0[1]").site is None


def test_types_and_halves():
    debugger = emu.debug(assembled("v_mov_b32 v1, 0xc0003c00\n v_mov_b32 v2, 0x40080000\n s_endpgm", wave_size=64))
    debugger.step(2)
    debugger.lane = 63
    assert debugger["f16(v1)"].tolist() == [1, -2] and debugger["bf16(v1.h)"] == -2 and debugger["v1.l"] == 0x3C00
    assert debugger["i32(v1)"] == 0xC0003C00 - (1 << 32) and round(float(debugger["f64(v[1:2])"])) == 3
    debugger["f32(v2)"] = 1.5
    assert debugger.wave.v[2][62:].tolist() == [0x40080000, 0x3FC00000] and debugger.wave.exec == (1 << 64) - 1


@pytest.mark.parametrize(("name", "dtype"), [("fp8", ml_dtypes.float8_e4m3fn), ("bf8", ml_dtypes.float8_e5m2)])
def test_byte_floats(name, dtype):
    every = np.arange(256, dtype=np.uint8)
    np.testing.assert_array_equal(decoded(every, name), every.view(dtype).astype(np.float16))


@pytest.mark.parametrize("wave_size", [32, 64])
@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
@pytest.mark.parametrize("kind", ["f32_16x16x16_f16", "f16_16x16x16_f16", "i32_16x16x16_iu8"])
def test_the_matrices_shown_multiply(kind, arch, wave_size):
    is_old, is_bytes = arch == "gfx1100", kind.endswith("8")
    factor = (4 if is_bytes else 8) if is_old else max((2 if is_bytes else 4) * 32 // wave_size, 1)
    result = 256 // wave_size // (2 if kind.startswith("f16") and not is_old else 1)
    a, b, c, d = (f"v[{8 * n}:{8 * n + size - 1}]" for n, size in enumerate([factor, factor, result, result]))
    debugger = emu.debug(assembled(f"v_wmma_{kind} {d}, {a}, {b}, {c}\n s_endpgm", arch, wave_size))
    generator = np.random.default_rng(1)
    for type_, registers in zip([*["u8" if is_bytes else "f16"] * 2, kind[:3]], (a, b, c), strict=True):
        debugger[f"{type_}({registers})"] = generator.integers(0, 5, debugger[f"{type_}({registers})"].shape)
    debugger.step()
    a, b, c, d = (debugger.matrix(role).astype(np.float64) for role in "abcd")
    assert d.any() and (d == a @ b + c).all()


def test_scratch():
    text = "v_add_nc_u32 v1, 5, v0\n scratch_store_b32 off, v1, off offset:8\n scratch_load_b32 v2, off, off offset:8"
    debugger = emu.debug(isa.assemble(f"{text}\n s_endpgm"))
    debugger.step(3)
    assert debugger["scratch[8]"].tolist() == list(range(5, 37))
    assert [each.place.name for each in leaves(debugger.why("v2[3]"))] == ["v0"]


def test_a_notebook_gets_tables_with_the_text_escaped():
    debugger = neighbours()
    assert "<table>" in debugger.wave._repr_html_() and "i + 2 &lt; n" in debugger.command("list 9")._repr_html_()
