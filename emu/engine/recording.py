"""The dispatch loop of a wave whose path is recorded."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import jit
from emu import paths
from emu.codegen.state import Status
from emu.engine.digest import digest_banks, digest_lds_atomic, digest_lines
from emu.engine.machine import Machine
from emu.engine.waves import GO_ON, WAVE_BYTES, end_turn, execute, follow, is_linked
from isa.instruction import EXEC_HI, EXEC_LO


@jit
def record_wave(machine: Machine, slot: int, number: int, budget: int) -> int:
    """As `run_wave`. It also stops at a full ring, and at a step that must wait for the timing model."""
    wave, ops, lanes = machine.waves[slot, number], machine.ops, machine.start.lanes
    wave_address = machine.waves.ctypes.data + wave.number * WAVE_BYTES
    steps, lines = machine.paths.steps[slot, number], machine.paths.lines[slot, number]
    taken, written = machine.paths.taken[slot, number], machine.paths.written[slot, number] - wave.is_announced
    next_line, last_line = room_for_lines(steps, len(lines), taken, written)
    began, until, stop = written, min(written + budget, taken + len(steps)), GO_ON
    wave.is_announced = False
    while stop == GO_ON and written < until and next_line <= last_line:
        pc, flags, step = wave.pc, _exec_flags(wave, lanes), steps[written & len(steps) - 1]
        if is_linked(wave, ops[pc]) and machine.in_time[pc] and wave.executed != wave.reached:
            step.instruction, step.flags, wave.is_announced = pc, flags | paths.IN_TIME, True
            break
        status = execute(wave, wave_address, ops)
        if status < Status.BAD_ADDRESS:
            next_line += write_step(machine, step, lines, next_line, pc, flags, status)
            written += 1
        if status >= Status.BRANCH:
            stop = follow(machine, slot, number, status)
    machine.paths.written[slot, number] = written + wave.is_announced
    return end_turn(machine, number, written - began, stop)


@jit
def _exec_flags(wave: Any, lanes: int) -> int:
    low, high = wave.sgprs[EXEC_LO] == 0, wave.sgprs[EXEC_HI] == 0
    if lanes == 32:
        return paths.EXEC_ZERO if low else 0
    return int(paths.EXEC_ZERO * (low and high) | paths.LOW_HALF_IDLE * low | paths.HIGH_HALF_IDLE * high)


@jit
def room_for_lines(steps: NDArray[Any], ring: int, taken: int, written: int) -> tuple[int, int]:
    """Where the next step's lines start, and the last start from which any step's would fit the ring."""
    if written == 0:
        return 0, ring - paths.MOST_LINES
    latest = steps[written - 1 & len(steps) - 1]
    first = int(latest.first_line) + int(latest.lines)
    held = first - int(steps[taken & len(steps) - 1].first_line) & paths.LINE_COUNT_MASK if taken < written else 0
    return first, first + ring - held - paths.MOST_LINES


@jit
def write_step(
    machine: Machine, step: Any, lines: NDArray[np.int64], first_line: int, pc: int, flags: int, status: int
) -> int:
    """Returns how many entries it put into `lines`."""
    access = machine.access[0]
    step.first_line, step.lines = first_line & paths.LINE_COUNT_MASK, 0
    if status == Status.SCALAR_ACCESS:
        step.lines, lines[first_line & len(lines) - 1] = 1, paths.line_entry(int(access.addresses[0]), 0, 1)
        flags |= paths.HAS_DIGEST
    elif status == Status.VECTOR_ACCESS:
        digest_lines(access, step, lines, machine.workspace)
        flags |= paths.HAS_DIGEST
    elif status == Status.LDS_ACCESS:
        if machine.is_atomic[pc]:
            digest_lds_atomic(access, step, machine.workspace)
        else:
            digest_banks(access, step, machine.generation, machine.workspace)
        flags |= paths.HAS_DIGEST | paths.IN_LDS
    elif status == Status.BRANCH or status == Status.JUMP:
        flags |= paths.BRANCH_TAKEN
    step.instruction, step.flags = pc, flags
    return int(step.lines)
