"""The scalar ALU: an in-order queue that a SIMD's waves share. Scalar loads go through it for their address."""

from typing import Annotated

from _rdnasim.jit import jit
from _rdnasim.jit.records import Ints, Record
from emu.timing.chips.parameters import CoreParameters
from emu.timing.constants import QUEUE_RING
from emu.timing.core.gates import Gates
from emu.timing.core.hazards import Hazard, raise_hazard
from emu.timing.core.operand_cache import Scoreboard, SgprCache, evict_sgpr, misses_sgpr_cache
from emu.timing.core.operations import SCALAR_REGISTERS, Gate, Operation
from emu.timing.core.wave import ResidentWave
from isa.classes import Unit


class SaluEntry(Record):
    slot: int
    instruction: int
    issued: int
    executed: int


class Salu(Record):
    count: int  # instructions so far
    free: int
    compares_done: int
    left: Annotated[Ints, QUEUE_RING]  # by an instruction's number, when it has left the ALU


@jit
def issue_scalar(
    chip: CoreParameters, salu: Salu, cache: SgprCache, gates: Gates, wave: ResidentWave, operation: Operation, now: int
) -> int:
    """Returns when the instruction executes."""
    executed = max(_operands_at(chip, cache, wave.registers, operation, now), salu.free)
    salu.free = salu.left[salu.count % QUEUE_RING] = executed + operation.busy
    salu.count += 1
    room = salu.left[(salu.count - chip.salu_queue) % QUEUE_RING] + chip.salu_credit
    if operation.compares:
        salu.compares_done = max(salu.compares_done, now) + chip.compare_interval
    gates[Gate.SCALAR.value].opens = max(now + 1, room, salu.compares_done - chip.compare_burst)
    raise_hazard(wave.interlocks, Hazard.SALU_UNDECODED.value, room, now)
    if operation.unit != Unit.SMEM.value:
        wave.delays.last_salu = now
        _write_back(chip, wave, operation, executed, now)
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
def _write_back(chip: CoreParameters, wave: ResidentWave, operation: Operation, executed: int, now: int) -> None:
    result, interlocks = executed + operation.latency, wave.interlocks
    for register in operation.scalar_results:
        if register < 0:
            break
        wave.registers.sgprs[register] = result
    drained = max(interlocks.clear[Hazard.SALU.value], result + chip.salu_drain)
    raise_hazard(interlocks, Hazard.SALU.value, drained, now)
    raise_hazard(interlocks, Hazard.SALU_WRITTEN_BACK.value, drained + chip.salu_write_back, now)
    if operation.raises >> Hazard.SALU_WRITES_EXEC.value & 1:
        raise_hazard(interlocks, Hazard.SALU_WRITES_EXEC.value, result + chip.salu_drain, now)
    if operation.raises >> Hazard.SALU_SETS_REGISTER.value & 1:
        raise_hazard(interlocks, Hazard.SALU_SETS_REGISTER.value, executed + chip.set_register_drain, now)
