"""The launch to be estimated, which is tried several times over."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from emu.device.arguments import Value
from emu.engine.executor import Executor
from emu.engine.launch import Launch, Shape
from emu.tools.copies import copy_arguments
from isa import Kernel

WAVE_COST = 16  # starting and ending a wave takes the host as long as this many instructions


@dataclass(frozen=True)
class Problem:
    kernel: Kernel
    arguments: Sequence[Value]
    grid: Shape
    block: Shape | None
    lds_bytes: int
    cold: bool
    max_instructions: int | None

    def executor(self, sample: NDArray[np.int64] | None = None) -> Executor:
        """For these workgroups or for all, on fresh copies of the arrays."""
        launch = Launch(self.kernel, copy_arguments(self.arguments), self.grid, self.block, self.lds_bytes)
        if sample is not None:
            launch.sample = sample
        return Executor(launch, self.max_instructions)
