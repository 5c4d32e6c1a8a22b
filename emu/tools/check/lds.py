"""Races in LDS, accesses outside it, and bank conflicts.

Two accesses by different waves race if they share a byte, one of them writes, and nothing orders them. A barrier
orders an access only if its wave has waited for it first. An atomic, or a loop that polls, also orders all that the
location's last writer did before. The order is kept as vector clocks, so a race is found whichever wave ran first.
"""

from typing import Any

import numpy as np

from _rdnasim.jit import jit, trailing_zeros
from emu.engine.digest import digest_banks
from emu.engine.machine import Machine
from emu.tools.check import order
from emu.tools.check.plans import IN_LDS, Access, note_address
from emu.tools.check.shadow import Event, Gap, Shadow, log_event

DWORD_CELLS, BYTE_CELLS = 2, 0
_WRITER, _READER, _EARLIER_READER = range(3)
_WIDENED_LOAD = 16  # compilers widen a load up to its alignment
_WIDEST_ATOMIC = 8


@jit
def check_access(machine: Machine, shadow: Shadow, plan: Any) -> None:
    access, slot, banks = machine.access[0], machine.control[0].slot, shadow.banks[0]
    digest_banks(access, banks, machine.generation, machine.workspace)
    plan.passes += banks.passes
    plan.conflicts += banks.conflicts
    size, limit = access.bytes, shadow.lds_bytes
    reach = limit if plan.access >= Access.WRITE else limit + -limit % min(size, _WIDENED_LOAD)
    for part in range(access.lds_parts):
        left, previous = access.lds_lanes, -1
        while left:
            lane = trailing_zeros(left)
            left &= left - 1
            address = int(np.int64(access.lds_addresses[part][lane]))
            note_address(plan, address)
            if address + size > reach:
                event = log_event(machine, shadow, Event.LDS_OUT_OF_RANGE.value, size)
                event.lane, event.address = lane, address
            elif address != previous and machine.waves.shape[1] > 1:
                if (address | size) & 3 and shadow.cell_shifts[slot] == DWORD_CELLS:
                    _split_cells(shadow, slot)
                _touch(machine, shadow, plan.access, lane, address, min(address + size, limit))
            previous = address


@jit
def _split_cells(shadow: Shadow, slot: int) -> None:
    touches, written = shadow.touches[slot], shadow.written[slot]
    shadow.cell_shifts[slot] = BYTE_CELLS
    for cell in range(len(written) - 1, -1, -1):
        written[cell] = written[cell >> 2] >> 8 * (cell & 3) & 0xFF
        for role in range(touches.shape[1]):
            touches[cell, role] = touches[cell >> 2, role]


@jit
def _touch(machine: Machine, shadow: Shadow, access: int, lane: int, start: int, end: int) -> None:
    slot, number = machine.control[0].slot, machine.control[0].wave
    watch, shift = shadow.watches[slot, number], shadow.cell_shifts[slot]
    for cell in range(start >> shift, end >> shift):
        touches = shadow.touches[slot, cell]
        writer = touches[_WRITER]
        is_concurrent = writer.wave != number and writer.number > watch.seen[IN_LDS, writer.wave]
        may_race = access != Access.POLL and access != Access.SWAP
        if access >= Access.WRITE:
            value = 0
            for byte in range(1 << shift):
                value |= int(np.int64(machine.lds[slot, (cell << shift) + byte])) << 8 * byte
            if access == Access.WRITE and is_concurrent and value == shadow.written[slot, cell]:
                may_race = writer.access != Access.WRITE  # waves that all store the same value agree on the outcome
            shadow.written[slot, cell] = value
            for role in range(_READER, _EARLIER_READER + 1):
                reader = touches[role]
                if may_race and reader.wave != number and reader.number > watch.seen[IN_LDS, reader.wave]:
                    _log_race(machine, shadow, access, reader, lane, cell << shift)
                if access == Access.SWAP and reader.wave == number:
                    shadow.plans[reader.pc].is_guess |= order.is_since_barrier(watch, IN_LDS, reader.number)
        if is_concurrent:
            if may_race and _conflict(access, int(np.int64(writer.access))):
                _log_race(machine, shadow, access, writer, lane, cell << shift)
            elif not may_race and writer.is_first and access != Access.WRITE and writer.access == Access.WRITE:
                _log_race(machine, shadow, access, writer, lane, cell << shift)  # or it would have found junk
            if access != Access.WRITE and (access != Access.READ or writer.access > Access.WRITE):
                order.acquire_from_wave(shadow.watches[slot], watch, writer, IN_LDS, shadow.shares_l0)
                watch.seen[IN_LDS, writer.wave] = max(watch.seen[IN_LDS, writer.wave], writer.number)
        if access != Access.POLL:
            if access == Access.READ and touches[_READER].wave != number:
                touches[_EARLIER_READER] = touches[_READER]
            touch = touches[_READER if access == Access.READ else _WRITER]
            touch.is_first = touch.number <= shadow.watches[slot, touch.wave].earlier_lds
            touch.number, touch.pc, touch.wave = watch.issued[IN_LDS], shadow.cursor[0].pc, number
            touch.access, touch.is_narrow = access, _is_narrow(machine)


@jit
def _conflict(access: int, earlier_write: int) -> bool:
    if access == Access.ATOMIC:
        return earlier_write == Access.WRITE
    return access == Access.READ or earlier_write != Access.SWAP  # a plain store releases a lock


@jit
def _is_narrow(machine: Machine) -> bool:
    return bool(machine.access[0].bytes <= _WIDEST_ATOMIC and machine.access[0].lds_parts == 1)


@jit
def _log_race(machine: Machine, shadow: Shadow, access: int, earlier: Any, lane: int, address: int) -> None:
    """An atomic load is a plain instruction, so a narrow read that meets an atomic may be meant to."""
    control = machine.control[0]
    watch, other = shadow.watches[control.slot, control.wave], shadow.watches[control.slot, earlier.wave]
    barrier = order.barrier_reached_early(watch, other, IN_LDS, earlier.number)
    meets_atomic = min(access, earlier.access) == Access.READ and max(access, earlier.access) > Access.WRITE
    is_doubtful = meets_atomic and barrier < 0 and earlier.is_narrow and _is_narrow(machine)
    kind = Event.POSSIBLE_LDS_RACE.value if is_doubtful else Event.LDS_RACE.value
    kind = Event.UNPREPARED_FLAG.value if access == Access.POLL else kind
    event = log_event(machine, shadow, kind, int(np.int64(earlier.pc)))
    event.lane, event.address, event.other_wave = lane, address, earlier.wave
    if barrier >= 0:
        event.gap, event.gap_pc = Gap.BARRIER_TOO_EARLY.value, barrier
