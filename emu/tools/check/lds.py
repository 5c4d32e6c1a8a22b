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
from emu.tools.check.plans import ANY_FLAG, NO_FLAG, Access
from emu.tools.check.shadow import ARRIVALS, Event, Shadow, log_event

DWORD_CELLS, BYTE_CELLS = 2, 0
_WRITER, _READER, _EARLIER_READER = range(3)
_WIDENED_LOAD = 16  # compilers widen a load up to its alignment


@jit
def start_order(watches: Any) -> None:
    """All that the slot's earlier workgroups did comes first, so their touches need no clearing."""
    for number in range(len(watches)):
        watch = watches[number]
        watch.done = watch.issued_at[0] = watch.issued
        watch.signals = watch.waits = watch.passed = 0
        for other in range(len(watches)):
            watch.seen[other] = watches[other].issued


@jit
def count(plan: Any, watch: Any, pc: int) -> None:
    watch.issued += plan.counts_as_lds
    watch.waits += plan.waits
    if plan.lds_limit >= 0:
        watch.done = max(watch.done, watch.issued - plan.lds_limit)
    if plan.signals:
        watch.signals += 1
        at = watch.signals % ARRIVALS
        watch.issued_at[at], watch.done_at[at], watch.barrier_at[at] = watch.issued, watch.done, pc


@jit
def pass_barrier(watches: Any, watch: Any) -> None:
    """A wave that did not signal it has ended."""
    watch.passed = watch.waits
    for number in range(len(watches)):
        other = watches[number]
        done = other.done_at[watch.passed % ARRIVALS] if other.signals >= watch.passed else other.issued
        watch.seen[number] = max(watch.seen[number], done)


@jit
def check_access(machine: Machine, shadow: Shadow, plan: Any) -> None:
    access, slot, banks = machine.access[0], machine.control[0].slot, shadow.banks[0]
    digest_banks(access, banks, machine.generation, machine.workspace)
    plan.passes += banks.count
    plan.conflicts += banks.stride
    size, limit = access.bytes, shadow.lds_bytes
    reach = limit if plan.access >= Access.WRITE else limit + -limit % min(size, _WIDENED_LOAD)
    for part in range(access.lds_parts):
        left, previous = access.lds_lanes, -1
        while left:
            lane = trailing_zeros(left)
            left &= left - 1
            address = int(np.int64(access.lds_addresses[part][lane]))
            if plan.flag == ANY_FLAG:
                plan.flag = address
            elif plan.flag != NO_FLAG and plan.flag != address:
                plan.flag, plan.access = NO_FLAG, Access.READ.value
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
        is_concurrent = writer.wave != number and writer.number > watch.seen[writer.wave]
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
                if may_race and reader.wave != number and reader.number > watch.seen[reader.wave]:
                    _log_race(machine, shadow, reader, lane, cell << shift)
                is_guess = reader.wave == number and reader.number > watch.issued_at[watch.signals % ARRIVALS]
                if access == Access.SWAP and is_guess:  # of a compare-and-swap loop, where a stale value does no harm
                    shadow.plans[reader.pc].access = Access.POLL.value
        if is_concurrent:
            if may_race and _conflict(access, int(np.int64(writer.access))):
                _log_race(machine, shadow, writer, lane, cell << shift)
            if access != Access.READ and access != Access.WRITE:
                _acquire(shadow.watches[slot], watch, writer)
        if access != Access.POLL:
            if access == Access.READ and touches[_READER].wave != number:
                touches[_EARLIER_READER] = touches[_READER]
            touch = touches[_READER if access == Access.READ else _WRITER]
            touch.number, touch.pc, touch.wave, touch.access = watch.issued, shadow.cursor[0].pc, number, access


@jit
def _conflict(access: int, earlier_write: int) -> bool:
    if access == Access.ATOMIC:
        return earlier_write == Access.WRITE
    return access == Access.READ or earlier_write != Access.SWAP  # a plain store releases a lock


@jit
def _acquire(watches: Any, watch: Any, writer: Any) -> None:
    for number in range(len(watches)):
        watch.seen[number] = max(watch.seen[number], watches[writer.wave].seen[number])
    watch.seen[writer.wave] = writer.number


@jit
def _log_race(machine: Machine, shadow: Shadow, earlier: Any, lane: int, address: int) -> None:
    control = machine.control[0]
    barriers, other = shadow.watches[control.slot, control.wave].passed, shadow.watches[control.slot, earlier.wave]
    at = barriers % ARRIVALS
    was_under_way = 0 < barriers <= other.signals and earlier.number <= other.issued_at[at]
    event = log_event(machine, shadow, Event.LDS_RACE.value, int(np.int64(earlier.pc)))
    event.lane, event.address, event.other_wave = lane, address, earlier.wave
    event.barrier = other.barrier_at[at] if was_under_way else -1
