"""The dispatch loop of a wave that nobody watches: it passes over waits and hints, and calls fused stretches."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import call_native, jit
from emu.codegen.state import COUNT_SHIFT, Status
from emu.engine.linker import NO_HANDLER
from emu.engine.machine import Machine
from emu.engine.waves import GO_ON, OP_BYTES, WAVE_BYTES, end_turn, follow, is_linked, pass_over
from isa.instruction import EXEC_HI, EXEC_LO


@jit
def rush_wave(machine: Machine, slot: int, number: int, budget: int) -> int:
    """As `run_wave`, with the same results and counts."""
    wave, ops = machine.waves[slot, number], machine.ops
    wave_address, began, stop = machine.waves.ctypes.data + wave.number * WAVE_BYTES, wave.executed, GO_ON
    machine.access[0].is_ignored = True
    while stop == GO_ON and wave.executed < began + budget:
        status = _go_straight(wave, wave_address, ops, machine.start.lanes, began + budget - wave.executed)
        if status >= Status.BRANCH:
            stop = follow(machine, slot, number, status)
    machine.access[0].is_ignored = False
    machine.control[0].rushed += wave.executed - began
    return end_turn(machine, number, wave.executed - began, stop)


@jit
def _go_straight(wave: Any, wave_address: int, ops: NDArray[Any], lanes: int, most: int) -> int:
    """Up to `most` instructions that follow each other in the code. Returns the `Status` of the last."""
    pc = first = wave.pc
    before, until, status = wave.executed, min(first + most, ops[np.uint64(first)].end), Status.NEXT.value
    while status < Status.BRANCH and pc < until:
        op, address = ops[np.uint64(pc)], ops.ctypes.data + pc * OP_BYTES  # unsigned, which spares a test
        outcome = call_native(op.stretch, wave_address, address) if 0 < op.span <= until - pc else 0
        if outcome:
            pc, status = pc + (outcome >> COUNT_SHIFT), outcome & (1 << COUNT_SHIFT) - 1
        elif is_linked(wave, op):
            wave.executed = before + pc - first
            op.partial_hits += wave.sgprs[EXEC_LO] & wave.sgprs[EXEC_HI if lanes == 64 else EXEC_LO] != 0xFFFFFFFF
            status = Status.NEXT.value if op.handler == NO_HANDLER else call_native(op.handler, wave_address, address)
            pc += op.stride if status < Status.BRANCH else 1 if status < Status.BAD_ADDRESS else 0
        else:
            status = Status.UNLINKED.value
    wave.executed = before
    if pc > first:
        pass_over(wave, ops, min(pc, until) - first)
    return status
