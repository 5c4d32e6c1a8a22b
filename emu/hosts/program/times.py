"""The modelled time of a program's launches, for as little modelling as will do."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from emu.device import hsa
from emu.device.state import DeviceState
from emu.engine.launch import Launch
from emu.errors import GuestFault

_MODELLED = 2  # times that the same launch is modelled: the second finds the caches as all later ones will
_REMEMBERED = 4096  # sets of arguments, for one kernel and grid


class Time(NamedTuple):
    nanoseconds: float
    how: str  # "in full", "estimated" or "repeated"


@dataclass
class History:
    """What is known of one kernel on one grid."""

    launches: int = 0
    instructions: int = 0  # of the latest
    bound: str | None = None
    is_small: bool | None = None
    times: dict[Hashable, list[float]] = field(default_factory=dict)  # by the arguments' bytes

    def time_of(self, device: DeviceState, launch: Launch, budget: int, *, cold: bool, must: bool) -> Time | None:
        """None for a launch that is small enough to be run with timing, unless an answer `must` be had."""
        from emu.tools.estimate import estimate_launch

        key = hsa.argument_bytes(launch), cold
        if len(earlier := self.times.get(key, [])) >= (1 if cold else _MODELLED):
            return Time(earlier[-1], "repeated")
        if self.is_small and not must:
            return None
        try:
            estimate = estimate_launch(device, launch, cold, budget)
        except GuestFault:
            if must:
                raise
            return None  # a real run will fault too, or else the kernel waits for something that a fork lacks
        self.bound, self.is_small = estimate.bound, estimate.timed_instructions == estimate.instructions
        if self.is_small and not must:
            return None
        return self.remember(key, estimate.dispatch_milliseconds, "in full" if self.is_small else "estimated")

    def remember(self, key: Hashable, milliseconds: float, how: str) -> Time:
        if len(self.times) > _REMEMBERED:
            self.times.clear()
        self.times.setdefault(key, []).append(milliseconds * 1e6)
        return Time(milliseconds * 1e6, how)
