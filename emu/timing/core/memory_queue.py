"""A SIMD's queue of LDS and vector memory instructions. They leave it when the CU's memory path takes them."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import jit
from _rdnasim.jit.records import Array, Int8, Int32, Record
from emu.timing.accounting.ledger import Waste
from emu.timing.accounting.stalls import Cause
from emu.timing.chips.parameters import CoreParameters
from emu.timing.constants import NEVER, QUEUE_RING
from emu.timing.core.counters import CountedAccesses, count_access
from emu.timing.core.gates import GateState
from emu.timing.core.hazards import note_sources_queued, note_sources_read
from emu.timing.core.head import halves_run
from emu.timing.core.operations import Operation
from emu.timing.core.wave import ResidentWave
from isa.classes import Counter, Unit


class MemoryEntry(Record):
    issued: int
    left: int
    wave: Int32  # an index among all
    group: Int32
    instruction: Int32
    halves: Int8
    is_lds: bool
    ends_turn: bool  # no more of its clause follow
    waste: Waste
    counted: Annotated[NDArray[np.int32], 2]  # for each of its counters, an index among all CountedAccesses


class MemoryQueue(Record):
    count: int  # instructions so far
    sent: int  # those of them that have left
    entries: Annotated[Array[MemoryEntry], QUEUE_RING]


@jit
def issue_memory(
    chip: CoreParameters,
    queue: MemoryQueue,
    gate: GateState,
    accesses: CountedAccesses,
    wave: ResidentWave,
    operation: Operation,
    now: int,
) -> None:
    entry = queue.entries[queue.count % QUEUE_RING]
    entry.wave, entry.group, entry.instruction = wave.index, wave.group, wave.head.instruction
    entry.issued, entry.left = now, NEVER
    entry.halves, entry.ends_turn = halves_run(wave.head, operation), wave.clause.left == 0
    entry.is_lds = operation.unit == Unit.LDS.value
    cause = Cause.VECTOR_STORE.value if operation.counters[0] == Counter.STORE.value else Cause.VECTOR_LOAD.value
    cause = Cause.LDS.value if entry.is_lds else cause
    for index in range(2):
        if operation.counters[index] >= 0:
            counter = wave.counters[operation.counters[index]]
            entry.counted[index] = count_access(accesses, counter, NEVER, entry.is_lds, cause)
    note_sources_queued(wave.interlocks, entry.is_lds)
    queue.count += 1
    room = queue_room(chip, queue)
    gate.opens = max(now + entry.halves, room)
    if entry.halves == 1 and room == now + 2:
        gate.grace = now + 1


@jit
def oldest_entry(queue: MemoryQueue) -> MemoryEntry:
    return queue.entries[queue.sent % QUEUE_RING]


@jit
def retire(chip: CoreParameters, queue: MemoryQueue, wave: ResidentWave) -> None:
    """The oldest entry has left."""
    entry = oldest_entry(queue)
    queue.sent += 1
    note_sources_read(chip, wave.interlocks, entry.is_lds, entry.left)


@jit
def complete(accesses: CountedAccesses, entry: MemoryEntry, operation: Operation, done: int) -> None:
    """A wait for the access is over at `done`."""
    for index in range(2):
        if operation.counters[index] >= 0:
            accesses[entry.counted[index]].done, accesses[entry.counted[index]].waste = done, entry.waste


@jit
def queue_room(chip: CoreParameters, queue: MemoryQueue) -> int:
    """When the queue has a place for its next instruction."""
    if queue.count < chip.memory_queue:
        return 0
    return min(queue.entries[(queue.count - chip.memory_queue) % QUEUE_RING].left + chip.memory_credit, NEVER)
