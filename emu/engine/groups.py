"""Starting workgroups, and giving them turns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import copy_bytes, entry, jit, take_ticket
from emu.engine.machine import ALL_SLOTS, NEW_GROUPS, RUNNING, Machine, Stop
from emu.engine.recording import record_wave
from emu.engine.rushing import rush_wave
from emu.engine.thinning import thin_wave
from emu.paths import FREE, TO_EXECUTE, TO_REFILL, SourceCall

_TURN = 8192  # instructions of one wave, after which a wave that it may be waiting for gets its turn
_REAL_TIME_MHZ = 100


@entry
def advance(machine: Machine) -> int:
    """Serve Python or the timing model. After any `Stop` but DONE, a further call from Python goes on from there."""
    control, call = machine.control[0], machine.paths.call[0]
    if call.purpose == TO_EXECUTE:
        return _execute_in_time(machine, call)
    if call.purpose == TO_REFILL:
        control.request = control.slot = call.slot
    stop = _work_on_request(machine) if control.unseen_stop == Stop.DONE else int(control.unseen_stop)
    control.unseen_stop = stop if call.purpose == TO_REFILL else Stop.DONE.value
    return stop


@jit
def _execute_in_time(machine: Machine, call: SourceCall) -> int:
    """The wave was announced with its instruction linked, so only a fault can keep that from running."""
    wave = machine.waves[call.slot, call.wave]
    wave.reached, wave.cycle = wave.executed, call.first_cycle + call.cycle
    wave.tick = wave.cycle * _REAL_TIME_MHZ // call.clock_mhz
    stop = record_wave(machine, call.slot, call.wave, 1)
    if stop == Stop.FAULT:  # the model takes the step all the same, and the refill after it meets the fault again
        wave.is_announced = True
        machine.paths.written[call.slot, call.wave] += 1
    return stop


@jit
def _work_on_request(machine: Machine) -> int:
    control, numbers = machine.control[0], machine.paths.group
    while control.executed < control.pause_at:
        slot = control.slot
        if control.request < 0 and numbers[slot] == FREE:
            start_group(machine, slot)
        before = control.executed
        stop = Stop.DONE.value if numbers[slot] == FREE else _give_turns(machine, slot)
        if stop != Stop.DONE:
            return stop
        if control.request == ALL_SLOTS:
            if control.resident == 0 and numbers[slot] == FREE:
                return Stop.DONE.value
            choose_slot(machine)
        elif control.executed == before:
            while control.request == NEW_GROUPS and control.slot < len(numbers) and numbers[control.slot] != FREE:
                control.slot += 1
            if control.slot == slot or control.slot == len(numbers):
                return Stop.DONE.value
    return Stop.PAUSED.value


@jit
def choose_slot(machine: Machine) -> None:
    """Keep to as few workgroups as get anywhere, for the host's caches. If none ends, they may need the later ones."""
    control, numbers = machine.control[0], machine.paths.group
    if numbers[control.slot] != FREE and machine.groups[control.slot].live == 0:
        numbers[control.slot] = FREE
        return
    control.slot += 1
    if control.slot == control.open_slots:
        if control.finished == control.finished_before_pass:
            control.open_slots = min(2 * control.open_slots, len(numbers))
        control.slot, control.finished_before_pass = control.slot % control.open_slots, control.finished


@jit
def _give_turns(machine: Machine, slot: int) -> int:
    """Let each wave run, again and again while barriers cut its turn short."""
    control, group, waves, paths = machine.control[0], machine.groups[slot], machine.waves[slot], machine.paths
    until = control.executed + _TURN * len(waves)
    while group.live and control.executed < until:
        before, can_run = control.executed, False
        for number in range(len(waves)):
            if waves[number].state == RUNNING:
                can_run, stop = True, _take_turn(machine, slot, number)
                if stop != Stop.DONE:
                    return stop
        if not can_run:
            return Stop.DEADLOCK.value
        if group.live == 0:
            control.resident -= 1
            control.finished += 1
            if len(machine.sample):
                for wave in waves[: paths.wave_counts[slot]]:
                    machine.sample_instructions[paths.group[slot]] += wave.executed
        if control.executed == before:
            break
    return Stop.DONE.value


@jit
def _take_turn(machine: Machine, slot: int, number: int) -> int:
    wave = machine.waves[slot, number]
    if machine.paths.steps.shape[2] == 0:
        return rush_wave(machine, slot, number, _TURN)
    if machine.control[0].period:
        return thin_wave(machine, slot, number, _TURN)
    if wave.is_announced and wave.executed != wave.reached:
        return Stop.DONE.value
    return record_wave(machine, slot, number, _TURN)


@jit
def start_group(machine: Machine, slot: int) -> None:
    """The next workgroup, if one is left. Its registers and LDS start as zeros, so that runs repeat."""
    control, paths = machine.control[0], machine.paths
    width, height, depth = control.grid[0], control.grid[1], control.grid[2]
    if control.next_group % control.batch == 0:
        control.next_group = take_ticket(control.tickets) * control.batch
    ticket = control.next_group
    control.next_group += 1
    if ticket // width >= height * depth or 0 < len(machine.sample) <= ticket:
        return
    chosen = machine.sample[ticket] if len(machine.sample) else ticket
    x, y, z = chosen % width, chosen // width % height, chosen // width // height
    shape = ((x == width - 1) + 2 * (y == height - 1) + 4 * (z == depth - 1)) % len(machine.start.wave_counts)
    count, lds = machine.start.wave_counts[shape], machine.lds[slot]
    control.resident += 1
    paths.group[slot], paths.wave_counts[slot] = ticket, count
    group = machine.groups[slot]
    group.live, group.signalled, group.signals = count, 0, 0
    for index in range(len(lds)):
        lds[index] = 0
    x, y, z = x + control.origin[0], y + control.origin[1], z + control.origin[2]
    for number in range(machine.waves.shape[1]):
        paths.written[slot, number] = paths.taken[slot, number] = 0
        if number < count:
            _start_wave(machine, slot, number, shape)
            for index, value in enumerate((x, y, z, y | z << 16)):
                machine.waves[slot, number].sgprs[machine.start.group_id_sgprs[index]] = value


@jit
def _start_wave(machine: Machine, slot: int, number: int, shape: int) -> None:
    control, start, wave, vgprs = (
        machine.control[0],
        machine.start,
        machine.waves[slot, number],
        machine.vgprs[slot, number],
    )
    for index in range(start.vgprs * start.lanes):
        vgprs[index] = 0
    _fill_from(vgprs, start.thread_ids[shape, number])
    _fill_from(wave.active, start.active[shape, number])
    _fill_from(wave.sgprs, start.sgprs[shape, number])
    _fill_from(wave.sgprs, control.user_sgprs[: control.user_sgpr_count])
    wave.pc, wave.state, wave.mode, wave.group_waves = start.entry, RUNNING, start.mode, start.wave_counts[shape]
    wave.page_table, wave.load_base = control.page_table, control.load_base
    wave.executed = wave.branches = wave.has_signalled = wave.is_released = wave.signals = 0
    wave.is_announced, wave.shift = False, (control.period + control.window) // 2
    wave.probe_pc = wave.spinning_since = wave.previous_pc = wave.reached = -1


@jit
def _fill_from(destination: NDArray[Any], dwords: NDArray[np.uint32]) -> None:
    copy_bytes(destination.ctypes.data, dwords.ctypes.data, 4 * len(dwords))
