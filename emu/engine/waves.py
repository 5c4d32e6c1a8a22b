"""The dispatch loop of one wave, and the workgroup's barrier."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import call_native, jit
from emu import paths
from emu.codegen.state import OP, SCC_SLOT, WAVE, Status
from emu.engine.digest import digest_banks, digest_lines
from emu.engine.linker import NO_HANDLER
from emu.engine.machine import AT_BARRIER, ENDED, RUNNING, Machine, Stop
from isa.instruction import EXEC_HI, EXEC_LO

_OP_BYTES, _WAVE_BYTES = OP.itemsize, WAVE.itemsize
_PROBE_INTERVAL = 4096  # taken branches


@jit
def run_wave(machine: Machine, slot: int, number: int, budget: int) -> int:
    """Execute up to `budget` instructions, or until the wave ends, needs Python, or waits for a barrier or time."""
    control, wave, ops = machine.control[0], machine.waves[slot, number], machine.ops
    wave_address, first_op = machine.waves.ctypes.data + wave.number * _WAVE_BYTES, ops.ctypes.data
    steps, lanes = machine.paths.steps[slot, number], machine.start.lanes
    pc, began, stop, flags, announced = wave.pc, wave.executed, Stop.DONE.value, 0, 0
    lines = machine.paths.lines[slot, number]
    next_line, last_line = _room_for_lines(steps, len(lines), machine.paths.taken[slot, number], began)
    while wave.executed < began + budget and next_line <= last_line:
        op = ops[pc]
        if (wave.mode ^ op.mode) & op.mode_mask:
            stop = Stop.UNLINKED.value
            break
        if len(steps):
            flags = _exec_flags(wave, lanes)
            if machine.in_time[pc] and wave.executed != wave.reached:
                step = steps[wave.executed & len(steps) - 1]
                step.instruction, step.flags, announced = pc, flags | paths.IN_TIME, 1
                break
        status = Status.NEXT.value
        if op.handler != NO_HANDLER:
            status = call_native(op.handler, wave_address, first_op + pc * _OP_BYTES)
        if status >= Status.BAD_ADDRESS:
            control.status, stop = status, Stop.FAULT.value
            break
        if len(steps):
            next_line += _record(machine, steps[wave.executed & len(steps) - 1], lines, next_line, pc, flags, status)
        op.hits += 1
        wave.executed += 1
        wave.previous_pc, pc = pc, op.next
        if status == Status.BRANCH:
            pc = op.target
            _watch_for_spinning(wave, pc, machine.vgprs[slot, number], machine.access[0].changes)
        elif status == Status.JUMP:
            pc = _index_of(machine.code_addresses, wave.jump_address - wave.load_base)
        elif status == Status.INTERRUPT:
            stop = Stop.INTERRUPT.value
            break
        elif status >= Status.END:
            _synchronise(machine.groups[slot], machine.waves[slot], wave, status)
            machine.access[0].changes += 1
            if wave.state != RUNNING:
                break
    wave.pc, machine.paths.written[slot, number] = pc, wave.executed + announced
    control.executed += wave.executed - began
    control.wave = number
    return stop


@jit
def _exec_flags(wave: Any, lanes: int) -> int:
    low, high = wave.sgprs[EXEC_LO] == 0, wave.sgprs[EXEC_HI] == 0
    if lanes == 32:
        return paths.EXEC_ZERO if low else 0
    return int(paths.EXEC_ZERO * (low and high) | paths.LOW_HALF_IDLE * low | paths.HIGH_HALF_IDLE * high)


@jit
def _room_for_lines(steps: NDArray[Any], ring: int, taken: int, written: int) -> tuple[int, int]:
    """Where the next step's lines start, and the last start from which any step's would fit the ring."""
    if len(steps) == 0 or written == 0:
        return 0, max(ring - paths.MOST_LINES, 0)
    latest = steps[written - 1 & len(steps) - 1]
    first = int(latest.first_line) + int(latest.lines)
    held = first - int(steps[taken & len(steps) - 1].first_line) & paths.LINE_COUNT_MASK if taken < written else 0
    return first, first + ring - held - paths.MOST_LINES


@jit
def _record(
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
        digest_banks(access, step, machine.generation, machine.workspace)
        flags |= paths.HAS_DIGEST | paths.IN_LDS
    elif status == Status.BRANCH or status == Status.JUMP:
        flags |= paths.BRANCH_TAKEN
    step.instruction, step.flags = pc, flags
    return int(step.lines)


@jit
def _index_of(addresses: NDArray[np.int64], address: int) -> int:
    """Or the index past the last."""
    low, high = 0, len(addresses)
    while low < high:
        middle = (low + high) // 2
        if addresses[middle] < address:
            low = middle + 1
        else:
            high = middle
    return low if low < len(addresses) and addresses[low] == address else len(addresses)


@jit
def _synchronise(group: Any, waves: NDArray[Any], wave: Any, status: int) -> None:
    """The barrier completes when every wave that has not ended has signalled it. A lone wave has no barrier."""
    if status == Status.END:
        wave.state = ENDED
        group.live -= 1
        group.signalled -= wave.has_signalled
    elif wave.group_waves == 1:
        return
    if status == Status.BARRIER or status == Status.BARRIER_SIGNAL:
        wave.has_signalled += 1
        group.signalled += 1
    if status == Status.BARRIER or status == Status.BARRIER_WAIT:
        wave.state, wave.is_released = RUNNING if wave.is_released else AT_BARRIER, 0
    if group.signalled and group.signalled >= group.live:
        group.signalled = 0
        for number in range(len(waves)):
            other = waves[number]
            other.has_signalled, other.is_released = 0, other.state == RUNNING
            if other.state == AT_BARRIER:
                other.state = RUNNING


@jit
def _watch_for_spinning(wave: Any, pc: int, vgprs: NDArray[np.uint32], changes: int) -> None:
    """Now and then, see whether a turn of the loop leaves the wave exactly as it was."""
    wave.branches += 1
    returned = pc == wave.probe_pc
    if not returned and wave.branches % _PROBE_INTERVAL:
        return
    checksum = np.uint64(wave.mode)
    for index in range(SCC_SLOT + 1 + len(vgprs)):
        word = wave.sgprs[index] if index <= SCC_SLOT else vgprs[index - SCC_SLOT - 1]
        checksum = (checksum ^ np.uint64(word)) * np.uint64(0x100000001B3)
    if returned and checksum == wave.probe_sum and changes == wave.probe_changes:
        wave.spinning_since = changes
    wave.probe_pc, wave.probe_sum, wave.probe_changes = -1 if returned else pc, checksum, changes
