"""Timing a dispatch whose paths come from the executor."""

from collections.abc import Callable
from dataclasses import dataclass

from emu.engine.dispatch import Dispatch
from emu.paths import PathSource
from emu.timing.accounting.stalls import Cause
from emu.timing.simulation import Setup, Simulation
from sqtt.capture import Capture


@dataclass(frozen=True, kw_only=True)
class Timing:
    """How long a dispatch took, and where the time went."""

    cycles: int  # from the first wave's start to the last one's end
    dispatch_milliseconds: float
    gpu: str
    clock_mhz: int
    stalls: dict[Cause, int]
    capture: Capture | None

    @property
    def milliseconds(self) -> float:
        return self.cycles / self.clock_mhz / 1000


def time_dispatch(
    dispatch: Dispatch, source: PathSource, setup: Setup, progress: Callable[[int, int], None] | None
) -> Timing:
    simulation = Simulation(dispatch, source, setup)
    simulation.run(progress=progress)
    return Timing(
        cycles=simulation.cycles,
        dispatch_milliseconds=setup.gpu.dispatch_milliseconds(simulation.cycles),
        gpu=setup.gpu.name,
        clock_mhz=setup.gpu.clock_mhz,
        stalls=simulation.stalls(),
        capture=simulation.capture(),
    )
