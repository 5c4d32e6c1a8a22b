"""The numbers of a diff."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

from _rdnasim.display import as_html, as_text

Number = int | float


@dataclass(frozen=True)
class Version:
    """One side. What is unknown is None: time without timing, and the code's needs in a capture without code."""

    kernel: str
    arch: str
    source: str  # "run", or a capture's origin. The counts of a capture cover its traced waves
    grid: tuple[int, int, int] | None
    block: tuple[int, int, int]
    wave_size: int
    cycles: int | None
    instructions: int
    stalls: dict[str, int]  # wave-cycles by cause
    units: dict[str, int]  # instructions by unit
    mix: dict[str, int]  # and by opcode
    vgprs: int | None = None  # up to the highest that the code names
    sgprs: int | None = None
    lds_bytes: int | None = None
    scratch_bytes: int | None = None  # of a lane
    waves_per_simd: int | None = None
    limiter: str | None = None


@dataclass(frozen=True)
class Element:
    index: tuple[int, ...]
    a: Number | str  # text, if it is no plain number
    b: Number | str


@dataclass(frozen=True)
class BufferDiff:
    """An argument that either version changed."""

    argument: int | None  # None for memory of a saved launch to which no argument points
    elements: int
    differing: int  # by their bytes, so the sign of zero and the bits of a NaN count
    first: Element | None = None
    worst: Element | None = None  # where the error is largest
    largest_error: Number | None = None  # absolute; infinite where only one is a NaN
    largest_ulps: int | None = None  # of floats, NaNs aside: the most steps from one to the other
    name: str = field(default="", compare=False)


@dataclass(frozen=True, repr=False)
class Diff:
    a: Version
    b: Version
    buffers: tuple[BufferDiff, ...] | None  # None for captures

    @property
    def identical(self) -> bool | None:
        """Whether the outputs are the same byte for byte. Captures do not say."""
        return None if self.buffers is None else not any(buffer.differing for buffer in self.buffers)

    @property
    def speedup(self) -> float | None:
        """A's cycles over B's."""
        return self.a.cycles / self.b.cycles if self.a.cycles and self.b.cycles else None

    def to_dict(self) -> dict[str, Any]:
        """What `rdnasim diff --json` prints. JSON has no NaN or infinity, so those are text."""
        return {"identical": self.identical, "speedup": self.speedup} | asdict(self, dict_factory=_finite)

    @property
    def _verdict(self) -> str:
        if self.buffers is None:
            outputs = "Captures hold no outputs"
        elif not self.buffers:
            outputs = "Neither version changed any argument"
        else:
            outputs = "The outputs are byte-identical" if self.identical else "The outputs DIFFER"
        if (speedup := self.speedup) is None:
            return f"{outputs}."
        if speedup == 1:
            return f"{outputs}, and both take the same cycles."
        change = f"is {speedup:.3f} times as fast" if speedup > 1 else f"takes {1 / speedup:.3f} times as long"
        return f"{outputs}, and B {change}."

    def __repr__(self) -> str:
        return f"<diff: {self._verdict}>"

    def __str__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)


def _finite(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {
        name: str(value) if isinstance(value, float) and not math.isfinite(value) else value for name, value in fields
    }
