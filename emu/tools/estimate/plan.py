"""Which workgroups to time, and on how much of the card.

A round is as many workgroups as are resident at once. Whole rounds are left out of a sample, so that it starts and ends
as the launch does. If a few rounds of the whole card are too much, a few WGPs stand in for it. If they are too much
even for one WGP, the paths are thinned.
"""

from dataclasses import dataclass, replace

import numpy as np

from _rdnasim.jit.records import Ints
from emu.engine.in_time import in_time_instructions
from emu.engine.machine import Thinning
from emu.timing.chips.gpus import Gpu
from emu.timing.core.dispatcher import resident_groups
from emu.tools.estimate.problem import Problem
from emu.tools.estimate.steering import steering_by_data
from emu.tools.estimate.survey import GOLDEN, Survey

_ROUNDS = 3  # at least, besides the last, which may be partial: one to fill up, and two to measure
_SLICES = (8, 4, 2, 1)  # WGPs
_SLICE_BUDGET = 4  # a slice gets this fraction of the budget, since finding its shares takes some too
_STRETCHES = 512  # of neighbouring workgroups, in a sample from all through the launch
_WINDOW, _FEWEST_STEPS = 2048, 8192  # of a thinned path
_WORTH_SAMPLING = 0.6  # of the launch, at most


@dataclass(frozen=True)
class Plan:
    gpu: Gpu  # the card, or a slice of its first engine
    share: int  # the workgroups of the launch that fall to that
    sample: Ints
    ending: int = 0  # so many of them are the launch's last, after a gap
    thinning: Thinning | None = None


def on_whole_card(problem: Problem, found: Survey, budget: int) -> Plan | None:
    """None if three rounds are too much for the budget."""
    card, groups = problem.card, found.groups
    one_round, affordable = resident_groups(problem.dispatch, card), int(budget / problem.cost(found.per_group))
    if found.is_even:
        size = _less_whole_rounds(groups, one_round, affordable)
        return _plan(problem, found, card, size) if _ROUNDS * one_round < size < _WORTH_SAMPLING * groups else None
    # Here a round is measured in the longest workgroups, so that each has time to end among others.
    round_work = int(found.lengths.max()) * one_round
    ending = groups - int(
        found.numbers[np.argmax(found.work_before() + found.lengths > found.instructions - round_work)]
    )
    body = int((budget - problem.cost(round_work, ending)) / problem.cost(found.per_group))
    is_enough = body * found.per_group >= (_ROUNDS - 1) * round_work
    if not is_enough or body + ending > _WORTH_SAMPLING * groups:
        return None
    return Plan(card, groups, _spread(groups, body + ending, ending, 1), ending)


def on_slice(problem: Problem, found: Survey) -> Plan:
    dispatch, card, budget = problem.dispatch, problem.card, problem.budget / _SLICE_BUDGET
    for wgps in (wgps for wgps in _SLICES if wgps <= card.wgps_per_engine):
        gpu = replace(card, engines=1, wgps_per_engine=wgps)
        share, one_round = _own_count(found.groups, card, gpu), resident_groups(dispatch, gpu)
        size = _less_whole_rounds(share, one_round, int(budget / problem.cost(found.per_group)))
        if size == share or size > _ROUNDS * one_round:
            return _plan(problem, found, gpu, size)
    rounds = _ROUNDS + 1 if found.per_group * one_round < budget else _ROUNDS - 1
    plan = _plan(problem, found, gpu, _less_whole_rounds(share, one_round, rounds * one_round))
    steps = found.per_group / dispatch.waves_per_group
    kept = max(budget / (len(plan.sample) * dispatch.waves_per_group), _FEWEST_STEPS)
    if steps < 2 * kept or in_time_instructions(dispatch.kernel).any():
        return plan
    windows = int(kept // _WINDOW)
    return replace(plan, thinning=Thinning(int(steps / windows) + 1, int(kept / windows)))


def _less_whole_rounds(groups: int, one_round: int, most: int) -> int:
    return groups - -(-max(groups - most, 0) // one_round) * one_round


def _plan(problem: Problem, found: Survey, gpu: Gpu, size: int) -> Plan:
    """The first workgroups share lines as they do in the launch. Others may be unlike them, if data picks addresses."""
    card, share = problem.card, _own_count(found.groups, problem.card, gpu)
    if found.is_even and not steering_by_data(problem.dispatch.kernel).decides_an_address:
        return Plan(gpu, share, own_groups(size, card, gpu))
    ending = min(resident_groups(problem.dispatch, gpu), size // _ROUNDS)
    return Plan(gpu, share, _spread(found.groups, size, ending, found.groups / share), ending)


def _own_count(groups: int, card: Gpu, gpu: Gpu) -> int:
    """The first WGPs get any workgroups that are left over, so the launch ends when they do."""
    if gpu.wgps == card.wgps:
        return groups
    turns, left = divmod(-(-groups // card.engines), card.wgps_per_engine)
    return turns * gpu.wgps + min(left, gpu.wgps)


def own_groups(size: int, card: Gpu, gpu: Gpu) -> Ints:
    """The first workgroups that the dispatcher would give to these WGPs."""
    if gpu.wgps == card.wgps:
        return np.arange(size)
    turn, wgp = np.divmod(np.arange(size), gpu.wgps)
    return np.asarray((turn * card.wgps_per_engine + wgp) * card.engines)


def _spread(groups: int, size: int, last: int, pitch: float) -> Ints:
    """Stretches from all through the launch, and then its `last` workgroups, which decide how it ends.

    A slice of the card gets one workgroup in `pitch`.
    """
    share, length = round(groups / pitch), max(size // _STRETCHES, 1)
    stretch, place = np.divmod(np.arange(size - last), length)
    # Each stands at a different place in its part of the launch, lest they all fall in one column of the grid.
    skipped = (stretch + stretch * GOLDEN % 1) * (share - size) / (stretch[-1] + 1)
    turns = np.append(stretch * length + place + skipped.astype(np.int64), np.arange(share - last, share))
    return np.minimum((turns + turns * GOLDEN % 1 * (pitch > 1)) * pitch, groups - 1).astype(np.int64)
