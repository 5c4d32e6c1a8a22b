"""What a launch finds in the caches that outlast it. The nearer ones are invalidated between launches."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from _rdnasim.jit.records import Ints
from emu.paths import LINE_BYTES
from emu.timing.chips.gpus import Gpu, Level, Share
from emu.timing.memory.placement import PHASES, infinity_cache_set_of, l2_set_of
from emu.timing.memory.tags import EMPTY, WAYS, key_of, new_sets


class Contents(NamedTuple):
    """The tags themselves, which a device keeps and its timed launches change."""

    l2: Ints
    infinity_cache: Ints
    pages: Ints  # whose translations the card's TLB holds

    @classmethod
    def empty(cls, gpu: Gpu) -> "Contents":
        l2, infinity_cache = (_sets_of(gpu, level) for level in (Level.L2, Level.INFINITY_CACHE))
        return cls(l2, infinity_cache, new_sets(gpu.parameters["shared_tlb_pages"].value))

    def copy(self) -> "Contents":
        return Contents(*(sets.copy() for sets in self))

    def clear(self) -> None:
        for sets in self:
            sets.fill(EMPTY)

    def shares_held(self, lines: Ints) -> tuple[float, float]:
        """Of these lines, by L2 and by the Infinity Cache."""
        return _share_held(self.l2, l2_set_of, lines), _share_held(self.infinity_cache, infinity_cache_set_of, lines)


class Warmth(NamedTuple):
    """In place of tags: the chance that a line is in each cache when the launch first touches it."""

    l2: float = 1.0
    infinity_cache: float = 1.0


def _share_held(sets: Ints, set_of: Callable[[Ints, int], Ints], lines: Ints) -> float:
    if len(sets) == 0 or len(lines) == 0:
        return 0.0
    return float((key_of(sets[set_of(lines, len(sets))]) == lines[:, None]).any(axis=1).mean())


def _sets_of(gpu: Gpu, level: Level) -> Ints:
    """With none for a cache that the card lacks."""
    size = gpu.cache_bytes(level) * gpu.shares.get(level, Share()).capacity
    return np.zeros((PHASES * int(-(-size // (PHASES * WAYS * LINE_BYTES))), WAYS), np.int64)
