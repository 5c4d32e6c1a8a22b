"""The launch to be estimated, which is tried several times over."""

from dataclasses import dataclass, replace
from functools import cached_property

from _rdnasim.jit.records import Ints
from emu.device.state import DeviceState
from emu.engine.dispatch import Dispatch
from emu.engine.executor import Executor, Progress
from emu.engine.launch import Launch
from emu.engine.machine import Thinning
from emu.timing.chips.gpus import Gpu
from emu.timing.memory.contents import Warmth
from emu.timing.memory.warmth import warmth_of

WAVE_COST = 16  # starting and ending a wave takes the host as long as this many instructions
TOLERANCE = 0.05  # of an estimate against the full run...
AFFORDABLE = 200_000_000  # ...to keep which, a launch of up to so many instructions is timed in full if need be


@dataclass(frozen=True)
class Problem:
    launch: Launch
    device: DeviceState
    cold: bool
    budget: int
    progress: Progress | None

    @property
    def dispatch(self) -> Dispatch:
        return self.launch.dispatch

    @property
    def card(self) -> Gpu:
        return self.device.gpu

    @property
    def affordable(self) -> int:
        return max(AFFORDABLE, self.budget)

    @cached_property
    def warmth(self) -> Warmth:
        """What a sample starts with, in place of the device's tags."""
        return Warmth(0, 0) if self.cold else warmth_of(self.launch, self.card, self.device.caches)

    def cost(self, instructions: float, groups: float = 1) -> float:
        """Of timing so many workgroups, which have so many instructions in all."""
        return instructions + groups * self.dispatch.waves_per_group * WAVE_COST

    def executor(self, sample: Ints | None = None, thinning: Thinning | None = None) -> Executor:
        """For these workgroups or for all, on a fresh fork of the memory."""
        fork = self.launch.fork()
        return Executor(fork if sample is None else replace(fork, sample=sample), thinning)
