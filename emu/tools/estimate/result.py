"""What an estimate says."""

from dataclasses import asdict, dataclass
from typing import Any

from _rdnasim.tables import html_table, text_table
from emu.tools.estimate.limits import Bound

_SHOWN = 4  # units, and causes of stalls


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A dispatch on the whole card. It holds only numbers and names, so it is cheap to pickle."""

    kernel: str
    gpu: str
    clock_mhz: int
    cycles: int  # from the first wave's start to the last wave's end
    dispatch_milliseconds: float  # with the fixed cost of a dispatch, as a profiler shows it
    bound: Bound
    units: dict[str, float]  # the share of its peak rate that each unit achieves, highest first
    stalls: dict[str, float]  # the share of the waves' waiting that is due to each cause, highest first
    f32_tflops: float  # of the VALU, counting inactive lanes too
    f32_peak_tflops: float
    waves_per_simd: float  # that are resident while the launch has any left to start
    occupancy_limiter: str
    instructions: int  # wave-instructions of the whole launch
    timed_instructions: int  # those that the model ran; if that is all of them, `cycles` is what `run` gives

    @property
    def milliseconds(self) -> float:
        """At the card's boost clock."""
        return self.cycles / self.clock_mhz / 1000

    @property
    def peak_share(self) -> float:
        """Of the busiest unit."""
        return max(self.units.values())

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"milliseconds": self.milliseconds, "peak_share": self.peak_share}

    def _rows(self) -> list[tuple[str, str]]:
        def leading(shares: dict[str, float]) -> str:
            return ", ".join(f"{name} {share:.0%}" for name, share in list(shares.items())[:_SHOWN])

        timed = self.timed_instructions / self.instructions
        sample = "all timed" if timed == 1 else f"estimated; {timed:.2%} timed"
        arithmetic = f"{self.f32_tflops:.2f} TFLOP/s, {self.f32_tflops / self.f32_peak_tflops:.0%} of the peak"
        return [
            ("kernel", self.kernel),
            ("time", f"{self.milliseconds:.4g} ms ({self.cycles:,} cycles, {self.gpu} at {self.clock_mhz} MHz)"),
            ("dispatch", f"{self.dispatch_milliseconds:.4g} ms, with its fixed cost"),
            ("bound", self.bound),
            ("share of peak", leading(self.units)),
            *[("f32", arithmetic)] * (self.f32_tflops > 0),
            ("waves wait for", leading(self.stalls)),
            ("occupancy", f"{self.waves_per_simd:.3g} waves a SIMD, limited by {self.occupancy_limiter}"),
            ("instructions", f"{self.instructions:,} ({sample})"),
        ]

    def __str__(self) -> str:
        return text_table((), self._rows(), "<<")

    def _repr_html_(self) -> str:
        return html_table((), self._rows(), "<<")
