"""Starting workgroups, and giving them turns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import copy_bytes, entry, jit, take_ticket
from emu.engine.machine import ALL_SLOTS, NEW_GROUPS, RUNNING, Machine, Stop
from emu.engine.waves import run_wave
from emu.paths import FREE

_TURN = 8192  # instructions of one wave, after which a wave that it may be waiting for gets its turn


@entry
def advance(machine: Machine) -> int:
    """Work on `control.request`. After any `Stop` but DONE, a further call goes on from there."""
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
    until, ring = control.executed + _TURN * len(waves), paths.steps.shape[2]
    while group.live and control.executed < until:
        before, can_run = control.executed, False
        for number in range(len(waves)):
            if waves[number].state == RUNNING:
                can_run = True
                room = ring - (paths.written[slot, number] - paths.taken[slot, number]) if ring else _TURN
                stop = run_wave(machine, slot, number, room)
                if stop != Stop.DONE:
                    return stop
        if not can_run:
            return Stop.DEADLOCK.value
        if group.live == 0:
            control.resident -= 1
            control.finished += 1
            if len(machine.start.sample):
                for wave in waves:
                    machine.sample_instructions[paths.group[slot]] += wave.executed
        if control.executed == before:
            break
    return Stop.DONE.value


@jit
def start_group(machine: Machine, slot: int) -> None:
    """The next workgroup, if one is left. Its registers and LDS start as zeros, so that runs repeat."""
    control, start, (width, height, depth) = machine.control[0], machine.start, machine.start.grid
    if control.next_group % control.batch == 0:
        control.next_group = take_ticket(control.tickets) * control.batch
    ticket = control.next_group
    control.next_group += 1
    if ticket // width >= height * depth or 0 < len(start.sample) <= ticket:
        return
    chosen = start.sample[ticket] if len(start.sample) else ticket
    x, y, z = chosen % width, chosen // width % height, chosen // width // height
    lanes, lds = start.thread_ids.shape[1], machine.lds[slot]
    control.resident += 1
    machine.paths.group[slot], machine.groups[slot].live, machine.groups[slot].signalled = ticket, len(start.sgprs), 0
    for index in range(len(lds)):
        lds[index] = 0
    for number in range(len(start.sgprs)):
        wave, vgprs = machine.waves[slot, number], machine.vgprs[slot, number]
        for index in range(start.vgprs * lanes):
            vgprs[index] = 0
        _fill_from(vgprs, start.thread_ids[number])
        _fill_from(wave.sgprs, start.sgprs[number])
        _fill_from(wave.active, start.active[number])
        for index, value in enumerate((x, y, z, y | z << 16)):
            wave.sgprs[start.group_id_sgprs[index]] = value
        wave.pc, wave.state, wave.mode = start.entry, RUNNING, start.mode
        wave.executed = wave.branches = wave.has_signalled = wave.is_released = 0
        wave.probe_pc = wave.spinning_since = wave.previous_pc = -1
        machine.paths.written[slot, number] = machine.paths.taken[slot, number] = 0


@jit
def _fill_from(destination: NDArray[Any], dwords: NDArray[np.uint32]) -> None:
    copy_bytes(destination.ctypes.data, dwords.ctypes.data, 4 * len(dwords))
