"""Cases from real compilers, which are left out where those are not installed."""

import shutil
from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np

import isa
from benchmarks.cases import Arguments, Array, Case


def attention(heads: int = 8, length: int = 1024, width: int = 64, rows: int = 64) -> Case:
    """The kernel of `examples/triton_attention.py`."""
    import triton
    from triton.backends.compiler import GPUTarget

    from examples.triton_attention import attention as function

    constants = {"WIDTH": width, "ROWS": rows, "STEP": 32}
    signature = dict.fromkeys(("out", "q", "k", "v"), "*fp16") | {"length": "i32"}
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(signature))}
    source = triton.compiler.ASTSource(function, signature | dict.fromkeys(constants, "constexpr"), constants, aligned)
    options = {"num_warps": rows // 16, "num_stages": 1, "enable_fp_fusion": True}
    compiled = triton.compile(source, GPUTarget("hip", "gfx1100", 32), options)

    def arguments() -> Arguments:
        inputs = np.random.default_rng(0).standard_normal((3, heads, length, width)).astype(np.float16)
        return [np.zeros_like(inputs[0]), *inputs, np.int32(length), *np.zeros((2, 1))]  # and two unused scratches

    def outputs(_: Array, q: Array, k: Array, v: Array, *rest: object) -> list[Array]:
        shares = np.exp(np.einsum("hqw,hkw->hqk", np.float32(q), np.float32(k)) / width**0.5)
        return [np.einsum("hqk,hkw->hqw", shares / shares.sum(2, keepdims=True), np.float32(v)).astype(np.float16)]

    kernel, shapes = isa.load(compiled.asm["hsaco"]).kernel, ((length // rows, heads, 1), (2 * rows, 1, 1))
    lds_bytes = compiled.metadata.shared
    return Case("Triton attention", kernel, *shapes, arguments, outputs, lds_bytes=lds_bytes, tolerance=2e-3)


def matvec() -> Case:
    from benchmarks import matvec as shader

    return Case("Vulkan matvec, wave64", shader.kernel, shader.GRID, shader.BLOCK, shader.arguments, shader.outputs)


def real_cases() -> Iterator[Case]:
    if find_spec("triton") and find_spec("torch"):
        yield attention()
    if find_spec("vulkan") and shutil.which("glslangValidator"):
        yield matvec()
