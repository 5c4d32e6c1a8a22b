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
    cycles_range: tuple[int, int]  # in which `run` is expected to fall. It says nothing of the model's own error
    dispatch_milliseconds: float  # with the fixed cost of a dispatch, as a profiler shows it
    bound: Bound
    units: dict[str, float]  # the share of its peak rate that each unit achieves, highest first
    stalls: dict[str, float]  # the share of the waves' waiting that is due to each cause, highest first
    f32_tflops: float  # of the VALU, counting inactive lanes too
    f32_peak_tflops: float
    matrix_tflops: float  # of WMMA and SWMMAC, integer ones too; 0 without any
    matrix_peak_tflops: float  # for the kernel's types
    waves_per_simd: float  # that are resident while the launch has any left to start
    occupancy_limiter: str
    instructions: int  # wave-instructions of the whole launch
    timed_instructions: int  # those that the model ran; if that is all of them, `cycles` is what `run` gives
    warnings: tuple[str, ...]  # what the sample may have missed, and which parts of the model have no evidence

    @property
    def milliseconds(self) -> float:
        """At the card's boost clock."""
        return self.cycles / self.clock_mhz / 1000

    @property
    def milliseconds_range(self) -> tuple[float, float]:
        low, high = (cycles / self.clock_mhz / 1000 for cycles in self.cycles_range)
        return low, high

    @property
    def peak_share(self) -> float:
        """Of the busiest unit."""
        return max(self.units.values())

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {
            name: getattr(self, name) for name in ("milliseconds", "milliseconds_range", "peak_share")
        }

    def _rows(self) -> list[tuple[str, str]]:
        def leading(shares: dict[str, float]) -> str:
            return ", ".join(f"{name} {share:.0%}" for name, share in list(shares.items())[:_SHOWN])

        timed = self.timed_instructions / self.instructions
        sample = "all timed" if timed == 1 else f"estimated; {timed:.2%} timed"
        rates = {
            "f32": (self.f32_tflops, self.f32_peak_tflops),
            "matrix": (self.matrix_tflops, self.matrix_peak_tflops),
        }
        # Beside matrix work, a few scalings of the result are no rate worth showing.
        shown = {name: rate for name, rate in rates.items() if rate[0] > self.matrix_tflops / 100}
        return [
            ("kernel", self.kernel),
            ("time", f"{self.milliseconds:.4g} ms ({self.cycles:,} cycles, {self.gpu} at {self.clock_mhz} MHz)"),
            *[("range", "{:.4g} to {:.4g} ms".format(*self.milliseconds_range))] * (timed < 1),
            ("dispatch", f"{self.dispatch_milliseconds:.4g} ms, with its fixed cost"),
            ("bound", self.bound),
            ("share of peak", leading(self.units)),
            *(
                (name, f"{rate:.4g} TFLOP/s, {rate / peak:.{0 if rate > peak / 100 else 2}%} of the peak")
                for name, (rate, peak) in shown.items()
            ),
            ("waves wait for", leading(self.stalls)),
            ("occupancy", f"{self.waves_per_simd:.3g} waves a SIMD, limited by {self.occupancy_limiter}"),
            ("instructions", f"{self.instructions:,} ({sample})"),
            *(("warning", warning) for warning in self.warnings),
        ]

    def __str__(self) -> str:
        return text_table((), self._rows(), "<<")

    def _repr_html_(self) -> str:
        return html_table((), self._rows(), "<<")
