"""How warm the caches are for a launch whose own tags will not say: one that stands alone, or one that is sampled.

If the same launch has just run, then between two touches of a line all its other lines were touched. So what a cache
still holds follows from the launch's footprint, which a short look at a few workgroups gives.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from _rdnasim.jit.records import Ints
from emu.engine.executor import Executor, resident_groups
from emu.engine.launch import Launch
from emu.errors import GuestFault
from emu.paths import ADDRESS_BITS, LINE_BYTES, address_in
from emu.timing.chips.gpus import Gpu, Level
from emu.timing.memory.contents import Contents, Warmth
from emu.timing.memory.placement import PHASES, eighth_of
from emu.timing.memory.tags import share_kept

_GROUPS = 16
_INSTRUCTIONS, _LINES = 1 << 20, 1 << 18  # after either, the look ends
_CROWDED = 1 / 3  # of the lines, on an eighth of the channels
_SCRATCH = -1  # the owner of lines that lie in no buffer
_LEVELS = (Level.L2, Level.INFINITY_CACHE)


class _Look(NamedTuple):
    lines: Ints  # distinct
    is_late: NDArray[np.bool_]  # whether each turned up only in the second half of the workgroups, or of the time
    scale: float  # how many more such halves the launch has; infinite if the workgroups did not end


def warmth_of(launch: Launch, gpu: Gpu, contents: Contents | None = None) -> Warmth:
    """After the same launch; and with a device's `contents`, no more than those hold of the launch's lines."""
    nearest = Level.L2 if gpu.family[0].l2_outlasts_launch else Level.INFINITY_CACHE
    everything = sum(each.size for each in launch.space) + _scratch_bytes(launch)
    if contents is None and everything <= gpu.cache_bytes(nearest):
        return Warmth()
    look = _look_at(launch)
    kept = map(share_kept, _footprints(launch, look), (gpu.cache_bytes(level) for level in _LEVELS))
    return Warmth(*map(min, kept, contents.shares_held(look.lines) if contents else Warmth()))


def crowds_channels(launch: Launch) -> bool:
    """Whether a stride keeps it to a few of the channels for good.

    Waves that walk along rows a power of two apart also begin on the same few, but drift apart as they queue there.
    """
    look = _look_at_groups(launch, min(launch.groups, _GROUPS))
    lines = look.lines if look.scale < np.inf else _look_at_groups(launch, 1).lines
    return bool(np.bincount(eighth_of(lines), minlength=1).max() > _CROWDED * len(lines))


def _look_at(launch: Launch) -> _Look:
    look = _look_at_groups(launch, min(launch.groups, _GROUPS))
    if look.scale == np.inf and launch.groups > 1 and not look.is_late.any():
        return _look_at_groups(launch, 1)  # which gets further, and may yet leave its first lines
    return look


def _look_at_groups(launch: Launch, count: int) -> _Look:
    # The middle of the launch, since its edges are often unlike the rest; and neighbours, since those share lines.
    sample = np.arange(count) + (launch.groups - count) // 2
    executor, turns = Executor(replace(launch.fork(), sample=sample)), []
    paths = executor.open(count, in_time=False)
    with suppress(GuestFault, InputError):  # the launch itself will meet it, or else these waited for the others
        executor.start_groups()
        while True:
            slots, waves, places = np.nonzero(paths.lines)
            turns.append((address_in(paths.lines[slots, waves, places]) // LINE_BYTES, slots))
            seen = sum(len(lines) for lines, _ in turns)
            if executor.finished == count or executor.executed > _INSTRUCTIONS or seen > _LINES:
                break
            paths.lines.fill(0)
            paths.taken[...] = paths.written
            for slot in range(count):
                executor.refill(slot)
    lines, slots = np.concatenate([np.zeros((2, 0), np.int64), *turns], axis=1)
    if executor.finished == count:
        early, scale = lines[slots < (count + 1) // 2], (launch.groups - count) / max(count // 2, 1)
    else:
        early, scale = lines[: len(lines) // 2], np.inf
    distinct = np.unique(lines)
    return _Look(distinct, ~np.isin(distinct, early), scale)


def _footprints(launch: Launch, look: _Look) -> NDArray[np.float64]:
    """The bytes that it needs of L2, and of the Infinity Cache, where a stride may leave it only some of the sets.

    A buffer's part grows as it did late in the look, up to the buffer's size.
    """
    starts, sizes = np.array(sorted((each.address % (1 << ADDRESS_BITS), each.size) for each in launch.space)).T
    owners = np.searchsorted(starts // LINE_BYTES, look.lines, side="right") - 1
    owners[look.lines * LINE_BYTES >= (starts + sizes)[owners]] = _SCRATCH
    totals, untouched = np.zeros(2), launch.dispatch.buffer_bytes
    for owner in np.unique(owners).tolist():
        own, size = owners == owner, _scratch_bytes(launch) if owner == _SCRATCH else int(sizes[owner])
        seen, late = np.count_nonzero(own), np.count_nonzero(look.is_late[own])
        crowding = PHASES / len(np.unique(look.lines[own] % PHASES)) if seen >= PHASES else 1
        totals += np.minimum(np.array([1, crowding]) * (seen + (late * look.scale if late else 0)) * LINE_BYTES, size)
        untouched -= size
    # Workgroups that were cut short may have yet to reach some arguments, such as their output.
    return totals + (max(untouched, 0) if look.scale == np.inf and look.is_late.any() else 0)


def _scratch_bytes(launch: Launch) -> int:
    dispatch = launch.dispatch
    lanes = resident_groups(launch) * dispatch.waves_per_group * dispatch.kernel.descriptor.wave_size
    return dispatch.scratch_bytes * lanes
