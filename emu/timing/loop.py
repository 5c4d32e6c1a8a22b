"""The main loop. A WGP's four SIMDs go in step; WGPs take turns, a quantum each. Idle cycles are skipped."""

from _rdnasim.jit import entry, fewer_in_python, jit, never_indexes_from_the_end, trailing_zeros
from _rdnasim.jit.records import Array, Record
from emu.timing.constants import NEVER, SIMDS_PER_WGP
from emu.timing.core.arbiter import step_simd
from emu.timing.core.dispatcher import Dispatcher, launch_groups
from emu.timing.core.sending import step_memory_path
from emu.timing.core.settling import settle
from emu.timing.feeding import feed_starved
from emu.timing.memory.ports import QUANTUM
from emu.timing.model import Model, needs_flush
from emu.timing.prefetching import prefetch_turn
from emu.timing.workers import await_earlier_turns, await_worker, move_to

_STEPS_PER_CALL, _STEPS_PER_CALL_IN_A_CREW = 1 << 20, 1 << 15


class Clock(Record):
    """Every WGP has come to `now`. In the present round of turns, each goes on to `horizon`."""

    now: int
    horizon: int
    until: int
    pause: int  # the loop also returns after the quantum that passes this
    next_launch: int
    ended_before: int  # waves that had ended by `now`
    workers: int  # in this round
    wanted_workers: int  # from the next round on
    is_over: bool  # worker 0 has finished, or some worker has failed


@entry
@never_indexes_from_the_end
def advance(m: Model, d: Dispatcher, clocks: Array[Clock]) -> int:
    """Go on up to the clock's `until`, or until Python is needed, or for a while. Returns 0 once nothing is left."""
    clock, worker = clocks[0], m.crew.own[0]
    steps_left = fewer_in_python(_STEPS_PER_CALL if clock.wanted_workers == 1 else _STEPS_PER_CALL_IN_A_CREW)
    worker.requests = 0
    feed_starved(m)
    while steps_left > 0 and not _needs_python(m):
        if worker.wgp >= len(m.wgps):
            if worker.number:
                await_worker(m.crew, 0, _turn_of(m, -1))
            if clock.is_over or (clock.workers <= worker.number if worker.number else clock.now >= clock.pause):
                return 0
            if worker.number == 0 and not _open_round(m, d, clock):
                break
            _go_to_wgp(m, worker.number)
        while worker.wgp < len(m.wgps):
            if m.wgps[worker.wgp].next < clock.horizon:
                prefetch_turn(m, worker.wgp, clock.workers, clock.horizon)
            while m.wgps[worker.wgp].next < clock.horizon:
                steps_left -= _run_wgp(m, worker.wgp, clock.horizon)
                feed_starved(m)
                if _needs_python(m) or steps_left <= 0:
                    return 1
            _go_to_wgp(m, worker.wgp + clock.workers)
        if worker.number == 0 and not _close_round(m, clock):
            return 0
        steps_left -= 1
    return 1


@jit
def _turn_of(m: Model, wgp: int) -> int:
    """In the worker's round. WGP -1 stands for what comes before them all."""
    return m.crew.own[0].rounds * (len(m.wgps) + 1) + 1 + wgp


@jit
def _go_to_wgp(m: Model, wgp: int) -> None:
    """Past the last, the worker's round is over."""
    worker = m.crew.own[0]
    worker.wgp = wgp
    if wgp >= len(m.wgps):
        worker.rounds, wgp = worker.rounds + 1, worker.number if worker.number else -1
    move_to(m.crew, _turn_of(m, wgp))


@jit
def _open_round(m: Model, d: Dispatcher, clock: Clock) -> bool:
    """False if Python is needed first."""
    clock.horizon, clock.workers = min(clock.now + QUANTUM, clock.until), clock.wanted_workers
    clock.next_launch = launch_groups(m, d, clock.now, clock.horizon)
    feed_starved(m)
    clock.ended_before = m.progress[0].waves_ended
    return not _needs_python(m)


@jit
def _close_round(m: Model, clock: Clock) -> bool:
    """False if nothing is left to happen."""
    await_earlier_turns(m.crew)
    soonest = clock.next_launch if m.progress[0].waves_ended == clock.ended_before else clock.horizon
    for wgp in m.wgps:
        soonest = min(soonest, wgp.next)
    if soonest != NEVER:
        clock.now = min(max(soonest, clock.horizon), clock.until)
    return soonest != NEVER


@jit
def _needs_python(m: Model) -> bool:
    return m.crew.own[0].requests != 0 or needs_flush(m)


@jit
def _run_wgp(m: Model, index: int, horizon: int) -> int:
    wgp, simds, cus = m.wgps[index], m.simds[index * SIMDS_PER_WGP :], m.cus[2 * index :]
    now, latest, steps, outbox = wgp.next, wgp.now, 0, m.outbox[0]
    for number in range(SIMDS_PER_WGP):
        if simds[number].place.traced:
            await_earlier_turns(m.crew)
    while now < horizon and not m.crew.own[0].starved and not needs_flush(m):
        busy = 0
        for number in range(SIMDS_PER_WGP):
            busy |= (simds[number].contest.next <= now) << number
        while busy:
            step_simd(m, simds[trailing_zeros(busy)], now)
            busy, steps = busy & busy - 1, steps + 1
        if min(cus[0].path.next, cus[1].path.next) <= now:
            for cu in range(2 * index, 2 * index + 2):
                if m.cus[cu].path.next <= now:
                    step_memory_path(m, cu, now)
        latest, settles = now, NEVER if outbox.due == NEVER else min(outbox.due, horizon - 1)
        if settles <= now:
            settle(m)
            settles = NEVER
        now = min(cus[0].path.next, cus[1].path.next, settles)
        for number in range(SIMDS_PER_WGP):
            now = min(now, simds[number].contest.next)
    wgp.now, wgp.next = latest, now
    return steps
