"""The moves of a stream's pieces, regrouped wave by wave."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sqtt.layout import Kind

_LONGEST = 1 << 13


class Stretches:
    """A stretch is some issues of one wave and then the move after them, with which its next stretch starts again."""

    def __init__(self) -> None:
        self._last: dict[int, NDArray[Any]] = {}

    def of(self, moves: NDArray[Any]) -> Iterator[tuple[int, NDArray[Any]]]:
        """The stretches that the next piece completes, each with its wave's number."""
        order = np.argsort(moves["wave"], kind="stable")
        waves, firsts = np.unique(moves["wave"][order], return_index=True)
        for wave, rows in zip(waves.tolist(), np.split(order, firsts[1:]), strict=False):
            for first in range(0, len(rows), _LONGEST):
                stretch = moves.take(rows[first : first + _LONGEST])
                if wave in self._last:
                    stretch = np.concatenate([self._last.pop(wave), stretch], dtype=moves.dtype)
                if stretch["kind"][-1] != Kind.WAVE_END:
                    self._last[wave] = stretch[-1:].copy()
                if len(stretch) > 1:
                    yield wave, stretch
