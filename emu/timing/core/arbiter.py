"""One cycle of a SIMD: each gate goes to the ready wave of the highest priority, and among those to the oldest."""

from _rdnasim.jit import jit, trailing_zeros
from emu.timing.accounting.events import emit
from emu.timing.accounting.stalls import Cause
from emu.timing.constants import NOBODY, cu_of
from emu.timing.core.contest import Contest, begin_cycle, next_cycle, withdraw
from emu.timing.core.gates import is_open, port_of
from emu.timing.core.head import Head, hold, hold_for_memory
from emu.timing.core.issue import issue
from emu.timing.core.lifetime import reorder
from emu.timing.core.operations import Gate
from emu.timing.model import Model, Simd
from sqtt.layout import Kind


@jit
def step_simd(m: Model, simd: Simd, now: int) -> None:
    contest, immediates = simd.contest, 0
    arrived = begin_cycle(contest, now)
    left = contest.due
    while left:
        rank = trailing_zeros(left)
        left &= left - 1
        gate, wave = int(contest.wanted[rank]), m.waves[contest.ranked[rank]]
        owner = contest.gates[port_of(gate)].owner
        if owner != NOBODY and owner != wave.slot:
            continue
        left &= ~contest.wanting[gate] if gate != Gate.NONE.value else -1
        if is_open(contest.gates[gate], now):
            withdraw(contest, rank, gate)
            if wave.head.ready < now:
                _account_for_denial(m, simd, wave.head, gate, now)
            immediates |= issue(m, simd, wave, gate, now) << wave.slot
    newly_denied = _note_denials(m, contest, arrived & contest.due, now)
    if contest.unsorted:
        reorder(m, contest)
    contest.next = next_cycle(contest)
    if simd.place.traced:
        _emit_masks(m, simd, immediates, newly_denied, now)


@jit
def _note_denials(m: Model, contest: Contest, ranks: int, now: int) -> int:
    """Returns the waves as a mask of slots."""
    slots = 0
    while ranks:
        rank = trailing_zeros(ranks)
        ranks &= ranks - 1
        wave, port = m.waves[contest.ranked[rank]], contest.gates[port_of(contest.wanted[rank])]
        wave.head.account.denied_at_issues = port.issued - (port.last_issue == now)
        slots |= 1 << wave.slot
    return slots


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
