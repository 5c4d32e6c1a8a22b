"""The launch to be estimated, which is tried several times over."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from emu.engine.executor import Executor
from emu.engine.launch import Launch

WAVE_COST = 16  # starting and ending a wave takes the host as long as this many instructions


@dataclass(frozen=True)
class Problem:
    launch: Launch
    cold: bool

    def executor(self, sample: NDArray[np.int64] | None = None) -> Executor:
        """For these workgroups or for all, on a fresh fork of the memory."""
        fork = self.launch.fork()
        return Executor(fork if sample is None else replace(fork, sample=sample))
