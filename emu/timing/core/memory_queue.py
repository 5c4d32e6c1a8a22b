"""A SIMD's queue of LDS and vector memory instructions. They leave it when the CU's memory path takes them."""

from _rdnasim.jit import jit
from emu.timing.accounting.ledger import emit
from emu.timing.accounting.stalls import Cause
from emu.timing.core.counters import count_access
from emu.timing.core.hazards import Hazard
from emu.timing.core.operations import Gate
from emu.timing.core.sequencer import current_step
from emu.timing.core.valu import halves_run
from emu.timing.machine import HISTORY, NEVER, Machine, Record, cu_of
from isa.classes import Counter, Unit
from sqtt.layout import Kind


@jit
def issue_memory(m: Machine, simd: Record, wave: Record, operation: Record, now: int) -> None:
    chip, step = m.chip[0], current_step(m, wave)
    entry = m.memory_entries[simd.id, simd.memory_count % HISTORY]
    entry.slot, entry.issued, entry.left = wave.slot, now, NEVER
    entry.halves, entry.ends_turn = halves_run(wave, operation), wave.clause_left == 0
    copy = entry.step
    copy.instruction, copy["flags"], copy.count = step.instruction, step["flags"], step.count
    copy.row, copy.lookups, copy.stride, copy.address = step.row, step.lookups, step.stride, step.address
    is_lds = operation.unit == Unit.LDS.value
    cause = Cause.VECTOR_STORE.value if operation.counters[0] == Counter.STORE.value else Cause.VECTOR_LOAD.value
    for index in range(2):
        if operation.counters[index] >= 0:
            counter = operation.counters[index]
            entry.positions[index] = count_access(wave, counter, NEVER, Cause.LDS.value if is_lds else cause)
    wave.memory_queued += 1
    wave.clear[Hazard.LDS_SOURCES.value if is_lds else Hazard.VMEM_SOURCES.value] = NEVER
    wave.clear[Hazard.MEMORY_SWITCH_TO_VMEM.value if is_lds else Hazard.MEMORY_SWITCH_TO_LDS.value] = NEVER
    simd.memory_count += 1
    simd.opens[Gate.MEMORY.value] = max(now + entry.halves, queue_room(m, simd))
    if entry.halves == 1 and queue_room(m, simd) == now + 2:
        simd.grace[Gate.MEMORY.value] = now + 1
    path = m.memory_paths[cu_of(simd.id)]
    path.next = min(path.next, max(path.free, now + chip.memory_latency))
    neighbour = m.simds[simd.id ^ 2]
    if neighbour.traced:
        first = chip.other_simd_lds_op if is_lds else chip.other_simd_vmem_op
        counted = min(operation.transfers, 5 if is_lds else 6)
        emit(m, neighbour, Kind.INST.value, now, 0, first + counted - 1)


@jit
def queue_room(m: Machine, simd: Record) -> int:
    """When the SIMD's queue has a place for its next instruction."""
    chip = m.chip[0]
    if simd.memory_count < chip.memory_queue:
        return 0
    left = m.memory_entries[simd.id, (simd.memory_count - chip.memory_queue) % HISTORY].left
    return int(min(left + chip.memory_credit, NEVER))
