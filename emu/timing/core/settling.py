"""Into the outbox, and from there to the caches and the trace."""

from typing import Any

from _rdnasim.jit import jit
from emu.paths import HAS_DIGEST, entry_of
from emu.timing.accounting.events import emit
from emu.timing.core.memory_queue import MemoryEntry, complete
from emu.timing.core.operations import Operation
from emu.timing.core.outbox import Outbox, could_close, empty, is_full
from emu.timing.core.sequencer import prepare
from emu.timing.memory.hierarchy import access_vector
from emu.timing.model import Model
from emu.timing.workers import await_earlier_turns
from sqtt.layout import Kind


@jit
def post(m: Model, cu: int, entry: MemoryEntry, step: Any, lines: Any, operation: Operation) -> bool:
    """Returns whether the outbox has to be settled at once."""
    outbox, family, unit = m.outbox[0], m.hierarchy.family[0], m.hierarchy.cus[cu]
    outbox.due = min(outbox.due, entry.left + family.l0_latency - 1)
    outbox.cus[outbox.count], outbox.entries[outbox.count], m.outbox_steps[outbox.count] = cu, entry, step
    m.outbox_steps[outbox.count].first_line = outbox.lines_used
    for index in range(step.lines):
        outbox.lines[outbox.lines_used + index] = entry_of(step, lines, index)
    outbox.count, outbox.lines_used = outbox.count + 1, outbox.lines_used + step.lines
    claims, count = outbox.claims[cu % 2], int(step.lines)
    closes = could_close(unit.loads, family.loads_in_flight, claims.loads, 1, entry.left)
    claims.loads += 1
    if operation.writes_memory:
        closes |= could_close(unit.stores, family.store_lines_in_flight, claims.stores, count, entry.left)
        claims.stores += count
    else:
        closes |= could_close(unit.misses, family.misses_in_flight, claims.misses, count, entry.left)
        claims.misses += count
    return closes or is_full(outbox) or not step["flags"] & HAS_DIGEST


@jit
def settle(m: Model) -> None:
    """Empty the outbox, and so learn when each access in it is over."""
    outbox = m.outbox[0]
    await_earlier_turns(m.crew)
    for index in range(outbox.count):
        entry, cu = outbox.entries[index], outbox.cus[index]
        operation, wave = m.operations[entry.instruction], m.waves[entry.wave]
        done = access_vector(m.hierarchy, cu, m.outbox_steps[index], outbox.lines, operation, entry.halves, entry.left)
        filtering = filtering_of(m, entry, operation)
        if filtering:
            m.cus[cu].sampler_free = max(m.cus[cu].sampler_free, entry.left) + filtering
            done = max(done + filtering, m.cus[cu].sampler_free) + m.chip[0].sampler_latency
        complete(m.counted, entry, operation, done)
        if wave.parked and not wave.starved:
            prepare(m, wave)
    _announce_ends(m, outbox)
    empty(outbox)


@jit
def _announce_ends(m: Model, outbox: Outbox) -> None:
    progress = m.progress[0]
    for index in range(outbox.waves_ended):
        wave = m.waves[outbox.ended[index]]
        if len(m.log.events):
            emit(m.log, m.simds[wave.simd].place, Kind.WAVE_END.value, wave.head.ready, wave.slot, 0)
        progress.instructions += wave.head.taken - wave.first_step
        progress.last_end = max(progress.last_end, wave.head.ready)
    progress.waves_ended += outbox.waves_ended
    progress.groups_ended += outbox.groups_ended


@jit
def filtering_of(m: Model, entry: MemoryEntry, operation: Operation) -> int:
    """The cycles for which an access holds the texture filters."""
    return 32 * entry.halves // m.chip[0].sampler_lanes if operation.is_sample else 0
