"""The OpenCL built-ins give NumPy's results when they run."""

import numpy as np
import pytest

import emu
import isa
from isa.clang import rocm
from tests.parts import require

FLOATS = {
    "exp(x)": lambda x, y: np.exp(x),
    "exp10(x)": lambda x, y: 10**x,
    "log(fabs(x))": lambda x, y: np.log(abs(x)),
    "sin(x) + 3": lambda x, y: np.sin(x) + 3,
    "tanh(x / 16)": lambda x, y: np.tanh(x / 16),
    "pow(x, floor(y))": lambda x, y: x ** np.floor(y),
    "pow(x, y)": lambda x, y: x**y,
    "rsqrt(fabs(x))": lambda x, y: abs(x) ** -0.5,
    "native_divide(x, y)": lambda x, y: x / y,
    "mix(x, y, 2.0f)": lambda x, y: 2 * y - x,
    "clamp((float4)(x, y, x, y), -1.0f, 1.0f).w": lambda x, y: np.clip(y, -1, 1),
    "select((float2)x, (float2)y, (float2)x < 0).y": lambda x, y: np.where(x < 0, y, x),
    "length((float3)(x, y, 1))": lambda x, y: np.sqrt(x * x + y * y + 1),
    "cross((float3)(x, y, 0), (float3)(0, 1, 0)).z": lambda x, y: x,
    "convert_int2((float2)(x, y)).y": lambda x, y: np.trunc(y),
}
INTEGERS = {
    "min(x, y)": min,
    "abs(x)": lambda x, y: abs(x),
    "clz((uint)x >> 9)": lambda x, y: 32 - (x % 2**32 >> 9).bit_length(),
    "popcount(x)": lambda x, y: (x % 2**32).bit_count(),
    "mul_hi(x, y)": lambda x, y: x * y >> 32,
    "mad24(x >> 8, y >> 8, 1)": lambda x, y: (x >> 8) * (y >> 8) + 1,
    "rotate(x, 8)": lambda x, y: x << 8 | x >> 24 & 255,
    "add_sat(x, y)": lambda x, y: min(max(x + y, -(2**31)), 2**31 - 1),
    "as_uchar4(x).y": lambda x, y: x >> 8 & 255,
}


def evaluate(type_, expressions, x, y):
    stores = "".join(f"out[{n} * 32 + i] = {text};" for n, text in enumerate(expressions))
    source = f"""kernel void k(global {type_} *out, global {type_} *xs, global {type_} *ys) {{
        size_t i = get_global_id(0); {type_} x = xs[i], y = ys[i]; {stores} }}"""
    out = np.zeros((len(expressions), 32), x.dtype)
    emu.run(isa.compile_source(source).kernel(), out, x, y, block=32, timing=False)
    return dict(zip(expressions, out, strict=True))


@pytest.fixture(params=["device library", "prelude alone"])
def has_library(request, monkeypatch):
    if request.param == "prelude alone":
        monkeypatch.setattr(rocm, "library_folders", list)
    else:
        require(any(rocm.library_folders()), "needs the hip extra")
    return request.param == "device library"


def test_a_large_sine_is_right_or_said_to_be_rough(has_library, recwarn):
    x = np.linspace(1e6, 2e6, 32, dtype=np.float32)
    error = abs(evaluate("float", ["sin(x)"], x, x)["sin(x)"] - np.sin(x.astype(float))).max()
    is_said = any("rdnasim approximates sin," in str(each.message) for each in recwarn)
    assert (error < 1e-7, is_said) == (has_library, not has_library)


@pytest.mark.filterwarnings("ignore:.*without ROCm's device library")
def test_float_functions(has_library):
    x, y = np.random.default_rng(1).uniform(-4, 4, (2, 32)).astype(np.float32)
    for text, found in evaluate("float", FLOATS, x, y).items():
        with np.errstate(invalid="ignore"):
            np.testing.assert_allclose(found, FLOATS[text](x.astype(float), y.astype(float)), rtol=1e-5, err_msg=text)


def test_integer_functions():
    x, y = np.random.default_rng(2).integers(-(2**31), 2**31, (2, 32), np.int32)
    for text, found in evaluate("int", INTEGERS, x, y).items():
        expected = [INTEGERS[text](a, b) % 2**32 for a, b in zip(x.tolist(), y.tolist(), strict=True)]
        assert found.view(np.uint32).tolist() == expected, text


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
def test_work_items_barriers_and_atomics(arch):
    source = """kernel void k(global uint *ids, global uint *total, global uint *sizes) {
        local uint count;
        if (get_local_linear_id() == 0) count = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        atomic_inc(&count);
        barrier(CLK_LOCAL_MEM_FENCE);
        ids[get_global_linear_id()] = get_global_id(1) * 100 + get_global_id(0);
        atomic_fetch_add((global atomic_uint *)total, count);
        vstore4((uint4)(get_num_groups(1), get_global_size(0), get_local_size(1), get_work_dim()), 0, sizes);
    }"""
    ids, total, sizes = np.zeros((15, 32), np.uint32), np.zeros(1, np.uint32), np.zeros(4, np.uint32)
    emu.run(isa.compile_source(source, arch=arch).kernel(), ids, total, sizes, grid=(2, 3), block=(16, 5), timing=False)
    assert (ids == np.arange(15)[:, None] * 100 + np.arange(32)).all()
    assert (total[0], sizes.tolist()) == (480 * 80, [3, 32, 5, 2])
