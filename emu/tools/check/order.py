"""What is certain to come before what.

Within a workgroup, order is kept as vector clocks: a wave numbers its memory operations in each queue, and knows how
many of every other wave's are done. A barrier or a flag passes on only what the wave has waited for.

A launch has too many waves for that, so between workgroups there is one clock, the count of all global operations.
A write *publishes*, at its own time, every operation that its wave knows to be done. A wave that reads it past the
caches moves its *horizon* to that time, and all that was published by then comes before. This orders a little more
than the card does, and never less.
"""

from typing import Any

from _rdnasim.jit import jit
from emu.tools.check.plans import AT_ONCE, IN_LDS, LOADS, QUEUES, STORES, Access
from emu.tools.check.shadow import ARRIVALS, L0_CLEAN, L1_CLEAN, MAX_WAVES, ORDERED, RELEASES

_CAPACITY = 63  # a full counter holds back the next issue, so anything older is done


@jit
def start_group(watches: Any) -> None:
    """All that the slot's earlier workgroups did in LDS comes first, so their touches need no clearing."""
    for number in range(len(watches)):
        watch = watches[number]
        watch.signals = watch.waits = watch.passed = watch.has_news = watch.foreign_horizon = 0
        watch.earlier_lds = watch.issued[IN_LDS]
        watch.synchronised_at = watch.flag_pc = -1
        for queue in range(QUEUES):
            watch.done[queue] = watch.issued_at[0, queue] = watch.issued[queue]
            watch.unpublished[queue] = watch.awaited_horizon[queue] = 0
        for level in range(len(watch.horizons)):
            watch.horizons[level], watch.invalidated_at[level] = 0, -1
        for other in range(len(watches)):
            watch.seen[IN_LDS, other] = watches[other].issued[IN_LDS]


@jit
def count(plan: Any, watch: Any, pc: int, time: int, shares_l0: bool) -> None:
    """Follow a memory operation, a wait, an invalidate or a barrier."""
    for queue in range(QUEUES):
        watch.issued[queue] += plan.queues >> queue & 1
        watch.done[queue] = max(watch.done[queue], watch.issued[queue] - min(plan.limits[queue], _CAPACITY))
        if watch.awaited_horizon[queue] and watch.done[queue] >= watch.awaited[queue]:
            watch.horizons[ORDERED] = max(watch.horizons[ORDERED], watch.awaited_horizon[queue])
            watch.awaited_horizon[queue] = 0
    if plan.access >= Access.WRITE:
        _release(plan, watch, shares_l0)
    if plan.invalidates_l1:
        watch.horizons[L1_CLEAN], watch.invalidated_at[L1_CLEAN] = watch.horizons[ORDERED], time
    if plan.invalidates_l0:
        watch.horizons[L0_CLEAN], watch.invalidated_at[L0_CLEAN] = watch.horizons[ORDERED], time
        for other in range(MAX_WAVES):
            watch.fresh[LOADS, other], watch.fresh[STORES, other] = watch.seen[LOADS, other], watch.seen[STORES, other]
    watch.waits += plan.waits
    if plan.signals:
        watch.signals += 1
        at = watch.signals % ARRIVALS
        watch.barrier_at[at] = watch.synchronised_at = pc
        for queue in range(QUEUES):
            watch.issued_at[at, queue] = watch.issued[queue]
            watch.done_at[at, queue] = _settled(watch, queue, shares_l0)
        for level in range(len(watch.horizons)):
            watch.horizons_at[at, level] = watch.horizons[level]


@jit
def _settled(watch: Any, queue: int, shares_l0: bool) -> int:
    """In CU mode one cache keeps a workgroup's global operations in order, so they need no wait."""
    return int(watch.issued[queue] if shares_l0 and queue != IN_LDS else watch.done[queue])


@jit
def pass_barrier(watches: Any, watch: Any, shares_l0: bool) -> None:
    """A wave that did not signal it has ended."""
    watch.passed, watch.has_news = watch.waits, 1
    at = watch.passed % ARRIVALS
    for number in range(len(watches)):
        other = watches[number]
        has_signalled = other.signals >= watch.passed
        watch.foreign_horizon = max(watch.foreign_horizon, other.foreign_horizon)
        for queue in range(QUEUES):
            done = other.done_at[at, queue] if has_signalled else other.issued[queue]
            watch.seen[queue, number] = max(watch.seen[queue, number], done)
        for level in range(L0_CLEAN + shares_l0):
            horizon = other.horizons_at[at, level] if has_signalled else other.horizons[level]
            watch.horizons[level] = max(watch.horizons[level], horizon)


@jit
def _release(plan: Any, watch: Any, shares_l0: bool) -> None:
    """Any write may be a flag. A flat one is in two queues."""
    for own in range(QUEUES):
        if plan.queues >> own & 1:
            at, watch.writes = watch.writes % RELEASES, watch.writes + 1
            watch.write_ids[at] = watch.issued[own] * QUEUES + own
            for queue in range(QUEUES):
                watch.released[at, queue] = _settled(watch, queue, shares_l0)


@jit
def acquire_from_wave(watches: Any, watch: Any, writer: Any, own: int, shares_l0: bool) -> None:
    """It has read a flag that another wave of its workgroup wrote, with the operation `writer` of its queue `own`."""
    other, watch.has_news = watches[writer.wave], 1
    released = other.released[other.writes % RELEASES]  # failing the very write, the earliest that is known
    for at in range(RELEASES):
        if other.write_ids[at] == writer.number * QUEUES + own:
            released = other.released[at]
    watch.foreign_horizon = max(watch.foreign_horizon, other.foreign_horizon)
    for queue in range(QUEUES):
        for third in range(len(watches)):
            watch.seen[queue, third] = max(watch.seen[queue, third], other.seen[queue, third])
        watch.seen[queue, writer.wave] = max(watch.seen[queue, writer.wave], released[queue])
    for level in range(L0_CLEAN + shares_l0):
        watch.horizons[level] = max(watch.horizons[level], other.horizons[level])


@jit
def acquire_horizon(watch: Any, queue: int, time: int) -> None:
    """It has read a flag in global memory, which counts once the wave has waited for the read."""
    if queue == AT_ONCE:
        watch.horizons[ORDERED] = max(watch.horizons[ORDERED], time)
    elif time > watch.horizons[ORDERED]:
        if not watch.awaited_horizon[queue]:
            watch.awaited[queue] = watch.issued[queue]
        watch.awaited_horizon[queue] = max(watch.awaited_horizon[queue], time)


@jit
def barrier_reached_early(watch: Any, other: Any, queue: int, number: int) -> int:
    """The last barrier that `watch` passed, if `other` reached it with this operation under way; or else -1."""
    at = watch.passed % ARRIVALS
    was_under_way = 0 < watch.passed <= other.signals and number <= other.issued_at[at, queue]
    return int(other.barrier_at[at]) if was_under_way else -1


@jit
def is_since_barrier(watch: Any, queue: int, number: int) -> bool:
    return bool(number > watch.issued_at[watch.signals % ARRIVALS, queue])
