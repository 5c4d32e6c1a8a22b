"""An ordinary Triton script, which knows nothing of rdnasim. It prints each case's outcome, as JSON."""

import json
import sys
import traceback

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

torch.manual_seed(0)


@triton.jit
def softmax_kernel(out, x, stride, columns, BLOCK: tl.constexpr):
    lanes = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * stride + lanes, lanes < columns, -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(out + tl.program_id(0) * columns + lanes, powers / tl.sum(powers), lanes < columns)


@triton.jit
def product_kernel(c, a, b, depth, TILE: tl.constexpr):
    row, column = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    total = tl.zeros((TILE, TILE), tl.float32)
    for step in range(0, depth, TILE):
        total = tl.dot(a.load([row, step]), b.load([step, column]), total)
    c.store([row, column], total)


@triton.jit
def shift_kernel(out, x, by, SIZE: tl.constexpr):
    lanes = tl.program_id(0) * SIZE + tl.arange(0, SIZE)
    tl.store(out + lanes, tl.load(x + lanes + by))


@triton.autotune([triton.Config({"DETOUR": steps}) for steps in (300, 1, 100)], key=[])
@triton.jit
def tuned_kernel(x, DETOUR: tl.constexpr):
    values = tl.load(x + tl.arange(0, 128))
    for _ in range(DETOUR):
        values = tl.sqrt(values * values)
    tl.store(x + tl.arange(0, 128), values + 1)


@triton.jit
def count_kernel(counts, at):
    tl.atomic_add(counts + at, 1.0)


def atomic_on_the_last_half():
    count_kernel[(3,)](counts := torch.zeros(3).half(), 2)
    return counts.tolist()


def softmax_of_a_view():
    x, out = torch.randn(9, 400)[2:, 50:350], torch.empty(7, 300)
    softmax_kernel[(7,)](out, x, x.stride(0), 300, 512)
    torch.testing.assert_close(out, x.softmax(1))
    return triton.runtime.driver.active.get_current_target().arch


def product_by_descriptors():
    a, b, c = torch.randn(64, 96).half(), torch.randn(96, 32).half(), torch.empty(64, 32)
    compiled = product_kernel[(2, 1)](*(TensorDescriptor.from_tensor(each, [32, 32]) for each in (c, a, b)), 96, 32)
    torch.testing.assert_close(c, a.float() @ b.float(), atol=1e-3, rtol=1e-3)
    return "v_wmma" in compiled.asm["amdgcn"]


def view_reaches_its_storage():
    x, out = torch.arange(256.0), torch.empty(128)
    shift_kernel[(1,)](out, x[8:16], 3, 128)
    return out.tolist() == x[11:139].tolist()


def autotuning():
    tuned_kernel[(1,)](x := torch.full((128,), 4.0))
    return tuned_kernel.best_config.kwargs["DETOUR"], round(x[0].item())


def benchmark():
    x, out = torch.ones(1 << 20), torch.empty(1 << 20)
    return [triton.testing.do_bench(lambda n=n: shift_kernel[(n,)](out, x, 0, 1024)) for n in (1, 1, 1024)]


def fault():
    shift_kernel[(1,)](torch.empty(128), torch.ones(128), 3, 128)


def outcome(case):
    try:
        return globals()[case]()
    except Exception:
        return traceback.format_exc()


print(json.dumps({case: outcome(case) for case in sys.argv[1:]}))
