"""A wave's wait counters. Each is a ring of the cycles at which its accesses are over, in the order of their issue."""

from _rdnasim.jit import jit
from emu.timing.accounting.ledger import hold_for_memory
from emu.timing.accounting.stalls import Cause
from emu.timing.machine import COUNTER_RING, NEVER, Machine, Record

COUNTER_MAX = COUNTER_RING - 1


@jit
def count_access(wave: Record, counter: int, done: int, cause: int) -> int:
    """Returns the access's place in the ring."""
    position = wave.counted[counter] % COUNTER_RING
    wave.counted[counter] += 1
    wave.done[counter, position], wave.done_cause[counter, position] = done, cause
    wave.done_waste[counter, position] = 0
    return int(position)


@jit
def await_counter(m: Machine, wave: Record, counter: int, limit: int, anchor: int) -> bool:
    """Hold the wave until at most `limit` accesses are left. False if the end of one is not known yet.

    A capture's `anchor` is when the wait was over, if it was for memory.
    """
    while wave.waited[counter] < wave.counted[counter] - limit:
        position = wave.waited[counter] % COUNTER_RING
        done, cause = wave.done[counter, position], wave.done_cause[counter, position]
        if done == NEVER:
            return False
        if cause != Cause.LDS.value:
            done = max(done, anchor)
        hold_for_memory(m, wave, done, cause, wave.done_waste[counter, position])
        wave.waited[counter] += 1
    return True


@jit
def is_idle(wave: Record, counter: int) -> bool:
    latest = (wave.counted[counter] - 1) % COUNTER_RING
    return bool(wave.waited[counter] == wave.counted[counter] or wave.done[counter, latest] <= wave.ready)
