"""Tensor programs on both targets, against NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from tinygrad import Context, Tensor, TinyJit, Variable, dtypes, nn

from emu.tinygrad import record

pytestmark = pytest.mark.usefixtures("arch")


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def executed(launch):
    instructions = launch.kernel.program.instructions
    return {instructions[index].opcode.name for index in np.flatnonzero(launch.run.hits)}


def test_elementwise(normal, arch):
    a, b = normal(37, 19), normal(37, 19)
    with record(timing=False) as launches:
        result = ((Tensor(a) * Tensor(b)).exp() / (1 + Tensor(b).abs().sqrt()) + Tensor(a).relu()).numpy()
    assert_allclose(result, np.exp(a * b) / (1 + np.sqrt(abs(b))) + np.maximum(a, 0), rtol=1e-5)
    assert [launch.kernel.target.name for launch in launches] == [arch]


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.int64])
def test_integers(dtype):
    a, b = np.arange(3, 100, 7).astype(dtype), np.arange(14, 0, -1).astype(dtype)
    assert_array_equal(((Tensor(a) // Tensor(b)) ^ (Tensor(a) * Tensor(b))).numpy(), (a // b) ^ (a * b))


def test_a_buffer_shorter_than_the_scalar_load_that_reads_it():
    assert (Tensor(np.array([200], np.uint8)) + 1).item() == 201


def test_reductions(normal):
    a = normal(24, 1000)
    assert_allclose(Tensor(a).sum(1).numpy(), a.astype(float).sum(1), atol=1e-3)
    assert_array_equal(Tensor(a).max(0).numpy(), a.max(0))
    assert_array_equal(Tensor(a).argmax(1).numpy(), a.argmax(1))


def test_f32_matmul(normal):
    a, b = normal(48, 33), normal(33, 20)
    assert_allclose((Tensor(a) @ Tensor(b)).numpy(), a.astype(float) @ b, atol=1e-4)


@pytest.mark.parametrize(
    ("dtype", "opcode"), [(dtypes.half, "v_wmma_f32_16x16x16_f16"), (dtypes.bfloat16, "v_wmma_f32_16x16x16_bf16")]
)
def test_16_bit_matmul_uses_the_tensor_cores(normal, dtype, opcode):
    a, b = np.round(normal(64, 48) * 8), np.round(normal(48, 32) * 8)  # exact in either type
    left, right = Tensor(a).cast(dtype).realize(), Tensor(b).cast(dtype).realize()
    with record(timing=False) as launches:
        result = left.matmul(right, dtype=dtypes.float).numpy()
    assert_array_equal(result, a @ b)
    assert opcode in executed(launches[-1])


def test_convolution(normal):
    image, weights = normal(2, 3, 11, 11), normal(4, 3, 3, 3)
    windows = sliding_window_view(np.pad(image, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))[:, :, ::2, ::2]
    result = Tensor(image).conv2d(Tensor(weights), stride=2, padding=1).numpy()
    assert_allclose(result, np.einsum("ncyxij,ocij->noyx", windows, weights), atol=1e-4)


def test_softmax(normal):
    a = normal(10, 77) * 5
    assert_allclose(Tensor(a).softmax().numpy(), softmax(a.astype(float)), rtol=1e-4)


def test_causal_attention(normal):
    query, key, value = (normal(1, 2, 16, 8) for _ in range(3))
    scores = np.where(np.tri(16, dtype=bool), query @ key.swapaxes(-1, -2) / np.sqrt(8), -np.inf)
    result = Tensor(query).scaled_dot_product_attention(Tensor(key), Tensor(value), is_causal=True).numpy()
    assert_allclose(result, softmax(scores) @ value, atol=1e-5)


def test_training_step(normal):
    x, first, second, labels = normal(8, 12), normal(12, 16), normal(16, 4), np.arange(8, dtype=np.int32) % 4
    weights = [Tensor(first), Tensor(second)]
    optimizer = nn.optim.SGD(weights, lr=0.1)
    with Context(TRAINING=1):
        optimizer.zero_grad()
        ((Tensor(x) @ weights[0]).relu() @ weights[1]).sparse_categorical_crossentropy(Tensor(labels)).backward()
        optimizer.step()

    hidden = np.maximum(x @ first, 0)
    error = (softmax(hidden @ second) - np.eye(4)[labels]) / 8
    assert_allclose(weights[1].numpy(), second - 0.1 * hidden.T @ error, atol=1e-4)
    assert_allclose(weights[0].numpy(), first - 0.1 * x.T @ (error @ second.T * (hidden > 0)), atol=1e-4)


def test_jit_with_a_symbolic_shape(normal):
    total = TinyJit(lambda rows: (rows * 2).sum(0).realize())
    for count in (3, 9, 1, 6):
        a = normal(10, 4)
        rows = Tensor(a).realize()[: Variable("count", 1, 10).bind(count)]
        assert_allclose(total(rows).numpy(), 2 * a[:count].sum(0), atol=1e-5)


def test_a_view_shares_its_buffer():
    whole = Tensor(np.arange(64, dtype=np.int32)).realize()
    part = Tensor.empty(8, dtype=dtypes.int32)
    part.uop.buffer.allocate(whole.uop.buffer.view(8, dtypes.int32, 5 * 4).ensure_allocated()._buf)
    part.assign(part * -1).realize()
    assert_array_equal(whole.numpy(), [-n if 5 <= n < 13 else n for n in range(64)])
    assert_array_equal((whole[20:30].contiguous() + 1).numpy(), np.arange(21, 31))


def test_memory_that_belongs_to_numpy():
    array = np.arange(16, dtype=np.float32)
    tensor = Tensor.from_blob(array.ctypes.data, array.shape, dtype=dtypes.float)
    tensor.assign(tensor * 3).realize()
    assert_array_equal(array, np.arange(16) * 3)


def test_a_tensor_sharded_over_two_devices(normal):
    a = normal(8, 6)
    assert_allclose(Tensor(a).shard(("RDNA", "RDNA:1"), axis=0).sum(0).numpy(), a.sum(0), atol=1e-5)
