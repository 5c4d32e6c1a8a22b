"""An instruction that has won its gate goes to its unit."""

from _rdnasim.jit import jit
from emu.paths import BRANCH_TAKEN, HAS_DIGEST, IN_TIME, address_in, entry_of, execute_now
from emu.timing.accounting.events import SALU_EXECUTED, VALU_EXECUTED, emit, emit_alu_exec
from emu.timing.accounting.stalls import Cause
from emu.timing.constants import HISTORY, SIMDS_PER_WGP
from emu.timing.core.barriers import arrive, release_if_complete
from emu.timing.core.counters import count_access
from emu.timing.core.gates import clause_length, follow_clause, leave_clause, port_of
from emu.timing.core.head import hold
from emu.timing.core.lifetime import end_wave
from emu.timing.core.messages import send_message
from emu.timing.core.operations import Action, Gate, Operation
from emu.timing.core.salu import issue_scalar
from emu.timing.core.sending import queue_access
from emu.timing.core.sequencer import current_step, prepare, take_step, wake_group
from emu.timing.core.settling import settle
from emu.timing.core.valu import issue_valu
from emu.timing.core.wave import ResidentWave
from emu.timing.memory.hierarchy import load_scalar, stays_in_wgp
from emu.timing.model import Model, Simd
from emu.timing.workers import await_earlier_turns
from isa.classes import Unit
from sqtt import ops
from sqtt.layout import Kind

_PRIORITY_MASK, _DISTANCE_MASK = 3, 3


@jit
def issue(m: Model, simd: Simd, wave: ResidentWave, gate: int, now: int) -> bool:
    """Returns whether the instruction shows as an immediate."""
    head, gates = wave.head, simd.contest.gates
    operation = m.operations[head.instruction]
    if operation.action == Action.END.value:
        leave_clause(gates, wave.clause)
        gates[Gate.MESSAGE.value].opens = max(gates[Gate.MESSAGE.value].opens, now + 1)  # its end is a message too
        take_step(m, wave)
        end_wave(m, simd, wave, now)
        return False
    if head.step_flags & IN_TIME:
        await_earlier_turns(m.crew)
        execute_now(m.paths, wave.group, wave.member, now)
    head.ready, head.issues = now + 1, head.issues + 1
    head.account.last_issue, head.account.last_instruction = now, head.instruction
    wave.turnaround.can_fold = gate != Gate.NONE.value and gate != Gate.BRANCH.value
    wave.turnaround.immediate_at = now + (1 if gate == Gate.NONE.value else m.chip[0].immediate_turnaround)
    if wave.clause.left:
        follow_clause(gates, wave.clause, wave.slot, gate)
    if gate != Gate.NONE.value:
        _to_unit(m, simd, wave, operation, port_of(gate), now)
    elif operation.action == Action.CLAUSE.value:
        leave_clause(gates, wave.clause)
        wave.clause.left = clause_length(operation.immediate)
    elif operation.action == Action.PRIORITY.value:
        wave.priority, simd.contest.unsorted = operation.immediate & _PRIORITY_MASK, True
    elif operation.action == Action.FETCH_DISTANCE.value and operation.immediate & _DISTANCE_MASK:
        wave.fetch.ahead = operation.immediate & _DISTANCE_MASK
    take_step(m, wave)
    prepare(m, wave)
    return gate == Gate.NONE.value


@jit
def _to_unit(m: Model, simd: Simd, wave: ResidentWave, operation: Operation, port: int, now: int) -> None:
    gate, op = simd.contest.gates[port], operation.op
    gate.issued, gate.last_issue = gate.issued + 1, now
    if op == ops.BRANCH_TAKEN and not wave.head.step_flags & BRANCH_TAKEN:
        op = ops.BRANCH_NOT_TAKEN
    if simd.place.traced:
        emit(m.log, simd.place, Kind.VALUINST.value if op < 0 else Kind.INST.value, now, wave.slot, op)
    if port == Gate.VALU.value:
        _to_valu(m, simd, wave, operation, now)
    elif port == Gate.MEMORY.value:
        queue_access(m, simd, wave, operation, now)
    elif port == Gate.MESSAGE.value:
        _to_messages(m, simd, wave, operation, now)
    elif port == Gate.SCALAR.value or operation.action == Action.JUMP.value:
        _to_salu(m, simd, wave, operation, now)
    if port == Gate.BRANCH.value:
        _branch(m, simd, wave, operation, op != ops.BRANCH_NOT_TAKEN, now)


@jit
def _to_valu(m: Model, simd: Simd, wave: ResidentWave, operation: Operation, now: int) -> None:
    valu, written = simd.valu, m.vgprs[wave.index]
    entry = issue_valu(m.chip[0], valu, simd.sgpr_cache, simd.contest.gates, wave, written, operation, now)
    m.ledger.busy[operation.unit] += entry.extra + max(operation.busy, operation.transcendental)
    if simd.place.traced:
        simd.history.vector[(valu.count - 1) % HISTORY] = entry
        emit_alu_exec(m.log, simd.place, entry.executed, VALU_EXECUTED)


@jit
def _to_salu(m: Model, simd: Simd, wave: ResidentWave, operation: Operation, now: int) -> None:
    done = issue_scalar(m.chip[0], simd.salu, simd.sgpr_cache, simd.contest.gates, wave, operation, now)
    m.ledger.busy[operation.unit] += operation.busy
    if simd.place.traced:
        entry = simd.history.scalar[(simd.salu.count - 1) % HISTORY]
        entry.slot, entry.instruction, entry.issued, entry.executed = wave.slot, wave.head.instruction, now, done
        emit_alu_exec(m.log, simd.place, done, SALU_EXECUTED)
    if operation.unit == Unit.SMEM.value:
        if not m.job[0].anchored:
            step, lines = current_step(m, wave), m.rings.lines[wave.index]
            if not stays_in_wgp(m.hierarchy, simd.id // SIMDS_PER_WGP, step, lines, operation):
                settle(m)  # the shared caches see a WGP's accesses in their order
            done = load_scalar(m.hierarchy, simd.id // SIMDS_PER_WGP, step, lines, operation, done)
        count_access(m.counted, wave.counters[operation.counters[0]], done, False, Cause.SCALAR_MEMORY.value)


@jit
def _to_messages(m: Model, simd: Simd, wave: ResidentWave, operation: Operation, now: int) -> None:
    answered = send_message(m.chip[0], simd.contest.gates[Gate.MESSAGE.value], now)
    if operation.counters[0] >= 0:
        count_access(m.counted, wave.counters[operation.counters[0]], answered, False, Cause.MESSAGE_BUSY.value)
    if operation.action == Action.BARRIER.value or operation.action == Action.BARRIER_SIGNAL.value:
        group = m.groups[wave.group]
        arrive(group, wave.barrier)
        wave.barrier.waiting = operation.action == Action.BARRIER.value
        if release_if_complete(group, answered):
            wake_group(m, wave.group)
    elif operation.action == Action.MARK.value or operation.action == Action.MARK_SHORT.value:
        _mark(m, simd, wave, operation.action == Action.MARK_SHORT.value, now)


@jit
def _mark(m: Model, simd: Simd, wave: ResidentWave, is_short: bool, now: int) -> None:
    """Every SIMD's markers are in the trace. A replay knows no values, and writes none."""
    if len(m.log.events) and wave.head.step_flags & HAS_DIGEST:
        kind = Kind.SHADER_DATA_SHORT.value if is_short else Kind.SHADER_DATA.value
        value = address_in(entry_of(current_step(m, wave), m.rings.lines[wave.index], 0))
        await_earlier_turns(m.crew)
        emit(m.log, simd.place, kind, now, wave.slot, value)


@jit
def _branch(m: Model, simd: Simd, wave: ResidentWave, operation: Operation, taken: bool, now: int) -> None:
    chip, resolved = m.chip[0], now
    simd.contest.gates[Gate.BRANCH.value].opens = now + 1
    m.ledger.busy[Unit.BRANCH.value] += 1
    if operation.action == Action.JUMP.value:  # its target comes from the SALU
        resolved = simd.salu.free - chip.salu_latency
        wave.turnaround.jumped_at = now if simd.place.traced else 0
    hold(m.ledger, wave.head, resolved + (chip.branch_taken if taken else chip.branch_not_taken), Cause.BRANCH.value)
    wave.turnaround.immediate_at = wave.head.ready
