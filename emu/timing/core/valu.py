"""The vector ALU: an in-order queue that a SIMD's waves share, operand lookup, and the execution units.

An instruction issues whether or not its operands are ready, and waits for them here, with all that follow it. Nothing
later can overtake it, so its whole course is worked out at its issue.
"""

from _rdnasim.jit import jit
from emu.paths import HIGH_HALF_IDLE, LOW_HALF_IDLE
from emu.timing.accounting.ledger import VALU_EXECUTED, emit_alu_exec
from emu.timing.accounting.stalls import Cause
from emu.timing.core.hazards import SCALAR_WRITES, Hazard
from emu.timing.core.operand_cache import evict_sgpr, look_up_vgpr, misses_sgpr_cache, release_vgpr
from emu.timing.core.operations import Gate
from emu.timing.machine import HISTORY, Machine, Record
from isa.classes import Unit

_WRITES_SCALAR = (1 << SCALAR_WRITES) - 1 << Hazard.VALU_WRITES_SGPR
_ACCUMULATOR = 4  # where a WMMA's third range of sources starts


@jit
def halves_run(wave: Record, operation: Record) -> int:
    """A wave64 instruction runs once for each half that has an active lane."""
    return 1 if wave.step_flags & (LOW_HALF_IDLE | HIGH_HALF_IDLE) and operation.skippable else int(operation.halves)


@jit
def issue_valu(m: Machine, simd: Record, wave: Record, operation: Record, now: int) -> None:
    chip, ring = m.chip[0], m.valu_entries[simd.id]
    entry = ring[simd.valu_count % HISTORY]
    if wave.first_valu < 0:
        wave.first_valu = now
    previous = ring[(simd.valu_count - 1) % HISTORY]
    admitted = max(now, previous.admitted + 1)
    if operation.raises & _WRITES_SCALAR:  # it needs a place in the buffer through which results reach the SGPRs
        admitted = max(admitted, simd.scalar_writes[(simd.scalar_write_count - chip.scalar_write_buffer) % HISTORY])
    looked_up = max(admitted + chip.valu_constant_latency, previous.looked_up + 1)
    # The second half of a wave64 follows the first through whichever unit is the narrower.
    extra = (halves_run(wave, operation) - 1) * max(operation.busy, operation.transcendental)
    if operation.unit == Unit.WMMA.value:
        start = _start_wmma(chip, simd, wave, operation, admitted)
        looked_up, collected = max(looked_up, start + operation.token - 1), start
        simd.wmma_free = start + operation.busy
    else:
        collected, start = _start(chip, simd, wave, operation, admitted, extra)
        simd.wmma_free = max(simd.wmma_free, start + extra + operation.latency - chip.wmma_overlap)
    executed, result = start + extra + operation.token, start + extra + operation.latency
    result = max(result, wave.first_valu + chip.first_result)
    simd.valu_free = start + extra + operation.busy
    m.busy[operation.unit] += extra + max(operation.busy, operation.transcendental)
    entry.slot, entry.instruction, entry.issued = wave.slot, wave.instruction, now
    entry.admitted, entry.looked_up, entry.collected = admitted, looked_up, collected
    entry.start, entry.executed, entry.result = start, executed, result
    simd.valu_count += 1

    if operation.raises & _WRITES_SCALAR:
        simd.scalar_writes[simd.scalar_write_count % HISTORY] = executed + chip.scalar_write_hold
        simd.scalar_write_count += 1
    _pace_issue(chip, simd, wave, operation, ring, extra)
    if operation.transcendental:
        simd.transcendental_free = start + extra + operation.transcendental
    _write_back(chip, simd, wave, operation, result)
    if simd.traced:
        emit_alu_exec(m, simd, executed, VALU_EXECUTED)


@jit
def _has_room(chip: Record, ring: Record, number: int) -> int:
    """When the queue can take the SIMD's VALU instruction of this number."""
    stuck = ring[(number - chip.valu_entry_stages) % HISTORY].admitted + chip.valu_entry_stages
    stuck = max(stuck, ring[(number - chip.valu_queue) % HISTORY].looked_up)
    return int(max(stuck, ring[(number - chip.valu_in_flight) % HISTORY].collected + chip.valu_credit))


@jit
def _timer(chip: Record, simd: Record, ring: Record, now: int, cycles: int) -> int:
    """When a timer runs out that the latest issue started. It stands still while that instruction does, in the first
    stages of a full queue."""
    stages = min(chip.valu_entry_stages, cycles)
    return int(max(now, _has_room(chip, ring, simd.valu_count - 1 + stages) - stages) + cycles)


@jit
def _pace_issue(chip: Record, simd: Record, wave: Record, operation: Record, ring: Record, extra: int) -> None:
    now, room = wave.last_issue, _has_room(chip, ring, simd.valu_count)
    opens = max(room, now + 1)
    if extra + operation.port > 1:
        opens = max(opens, _timer(chip, simd, ring, now, extra + operation.port))
        if opens > room:
            simd.valu_jam = Cause.VALU_BUSY.value
    simd.opens[Gate.VALU.value] = opens
    if operation.transcendental:
        opens = max(opens, _timer(chip, simd, ring, now, extra + operation.transcendental))
    simd.opens[Gate.TRANSCENDENTAL.value] = max(simd.opens[Gate.TRANSCENDENTAL.value], opens)

    wave.clear[Hazard.VALU_UNDECODED.value] = room
    if operation.raises >> Hazard.VALU_READS_SGPR.value & 1:
        wave.clear[Hazard.VALU_READS_SGPR.value] = _timer(chip, simd, ring, now, chip.sgpr_read_drain)
    if operation.raises >> Hazard.VALU_READS_VCC.value & 1:
        wave.clear[Hazard.VALU_READS_VCC.value] = _timer(chip, simd, ring, now, chip.mask_read_drain)
    due = _timer(chip, simd, ring, now, extra + operation.latency)
    if operation.unit == Unit.TRANSCENDENTAL.value:
        wave.transcendental_due[wave.transcendental_count % 4] = due
        wave.transcendental_count += 1
    else:
        wave.valu_due[wave.valu_count % 4] = due
        wave.valu_count += 1


@jit
def _start(chip: Record, simd: Record, wave: Record, operation: Record, now: int, extra: int) -> tuple[int, int]:
    """When the instruction has its operands and a free ALU but for forwarded results, and when it starts."""
    lookup = now + chip.valu_lookup_latency
    delivered, produced = lookup if operation.reads_sgprs else now + chip.valu_constant_latency, 0
    if operation.sources[0] >= 0 and not wave.has_read_vgprs:
        wave.has_read_vgprs = True
        lookup += now - wave.first_valu <= chip.first_read_window
    for register in operation.scalar_sources:
        if register < 0:
            break
        misses_sgpr_cache(simd, wave, register)
        produced = max(produced, wave.sgpr_ready[register])
    for register in operation.sources:
        if register < 0:
            break
        delivered = max(delivered, look_up_vgpr(chip, simd, wave, register, lookup))
        produced = max(produced, wave.vgpr_ready[register])
    free = max(simd.valu_free, simd.transcendental_free if operation.transcendental else 0)
    for index in range(len(operation.results)):  # a result may not overtake an earlier one for its register
        for register in range(operation.results[index, 0], operation.results[index, 1]):
            produced = max(produced, wave.vgpr_ready[register] + 1 - operation.latency)
    operands = max(delivered, produced)
    if operands > max(free, lookup + 1):
        simd.valu_jam = Cause.VALU_DEPENDENCY.value if produced >= delivered else Cause.VGPR_BANKS.value
    start = max(operands, free)
    for register in operation.sources:
        if register < 0:
            break
        release_vgpr(simd, wave, register, start + extra + operation.token)
    return max(delivered, free), start


@jit
def _start_wmma(chip: Record, simd: Record, wave: Record, operation: Record, now: int) -> int:
    """A WMMA streams A and B past the cache, a VGPR a cycle. Its accumulator is forwarded with no delay."""
    start = max(now + chip.wmma_latency, simd.valu_free, simd.wmma_free)
    for first in range(0, _ACCUMULATOR, 2):
        for register in range(operation.sources[first], operation.sources[first + 1]):
            start = max(start, wave.vgpr_ready[register] - (register - operation.sources[first]))
    if operation.sources[_ACCUMULATOR] >= 0:
        start += chip.wmma_accumulator_read
    simd.valu_jam = Cause.WMMA_BUSY.value
    return int(start)


@jit
def _write_back(chip: Record, simd: Record, wave: Record, operation: Record, result: int) -> None:
    for index in range(len(operation.results)):
        for register in range(operation.results[index, 0], operation.results[index, 1]):
            wave.vgpr_ready[register] = result
    drained = result + chip.valu_drain
    wave.clear[Hazard.VALU.value] = max(wave.clear[Hazard.VALU.value], drained)
    if not operation.raises:
        return
    for register in operation.scalar_results:
        if register < 0:
            break
        wave.sgpr_ready[register] = result
        evict_sgpr(simd, wave, register)
    for kind in range(SCALAR_WRITES):
        hazard = Hazard.VALU_WRITES_SGPR.value + kind
        if operation.raises >> hazard & 1:
            most = (
                chip.exec_writes_in_flight if hazard == Hazard.VALU_WRITES_EXEC.value else chip.scalar_writes_in_flight
            )
            wave.clear[hazard] = max(wave.clear[hazard], drained)
            wave.scalar_writes[kind, wave.scalar_write_count[kind] % 8] = drained
            wave.scalar_write_count[kind] += 1
            wave.clear[hazard + SCALAR_WRITES] = wave.scalar_writes[kind, (wave.scalar_write_count[kind] - most) % 8]
