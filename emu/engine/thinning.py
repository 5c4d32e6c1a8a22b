"""Recording only a window of each period of a path, so that long workgroups are timed as short ones.

All is executed. A workgroup's waves must still meet equally often, so a barrier is kept in all their paths or in none.
"""

from typing import Any

from _rdnasim.jit import jit
from emu.codegen.state import Status
from emu.engine.machine import RUNNING, Machine, Stop
from emu.engine.recording import record_wave, room_for_lines, write_step
from emu.engine.rushing import rush_wave


@jit
def thin_wave(machine: Machine, slot: int, number: int, budget: int) -> int:
    """As `record_wave`."""
    control, wave, paths = machine.control[0], machine.waves[slot, number], machine.paths
    until, stop = wave.executed + budget, Stop.DONE.value
    while stop == Stop.DONE and wave.state == RUNNING and wave.executed < until:
        if paths.written[slot, number] - paths.taken[slot, number] == paths.steps.shape[2]:
            break
        began, phase, control.status = wave.executed, (wave.executed + wave.shift) % control.period, Status.NEXT.value
        is_recorded = phase < control.window
        if is_recorded:
            stop = record_wave(machine, slot, number, min(control.window - phase, until - began))
        else:
            stop = rush_wave(machine, slot, number, min(control.period - phase, until - began))
        if wave.executed == began:
            break
        if Status.END <= control.status < Status.BAD_ADDRESS:
            is_kept = _is_kept(control, machine.groups[slot], wave)
            if is_kept and not is_recorded:
                _append_latest(machine, slot, number)
            paths.written[slot, number] += int(is_kept) - int(is_recorded)
    return stop


@jit
def _is_kept(control: Any, group: Any, wave: Any) -> bool:
    """Of the end or barrier that has just been executed. The first to signal a barrier sets the phase of all."""
    if control.status == Status.BARRIER or control.status == Status.BARRIER_SIGNAL:
        wave.signals += 1
        if wave.signals > group.signals:
            group.signals, group.phase = wave.signals, (wave.executed + wave.shift) % control.period
        wave.shift, wave.keeps_barrier = group.phase - wave.executed, 0 < group.phase <= control.window
    return bool(control.status == Status.END or wave.keeps_barrier)


@jit
def _append_latest(machine: Machine, slot: int, number: int) -> None:
    paths = machine.paths
    steps, lines, written = paths.steps[slot, number], paths.lines[slot, number], paths.written[slot, number]
    first_line, _ = room_for_lines(steps, len(lines), paths.taken[slot, number], written)
    pc = machine.waves[slot, number].previous_pc
    write_step(machine, steps[written & len(steps) - 1], lines, first_line, pc, 0, Status.NEXT.value)
