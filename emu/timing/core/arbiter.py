"""One cycle of a SIMD: each gate goes to the ready wave of the highest priority, and among those to the oldest."""

from _rdnasim.jit import jit, trailing_zeros
from emu.paths import BRANCH_TAKEN
from emu.timing.accounting.ledger import emit, hold, hold_for_memory
from emu.timing.accounting.stalls import Cause
from emu.timing.core.lifetime import end_wave, reorder
from emu.timing.core.memory_queue import issue_memory
from emu.timing.core.messages import issue_message
from emu.timing.core.operations import Action, Gate
from emu.timing.core.salu import issue_scalar
from emu.timing.core.sequencer import prepare, take_step
from emu.timing.core.valu import issue_valu
from emu.timing.machine import NEVER, NOBODY, SLOTS, Machine, Record, cu_of
from isa.classes import Unit
from sqtt import ops
from sqtt.layout import Kind

_CLAUSE_LENGTH_MASK, _PRIORITY_MASK, _DISTANCE_MASK = 0x3F, 3, 3


@jit
def step_simd(m: Machine, simd: Record, now: int) -> None:
    simd.next = soonest = NEVER
    immediates = newly_denied = 0
    for position in range(simd.waves):
        slot = int(simd.order[position])
        if simd.ready[slot] > now:
            soonest = min(soonest, simd.ready[slot])
            continue
        gate, wave = simd.gate[slot], m.waves[simd.id * SLOTS + slot]
        if _is_open(simd, gate, slot, now):
            if _issue(m, simd, wave, gate, now):
                immediates |= 1 << slot
            continue
        soonest = min(soonest, now + 1 if simd.grace[gate] > now else max(now + 1, simd.opens[gate]))
        if simd.ready[slot] == now:
            wave.denied_at_issues = simd.issued[_port_of(gate)] - (simd.last_issue[_port_of(gate)] == now)
            newly_denied |= 1 << slot
    simd.next = min(simd.next, soonest)
    if simd.reorder:
        reorder(m, simd)
    if simd.traced:
        _emit_masks(m, simd, immediates, newly_denied, now)


@jit
def _port_of(gate: int) -> int:
    return Gate.VALU.value if gate == Gate.TRANSCENDENTAL.value else gate


@jit
def _is_open(simd: Record, gate: int, slot: int, now: int) -> bool:
    owner = simd.owner[_port_of(gate)]
    if owner != NOBODY and owner != slot:
        return False
    return bool(simd.opens[gate] <= now or (simd.grace[gate] == now and simd.last_issue[gate] < now))


@jit
def _emit_masks(m: Machine, simd: Record, immediates: int, newly_denied: int, now: int) -> None:
    if immediates & (immediates - 1):
        emit(m, simd, Kind.IMMEDIATE.value, now, 0, immediates)
    elif immediates:
        emit(m, simd, Kind.IMM_ONE.value, now, trailing_zeros(immediates), 0)
    if newly_denied:
        emit(m, simd, Kind.WAVE_READY.value, now + m.chip[0].ready_token_lag, 0, newly_denied)


@jit
def _account_for_denial(m: Machine, simd: Record, wave: Record, gate: int, now: int) -> None:
    """The cycles in which another wave used the port were lost to it. In the rest, the unit behind was not ready."""
    lost = simd.issued[_port_of(gate)] - wave.denied_at_issues
    hold(m, wave, min(wave.ready + lost, now), Cause.ARBITRATION.value)
    cause = Cause.ARBITRATION.value
    if gate == Gate.TRANSCENDENTAL.value and simd.opens[gate] > simd.opens[Gate.VALU.value]:
        cause = Cause.TRANSCENDENTAL_BUSY.value
    elif _port_of(gate) == Gate.VALU.value:
        cause = simd.valu_jam
    elif gate == Gate.SCALAR.value:
        cause = Cause.SALU_BUSY.value
    elif gate == Gate.MEMORY.value:
        hold_for_memory(m, wave, now, Cause.MEMORY_BUSY.value, m.memory_paths[cu_of(simd.id)].waste)
    elif gate == Gate.MESSAGE.value:
        cause = Cause.MESSAGE_BUSY.value
    hold(m, wave, now, cause)


@jit
def _issue(m: Machine, simd: Record, wave: Record, gate: int, now: int) -> bool:
    """Returns whether the instruction shows as an immediate."""
    operation = m.operations[wave.instruction]
    if wave.ready < now:
        _account_for_denial(m, simd, wave, gate, now)
    if operation.action == Action.END.value:
        _leave_clause(simd, wave)
        take_step(m, wave)
        m.control[0].instructions += wave.taken - wave.first_step
        end_wave(m, simd, wave, now)
        return False
    wave.ready, wave.issues = now + 1, wave.issues + 1
    wave.last_issue, wave.last_instruction = now, wave.instruction
    wave.can_fold = gate != Gate.NONE.value and gate != Gate.BRANCH.value
    wave.turnaround = now + (1 if gate == Gate.NONE.value else m.chip[0].immediate_turnaround)
    if wave.clause_left:
        _follow_clause(simd, wave, gate)
    if gate != Gate.NONE.value:
        _dispatch(m, simd, wave, operation, gate, now)
    elif operation.action == Action.CLAUSE.value:
        _leave_clause(simd, wave)
        wave.clause_left = (operation.immediate & _CLAUSE_LENGTH_MASK) + 1
    elif operation.action == Action.PRIORITY.value:
        wave.priority, simd.reorder = operation.immediate & _PRIORITY_MASK, True
    elif operation.action == Action.FETCH_DISTANCE.value and operation.immediate & _DISTANCE_MASK:
        wave.fetch_ahead = operation.immediate & _DISTANCE_MASK
    take_step(m, wave)
    prepare(m, wave)
    return gate == Gate.NONE.value


@jit
def _dispatch(m: Machine, simd: Record, wave: Record, operation: Record, gate: int, now: int) -> None:
    port, op = _port_of(gate), operation.op
    simd.issued[port] += 1
    simd.last_issue[port] = now
    if op == ops.BRANCH_TAKEN and not wave.step_flags & BRANCH_TAKEN:
        op = ops.BRANCH_NOT_TAKEN
    if simd.traced:
        emit(m, simd, Kind.VALUINST.value if op < 0 else Kind.INST.value, now, wave.slot, op)
    if port == Gate.VALU.value:
        issue_valu(m, simd, wave, operation, now)
    elif port == Gate.MEMORY.value:
        issue_memory(m, simd, wave, operation, now)
    elif port == Gate.MESSAGE.value:
        issue_message(m, simd, wave, operation, now)
    elif port == Gate.SCALAR.value or operation.action == Action.JUMP.value:
        issue_scalar(m, simd, wave, operation, now)
    if port == Gate.BRANCH.value:
        _branch(m, simd, wave, operation, op != ops.BRANCH_NOT_TAKEN, now)


@jit
def _branch(m: Machine, simd: Record, wave: Record, operation: Record, taken: bool, now: int) -> None:
    chip, resolved = m.chip[0], now
    simd.opens[Gate.BRANCH.value] = now + 1
    m.busy[Unit.BRANCH.value] += 1
    if operation.action == Action.JUMP.value:  # its target comes from the SALU
        resolved = simd.salu_free - chip.salu_latency
        wave.jumped = now if simd.traced else 0
    hold(m, wave, resolved + (chip.branch_taken if taken else chip.branch_not_taken), Cause.BRANCH.value)
    wave.turnaround = wave.ready


@jit
def _follow_clause(simd: Record, wave: Record, gate: int) -> None:
    """From a clause's first issue to its last, no other wave may use its port. Anything of another kind breaks it."""
    port = _port_of(gate)
    wave.clause_left -= 1
    if gate == Gate.NONE.value or gate >= Gate.BRANCH.value or wave.clause_port not in (NOBODY, port):
        wave.clause_left = 0
    if wave.clause_left:
        simd.owner[port], wave.clause_port = wave.slot, port
    else:
        _leave_clause(simd, wave)


@jit
def _leave_clause(simd: Record, wave: Record) -> None:
    if wave.clause_port != NOBODY:
        simd.owner[wave.clause_port] = NOBODY
    wave.clause_left, wave.clause_port = 0, NOBODY
