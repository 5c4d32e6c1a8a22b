"""How much work a launch is, by execution without timing."""

from dataclasses import dataclass
from itertools import count
from math import gcd, sqrt

import numpy as np
from numpy.typing import NDArray

from emu.engine.dispatch import Dispatch
from emu.engine.executor import resident_groups
from emu.tools.estimate.problem import WAVE_COST, Problem

GOLDEN = (sqrt(5) - 1) / 2
_MOST_GROUPS, _ENOUGH_GROUPS = 1 << 16, 1 << 10
_STANDARD_ERROR = 0.005  # of the mean, as a share of it, at which the survey stops
_EVEN = 0.02  # workgroups count as alike if their lengths vary by less than this share
_BUDGETS = 5  # execution is so much quicker than timing that it may take this many


@dataclass(frozen=True)
class Survey:
    per_group: float  # instructions, on average
    is_even: bool
    hits: NDArray[np.float64]  # of each instruction of the program, over the whole launch


def fits(problem: Problem, dispatch: Dispatch, budget: int) -> bool:
    """Whether the whole launch is within the budget. It runs as it would, so its workgroups may wait for each other."""
    left = budget - dispatch.groups * dispatch.waves_per_group * WAVE_COST
    if left <= 0:
        return False
    executor = problem.executor()
    executor.open(max(resident_groups(executor.launch), 1), with_paths=False)
    while not executor.proceed() and executor.executed <= left:
        pass
    return executor.executed <= left


def survey(problem: Problem, dispatch: Dispatch, budget: int) -> Survey:
    """Execute workgroups from all over the grid, until their mean length is known well or the budget is spent."""
    executor = problem.executor(_scattered(dispatch.groups))
    executor.open(1, with_paths=False)
    while not executor.proceed():
        if executor.finished >= 2 and _is_enough(
            executor.machine.sample_instructions[: executor.finished], dispatch, budget
        ):
            break
    lengths, hits = executor.machine.sample_instructions[: executor.finished], executor.hits
    mean = float(lengths.mean())
    return Survey(mean, bool(lengths.std() < _EVEN * mean), hits * (mean * dispatch.groups / hits.sum()))


def _is_enough(lengths: NDArray[np.int64], dispatch: Dispatch, budget: int) -> bool:
    # The longest is left out: where workgroups take their work from a queue, the first takes all of it.
    spent = int(lengths.sum() - lengths.max()) + len(lengths) * dispatch.waves_per_group * WAVE_COST
    error = lengths.std() * sqrt(1 / len(lengths) - 1 / dispatch.groups) / lengths.mean()
    is_wide = len(lengths) >= _ENOUGH_GROUPS or spent >= budget
    return spent >= _BUDGETS * budget or bool(is_wide and error < _STANDARD_ERROR)


def _scattered(groups: int) -> NDArray[np.int64]:
    """Different workgroups, in an order of which every beginning is spread evenly over the launch."""
    step = next(step for step in count(round(groups * GOLDEN)) if gcd(step, groups) == 1)
    return np.array([index * step % groups for index in range(min(groups, _MOST_GROUPS))], np.int64)
