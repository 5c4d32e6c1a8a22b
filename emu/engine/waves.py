"""The dispatch loop of one wave, and the workgroup's barrier."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import call_native, jit
from emu.codegen.state import OP, SCC_SLOT, WAVE, Status
from emu.engine.linker import NO_HANDLER
from emu.engine.machine import AT_BARRIER, ENDED, RUNNING, Machine, Stop

OP_BYTES, WAVE_BYTES = OP.itemsize, WAVE.itemsize
GO_ON = -1  # in place of a Stop
_PROBE_INTERVAL = 4096  # taken branches


@jit
def run_wave(machine: Machine, slot: int, number: int, budget: int) -> int:
    """Execute up to `budget` instructions, or until the wave ends, reaches a barrier or needs Python."""
    wave, ops = machine.waves[slot, number], machine.ops
    wave_address, began, stop = machine.waves.ctypes.data + wave.number * WAVE_BYTES, wave.executed, GO_ON
    while stop == GO_ON and wave.executed < began + budget:
        status = execute(wave, wave_address, ops)
        if status >= Status.BRANCH:
            stop = follow(machine, slot, number, status)
    return end_turn(machine, number, wave.executed - began, stop)


@jit
def execute(wave: Any, wave_address: int, ops: NDArray[Any]) -> int:
    """One instruction, and on to the next in the code. Returns its `Status`."""
    op, address = ops[np.uint64(wave.pc)], ops.ctypes.data + wave.pc * OP_BYTES
    if not is_linked(wave, op):
        return Status.UNLINKED.value
    status = Status.NEXT.value if op.handler == NO_HANDLER else call_native(op.handler, wave_address, address)
    if status < Status.BAD_ADDRESS:
        pass_over(wave, ops, 1)
    return status


@jit
def pass_over(wave: Any, ops: NDArray[Any], count: int) -> None:
    """So many instructions have been executed, from the wave's on."""
    first, following = ops[np.uint64(wave.pc)], wave.pc + count
    first.more_hits += 1
    ops[np.uint64(following)].more_hits -= 1
    wave.executed += count
    wave.previous_pc, wave.pc = following - 1, len(ops) - 1 if following == first.end else following


@jit
def is_linked(wave: Any, op: Any) -> bool:
    return bool((wave.mode ^ op.mode) & op.mode_mask == 0)


@jit
def follow(machine: Machine, slot: int, number: int, status: int) -> int:
    """Do what a status from BRANCH on asks of the loop. Returns a `Stop`, or GO_ON."""
    wave = machine.waves[slot, number]
    if status == Status.BRANCH:
        wave.pc = machine.ops[wave.previous_pc].target
        _watch_for_spinning(wave, wave.pc, machine.vgprs[slot, number], machine.access[0].changes)
    elif status == Status.JUMP:
        wave.pc = _index_of(machine.code_addresses, wave.jump_address - wave.load_base)
    elif status == Status.INTERRUPT:
        return Stop.INTERRUPT.value
    elif status == Status.UNLINKED:
        return Stop.UNLINKED.value
    elif status >= Status.BAD_ADDRESS:
        machine.control[0].status = status
        return Stop.FAULT.value
    else:
        _synchronise(machine.groups[slot], machine.waves[slot], wave, status)
        machine.access[0].changes += 1
        machine.control[0].status = status
        if wave.state != RUNNING or machine.control[0].period:
            return Stop.DONE.value
    return GO_ON


@jit
def end_turn(machine: Machine, number: int, executed: int, stop: int) -> int:
    machine.control[0].executed += executed
    machine.control[0].wave = number
    return Stop.DONE.value if stop == GO_ON else stop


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
