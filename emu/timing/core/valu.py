"""The vector ALU: an in-order queue that a SIMD's waves share, operand lookup, and the execution units.

An instruction issues whether or not its operands are ready, and waits for them here, with all that follow it. Nothing
later can overtake it, so its whole course is worked out at its issue.
"""

from typing import Annotated

from _rdnasim.jit import jit
from _rdnasim.jit.records import Int32, Ints, Record
from emu.timing.accounting.stalls import Cause
from emu.timing.chips.parameters import CoreParameters
from emu.timing.constants import QUEUE_RING
from emu.timing.core.delays import note_due
from emu.timing.core.gates import Gates
from emu.timing.core.hazards import SCALAR_WRITES, Hazard, note_scalar_write, note_valu, raise_hazard
from emu.timing.core.head import halves_run
from emu.timing.core.operand_cache import (
    BANKS,
    Scoreboard,
    SgprCache,
    VgprFile,
    evict_sgpr,
    look_up_vgpr,
    misses_sgpr_cache,
    release_entries,
)
from emu.timing.core.operations import Gate, Operation
from emu.timing.core.wave import ResidentWave
from isa.classes import Unit

_WRITES_SCALAR = (1 << SCALAR_WRITES) - 1 << Hazard.VALU_WRITES_SGPR
_ACCUMULATOR = 2  # among a WMMA's matrices


class ValuEntry(Record):
    """An instruction's course."""

    slot: Int32
    instruction: Int32
    issued: int
    admitted: int  # to the queue
    looked_up: int  # it has left the queue
    collected: int  # it has a free ALU, and its operands but for forwarded results
    start: int
    executed: int
    result: int
    extra: int  # the cycles that the second half of a wave64 adds


class Valu(Record):
    count: int  # instructions so far
    free: int
    operands_free: int  # in half cycles
    transcendental_free: int
    wmma_free: int
    jam: int  # the Cause that last held it up
    scalar_write_count: int
    latest: ValuEntry
    room: Annotated[Ints, QUEUE_RING]  # by an instruction's number: when the queue can take it, as far as is known
    vgprs: VgprFile
    scalar_writes: Annotated[Ints, QUEUE_RING]  # when each result for an SGPR leaves its place in their buffer


@jit
def issue_valu(
    chip: CoreParameters,
    valu: Valu,
    cache: SgprCache,
    gates: Gates,
    wave: ResidentWave,
    written: Ints,
    operation: Operation,
    now: int,
) -> ValuEntry:
    """`written` says when each of the wave's VGPRs has its latest value."""
    entry, registers = valu.latest, wave.registers
    if registers.first_valu < 0:
        registers.first_valu = now
    entry.slot, entry.instruction, entry.issued = wave.slot, wave.head.instruction, now
    entry.admitted = max(now, entry.admitted + 1)
    if operation.raises & _WRITES_SCALAR:  # it needs a place in the buffer through which results reach the SGPRs
        place = (valu.scalar_write_count - chip.scalar_write_buffer) % QUEUE_RING
        entry.admitted = max(entry.admitted, valu.scalar_writes[place])
    entry.looked_up = max(entry.admitted + chip.valu_constant_latency, entry.looked_up + 1)
    # The second half of a wave64 follows the first through whichever unit is the narrower.
    entry.extra = (halves_run(wave.head, operation) - 1) * max(operation.busy, operation.transcendental)
    if operation.unit == Unit.WMMA.value:
        _start_wmma(chip, valu, written, operation, entry)
    else:
        _start(chip, valu, cache, registers, written, operation, entry)
    last_pass = entry.start + entry.extra
    entry.executed = last_pass + operation.token
    entry.result = max(last_pass + operation.latency, registers.first_valu + chip.first_result)
    valu.free = last_pass + operation.busy
    if operation.has_six_operands:
        valu.operands_free = max(valu.operands_free, 2 * entry.start) + chip.six_operands
        valu.free = max(valu.free, valu.operands_free // 2)
    _keep_place(valu, chip.valu_entry_stages, entry.admitted + chip.valu_entry_stages)
    _keep_place(valu, chip.valu_queue, entry.looked_up)
    _keep_place(valu, chip.valu_in_flight, entry.collected + chip.valu_credit)
    valu.count += 1
    if operation.transcendental:
        valu.transcendental_free = last_pass + operation.transcendental
    _pace_issue(chip, valu, gates, wave, operation, entry)
    for register in operation.results:
        if register < 0:
            break
        written[register] = entry.result
    note_valu(wave.interlocks, entry.result + chip.valu_drain, now)
    if operation.raises:
        _use_sgprs(chip, valu, cache, wave, operation, entry)
    return entry


@jit
def _keep_place(valu: Valu, later: int, until: int) -> None:
    """The instruction that comes so many after the present one cannot enter the queue before `until`."""
    place = (valu.count + later) % QUEUE_RING
    valu.room[place] = max(valu.room[place], until)


@jit
def _timer(chip: CoreParameters, valu: Valu, now: int, cycles: int) -> int:
    """When a timer runs out that the latest issue started. It stands still while that instruction does, in the first
    stages of a full queue."""
    stages = min(chip.valu_entry_stages, cycles)
    return max(now, int(valu.room[(valu.count - 1 + stages) % QUEUE_RING]) - stages) + cycles


@jit
def _pace_issue(
    chip: CoreParameters, valu: Valu, gates: Gates, wave: ResidentWave, operation: Operation, entry: ValuEntry
) -> None:
    now, extra, room = entry.issued, entry.extra, int(valu.room[valu.count % QUEUE_RING])
    opens = max(room, now + 1)
    if extra + operation.port > 1:
        opens = max(opens, _timer(chip, valu, now, extra + operation.port))
        if opens > room:
            valu.jam = Cause.VALU_BUSY.value
    gates[Gate.VALU.value].opens = opens
    if operation.transcendental:
        opens = max(opens, _timer(chip, valu, now, extra + operation.transcendental))
    gates[Gate.TRANSCENDENTAL.value].opens = max(gates[Gate.TRANSCENDENTAL.value].opens, opens)

    raise_hazard(wave.interlocks, Hazard.VALU_UNDECODED.value, room, now)
    results = wave.delays.transcendental if operation.unit == Unit.TRANSCENDENTAL.value else wave.delays.valu
    note_due(results, _timer(chip, valu, now, extra + operation.latency))


@jit
def _start(
    chip: CoreParameters,
    valu: Valu,
    cache: SgprCache,
    registers: Scoreboard,
    written: Ints,
    operation: Operation,
    entry: ValuEntry,
) -> None:
    now, first_tag = entry.admitted, registers.first_tag
    lookup = now + chip.valu_lookup_latency
    delivered, produced = lookup if operation.reads_sgprs else now + chip.valu_constant_latency, 0
    if not registers.has_read_vgprs and operation.sources[0] >= 0:
        registers.has_read_vgprs = True
        lookup += now - registers.first_valu <= chip.first_read_window
    for register in operation.scalar_sources:
        if register < 0:
            break
        misses_sgpr_cache(cache, registers, register)
        produced = max(produced, registers.sgprs[register])
    entries = 0
    for register in operation.sources:
        if register < 0:
            break
        arrival, cached_in = look_up_vgpr(chip, valu.vgprs, first_tag + register, written[register], lookup)
        delivered, produced, entries = (
            max(delivered, arrival),
            max(produced, written[register]),
            entries | 1 << cached_in,
        )
    free = max(valu.free, valu.transcendental_free if operation.transcendental else 0)
    for register in operation.results:  # a result may not overtake an earlier one for its register
        if register < 0:
            break
        produced = max(produced, written[register] + 1 - operation.latency)
    operands = max(delivered, produced)
    if operands > max(free, lookup + 1):
        valu.jam = Cause.VALU_DEPENDENCY.value if produced >= delivered else Cause.VGPR_BANKS.value
    entry.collected, entry.start = max(delivered, free), max(operands, free)
    release_entries(valu.vgprs, entries, entry.start + entry.extra + operation.token)
    valu.wmma_free = max(valu.wmma_free, entry.start + entry.extra + operation.latency - chip.wmma_overlap)


@jit
def _start_wmma(chip: CoreParameters, valu: Valu, written: Ints, operation: Operation, entry: ValuEntry) -> None:
    """A WMMA streams A and B past the cache, a VGPR a cycle. Its accumulator is forwarded with no delay."""
    start, matrices = max(entry.admitted + chip.wmma_latency, valu.free, valu.wmma_free), operation.matrices
    for matrix in range(_ACCUMULATOR):
        for register in range(matrices[matrix, 0], matrices[matrix, 1]):
            start = max(start, written[register] - (register - matrices[matrix, 0]))
    a, b, c = matrices[0, 0] % BANKS, matrices[1, 0] % BANKS, matrices[_ACCUMULATOR, 0] % BANKS
    if matrices[_ACCUMULATOR, 1] and not a != b != c != a:
        start += chip.wmma_bank_clash
    entry.looked_up, entry.collected, entry.start = max(entry.looked_up, start + operation.token - 1), start, start
    valu.jam, valu.wmma_free = Cause.WMMA_BUSY.value, start + operation.busy


@jit
def _use_sgprs(
    chip: CoreParameters, valu: Valu, cache: SgprCache, wave: ResidentWave, operation: Operation, entry: ValuEntry
) -> None:
    now, interlocks = entry.issued, wave.interlocks
    if operation.raises >> Hazard.VALU_READS_SGPR.value & 1:
        raise_hazard(interlocks, Hazard.VALU_READS_SGPR.value, _timer(chip, valu, now, chip.sgpr_read_drain), now)
    if operation.raises >> Hazard.VALU_READS_VCC.value & 1:
        raise_hazard(interlocks, Hazard.VALU_READS_VCC.value, _timer(chip, valu, now, chip.mask_read_drain), now)
    if not operation.raises & _WRITES_SCALAR:
        return
    valu.scalar_writes[valu.scalar_write_count % QUEUE_RING] = entry.executed + chip.scalar_write_hold
    valu.scalar_write_count += 1
    for register in operation.scalar_results:
        if register < 0:
            break
        wave.registers.sgprs[register] = entry.result
        evict_sgpr(cache, wave.registers, register)
    for hazard in range(Hazard.VALU_WRITES_SGPR.value, Hazard.VALU_WRITES_SGPR.value + SCALAR_WRITES):
        if operation.raises >> hazard & 1:
            note_scalar_write(chip, interlocks, hazard, entry.result + chip.valu_drain, now)
