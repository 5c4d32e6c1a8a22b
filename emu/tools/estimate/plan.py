"""Which workgroups to time, and on how much of the card.

A round is as many workgroups as are resident at once. Whole rounds are left out of a sample, so that it starts and ends
as the launch does. If a few rounds of the whole card are too much, a few WGPs stand in for it.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from emu.engine.dispatch import Dispatch
from emu.timing.chips.gpus import Gpu
from emu.timing.core.dispatcher import resident_groups
from emu.tools.estimate.problem import WAVE_COST
from emu.tools.estimate.survey import GOLDEN, Survey

_ROUNDS = 3  # at least, besides the last, which may be partial: one to fill up, and two to measure
_SLICES = (8, 4, 2, 1)  # WGPs
_STRETCHES = 512  # of neighbouring workgroups, in a sample of uneven ones


@dataclass(frozen=True)
class Plan:
    gpu: Gpu  # the card, or a slice of its first engine
    share: int  # the workgroups of the launch that fall to that
    sample: NDArray[np.int64]


def make_plan(dispatch: Dispatch, card: Gpu, found: Survey, budget: int) -> Plan:
    affordable = int(budget / (found.per_group + WAVE_COST * dispatch.waves_per_group))
    slices = [replace(card, engines=1, wgps_per_engine=wgps) for wgps in _SLICES if wgps <= card.wgps_per_engine]
    for gpu in (card, *slices):
        share, one_round = own_count(dispatch.groups, card, gpu), resident_groups(dispatch, gpu)
        size = share - -(-max(share - affordable, 0) // one_round) * one_round
        if size == share or size > _ROUNDS * one_round:
            break
    else:
        size = max(size, min(share, (share - 1) % one_round + 1 + one_round))
    if found.is_even:
        return Plan(gpu, share, own_groups(size, card, gpu))
    return Plan(gpu, share, _spread(dispatch.groups, size, min(one_round, size // _ROUNDS), dispatch.groups / share))


def own_count(groups: int, card: Gpu, gpu: Gpu) -> int:
    """The first WGPs get any workgroups that are left over, so the launch ends when they do."""
    if gpu.wgps == card.wgps:
        return groups
    turns, left = divmod(-(-groups // card.engines), card.wgps_per_engine)
    return turns * gpu.wgps + min(left, gpu.wgps)


def own_groups(size: int, card: Gpu, gpu: Gpu) -> NDArray[np.int64]:
    """The first workgroups that the dispatcher would give to these WGPs. They share lines as they would there."""
    if gpu.wgps == card.wgps:
        return np.arange(size)
    turn, wgp = np.divmod(np.arange(size), gpu.wgps)
    return np.asarray((turn * card.wgps_per_engine + wgp) * card.engines)


def _spread(groups: int, size: int, last: int, pitch: float) -> NDArray[np.int64]:
    """Stretches from all through the launch, and then its `last` workgroups, which decide how it ends.

    A slice of the card gets one workgroup in `pitch`.
    """
    share, length = round(groups / pitch), max(size // _STRETCHES, 1)
    stretch, place = np.divmod(np.arange(size - last), length)
    # Each stands at a different place in its part of the launch, lest they all fall in one column of the grid.
    skipped = (stretch + stretch * GOLDEN % 1) * (share - size) / (stretch[-1] + 1)
    turns = np.append(stretch * length + place + skipped.astype(np.int64), np.arange(share - last, share))
    return np.minimum((turns + turns * GOLDEN % 1 * (pitch > 1)) * pitch, groups - 1).astype(np.int64)
