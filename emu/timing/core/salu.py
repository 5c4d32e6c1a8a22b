"""The scalar ALU: an in-order queue that a SIMD's waves share. Scalar loads go through it for their address."""

from typing import Annotated

from _rdnasim.jit import jit
from _rdnasim.jit.records import Array, Record
from emu.timing.chips.parameters import CoreParameters
from emu.timing.constants import HISTORY
from emu.timing.core.gates import Gates
from emu.timing.core.hazards import Hazard
from emu.timing.core.operand_cache import Scoreboard, SgprCache, evict_sgpr, misses_sgpr_cache
from emu.timing.core.operations import SCALAR_REGISTERS, Gate, Operation
from emu.timing.core.wave import ResidentWave
from isa.classes import Unit


class SaluEntry(Record):
    slot: int
    instruction: int
    issued: int
    executed: int
    left: int


class Salu(Record):
    count: int  # instructions so far
    free: int
    compares_done: int
    entries: Annotated[Array[SaluEntry], HISTORY]


@jit
def issue_scalar(
    chip: CoreParameters, salu: Salu, cache: SgprCache, gates: Gates, wave: ResidentWave, operation: Operation, now: int
) -> int:
    """Returns when the instruction executes."""
    executed = max(_operands_at(chip, cache, wave.registers, operation, now), salu.free)
    salu.free = executed + operation.busy
    entry = salu.entries[salu.count % HISTORY]
    entry.slot, entry.instruction, entry.issued = wave.slot, wave.head.instruction, now
    entry.executed, entry.left = executed, salu.free
    salu.count += 1
    room = salu.entries[(salu.count - chip.salu_queue) % HISTORY].left + chip.salu_credit
    if operation.compares:
        salu.compares_done = max(salu.compares_done, now) + chip.compare_interval
    gates[Gate.SCALAR.value].opens = max(now + 1, room, salu.compares_done - chip.compare_burst)
    wave.interlocks.clear[Hazard.SALU_UNDECODED.value] = room
    if operation.unit != Unit.SMEM.value:
        wave.delays.last_salu = now
        _write_back(chip, wave, operation, executed)
    return executed


@jit
def _operands_at(chip: CoreParameters, cache: SgprCache, registers: Scoreboard, operation: Operation, now: int) -> int:
    earliest = hit = now + chip.salu_latency
    ready = registers.sgprs
    for register in operation.scalar_sources:
        if register < 0:
            break
        forwarded = max(ready[register], ready[min(register ^ 1, SCALAR_REGISTERS - 1)]) > hit
        if not forwarded and misses_sgpr_cache(cache, registers, register):
            earliest = max(earliest, hit + chip.sgpr_miss)
        earliest = max(earliest, ready[register])
    for register in operation.scalar_results:
        if register < 0:
            break
        evict_sgpr(cache, registers, register)
        if operation.unit != Unit.SMEM.value:  # a result may not overtake an earlier one for its register
            earliest = max(earliest, ready[register] + 1 - operation.latency)
    return earliest


@jit
def _write_back(chip: CoreParameters, wave: ResidentWave, operation: Operation, executed: int) -> None:
    result, clear = executed + operation.latency, wave.interlocks.clear
    for register in operation.scalar_results:
        if register < 0:
            break
        wave.registers.sgprs[register] = result
    clear[Hazard.SALU.value] = max(clear[Hazard.SALU.value], result + chip.salu_drain)
    clear[Hazard.SALU_WRITTEN_BACK.value] = clear[Hazard.SALU.value] + chip.salu_write_back
    if operation.raises >> Hazard.SALU_WRITES_EXEC.value & 1:
        clear[Hazard.SALU_WRITES_EXEC.value] = result + chip.salu_drain
    if operation.raises >> Hazard.SALU_SETS_REGISTER.value & 1:
        clear[Hazard.SALU_SETS_REGISTER.value] = executed + chip.set_register_drain
