"""The main loop. A WGP's four SIMDs go in step; WGPs take turns, a quantum each. Idle cycles are skipped."""

from _rdnasim.jit import entry, fewer_in_python, jit
from emu.timing.accounting.ledger import hold
from emu.timing.accounting.stalls import Cause
from emu.timing.core.arbiter import step_simd
from emu.timing.core.dispatcher import Dispatcher, launch_groups
from emu.timing.core.memory_path import step_memory_path
from emu.timing.core.sequencer import prepare
from emu.timing.machine import NEVER, SIMDS_PER_WGP, Machine
from emu.timing.memory.caches import QUANTUM

_STEPS_PER_CALL = 1 << 20


@entry
def advance(m: Machine, d: Dispatcher) -> int:
    """Go on up to the control's `until`, or to a request, or for a while. Returns 0 once nothing is left to do."""
    control, steps_left = m.control[0], fewer_in_python(_STEPS_PER_CALL)
    control.requests = 0
    _feed_starved(m)
    while steps_left > 0 and not control.requests:
        if control.wgp == len(m.wgp_next):
            if control.now >= control.until:
                return 0
            control.horizon = min(control.now + QUANTUM, control.until)
            control.next_launch = launch_groups(m, d, control.now, control.horizon)
            if control.requests:
                break
            control.wgp, control.ended_before = 0, control.waves_ended
        while control.wgp < len(m.wgp_next):
            if m.wgp_next[control.wgp] < control.horizon:
                steps_left -= _run_wgp(m, control.wgp, control.horizon)
                if control.requests or steps_left <= 0:
                    return 1
            control.wgp += 1
        soonest = control.next_launch if control.waves_ended == control.ended_before else control.horizon
        for cycle in m.wgp_next:
            soonest = min(soonest, cycle)
        if soonest == NEVER:
            return 0
        control.now = min(max(soonest, control.horizon), control.until)
        steps_left -= 1
    return 1


@jit
def _feed_starved(m: Machine) -> None:
    """A wave that a refill brings no step stands at a barrier, where its source waits for the others."""
    control = m.control[0]
    count, control.starved_count = control.starved_count, 0
    for position in range(count):
        index = m.starved[position]
        wave = m.waves[index]
        if wave.taken == m.paths.written[wave.group, wave.member]:
            m.starved[control.starved_count] = index
            control.starved_count += 1
            continue
        wave.starved, wgp = False, wave.simd // SIMDS_PER_WGP
        hold(m, wave, m.wgp_now[wgp] + 1, Cause.BARRIER.value)
        prepare(m, wave)
        m.wgp_next[wgp] = min(m.wgp_next[wgp], m.simds[wave.simd].next)


@jit
def _run_wgp(m: Machine, wgp: int, horizon: int) -> int:
    now, steps = m.wgp_next[wgp], 0
    while now < horizon and not m.control[0].requests:
        for index in range(wgp * SIMDS_PER_WGP, (wgp + 1) * SIMDS_PER_WGP):
            if m.simds[index].next <= now:
                step_simd(m, m.simds[index], now)
                steps += 1
        m.wgp_now[wgp], soonest = now, NEVER
        for cu in range(2 * wgp, 2 * wgp + 2):
            if m.memory_paths[cu].next <= now:
                step_memory_path(m, cu, now)
            soonest = min(soonest, m.memory_paths[cu].next)
        for index in range(wgp * SIMDS_PER_WGP, (wgp + 1) * SIMDS_PER_WGP):
            soonest = min(soonest, m.simds[index].next)
        now = soonest
    m.wgp_next[wgp] = now
    return steps
