"""The message port, and the workgroup barriers that are reached through it."""

from _rdnasim.jit import jit
from emu.timing.accounting.stalls import Cause
from emu.timing.core.counters import count_access
from emu.timing.core.operations import Action, Gate
from emu.timing.core.sequencer import prepare
from emu.timing.machine import NEVER, Machine, Record, Request


@jit
def issue_message(m: Machine, simd: Record, wave: Record, operation: Record, now: int) -> None:
    chip = m.chip[0]
    if now == simd.grace[Gate.MESSAGE.value]:
        simd.opens[Gate.MESSAGE.value] += chip.message_pair
        simd.grace[Gate.MESSAGE.value] = 0
    else:
        simd.opens[Gate.MESSAGE.value], simd.grace[Gate.MESSAGE.value] = now + chip.message_busy, now + 1
    if operation.counters[0] >= 0:
        count_access(wave, operation.counters[0], now + chip.barrier_release, Cause.MESSAGE_BUSY.value)
    if operation.action == Action.BARRIER.value or operation.action == Action.BARRIER_SIGNAL.value:
        group = m.groups[wave.group]
        group.arrived += 1
        wave.barriers = group.barriers + 1
        wave.at_barrier = operation.action == Action.BARRIER.value
        release_if_complete(m, group, now)


@jit
def release_if_complete(m: Machine, group: Record, now: int) -> None:
    """A wave that has ended no longer counts."""
    if group.arrived == 0 or group.arrived < group.live:
        return
    group.arrived, group.released = 0, now + m.chip[0].barrier_release
    group.barriers += 1
    for member in range(group.members):
        if group.waves[member] >= 0:
            wave = m.waves[group.waves[member]]
            if wave.starved:
                m.control[0].requests |= Request.REFILL.value
            elif wave.at_barrier and m.simds[wave.simd].ready[wave.slot] == NEVER:
                prepare(m, wave)
