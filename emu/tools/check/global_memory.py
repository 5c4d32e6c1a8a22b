"""Races in global memory, and reads that a cache may serve stale, by LLVM's memory model for AMDGPU.

Two accesses by different waves race if they share a byte, one of them writes, nothing orders them (see `order`), and
they are not both atomic at a scope that holds both waves. A read that is ordered after a write is still stale unless
it bypasses the caches between the two waves, or those have been invalidated since the order was made.

These run between the machine's execution of an instruction and the twin's, whose memory still has the old bytes.
"""

from typing import Any

import numpy as np

from _rdnasim.jit import jit, trailing_zeros
from emu.codegen.state import ADDRESS_MASK
from emu.engine.machine import Machine
from emu.tools.check import order
from emu.tools.check.coherence import Scope
from emu.tools.check.history import (
    EARLIER,
    LINE_BYTES,
    LINE_SHIFT,
    NOBODY,
    READER,
    WRITER,
    add_operation,
    fit_cells,
    line_at,
    publish,
)
from emu.tools.check.plans import IN_LDS, QUEUES, Access, note_address
from emu.tools.check.shadow import L0_CLEAN, L1_CLEAN, ORDERED, Event, Gap, Shadow, log_event
from emu.tools.check.undefined import differs_from_twin, is_scratch
from emu.tools.check.unwritten import find_unwritten

_FINE = -1  # in place of an event


@jit
def check_access(machine: Machine, shadow: Shadow, plan: Any, watch: Any) -> None:
    """Neighbouring lanes whose bytes join up are taken together."""
    access, left, start, end, is_begun = machine.access[0], machine.access[0].lanes, 0, 0, False
    while left:
        address = access.addresses[trailing_zeros(left)] & ADDRESS_MASK
        left &= left - 1
        if start <= address <= end:
            end = max(end, address + access.bytes)
        elif not is_scratch(address):
            if not is_begun:
                _begin(machine, shadow, plan, watch)
                note_address(plan, address)
            _touch(machine, shadow, plan, watch, start, end)
            start, end, is_begun = address, address + access.bytes, True
    _touch(machine, shadow, plan, watch, start, end)


@jit
def _begin(machine: Machine, shadow: Shadow, plan: Any, watch: Any) -> None:
    control, history = machine.control[0], shadow.history
    operation, watches = add_operation(history, watch, plan.queue), shadow.watches[control.slot]
    operation.group, operation.wave, operation.pc = machine.paths.group[control.slot], control.wave, shadow.cursor[0].pc
    if plan.access >= Access.WRITE:
        for queue in range(IN_LDS + 1, QUEUES):
            publish(history, watch, queue, watch.done[queue])
            for other in range(len(watches) * watch.has_news):
                if other != control.wave:
                    publish(history, watches[other], queue, watch.seen[queue, other])
        watch.has_news = 0


@jit
def _touch(machine: Machine, shadow: Shadow, plan: Any, watch: Any, start: int, end: int) -> None:
    history = shadow.history
    while start < end:
        line, first = line_at(history, start >> LINE_SHIFT), start & LINE_BYTES - 1
        size = min(end - start, LINE_BYTES - first)
        mask = ~(-2 << size - 1) << first
        if line.cells == NOBODY:
            line.unwritten = find_unwritten(shadow.twin_tables, line.number, start, shadow.line_dwords)
        if plan.access != Access.WRITE:
            line.read |= mask
            if mask & line.unwritten:
                shadow.cursor[0].reads_unwritten = 1
                if not plan.unwritten_at:
                    plan.unwritten_at = start - first + trailing_zeros(mask & line.unwritten)
        if plan.access >= Access.WRITE:
            line.written, line.unwritten, line.cached_at = line.written | mask, line.unwritten & ~mask, line.read_at
        else:
            line.read_at = history.taken[0].operations
        fit_cells(history, line, first, first + size)
        for offset in range(first, first + size, 1 << line.cell_shift):
            cell = history.cells[line.cells + (offset >> line.cell_shift)]
            _touch_cell(machine, shadow, plan, watch, cell, start - first + offset, 1 << line.cell_shift)
        start += size


@jit
def _touch_cell(machine: Machine, shadow: Shadow, plan: Any, watch: Any, cell: Any, address: int, size: int) -> None:
    operations, time = shadow.history.operations, shadow.history.taken[0].operations
    own = operations[time]
    for role in range(len(cell) if plan.access >= Access.WRITE else 1):
        if cell[role] != NOBODY:
            earlier = operations[cell[role]]
            if earlier.wave != own.wave or earlier.group != own.group:
                _meet(machine, shadow, plan, watch, int(np.int64(cell[role])), address, size)
            elif plan.access == Access.SWAP and shadow.plans[earlier.pc].access < Access.WRITE:
                reader = shadow.plans[earlier.pc]
                reader.is_guess |= order.is_since_barrier(watch, reader.queue, earlier.number)
    last, before = operations[cell[WRITER]], operations[cell[EARLIER]]
    is_own = last.wave == own.wave and last.group == own.group
    if plan.access == Access.WRITE:
        cell[WRITER], cell[READER], cell[EARLIER] = time, NOBODY, NOBODY
    elif plan.access < Access.WRITE:
        is_foreign = cell[EARLIER] != NOBODY and (before.wave != own.wave or before.group != own.group)
        if is_own and is_foreign and shadow.plans[before.pc].access > Access.WRITE:  # its own atomic built on that
            _meet(machine, shadow, plan, watch, int(np.int64(cell[EARLIER])), address, size)
        _add_reader(operations, cell, time)
    else:
        if cell[WRITER] != NOBODY and (shadow.plans[last.pc].access == Access.WRITE or not is_own):
            cell[EARLIER] = cell[WRITER]
        cell[WRITER] = time


@jit
def _add_reader(operations: Any, cell: Any, time: int) -> None:
    """Beside the last reader a cell keeps one of another workgroup, or failing that of another wave."""
    own, last, other = operations[time], operations[cell[READER]], operations[cell[EARLIER]]
    has_stranger = cell[EARLIER] != NOBODY and other.group != own.group
    if last.group != own.group or (last.wave != own.wave and not has_stranger):
        cell[EARLIER] = cell[READER]
    cell[READER] = time


@jit
def _meet(machine: Machine, shadow: Shadow, plan: Any, watch: Any, time: int, address: int, size: int) -> None:
    """This access comes upon one by another wave, and one of the two writes."""
    earlier, control = shadow.history.operations[time], machine.control[0]
    theirs, is_sibling = shadow.plans[earlier.pc], earlier.group == machine.paths.group[control.slot]
    scope = Scope.DEVICE.value if not is_sibling else Scope.CU.value if shadow.shares_l0 else Scope.WGP.value
    is_seen = is_sibling and earlier.number <= watch.seen[theirs.queue, earlier.wave]
    horizon = watch.horizons[ORDERED] if is_sibling else min(watch.horizons[ORDERED], watch.foreign_horizon)
    if not is_seen and earlier.published > horizon:
        verdict = _judge(plan, theirs, scope) if plan.access >= theirs.access else _judge(theirs, plan, scope)
        are_stores = plan.access == Access.WRITE and theirs.access == Access.WRITE
        if verdict != _FINE and (not are_stores or differs_from_twin(shadow, address, size)):  # or they agree
            _log(machine, shadow, verdict, watch, time, address)
    elif plan.access < Access.WRITE and plan.scope < scope:
        is_fresh = earlier.published <= watch.horizons[L0_CLEAN]
        if is_sibling:
            is_fresh = is_fresh or earlier.number <= watch.fresh[theirs.queue, earlier.wave]
        if not is_fresh or (not is_sibling and earlier.published > watch.horizons[L1_CLEAN]):
            is_doubtful = not is_sibling and _is_uncached(shadow, watch, address)
            kind = Event.POSSIBLE_STALE_READ.value if is_doubtful else Event.STALE_READ.value
            _log(machine, shadow, kind, watch, time, address)
    if theirs.access >= Access.WRITE and _may_acquire(plan, theirs, scope):
        earlier.published = min(earlier.published, time)  # it has been seen
        if time > watch.horizons[ORDERED]:
            watch.flag_pc, watch.flag_group, watch.synchronised_at = earlier.pc, earlier.group, shadow.cursor[0].pc
        order.acquire_horizon(watch, plan.queue, time)
        if not is_sibling:
            watch.foreign_horizon = max(watch.foreign_horizon, time)
        elif not is_seen:
            order.acquire_from_wave(shadow.watches[control.slot], watch, earlier, theirs.queue, shadow.shares_l0)


@jit
def _is_uncached(shadow: Shadow, watch: Any, address: int) -> bool:
    """ROCm's `grid.sync()` invalidates before it waits, which does as long as nobody reads the old line meanwhile."""
    invalidated_at = min(watch.invalidated_at[L0_CLEAN], watch.invalidated_at[L1_CLEAN])
    has_met = watch.passed > 0 and shadow.plans[watch.synchronised_at].signals
    return bool(has_met and line_at(shadow.history, address >> LINE_SHIFT).cached_at <= invalidated_at)


@jit
def _may_acquire(reader: Any, writer: Any, scope: int) -> bool:
    """A poll does even if its scope is too narrow, so that only the poll is reported."""
    if reader.access == Access.READ:
        return bool(reader.scope >= scope and (scope > Scope.CU or writer.is_atomic))
    return bool(reader.access != Access.WRITE)


@jit
def _judge(writer: Any, other: Any, scope: int) -> int:
    """Two accesses that nothing orders. `other` is the read, or else the plain store, if there is one."""
    is_update = writer.access > Access.WRITE
    if other.access > Access.WRITE:  # they all run in L2, whatever their scope says
        return _FINE if min(writer.scope, other.scope) >= scope or scope < Scope.DEVICE else Event.POSSIBLE_RACE.value
    if other.scope < scope or (writer.scope < scope and not is_update):
        return Event.GLOBAL_RACE.value
    if other.access == Access.WRITE:  # a store without marks may still be atomic, if it opens a lock
        is_meant = writer.access == Access.SWAP or (writer.is_atomic and other.is_atomic)
        return _FINE if is_meant else Event.GLOBAL_RACE.value
    if other.scope > Scope.CU or other.access == Access.POLL:
        return _FINE
    return Event.POSSIBLE_RACE.value if writer.is_atomic else Event.GLOBAL_RACE.value  # an atomic load is a plain one


@jit
def _log(machine: Machine, shadow: Shadow, kind: int, watch: Any, time: int, address: int) -> None:
    earlier, slot = shadow.history.operations[time], machine.control[0].slot
    event = log_event(machine, shadow, kind, int(np.int64(earlier.pc)))
    event.address, event.other_group, event.other_wave = address, earlier.group, earlier.wave
    barrier, awaited = -1, 0
    if earlier.group == machine.paths.group[slot]:
        queue = shadow.plans[earlier.pc].queue
        barrier = order.barrier_reached_early(watch, shadow.watches[slot, earlier.wave], queue, earlier.number)
    for queue in range(QUEUES):
        awaited = max(awaited, watch.awaited_horizon[queue])
    if barrier >= 0:
        event.gap, event.gap_pc = Gap.BARRIER_TOO_EARLY.value, barrier
    elif earlier.published <= awaited:
        event.gap = Gap.FLAG_NOT_AWAITED.value
    elif watch.flag_pc >= 0 and watch.flag_group == earlier.group and time < watch.horizons[ORDERED]:
        event.gap, event.gap_pc = Gap.FLAG_TOO_EARLY.value, watch.flag_pc
