"""The scalar ALU: an in-order queue that a SIMD's waves share. Scalar loads go through it for their address."""

from _rdnasim.jit import jit
from emu.timing.accounting.ledger import SALU_EXECUTED, emit_alu_exec
from emu.timing.accounting.stalls import Cause
from emu.timing.core.counters import count_access
from emu.timing.core.hazards import Hazard
from emu.timing.core.operand_cache import evict_sgpr, misses_sgpr_cache
from emu.timing.core.operations import SCALAR_REGISTERS, Gate
from emu.timing.core.sequencer import current_step
from emu.timing.machine import HISTORY, SIMDS_PER_WGP, Machine, Record
from emu.timing.memory.hierarchy import load_scalar
from isa.classes import Unit


@jit
def issue_scalar(m: Machine, simd: Record, wave: Record, operation: Record, now: int) -> None:
    chip = m.chip[0]
    hit = now + chip.salu_latency
    executed = max(hit, simd.salu_free)
    for register in operation.scalar_sources:
        if register < 0:
            break
        forwarded = max(wave.sgpr_ready[register], wave.sgpr_ready[min(register ^ 1, SCALAR_REGISTERS - 1)]) > hit
        if not forwarded and misses_sgpr_cache(simd, wave, register):
            executed = max(executed, hit + chip.sgpr_miss)
        executed = max(executed, wave.sgpr_ready[register])
    for register in operation.scalar_results:
        if register < 0:
            break
        evict_sgpr(simd, wave, register)
        if operation.unit != Unit.SMEM.value:
            executed = max(executed, wave.sgpr_ready[register] + 1 - operation.latency)
    result = executed + operation.latency
    simd.salu_free = executed + operation.busy
    m.busy[operation.unit] += operation.busy
    ring = m.salu_entries[simd.id]
    entry = ring[simd.salu_count % HISTORY]
    entry.slot, entry.instruction, entry.issued, entry.executed = wave.slot, wave.instruction, now, executed
    entry.left = simd.salu_free
    simd.salu_count += 1
    room = ring[(simd.salu_count - chip.salu_queue) % HISTORY].left + chip.salu_credit
    if operation.compares:
        simd.compares_done = max(simd.compares_done, now) + chip.compare_interval
    simd.opens[Gate.SCALAR.value] = max(now + 1, room, simd.compares_done - chip.compare_burst)
    wave.clear[Hazard.SALU_UNDECODED.value] = room
    if simd.traced:
        emit_alu_exec(m, simd, executed, SALU_EXECUTED)

    if operation.unit == Unit.SMEM.value:
        done = executed
        if not m.control[0].anchored:
            done = load_scalar(m.hierarchy, simd.id // SIMDS_PER_WGP, current_step(m, wave), operation, executed)
        count_access(wave, operation.counters[0], done, Cause.SCALAR_MEMORY.value)
        return
    for register in operation.scalar_results:
        if register < 0:
            break
        wave.sgpr_ready[register] = result
    wave.last_salu = now
    wave.clear[Hazard.SALU.value] = max(wave.clear[Hazard.SALU.value], result + chip.salu_drain)
    wave.clear[Hazard.SALU_WRITTEN_BACK.value] = wave.clear[Hazard.SALU.value] + chip.salu_write_back
    if operation.raises >> Hazard.SALU_WRITES_EXEC.value & 1:
        wave.clear[Hazard.SALU_WRITES_EXEC.value] = result + chip.salu_drain
    if operation.raises >> Hazard.SALU_SETS_REGISTER.value & 1:
        wave.clear[Hazard.SALU_SETS_REGISTER.value] = executed + chip.set_register_drain
