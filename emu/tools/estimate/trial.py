"""Timing a launch or a sample of its workgroups, and noting its progress on the way."""

from math import inf
from typing import Any, NamedTuple

from numpy.typing import NDArray

from _rdnasim.jit.records import Ints
from emu.engine.machine import Thinning
from emu.timing.chips.gpus import Gpu
from emu.timing.memory.caches import Caches
from emu.timing.simulation import Setup, Simulation
from emu.tools.estimate.problem import Problem

_MARKS = 100  # a mark follows the one before by this fraction of the time so far


class Mark(NamedTuple):
    cycle: int
    groups: int  # started
    instructions: int  # issued


class Trial:
    def __init__(
        self, problem: Problem, gpu: Gpu, sample: Ints | None = None, thinning: Thinning | None = None
    ) -> None:
        """With no sample, it is what `run` would do."""
        self._problem, self.executor, held = problem, problem.executor(sample, thinning), problem.device.caches
        caches = held.copy() if held and sample is None and not problem.cold else problem.warmth
        setup = Setup(
            gpu=gpu,
            caches=caches,
            cold=problem.cold,
            first_cycle=problem.device.cycle,
            groups=self.executor.launch.groups,
        )
        self.simulation = Simulation(problem.dispatch, self.executor, setup)
        self.caches: Caches = self.simulation.model.hierarchy.caches
        self.marks = [Mark(0, 0, 0)]

    def run(self, most: float = inf, *, expected: float | None = None) -> Mark:
        """Up to the end, or until `most` instructions have issued. With the `expected` count, it shows its progress."""
        simulation, marks, progress = self.simulation, self.marks, self._problem.progress
        while not simulation.finished and marks[-1].instructions < most:
            cycle = simulation.run_past(marks[-1].cycle + marks[-1].cycle // _MARKS + 1)
            issued = simulation.instructions
            marks.append(Mark(cycle, int(simulation.progress.groups_started), issued))
            if progress and expected:
                progress(int(simulation.dispatch.groups * min(issued / expected, 1)), issued)
        return marks[-1]


class Outcome(NamedTuple):
    """What a trial says of the whole launch."""

    simulation: Simulation
    cycles: float
    low: float
    high: float
    hits: NDArray[Any]  # of each instruction, over the launch
    owed: float  # the instructions that fall to the WGPs that were timed
    doubts: tuple[str, ...] = ()
    steady: float = inf  # the cycles that the launch would take at the rate of the trial's middle

    @property
    def spread(self) -> float:
        return max(self.high / self.cycles - 1, 1 - self.low / self.cycles)


def in_full(trial: Trial, expected: float | None = None) -> Outcome:
    cycles, executor = trial.run(expected=expected).cycle, trial.executor
    return Outcome(trial.simulation, cycles, cycles, cycles, executor.hits, executor.executed)
