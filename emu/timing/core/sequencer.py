"""A wave's sequencer: it walks the path to the next instruction with a token, and works out when that may issue."""

from _rdnasim.jit import jit, trailing_zeros
from emu.paths import EXEC_ZERO, SKIPPED
from emu.timing.accounting.ledger import emit, hold, hold_for_memory
from emu.timing.accounting.stalls import Cause
from emu.timing.core.counters import COUNTER_MAX, await_counter, is_idle
from emu.timing.core.fetch import await_code
from emu.timing.core.hazards import CAUSES, Hazard
from emu.timing.core.operations import Action, Gate
from emu.timing.machine import NEVER, SLOTS, Machine, Record, Request, cu_of
from sqtt.layout import Kind

# s_delay_alu's codes: the 1st to 4th earlier VALU, the 1st to 3rd earlier transcendental, 1 to 3 SALU cycles.
_VALU_DEP, _TRANSCENDENTAL_DEP, _FMA_ACCUMULATION, _SALU_CYCLE = 1, 5, 8, 9
_NOP_MASK, _SLEEP_MASK = 0x7F, 0x7F


@jit
def current_step(m: Machine, wave: Record) -> Record:
    return m.paths.steps[wave.group, wave.member, wave.taken & (m.paths.steps.shape[2] - 1)]


@jit
def take_step(m: Machine, wave: Record) -> None:
    wave.taken += 1
    m.paths.taken[wave.group, wave.member] = wave.taken


@jit
def prepare(m: Machine, wave: Record) -> None:
    """Tell the arbiter when the wave is ready, or park it. For a parked wave this may be repeated at any time."""
    simd = m.simds[wave.simd]
    gate = _advance(m, simd, wave)
    simd.ready[wave.slot] = wave.ready if gate >= 0 else NEVER
    if gate >= 0:
        simd.gate[wave.slot] = gate
        simd.next = min(simd.next, wave.ready)


@jit
def _advance(m: Machine, simd: Record, wave: Record) -> int:
    """The gate of the wave's next issue, or -1 if it must park."""
    while True:
        if wave.at_barrier:
            group = m.groups[wave.group]
            if group.barriers < wave.barriers:
                return -1
            wave.at_barrier = False
            hold(m, wave, group.released, Cause.BARRIER.value)
        if wave.taken == m.paths.written[wave.group, wave.member]:
            _starve(m, wave)
            return -1
        step = current_step(m, wave)
        wave.instruction, wave.step_flags = step.instruction, step["flags"]
        operation = m.operations[step.instruction]
        if wave.jumped:
            emit(m, simd, Kind.NEW_PC.value, wave.jumped, wave.slot, m.control[0].load_base + operation.address >> 2)
            wave.jumped = 0
        await_code(m, wave, operation)
        if wave.taken == wave.delay_step:
            _delay(m, wave, wave.delay_code)
        if operation.has_token or operation.action == Action.END.value:
            return _await_issue(m, simd, wave, operation)
        if not _await_hazards(m, wave, operation.awaits):
            return -1
        _run_hint(m, wave, operation)
        take_step(m, wave)


@jit
def _starve(m: Machine, wave: Record) -> None:
    control = m.control[0]
    if not wave.starved:
        wave.starved = True
        m.starved[control.starved_count] = wave.simd * SLOTS + wave.slot
        control.starved_count += 1
    control.requests |= Request.REFILL.value


@jit
def _run_hint(m: Machine, wave: Record, operation: Record) -> None:
    """A hint is free right behind an issued instruction. Elsewhere it takes a cycle of its own."""
    if not wave.can_fold:
        hold(m, wave, wave.ready + 1, Cause.SEQUENCER.value)
    if operation.action == Action.DELAY.value:
        _delay(m, wave, operation.immediate & 15)
        wave.delay_step, wave.delay_code = (
            wave.taken + 1 + (operation.immediate >> 4 & 7),
            operation.immediate >> 7 & 15,
        )
    elif operation.action == Action.BARRIER_WAIT.value:
        wave.at_barrier = True


@jit
def _delay(m: Machine, wave: Record, code: int) -> None:
    """s_delay_alu counts from an instruction's issue, however long that then stands in the queue."""
    until = 0
    if _VALU_DEP <= code < _TRANSCENDENTAL_DEP:
        until = wave.valu_due[(wave.valu_count - 1 - (code - _VALU_DEP)) % 4]
    elif _TRANSCENDENTAL_DEP <= code < _FMA_ACCUMULATION:
        until = wave.transcendental_due[(wave.transcendental_count - 1 - (code - _TRANSCENDENTAL_DEP)) % 4]
    elif code >= _SALU_CYCLE:
        until = wave.last_salu + 2 + code - _SALU_CYCLE
    hold(m, wave, until, Cause.DELAY.value)


@jit
def _await_hazards(m: Machine, wave: Record, hazards: int) -> bool:
    while hazards:
        hazard = trailing_zeros(hazards)
        hazards &= hazards - 1
        if wave.clear[hazard] > wave.ready:
            if wave.clear[hazard] == NEVER:
                return False
            waste = m.memory_paths[cu_of(wave.simd)].waste if CAUSES[hazard] == Cause.MEMORY_SOURCES.value else 0
            hold_for_memory(m, wave, wave.clear[hazard], CAUSES[hazard], waste)
    return True


@jit
def _is_skipped(wave: Record, operation: Record) -> bool:
    """Under EXEC = 0, once the sequencer knows of it; for an access, only with none of its kind outstanding."""
    if not operation.skippable or not wave.step_flags & EXEC_ZERO:
        return False
    known = wave.clear[Hazard.VALU_WRITES_EXEC.value] <= wave.ready
    return bool(
        wave.step_flags & SKIPPED or (known and (operation.counters[0] < 0 or is_idle(wave, operation.counters[0])))
    )


@jit
def _await_issue(m: Machine, simd: Record, wave: Record, operation: Record) -> int:
    chip, anchor = m.chip[0], 0
    if m.control[0].anchored:
        anchor = m.anchors[wave.group, wave.member, wave.taken & (m.anchors.shape[2] - 1)]
    gate, hazards = operation.gate, operation.awaits
    if _is_skipped(wave, operation):
        gate, hazards = Gate.NONE.value, 1 << Hazard.SALU_WRITES_EXEC.value
    if gate == Gate.NONE.value:
        hold(m, wave, wave.turnaround, Cause.SEQUENCER.value)
    elif operation.counters[0] >= 0 and not await_counter(m, wave, operation.counters[0], COUNTER_MAX - 1, 0):
        return -1
    action = operation.action
    if action == Action.WAIT.value or action == Action.END.value:
        for counter in range(len(operation.limits)):
            limit = operation.limits[counter] if action == Action.WAIT.value else 0
            if not await_counter(m, wave, counter, limit, anchor):
                return -1
    if not _await_hazards(m, wave, hazards):
        return -1
    if action == Action.NOP.value:
        hold(m, wave, wave.ready + (operation.immediate & _NOP_MASK), Cause.SLEEP.value)
    elif action == Action.SLEEP.value:
        if anchor:
            simd.sleep_phase = anchor % chip.sleep_tick
        last_tick = wave.ready - (wave.ready - simd.sleep_phase) % chip.sleep_tick
        wakes = last_tick + (operation.immediate & _SLEEP_MASK) * chip.sleep_tick
        hold(m, wave, anchor if anchor else wakes, Cause.SLEEP.value)
    elif action == Action.END.value:
        hold(m, wave, wave.ready + chip.end_drain, Cause.SEQUENCER.value)
    hold(m, wave, anchor, Cause.BARRIER.value if wave.issues else Cause.FETCH.value)
    return int(gate)
