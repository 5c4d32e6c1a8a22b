"""A launch whose workgroups wait for each other. No sample of them would run, so it is timed from its start."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emu.engine.executor import resident_groups as fitting_groups
from emu.timing.core.dispatcher import resident_groups
from emu.tools.estimate.problem import Problem
from emu.tools.estimate.steering import waiting_loops
from emu.tools.estimate.trial import Mark, Outcome, Trial, in_full

_HEAD_START = 10  # instructions without timing, for each that is timed
_MARGIN = 0.15  # of the time; guessed


def in_order(problem: Problem) -> Outcome:
    """Each step doubles what has been timed, until the launch ends or is seen to be too big."""
    trial, groups, most = Trial(problem, problem.card), problem.dispatch.groups, problem.budget
    is_work, rehearse = ~waiting_loops(problem.dispatch.kernel), _rehearsal(problem)
    simulation, one_round = trial.simulation, resident_groups(problem.dispatch, problem.card)

    def run_to(instructions: float) -> tuple[Mark, int, int]:
        end = trial.run(instructions, expected=problem.affordable)
        return end, int(simulation.progress.groups_ended), int(trial.executor.hits[is_work].sum())

    while True:
        (then, ended_then, work_then), (now, ended, work) = run_to(most / 2), run_to(most)
        if simulation.finished:
            return in_full(trial)
        left = 0.0  # how many more such stretches it takes
        if ended - ended_then >= one_round:
            left = (groups - ended) / (ended - ended_then)
        elif work > work_then and (hits := rehearse(_HEAD_START * most)) is not None:
            left = (hits[is_work].sum() - work) / (work - work_then)
        instructions = now.instructions + left * (now.instructions - then.instructions)
        if instructions > problem.affordable and left > 1:
            break
        most *= 2
    cycles, hits = now.cycle + left * (now.cycle - then.cycle), trial.executor.hits
    doubt = (
        f"its workgroups wait for each other, so only its first {now.cycle / cycles:.1%} was timed, and the rest is "
        f"taken to go on alike; a budget of {1.5 * instructions:,.0f} times it all"
    )
    low, high = cycles / (1 + _MARGIN), cycles * (1 + _MARGIN)
    return Outcome(simulation, cycles, low, high, hits * (instructions / hits.sum()), instructions, (doubt,))


def _rehearsal(problem: Problem) -> Callable[[int], NDArray[Any] | None]:
    """Goes on with a run without timing, up to so many instructions. Once that has ended, it gives the hits."""
    executor = problem.executor()
    executor.open(max(fitting_groups(executor.launch), 1), with_paths=False)

    def rehearse(most: int) -> NDArray[np.int64] | None:
        while executor.finished < executor.launch.groups:
            if executor.executed > most:
                return None
            executor.proceed()
        return executor.hits

    return rehearse
