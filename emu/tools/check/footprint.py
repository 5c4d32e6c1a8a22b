"""The bytes of global memory that a checked launch read and wrote, for finding hazards between launches."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emu.tools.check.history import LINE_SHIFT


def _none() -> NDArray[np.int64]:
    return np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class Bytes:
    """A set of addresses, of 48 bits."""

    lines: NDArray[np.int64] = field(default_factory=_none)  # ascending
    masks: NDArray[np.int64] = field(default_factory=_none)  # a bit for each byte of a line

    def __bool__(self) -> bool:
        return bool(len(self.lines))

    def __or__(self, other: "Bytes") -> "Bytes":
        lines, places = np.unique(np.concatenate([self.lines, other.lines]), return_inverse=True)
        masks = np.zeros_like(lines)
        np.bitwise_or.at(masks, places, np.concatenate([self.masks, other.masks]))
        return Bytes(lines, masks)

    def first_shared(self, other: "Bytes") -> int | None:
        """The lowest address that is in both."""
        lines, ours, theirs = np.intersect1d(self.lines, other.lines, assume_unique=True, return_indices=True)
        shared = self.masks[ours] & other.masks[theirs]
        if not shared.any():
            return None
        first = np.flatnonzero(shared)[0]
        mask = int(shared[first])
        return (int(lines[first]) << LINE_SHIFT) + (mask & -mask).bit_length() - 1


@dataclass
class Footprint:
    """An atomic both reads and writes."""

    reads: Bytes = field(default_factory=Bytes)
    writes: Bytes = field(default_factory=Bytes)

    def add(self, lines: NDArray[Any]) -> None:
        read, written = lines[lines["read"] != 0], lines[lines["written"] != 0]
        self.reads |= Bytes(read["number"], read["read"])
        self.writes |= Bytes(written["number"], written["written"])
