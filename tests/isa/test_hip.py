"""HIP source, built from the parts of the `hip` extra."""

import os
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import emu
import isa
from isa.clang import hip
from isa.clang.finder import package_folder
from tests.parts import require

require(package_folder("rocm") and package_folder("triton"), "needs the hip extra")

PROGRAM = """#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
#include <cstdio>
template <class T> __global__ void wave(T *p) {
    p[threadIdx.x] = __shfl_xor(sinf(1e6f + threadIdx.x), 1) * __half2float(__float2half(0.5f));
}
int main() { float *p; (void)hipMalloc(&p, 128); wave<<<1, 32>>>(p); puts("host code is dropped"); }
"""
NARROW = """#include <hip/hip_fp8.h>
__global__ void encode(unsigned char *out, float *x, int saturation, int kind) {
    int i = blockIdx.x * 32 + threadIdx.x;
    out[i] = __hip_cvt_float_to_fp8(x[i], __hip_saturation_t(saturation), __hip_fp8_interpretation_t(kind));
}
template <class T> __device__ float decoded() { T value; value.__x = threadIdx.x; return value; }
__global__ void decode(float4 *out) {
    out[threadIdx.x] = {decoded<__hip_fp8_e4m3>(), decoded<__hip_fp8_e5m2>(),
                        decoded<__hip_fp8_e4m3_fnuz>(), decoded<__hip_fp8_e5m2_fnuz>()};
}
__global__ void brain(__hip_bfloat162 *out, float2 *x) {
    __hip_bfloat162 a = __float22bfloat162_rn(x[threadIdx.x]), b = __lowhigh2highlow(a);
    out[threadIdx.x] = __hmax2(a * b, -b) - __hlt2(a, b);
}
"""
FP8 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2fnuz


@pytest.fixture(autouse=True)
def no_installed_rocm(monkeypatch, tmp_path):
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))


def test_a_program_runs_with_the_device_library_and_its_own_lines(tmp_path):
    (tmp_path / "my program.hip").write_text(PROGRAM)
    kernel, out = isa.load(tmp_path / "my program.hip").kernel("wave<float>"), np.zeros(32, np.float32)
    emu.run(kernel, out, block=32, timing=False)
    np.testing.assert_allclose(out, np.sin(1e6 + (np.arange(32) ^ 1)) / 2, atol=1e-7)
    with pytest.raises(emu.GuestFault, match=r"void wave<float>\(float\*\).*\(my program\.hip:5\)"):
        emu.run(kernel, out[:8].copy(), block=32, timing=False)


def test_an_installed_rocm_needs_no_wheels(tmp_path, monkeypatch):
    require(os.environ.get("RDNASIM_TEST_HIPCC"), "needs RDNASIM_TEST_HIPCC")
    parts = Path(os.environ["RDNASIM_TEST_HIPCC"]).parents[1]
    for name, part in (("include", "hip/include"), ("amdgcn", "lib/amdgcn"), ("llvm", ".")):
        (tmp_path / name).symlink_to(parts / part)
    monkeypatch.setattr(hip, "package_folder", lambda name: None)
    out = np.zeros(32, np.float32)
    emu.run(isa.compile_source(PROGRAM, language="hip").kernel(), out, block=32, timing=False)
    np.testing.assert_allclose(out, np.sin(1e6 + (np.arange(32) ^ 1)) / 2, atol=1e-7)


def test_a_kernel_in_tinygrads_style_declares_what_it_uses():
    source = """extern "C" __attribute__((device, const)) unsigned long __ockl_get_group_id(unsigned);
    extern "C" __attribute__((device, const)) float __ocml_exp2_f32(float);
    struct float2 { float x, y; };
    extern "C" __attribute__((global)) void k(float *p) { int i = __ockl_get_group_id(0); p[i] = __ocml_exp2_f32(i); }
    """
    out = np.zeros(4, np.float32)
    emu.run(isa.compile_source(source, language="hip", arch="gfx1201").kernel(), out, grid=4, block=1, timing=False)
    assert out.tolist() == [1, 2, 4, 8]


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
def test_8_bit_floats_equal_ml_dtypes(arch):
    code, values = isa.compile_source(NARROW, language="hip", arch=arch), np.zeros((256, 4), np.float32)
    emu.run(code.kernel("decode"), values, block=256, timing=False)
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    for kind, type_ in enumerate(FP8):
        np.testing.assert_array_equal(values[:, kind], np.arange(256, dtype=np.uint8).view(type_).astype(np.float32))
        limit, out = float(ml_dtypes.finfo(type_).max), np.zeros(len(x), np.uint8)
        for saturates, given in enumerate((x, np.where(np.isinf(x), x, x.clip(-limit, limit)))):
            arguments = out, x, np.int32(saturates), np.int32(kind)
            emu.run(code.kernel("encode"), *arguments, grid=len(x) // 32, block=32, timing=False)
            with np.errstate(invalid="ignore"):
                expected = given.astype(type_).astype(np.float32)
            np.testing.assert_array_equal(out.view(type_).astype(np.float32), expected)


def test_bfloat16_equals_ml_dtypes():
    x, out = np.random.default_rng(0).normal(size=(32, 2)).astype(np.float32), np.zeros((32, 2), np.uint16)
    emu.run(isa.compile_source(NARROW, language="hip", arch="gfx1100").kernel("brain"), out, x, block=32, timing=False)
    a = x.astype(ml_dtypes.bfloat16)
    b = a[:, ::-1]
    assert (out.view(a.dtype) == np.maximum(a * b, -b) - (a < b).astype(a.dtype)).all()


def test_without_the_parts_the_message_says_how_to_get_them(monkeypatch):
    monkeypatch.setattr(hip, "package_folder", lambda name: None)
    with pytest.raises(isa.InputError, match=r"ROCM_PATH.*\[hip\]"):
        isa.compile_source("__global__ void k() {}", language="hip")
