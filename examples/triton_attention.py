"""Attention in Triton, tuned for the card: rdnasim exec --gpu 9070xt -- python examples/triton_attention.py"""

import torch
import triton
import triton.language as tl

HEADS, LENGTH, WIDTH = 4, 256, 64
CONFIGS = [triton.Config({"ROWS": rows, "STEP": 32}, num_warps=rows // 16, num_stages=1) for rows in (32, 64)]


@triton.jit
def attention(out, q, k, v, length, WIDTH: tl.constexpr, ROWS: tl.constexpr, STEP: tl.constexpr):
    """A tile of queries goes past the keys, and keeps its softmax up to date on the way."""
    head = tl.program_id(1) * length * WIDTH + tl.arange(0, WIDTH)[None, :]
    own = head + (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None] * WIDTH
    queries = tl.load(q + own)
    peak, weight = tl.full((ROWS, 1), -float("inf"), tl.float32), tl.zeros((ROWS, 1), tl.float32)
    total = tl.zeros((ROWS, WIDTH), tl.float32)
    for start in range(0, length, STEP):
        others = head + (start + tl.arange(0, STEP))[:, None] * WIDTH
        scores = tl.dot(queries, tl.load(k + others).T) * WIDTH**-0.5
        new_peak = tl.maximum(peak, tl.max(scores, 1, keep_dims=True))
        shares, fade = tl.exp(scores - new_peak), tl.exp(peak - new_peak)
        total = tl.dot(shares.to(tl.float16), tl.load(v + others), total * fade)
        peak, weight = new_peak, weight * fade + tl.sum(shares, 1, keep_dims=True)
    tl.store(out + own, total / weight)


if __name__ == "__main__":
    device = triton.runtime.driver.active.get_active_torch_device()
    q, k, v, out = (torch.randn(HEADS, LENGTH, WIDTH, device=device).half() for _ in range(4))
    tuned = triton.autotune(CONFIGS, key=["length"])(attention)

    def launch():
        tuned[lambda chosen: (LENGTH // chosen["ROWS"], HEADS)](out, q, k, v, LENGTH, WIDTH)

    launch()
    expected = torch.nn.functional.scaled_dot_product_attention(q.float(), k.float(), v.float())
    torch.testing.assert_close(out.float(), expected, atol=2e-3, rtol=0)
    print(
        f"agrees with PyTorch; best is {tuned.best_config.kwargs}, at {triton.testing.do_bench(launch) * 1000:.1f} us"
    )
