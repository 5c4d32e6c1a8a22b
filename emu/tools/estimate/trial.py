"""Timing a sample of workgroups, and noting its progress on the way."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emu.timing.chips.gpus import Gpu
from emu.timing.core.dispatcher import resident_groups
from emu.timing.memory.caches import Caches
from emu.timing.memory.ports import QUANTUM
from emu.timing.simulation import Setup, Simulation
from emu.tools.estimate.problem import Problem

_MARKS = 100  # a mark follows the one before by this fraction of the time so far


class Mark(NamedTuple):
    cycle: int
    groups: int  # started
    instructions: int  # issued


class Trial:
    def __init__(self, problem: Problem, gpu: Gpu, sample: NDArray[np.int64]) -> None:
        executor, setup = (
            problem.executor(sample),
            Setup(gpu=gpu, caches=problem.warmth, cold=problem.cold, groups=len(sample)),
        )
        self.simulation = Simulation(executor.launch.dispatch, executor, setup)
        self.caches: Caches = self.simulation.model.hierarchy.caches
        self._marks = [Mark(0, 0, 0)]

    def run(self, most: float, report: Callable[[int], None] | None = None) -> Mark:
        """Up to the sample's end, or until `most` instructions have issued."""
        simulation, marks = self.simulation, self._marks
        while not simulation.finished and marks[-1].instructions < most:
            until = marks[-1].cycle + QUANTUM * (marks[-1].cycle // (QUANTUM * _MARKS) + 2)
            simulation.run(until)
            issued, cycle = simulation.instructions, simulation.cycles if simulation.finished else until
            marks.append(Mark(cycle, int(simulation.progress.groups_started), issued))
            if report:
                report(issued)
        return marks[-1]

    def steady_rate(self) -> float:
        """Instructions a cycle, after the first round and before the end: over whole rounds, if there are any."""
        simulation, marks, last = self.simulation, self._marks, self._marks[-1]
        one_round = resident_groups(simulation.dispatch, simulation.setup.gpu)
        if simulation.finished and simulation.groups > one_round:
            last = next(mark for mark in marks if mark.groups == simulation.groups)
        started = last.groups - (last.groups - one_round - 1) // one_round * one_round
        first = next((mark for mark in marks if mark.groups >= started), last)
        if first.instructions > last.instructions * 0.75:
            first = [mark for mark in marks if mark.instructions <= last.instructions / 4][-1]
        return (last.instructions - first.instructions) / (last.cycle - first.cycle)
