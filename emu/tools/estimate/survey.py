"""How much work a launch is, and how it is spread over the workgroups, by execution without timing."""

from dataclasses import dataclass
from itertools import count
from math import gcd, inf, sqrt

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit.records import Ints
from emu.tools.estimate.problem import Problem
from emu.tools.estimate.steering import may_hide_long_groups, steering_by_workgroup

GOLDEN = (sqrt(5) - 1) / 2
_MOST_GROUPS, _ENOUGH_GROUPS = 1 << 22, 1 << 10
_EVEN = 0.02  # workgroups count as alike if their lengths vary by less than this share
_CENSUS = 2  # times what is affordable: up to that size, every workgroup is executed if they may differ
_BUDGETS = 5  # beyond it, the survey of uneven workgroups takes this many


@dataclass(frozen=True)
class Survey:
    groups: int  # of the launch
    numbers: Ints  # of those that were executed, ascending
    lengths: Ints  # their instructions
    hits: NDArray[np.float64]  # of each instruction of the program, over the whole launch
    may_miss_long_groups: bool

    @property
    def per_group(self) -> float:
        return float(self.lengths.mean())

    @property
    def instructions(self) -> float:
        return self.per_group * self.groups

    @property
    def error(self) -> float:
        """Twice the standard error of `per_group`, as a share of it."""
        return float(2 * self.lengths.std() * sqrt(1 / len(self.lengths) - 1 / self.groups) / self.per_group)

    @property
    def is_even(self) -> bool:
        return _are_alike(self.lengths)

    def work_before(self) -> NDArray[np.float64]:
        """For each of `numbers`, the instructions of the launch's earlier workgroups."""
        return np.asarray((self.lengths.cumsum() - self.lengths) * (self.groups / len(self.lengths)))


def survey(problem: Problem) -> Survey:
    """One workgroup stands for all only if the code shows that they are alike."""
    kernel, groups, walk = problem.dispatch.kernel, problem.dispatch.groups, _Walk(problem)
    walk.go_on(1)
    if problem.cost(walk.projection, groups) <= problem.budget:
        walk.go_on(groups, problem.budget)
    may_hide = False
    if len(walk.lengths) < groups and (problem.dispatch.last_block or steering_by_workgroup(kernel).branches):
        walk.go_on(_ENOUGH_GROUPS, problem.affordable if walk.projection <= problem.affordable else problem.budget)
        may_hide = may_hide_long_groups(kernel, walk.executor.hits)
        if may_hide or not _are_alike(walk.lengths):
            most = _CENSUS * problem.affordable
            walk.go_on(groups, most if walk.projection <= most else _BUDGETS * problem.budget)
    lengths, hits = walk.lengths, walk.executor.hits
    order = np.argsort(numbers := walk.executor.launch.sample[: len(lengths)])
    hits = hits * (lengths.mean() * groups / hits.sum())
    return Survey(groups, numbers[order], lengths[order], hits, may_hide and len(lengths) < groups)


class _Walk:
    """Executes workgroups from all over the grid, one at a time."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self.executor = problem, problem.executor(_scattered(problem.dispatch.groups))
        self.executor.open(1, with_paths=False)

    @property
    def lengths(self) -> Ints:
        return self.executor.machine.sample_instructions[: self.executor.finished]

    @property
    def projection(self) -> float:
        """The launch's instructions, if the longest workgroup so far is the only one of its kind."""
        lengths = self.lengths
        typical = (lengths.sum() - lengths.max()) / (len(lengths) - 1) if len(lengths) > 1 else lengths[0]
        return float(lengths.sum() + typical * (self._problem.dispatch.groups - len(lengths)))

    def go_on(self, groups: int, instructions: float = inf) -> None:
        """Until so many workgroups have ended, or so many instructions have been executed, in all."""
        executor = self.executor
        while executor.finished < min(groups, executor.launch.groups) and executor.executed <= instructions:
            executor.proceed()


def _are_alike(lengths: Ints) -> bool:
    return bool(lengths.std() < _EVEN * lengths.mean() and lengths.max() < 2 * lengths.mean())


def _scattered(groups: int) -> Ints:
    """Different workgroups, from the last on, in an order of which every beginning is spread evenly over the launch."""
    step = next(step for step in count(round(groups * GOLDEN)) if gcd(step, groups) == 1)
    return groups - 1 - np.arange(min(groups, _MOST_GROUPS)) * step % groups
