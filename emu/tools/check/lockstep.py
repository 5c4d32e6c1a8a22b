"""The dispatch loop of a check: each instruction runs on the twin and on the machine, with the checks around it."""

from typing import Any

from _rdnasim.jit import call_native, entry, jit
from emu.codegen.state import OP, WAVE, Status
from emu.engine.groups import choose_slot, start_group
from emu.engine.linker import NO_HANDLER
from emu.engine.machine import RUNNING, Machine, Stop
from emu.engine.waves import run_wave
from emu.paths import FREE
from emu.tools.check import global_memory, history, lds, operands, order, undefined
from emu.tools.check.automaton import NEW_WAVE, STRETCH_SHIFT
from emu.tools.check.plans import Access, Rule
from emu.tools.check.shadow import LOG_LENGTH, MAX_WAVES, Event, Shadow
from emu.tools.check.undefined import DEFINED, REPORTED

_OP_BYTES, _WAVE_BYTES = OP.itemsize, WAVE.itemsize
_TURN = 8192  # instructions of one wave
_JUNK_BYTES = 256 << 20  # filled in between returns to Python


@entry
def advance(machine: Machine, twin: Machine, shadow: Shadow) -> int:
    """Like the engine's, for a whole dispatch. It also pauses to have its logs read."""
    control, numbers = machine.control[0], machine.paths.group
    group_bytes = machine.lds.shape[1] + machine.scratch.shape[1] * machine.scratch.shape[2]
    last_start = shadow.cursor[0].started + _JUNK_BYTES // (group_bytes + 1)
    while control.executed < control.pause_at and shadow.cursor[0].started <= last_start and _logs_have_room(shadow):
        if numbers[control.slot] == FREE:
            _start(machine, twin, shadow, control.slot)
        if numbers[control.slot] != FREE:
            stop = _give_turns(machine, twin, shadow, control.slot)
            if stop != Stop.DONE:
                return stop
        elif control.resident == 0:
            return Stop.DONE.value
        choose_slot(machine)
    return Stop.PAUSED.value


@jit
def _logs_have_room(shadow: Shadow) -> bool:
    return _may_step(shadow) and shadow.cursor[0].stretches < shadow.stretches.shape[1] - 2 * MAX_WAVES


@jit
def _may_step(shadow: Shadow) -> bool:
    return bool(shadow.cursor[0].events < LOG_LENGTH // 2 and not history.is_full(shadow.history))


@jit
def _log_stretch(shadow: Shadow, wave: int, stretch: int) -> None:
    cursor = shadow.cursor[0]
    shadow.stretches[0, cursor.stretches], shadow.stretches[1, cursor.stretches] = wave, stretch
    cursor.stretches += 1


@jit
def _start(machine: Machine, twin: Machine, shadow: Shadow, slot: int) -> None:
    start_group(machine, slot)
    if machine.paths.group[slot] == FREE:
        return
    undefined.start_twin(machine, twin, shadow, slot)
    order.start_group(shadow.watches[slot])
    for number in range(machine.waves.shape[1]):
        shadow.watches[slot, number].stretch_start = machine.start.entry
        _log_stretch(shadow, machine.waves[slot, number].number, NEW_WAVE)
    shadow.cursor[0].started += 1
    if len(shadow.sample):
        machine.tickets[0] = shadow.sample[shadow.cursor[0].started]


@jit
def _give_turns(machine: Machine, twin: Machine, shadow: Shadow, slot: int) -> int:
    """The waves take turns in a ring, which goes on after a stop from the wave that stopped."""
    control, group, waves = machine.control[0], machine.groups[slot], machine.waves[slot]
    until, idle = control.executed + _TURN * len(waves), 0
    while control.executed < until:
        if waves[control.wave].state == RUNNING:
            idle, stop = 0, _run(machine, twin, shadow, slot, control.wave)
            if stop != Stop.DONE:
                return stop
        if group.live == 0:
            control.resident, control.finished, control.wave = control.resident - 1, control.finished + 1, 0
            break
        control.wave, idle = (control.wave + 1) % len(waves), idle + 1
        if idle > len(waves):
            return Stop.DEADLOCK.value
        if not _logs_have_room(shadow):
            return Stop.PAUSED.value
    return Stop.DONE.value


@jit
def _run(machine: Machine, twin: Machine, shadow: Shadow, slot: int, number: int) -> int:
    wave, watch = machine.waves[slot, number], shadow.watches[slot, number]
    until = wave.executed + _TURN
    while wave.state == RUNNING and _may_step(shadow):
        pc = wave.pc
        if not shadow.plans[pc].is_prepared or (wave.mode ^ machine.ops[pc].mode) & machine.ops[pc].mode_mask:
            return Stop.UNLINKED.value
        if watch.passed < watch.waits:
            order.pass_barrier(shadow.watches[slot], watch, shadow.shares_l0)
        stop = _step(machine, twin, shadow, slot, number)
        if shadow.plans[pc].ends_stretch or wave.pc != pc + 1 or wave.state != RUNNING or stop != Stop.DONE:
            _log_stretch(shadow, wave.number, watch.stretch_start << STRETCH_SHIFT | pc + 1)
            watch.stretch_start = wave.pc
            if stop != Stop.DONE or wave.executed >= until or not _logs_have_room(shadow):
                return stop
    return Stop.DONE.value


@jit
def _step(machine: Machine, twin: Machine, shadow: Shadow, slot: int, number: int) -> int:
    wave, other, watch = machine.waves[slot, number], twin.waves[slot, number], shadow.watches[slot, number]
    cursor, pc = shadow.cursor[0], wave.pc
    cursor.pc, cursor.executed, cursor.reads_unwritten = pc, wave.executed, 0
    plan, handler, access = shadow.plans[pc], machine.ops[pc].handler, machine.access[0]
    if plan.rule != Rule.NONE:
        operands.check_operands(machine, shadow, plan)
    in_address = undefined.blame(machine, twin, shadow, watch, 0, plan.addresses)
    origin = undefined.blame(machine, twin, shadow, watch, plan.addresses, plan.sources)
    access.lanes = access.lds_lanes = twin.access[0].lanes = twin.access[0].lds_lanes = 0
    other.executed, branches, status = wave.executed, wave.branches, Status.NEXT.value
    stop = Stop.DONE.value
    if plan.may_reach_global:  # the machine goes first, to say where; otherwise last, as it changes the barrier
        stop = _execute(machine, shadow, plan, watch)
    if handler != NO_HANDLER:
        twin_address = twin.waves.ctypes.data + wave.number * _WAVE_BYTES
        status = call_native(handler, twin_address, machine.ops.ctypes.data + pc * _OP_BYTES)
    if not plan.may_reach_global:
        stop = _execute(machine, shadow, plan, watch)
    if in_address != DEFINED and (status >= Status.BAD_ADDRESS or undefined.addresses_differ(access, twin.access[0])):
        undefined.report(machine, shadow, Event.UNDEFINED_ADDRESS.value, in_address)
        origin = REPORTED
    if stop != Stop.DONE:
        return stop
    if cursor.reads_unwritten and plan.access == Access.ATOMIC:
        undefined.follow_store(machine, twin, shadow, undefined.unwritten_origin(shadow))
    if origin != DEFINED:
        jumps_apart = status == Status.JUMP and wave.jump_address != other.jump_address
        if jumps_apart or (status == Status.BRANCH) != (wave.branches != branches):
            undefined.report(machine, shadow, Event.UNDEFINED_BRANCH.value, origin)
        if plan.access >= Access.WRITE:
            undefined.follow_store(machine, twin, shadow, origin)
    undefined.check_controls(machine, twin, shadow, origin)
    undefined.follow_results(machine, twin, shadow, watch, origin)
    return stop


@jit
def _execute(machine: Machine, shadow: Shadow, plan: Any, watch: Any) -> int:
    """On the machine alone, with the checks of order."""
    control, access = machine.control[0], machine.access[0]
    stop = run_wave(machine, control.slot, control.wave, 1)
    if stop == Stop.DONE and plan.is_counted:
        order.count(plan, watch, shadow.cursor[0].pc, shadow.history.taken[0].operations, shadow.shares_l0)
        if access.lds_lanes:
            lds.check_access(machine, shadow, plan)
        if access.lanes and plan.may_reach_global:
            global_memory.check_access(machine, shadow, plan, watch)
    return stop
