"""A SIMD's queue of LDS and vector memory instructions. They leave it when the CU's memory path takes them."""

from typing import Annotated

from _rdnasim.jit import jit
from _rdnasim.jit.records import Array, Ints, Record
from emu.timing.accounting.ledger import Waste
from emu.timing.accounting.stalls import Cause
from emu.timing.chips.parameters import CoreParameters
from emu.timing.constants import HISTORY, NEVER
from emu.timing.core.counters import count_access
from emu.timing.core.gates import GateState
from emu.timing.core.hazards import note_sources_queued, note_sources_read
from emu.timing.core.head import halves_run
from emu.timing.core.operations import Operation
from emu.timing.core.wave import ResidentWave
from isa.classes import Counter, Unit


class MemoryEntry(Record):
    slot: int
    instruction: int
    issued: int
    left: int
    halves: int
    is_lds: bool
    ends_turn: bool  # no more of its clause follow
    waste: Waste
    positions: Annotated[Ints, 2]  # in the wave's counters


class MemoryQueue(Record):
    count: int  # instructions so far
    sent: int  # those of them that have left
    entries: Annotated[Array[MemoryEntry], HISTORY]


@jit
def issue_memory(
    chip: CoreParameters, queue: MemoryQueue, gate: GateState, wave: ResidentWave, operation: Operation, now: int
) -> None:
    entry = queue.entries[queue.count % HISTORY]
    entry.slot, entry.instruction, entry.issued, entry.left = wave.slot, wave.head.instruction, now, NEVER
    entry.halves, entry.ends_turn = halves_run(wave.head, operation), wave.clause.left == 0
    entry.is_lds = operation.unit == Unit.LDS.value
    cause = Cause.VECTOR_STORE.value if operation.counters[0] == Counter.STORE.value else Cause.VECTOR_LOAD.value
    cause = Cause.LDS.value if entry.is_lds else cause
    for index in range(2):
        if operation.counters[index] >= 0:
            entry.positions[index] = count_access(wave.counters[operation.counters[index]], NEVER, entry.is_lds, cause)
    note_sources_queued(wave.interlocks, entry.is_lds)
    queue.count += 1
    room = queue_room(chip, queue)
    gate.opens = max(now + entry.halves, room)
    if entry.halves == 1 and room == now + 2:
        gate.grace = now + 1


@jit
def oldest_entry(queue: MemoryQueue) -> MemoryEntry:
    return queue.entries[queue.sent % HISTORY]


@jit
def retire(chip: CoreParameters, queue: MemoryQueue, wave: ResidentWave, operation: Operation, done: int) -> None:
    """The oldest entry has left, and a wait for it is over at `done`."""
    entry = oldest_entry(queue)
    queue.sent += 1
    for index in range(2):
        if operation.counters[index] >= 0:
            access = wave.counters[operation.counters[index]].accesses[entry.positions[index]]
            access.done, access.waste = done, entry.waste
    note_sources_read(chip, wave.interlocks, entry.is_lds, entry.left)


@jit
def queue_room(chip: CoreParameters, queue: MemoryQueue) -> int:
    """When the queue has a place for its next instruction."""
    if queue.count < chip.memory_queue:
        return 0
    return min(queue.entries[(queue.count - chip.memory_queue) % HISTORY].left + chip.memory_credit, NEVER)
