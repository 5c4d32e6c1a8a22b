"""One cycle of a SIMD: each gate goes to the ready wave of the highest priority, and among those to the oldest."""

from _rdnasim.jit import jit, trailing_zeros
from emu.timing.accounting.events import emit
from emu.timing.accounting.stalls import Cause
from emu.timing.constants import NEVER, cu_of
from emu.timing.core.gates import is_open, port_of
from emu.timing.core.head import Head, hold, hold_for_memory
from emu.timing.core.issue import issue
from emu.timing.core.lifetime import reorder
from emu.timing.core.operations import Gate
from emu.timing.model import Model, Simd, wave_in
from sqtt.layout import Kind


@jit
def step_simd(m: Model, simd: Simd, now: int) -> None:
    contest = simd.contest
    contest.next = soonest = NEVER
    immediates = newly_denied = 0
    for position in range(contest.waves):
        slot = int(contest.order[position])
        if contest.ready[slot] > now:
            soonest = min(soonest, contest.ready[slot])
            continue
        gate, wave = int(contest.wanted[slot]), wave_in(m, simd, slot)
        if is_open(contest.gates, gate, slot, now):
            if wave.head.ready < now:
                _account_for_denial(m, simd, wave.head, gate, now)
            if issue(m, simd, wave, gate, now):
                immediates |= 1 << slot
            continue
        shut = contest.gates[gate]
        soonest = min(soonest, now + 1 if shut.grace > now else max(now + 1, shut.opens))
        if contest.ready[slot] == now:
            port = contest.gates[port_of(gate)]
            wave.head.account.denied_at_issues = port.issued - (port.last_issue == now)
            newly_denied |= 1 << slot
    contest.next = min(contest.next, soonest)
    if contest.unsorted:
        reorder(m, simd)
    if simd.place.traced:
        _emit_masks(m, simd, immediates, newly_denied, now)


@jit
def _emit_masks(m: Model, simd: Simd, immediates: int, newly_denied: int, now: int) -> None:
    if immediates & (immediates - 1):
        emit(m.log, simd.place, Kind.IMMEDIATE.value, now, 0, immediates)
    elif immediates:
        emit(m.log, simd.place, Kind.IMM_ONE.value, now, trailing_zeros(immediates), 0)
    if newly_denied:
        emit(m.log, simd.place, Kind.WAVE_READY.value, now + m.chip[0].ready_token_lag, 0, newly_denied)


@jit
def _account_for_denial(m: Model, simd: Simd, head: Head, gate: int, now: int) -> None:
    """The cycles in which another wave used the port were lost to it. In the rest, the unit behind was not ready."""
    gates, cause = simd.contest.gates, Cause.ARBITRATION.value
    lost = gates[port_of(gate)].issued - head.account.denied_at_issues
    hold(m.ledger, head, min(head.ready + lost, now), cause)
    if gate == Gate.TRANSCENDENTAL.value and gates[gate].opens > gates[Gate.VALU.value].opens:
        cause = Cause.TRANSCENDENTAL_BUSY.value
    elif port_of(gate) == Gate.VALU.value:
        cause = simd.valu.jam
    elif gate == Gate.SCALAR.value:
        cause = Cause.SALU_BUSY.value
    elif gate == Gate.MEMORY.value:
        hold_for_memory(m.ledger, head, now, Cause.MEMORY_BUSY.value, m.cus[cu_of(simd.id)].waste.holding)
    elif gate == Gate.MESSAGE.value:
        cause = Cause.MESSAGE_BUSY.value
    hold(m.ledger, head, now, cause)
