"""The main loop. A WGP's four SIMDs go in step; WGPs take turns, a quantum each. Idle cycles are skipped."""

from _rdnasim.jit import entry, fewer_in_python, jit
from _rdnasim.jit.records import Array, Record
from emu.timing.constants import NEVER, SIMDS_PER_WGP
from emu.timing.core.arbiter import step_simd
from emu.timing.core.dispatcher import Dispatcher, launch_groups
from emu.timing.core.sending import step_memory_path
from emu.timing.feeding import feed_starved
from emu.timing.memory.ports import QUANTUM
from emu.timing.model import Model, needs_flush

_STEPS_PER_CALL = 1 << 20


class Clock(Record):
    """Every WGP has come to `now`, and those before `wgp` to `horizon`."""

    now: int
    horizon: int
    wgp: int
    until: int
    pause: int  # the loop also returns after the quantum that passes this
    next_launch: int
    ended_before: int  # waves that had ended by `now`


@entry
def advance(m: Model, d: Dispatcher, clocks: Array[Clock]) -> int:
    """Go on up to the clock's `until`, or until Python is needed, or for a while. Returns 0 once nothing is left."""
    clock, progress, steps_left = clocks[0], m.progress[0], fewer_in_python(_STEPS_PER_CALL)
    progress.requests = 0
    feed_starved(m)
    while steps_left > 0 and not _needs_python(m):
        if clock.wgp == len(m.wgps):
            if clock.now >= clock.pause:
                return 0
            clock.horizon = min(clock.now + QUANTUM, clock.until)
            clock.next_launch = launch_groups(m, d, clock.now, clock.horizon)
            feed_starved(m)
            if _needs_python(m):
                break
            clock.wgp, clock.ended_before = 0, progress.waves_ended
        while clock.wgp < len(m.wgps):
            while m.wgps[clock.wgp].next < clock.horizon:
                steps_left -= _run_wgp(m, clock.wgp, clock.horizon)
                feed_starved(m)
                if _needs_python(m) or steps_left <= 0:
                    return 1
            clock.wgp += 1
        soonest = clock.next_launch if progress.waves_ended == clock.ended_before else clock.horizon
        for wgp in m.wgps:
            soonest = min(soonest, wgp.next)
        if soonest == NEVER:
            return 0
        clock.now = min(max(soonest, clock.horizon), clock.until)
        steps_left -= 1
    return 1


@jit
def _needs_python(m: Model) -> bool:
    return m.progress[0].requests != 0 or needs_flush(m)


@jit
def _run_wgp(m: Model, index: int, horizon: int) -> int:
    wgp, first = m.wgps[index], index * SIMDS_PER_WGP
    now, steps = wgp.next, 0
    while now < horizon and not m.progress[0].starved and not needs_flush(m):
        for simd in range(first, first + SIMDS_PER_WGP):
            if m.simds[simd].contest.next <= now:
                step_simd(m, m.simds[simd], now)
                steps += 1
        wgp.now, soonest = now, NEVER
        for cu in range(2 * index, 2 * index + 2):
            if m.cus[cu].path.next <= now:
                step_memory_path(m, cu, now)
            soonest = min(soonest, m.cus[cu].path.next)
        for simd in range(first, first + SIMDS_PER_WGP):
            soonest = min(soonest, m.simds[simd].contest.next)
        now = soonest
    wgp.next = now
    return steps
