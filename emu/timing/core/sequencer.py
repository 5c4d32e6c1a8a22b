"""A wave's sequencer: it walks the path to the next instruction with a token, and works out when that may issue."""

from typing import Any

from _rdnasim.jit import jit, prefetch, trailing_zeros
from emu.paths import EXEC_ZERO, SKIPPED, STEP
from emu.timing.accounting.events import emit
from emu.timing.accounting.stalls import Cause
from emu.timing.constants import NEVER, cu_of
from emu.timing.core.contest import enlist
from emu.timing.core.counters import await_counter, await_room, is_idle
from emu.timing.core.delays import delay_end, take_hint
from emu.timing.core.fetch import fetch
from emu.timing.core.hazards import CAUSES, Hazard, alu_wait_end
from emu.timing.core.head import hold, hold_for_memory
from emu.timing.core.operations import Action, Gate, Operation
from emu.timing.core.wave import ResidentWave
from emu.timing.model import Model, Simd
from sqtt.layout import Kind

_PARKED = -1
_STEPS_AHEAD, _STEP_BYTES = 8, STEP.itemsize
_NOP_MASK, _SLEEP_MASK = 0x7F, 0x7F


@jit
def current_step(m: Model, wave: ResidentWave) -> Any:
    return m.rings.steps[wave.index, wave.head.taken & (m.rings.steps.shape[1] - 1)]


@jit
def take_step(m: Model, wave: ResidentWave) -> None:
    wave.head.taken += 1
    m.rings.taken[wave.index], ring = wave.head.taken, m.rings.steps.shape[1]
    prefetch(
        m.rings.steps.ctypes.data + (wave.index * ring + (wave.head.taken + _STEPS_AHEAD & ring - 1)) * _STEP_BYTES
    )


@jit
def prepare(m: Model, wave: ResidentWave) -> None:
    """Tell the arbiter when the wave is ready, or park it. For a parked wave this may be repeated at any time."""
    simd = m.simds[wave.simd]
    gate = _advance(m, simd, wave)
    wave.head.gate, wave.parked = gate, gate == _PARKED
    if gate != _PARKED:
        enlist(simd.contest, wave.rank, gate, wave.head.ready)


@jit
def wake_group(m: Model, group: int) -> None:
    """Its barrier has been released."""
    for member in range(m.groups[group].members):
        wave = m.waves[group * m.job[0].group_waves + member]
        if wave.barrier.waiting and wave.parked:
            prepare(m, wave)


@jit
def _advance(m: Model, simd: Simd, wave: ResidentWave) -> int:
    """The gate of the wave's next issue, or _PARKED."""
    head = wave.head
    while True:
        if wave.barrier.waiting:
            group = m.groups[wave.group]
            if group.passed < wave.barrier.signalled:
                return _PARKED
            wave.barrier.waiting = False
            hold(m.ledger, head, group.released, Cause.BARRIER.value)
        if head.taken == m.rings.written[wave.index]:
            _starve(m, wave)
            return _PARKED
        step = current_step(m, wave)
        head.instruction, head.step_flags = step.instruction, step["flags"]
        operation = m.operations[head.instruction]
        if step.lines:
            ring = m.rings.lines.shape[1]
            prefetch(m.rings.lines.ctypes.data + (wave.index * ring + (step.first_line & ring - 1)) * 8)
        if wave.turnaround.jumped_at:
            target = m.job[0].load_base + operation.address >> 2
            emit(m.log, simd.place, Kind.NEW_PC.value, wave.turnaround.jumped_at, wave.slot, target)
            wave.turnaround.jumped_at = 0
        fetched = fetch(m.chip[0], m.code, m.hierarchy, wave.fetch, operation, head.ready)
        hold(m.ledger, head, fetched, Cause.FETCH.value)
        if head.taken == wave.delays.second_step:
            hold(m.ledger, head, delay_end(wave.delays, wave.delays.second_code), Cause.DELAY.value)
        if operation.action == Action.ALU_WAIT.value:
            hold(m.ledger, head, alu_wait_end(wave.interlocks, operation.immediate), Cause.VALU_RESULT.value)
        if operation.has_token or operation.action == Action.END.value:
            return _await_issue(m, simd, wave, operation)
        if not _await_hazards(m, wave, operation.awaits):
            return _PARKED
        _run_hint(m, wave, operation)
        take_step(m, wave)


@jit
def _starve(m: Model, wave: ResidentWave) -> None:
    worker = m.crew.own[0]
    if not wave.starved:
        wave.starved = True
        m.starved[worker.starved] = wave.index
        worker.starved += 1


@jit
def _run_hint(m: Model, wave: ResidentWave, operation: Operation) -> None:
    """A hint is free right behind an issued instruction. Elsewhere it takes a cycle of its own."""
    head = wave.head
    if not wave.turnaround.can_fold:
        hold(m.ledger, head, head.ready + 1, Cause.SEQUENCER.value)
    if operation.action == Action.DELAY.value:
        hold(m.ledger, head, take_hint(wave.delays, operation.immediate, head.taken), Cause.DELAY.value)
    elif operation.action == Action.BARRIER_WAIT.value:
        wave.barrier.waiting = True


@jit
def _await_hazards(m: Model, wave: ResidentWave, hazards: int) -> bool:
    while hazards & wave.interlocks.raised:
        hazard = trailing_zeros(hazards & wave.interlocks.raised)
        clear = wave.interlocks.clear[hazard]
        if clear > wave.head.ready:
            if clear == NEVER:
                return False
            if CAUSES[hazard] == Cause.MEMORY_SOURCES.value:
                hold_for_memory(m.ledger, wave.head, clear, CAUSES[hazard], m.cus[cu_of(wave.simd)].waste.holding)
            else:
                hold(m.ledger, wave.head, clear, CAUSES[hazard])
        wave.interlocks.raised ^= 1 << hazard
    return True


@jit
def _is_skipped(m: Model, wave: ResidentWave, operation: Operation) -> bool:
    """Under EXEC = 0, once the sequencer knows of it; for an access, only with none of its kind outstanding."""
    head, counter = wave.head, operation.counters[0]
    if not head.step_flags & EXEC_ZERO or not operation.skippable:
        return False
    known = wave.interlocks.clear[Hazard.VALU_WRITES_EXEC.value] <= head.ready
    is_alone = counter < 0 or is_idle(m.counted, wave.counters[counter], head.ready)
    return bool(head.step_flags & SKIPPED or (known and is_alone))


@jit
def _await_issue(m: Model, simd: Simd, wave: ResidentWave, operation: Operation) -> int:
    chip, ledger, head, anchor = m.chip[0], m.ledger, wave.head, 0
    if m.job[0].anchored:
        anchor = m.anchors[wave.group, wave.member, head.taken & (m.anchors.shape[2] - 1)]
    gate, hazards, action, own = operation.gate, operation.awaits, operation.action, operation.counters[0]
    if _is_skipped(m, wave, operation):
        gate, hazards = Gate.NONE.value, 1 << Hazard.SALU_WRITES_EXEC.value
    if gate == Gate.NONE.value:
        hold(ledger, head, wave.turnaround.immediate_at, Cause.SEQUENCER.value)
    elif own >= 0 and not await_room(ledger, m.counted, head, wave.counters[own]):
        return _PARKED
    limited = operation.limited
    while limited:
        kind = trailing_zeros(limited)
        limited &= limited - 1
        limit = operation.limits[kind] if action == Action.WAIT.value else 0
        if not await_counter(ledger, m.counted, head, wave.counters[kind], limit, anchor):
            return _PARKED
    if not _await_hazards(m, wave, hazards):
        return _PARKED
    if action == Action.NOP.value:
        hold(ledger, head, head.ready + (operation.immediate & _NOP_MASK), Cause.SLEEP.value)
    elif action == Action.SLEEP.value:
        if anchor:
            simd.sleep_phase = anchor % chip.sleep_tick
        last_tick = head.ready - (head.ready - simd.sleep_phase) % chip.sleep_tick
        wakes = last_tick + (operation.immediate & _SLEEP_MASK) * chip.sleep_tick
        hold(ledger, head, anchor if anchor else wakes, Cause.SLEEP.value)
    hold(ledger, head, anchor, Cause.BARRIER.value if head.issues else Cause.FETCH.value)
    return gate
