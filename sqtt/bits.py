"""Compiled access to a stream of bits that is held in little-endian 64-bit words, with two to spare at the end."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import jit

Words = NDArray[np.uint64]
CURSOR = np.dtype([("position", np.int64), ("cycle", np.int64)])  # in a stream: a bit, and the time there


def zeroed_words(bit_count: int) -> Words:
    return np.zeros(bit_count // 64 + 3, np.uint64)


@jit
def peek(words: Words, position: int) -> Any:
    """The 64 bits from `position` on."""
    word, shift = position >> 6, np.uint64(position & 63)
    return words[word] >> shift | words[word + 1] << np.uint64(1) << (np.uint64(63) - shift)


@jit
def put(words: Words, position: int, bits: Any) -> None:
    """Write up to 64 bits where there are only zeros so far."""
    word, shift = position >> 6, np.uint64(position & 63)
    words[word] |= bits << shift
    words[word + 1] |= bits >> np.uint64(1) >> (np.uint64(63) - shift)


@jit
def extract(bits: Any, span: Any) -> Any:
    return np.int64(bits >> span.low & span.mask)


@jit
def deposit(value: Any, span: Any) -> Any:
    return (np.uint64(value) & span.mask) << span.low
