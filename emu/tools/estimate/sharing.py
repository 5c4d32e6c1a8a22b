"""What is left of the shared caches and DRAM to a slice of the card.

That is more than its proportion where workgroups read the same lines. The beginning of the launch, timed on the whole
card and on the slice, shows by how much.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emu.timing.chips.gpus import Gpu, Level, Share
from emu.timing.core.dispatcher import resident_groups
from emu.timing.memory.caches import Caches, traffic
from emu.timing.memory.ports import Link
from emu.timing.memory.warmth import crowds_channels
from emu.tools.estimate.plan import Plan, own_groups
from emu.tools.estimate.problem import Problem
from emu.tools.estimate.trial import Mark, Trial

_BEGINNING = 384  # steps of each wave of the first round, whatever the budget
_LATER_ROUNDS = 2  # in which lines of the earlier ones are looked for


class Paces(NamedTuple):
    """Instructions of a resident workgroup in a cycle, early in a round but past its first burst of loads."""

    whole: float = 1.0
    slice: float = 1.0


def with_shares(problem: Problem, plan: Plan, per_group: float, dilution: float) -> tuple[Gpu, Paces]:
    """The plan's slice, with as much of each level as leaves that just as busy, and as full, as on the whole card.

    The paths are thinned to one part in `dilution`.
    """
    dispatch, card, part = problem.dispatch, problem.card, plan.share / problem.dispatch.groups
    most = _BEGINNING * min(resident_groups(dispatch, card), dispatch.groups) * dispatch.waves_per_group
    whole, reached, beginning, pace = _on_whole_card(problem, per_group, most)

    def begun(gpu: Gpu) -> Trial:
        groups = min(plan.share, resident_groups(dispatch, gpu))
        trial = Trial(problem, gpu, own_groups(groups, card, gpu))
        trial.run(beginning.instructions * groups / beginning.groups)
        return trial

    def ratios(gpu: Gpu) -> NDArray[np.float64]:
        own = _traffic(begun(gpu).caches) * part
        return np.asarray(np.divide(own, whole, out=np.ones(len(Level)), where=own * whole > 0))

    # What a cache takes in is the traffic behind it.
    behind_l2 = Level.INFINITY_CACHE if card.infinity_cache_mib else Level.DRAM
    behind = {Level.L1: Level.L1, Level.L2: behind_l2, Level.INFINITY_CACHE: Level.DRAM, Level.DRAM: Level.DRAM}
    taken_in = np.minimum(ratios(plan.gpu), 1.0).tolist()
    shares = {level: Share(capacity=taken_in[source]) for level, source in behind.items()}
    bandwidth = ratios(replace(plan.gpu, shares=shares)).tolist()
    shares = {level: share._replace(bandwidth=bandwidth[level]) for level, share in shares.items()}
    shares[Level.DRAM] = shares[Level.DRAM]._replace(reached=reached)
    paces = Paces(pace, _pace(begun(replace(plan.gpu, shares=shares))))
    # Thinned rounds touch less, so the cache that carries lines from one to the next must shrink with them.
    shares[Level.INFINITY_CACHE] = shares[Level.INFINITY_CACHE]._replace(capacity=taken_in[Level.DRAM] / dilution)
    return replace(plan.gpu, shares=shares), paces


def _pace(trial: Trial) -> float:
    end = trial.marks[-1]
    middle = [mark for mark in trial.marks if mark.instructions <= end.instructions / 2][-1]
    return (end.instructions - middle.instructions) / (end.cycle - middle.cycle) / end.groups


def _traffic(caches: Caches) -> NDArray[np.float64]:
    """Bytes through one port of each level, for each byte that the waves ask of the nearest."""
    return np.asarray(traffic(caches) / max(caches.ports["moved"][: Link.L1].sum(), 1))


def _on_whole_card(problem: Problem, per_group: float, most: float) -> tuple[NDArray[np.float64], float, Mark, float]:
    """The first round's traffic, what part of that for DRAM remains in the average round, how far it was timed, and the
    best pace of a round.

    A later round finds an earlier one's lines in the Infinity Cache, if all that was read since then fits there too.
    """
    dispatch, card = problem.dispatch, problem.card
    if not crowds_channels(problem.launch):  # with any shares, lines are spread evenly over the channels
        card = replace(card, shares={Level.DRAM: Share()})
    one_round, by_round, trials, tags = resident_groups(dispatch, card), [], [], None
    room = card.cache_bytes(Level.INFINITY_CACHE)
    for first in range(0, dispatch.groups, one_round)[: 1 + _LATER_ROUNDS]:
        trial = Trial(problem, card, np.arange(first, min(first + one_round, dispatch.groups)))
        if tags is not None:
            trial.caches.infinity_cache[...] = tags
        dram, groups = trial.caches.ports[Link.DRAM]["moved"], trial.simulation.groups
        # Waves load ahead of their work, so it is the second half that shows how much a whole round reads.
        (early, early_bytes), (late, late_bytes) = (
            (trial.run(part * most * groups / min(one_round, dispatch.groups)).instructions, dram.sum())
            for part in (0.5, 1)
        )
        room -= late_bytes + (late_bytes - early_bytes) / max(late - early, 1) * (per_group * groups - late)
        by_round.append(_traffic(trial.caches))
        trials.append((trial.marks[-1], _pace(trial)))
        tags = trial.caches.infinity_cache
        if late_bytes == 0 or room < 0:
            break
    rounds, (at_first, later) = max(dispatch.groups / one_round, 1), (by_round[end][Level.DRAM] for end in (0, -1))
    reached = (1 + (rounds - 1) * min(later / at_first, 1)) / rounds if at_first else 1.0
    # A round of few workgroups says nothing of a crowded card.
    return by_round[0], reached, trials[0][0], max(pace for end, pace in trials if end.groups == trials[0][0].groups)
