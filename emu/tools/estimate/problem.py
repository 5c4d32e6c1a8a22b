"""The launch to be estimated, which is tried several times over."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from emu.device.state import DeviceState
from emu.engine.executor import Executor
from emu.engine.launch import Launch
from emu.timing.memory.contents import Warmth
from emu.timing.memory.warmth import warmth_of

WAVE_COST = 16  # starting and ending a wave takes the host as long as this many instructions


@dataclass(frozen=True)
class Problem:
    launch: Launch
    device: DeviceState
    cold: bool

    @cached_property
    def warmth(self) -> Warmth:
        """What a sample starts with, in place of the device's tags."""
        return Warmth(0, 0) if self.cold else warmth_of(self.launch, self.device.gpu, self.device.caches)

    def executor(self, sample: NDArray[np.int64] | None = None) -> Executor:
        """For these workgroups or for all, on a fresh fork of the memory."""
        fork = self.launch.fork()
        return Executor(fork if sample is None else replace(fork, sample=sample))
