"""Rules that the manuals state for the values of operands. No card has been seen to punish them, so they are hints."""

from typing import Any

import numpy as np

from _rdnasim.jit import jit
from emu.engine.machine import Machine
from emu.tools.check.plans import Rule
from emu.tools.check.shadow import Event, Shadow, log_event
from isa.instruction import VGPR0

_SIDE = 16  # of a WMMA's matrices


@jit
def check_operands(machine: Machine, shadow: Shadow, plan: Any) -> None:
    """Call it before the instruction executes. Each instruction is reported once."""
    slot, number = machine.control[0].slot, machine.control[0].wave
    if plan.rule == Rule.REPEATED_LANES:
        _check_factors(machine, shadow, plan, machine.vgprs[slot, number])
    else:
        _check_scalar_address(machine, shadow, plan, machine.waves[slot, number].sgprs)


@jit
def _check_factors(machine: Machine, shadow: Shadow, plan: Any, vgprs: Any) -> None:
    lanes = machine.start.lanes
    for index in range(plan.factor_registers):
        register, differences = int(np.int64(plan.registers[index])), 0
        first = (register - VGPR0) * lanes
        for lane in range(_SIDE, lanes):
            differences += vgprs[first + lane] != vgprs[first + lane - _SIDE]
        if differences:
            _report(machine, shadow, plan, Event.UNEQUAL_HALVES.value, register)
            break


@jit
def _check_scalar_address(machine: Machine, shadow: Shadow, plan: Any, sgprs: Any) -> None:
    base, offset, low_bits = np.int64(sgprs[plan.base_sgpr]), np.int64(sgprs[plan.offset_sgpr]), plan.alignment - 1
    if plan.offset + offset < 0:
        _report(machine, shadow, plan, Event.NEGATIVE_OFFSET.value, plan.offset + offset)
    elif (base & low_bits) + (offset & low_bits) + (plan.offset & low_bits) > low_bits:
        _report(machine, shadow, plan, Event.UNALIGNED_PARTS.value, plan.alignment)


@jit
def _report(machine: Machine, shadow: Shadow, plan: Any, kind: int, cause: int) -> None:
    log_event(machine, shadow, kind, cause)
    plan.rule = Rule.NONE.value
