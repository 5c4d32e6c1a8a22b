"""RDNA4's expert scheduling mode, in which the VALU and the memory instructions no longer wait for each other's VGPRs.

`va_vdst` counts the VALU instructions under way, and `vm_vsrc` the memory instructions that have yet to read their
sources. An instruction is done once a wait allows no more than the younger ones that cannot overtake it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from emu.tools.check.findings import Findings
from emu.tools.check.registers import first_name, results_of, sources_of, vgpr_halves
from isa import Instruction, Kernel
from isa.classes import VECTOR_ALUS, Counter, Unit, class_of, counters_of, immediate_of, waits_of

_SCHEDULING_MODE, _EXPERT = 26, 2  # the hardware register, and the value of its two lowest bits
_MOST_VALU = 15  # that `va_vdst` holds
_SLOW_UNITS = (Unit.TRANSCENDENTAL, Unit.WMMA)  # which the others overtake


class _Flight(NamedTuple):
    issuer: int
    younger: int = 0


class UnderWay(NamedTuple):
    valu: tuple[_Flight, ...] = ()  # oldest first
    memory: tuple[_Flight, ...] = ()


@dataclass(frozen=True, slots=True)
class _Facts:
    instruction: Instruction
    unit: Unit
    reads: int  # two bits for each VGPR
    writes: int
    counters: frozenset[Counter]
    limits: Mapping[Counter, int]
    va_vdst: int
    vm_vsrc: int


def _facts_of(instruction: Instruction) -> _Facts:
    kind = class_of(instruction)
    fields = immediate_of(instruction) if kind.name == "alu_wait" else 0xFFFF
    return _Facts(
        instruction,
        kind.unit,
        vgpr_halves(sources_of(instruction)),
        vgpr_halves(results_of(instruction)),
        frozenset(counters_of(instruction)),
        waits_of(instruction),
        fields >> 12,
        fields >> 2 & 7,
    )


def _sets_mode(instruction: Instruction) -> bool:
    return class_of(instruction).name == "set_register" and immediate_of(instruction) & 0x7FF == _SCHEDULING_MODE


def may_be_expert(kernel: Kernel) -> bool:
    return kernel.target.generation == 12 and any(map(_sets_mode, kernel.program.instructions))


class ExpertMode:
    start: UnderWay | None = None  # the normal mode

    def __init__(self, kernel: Kernel, findings: Findings) -> None:
        self._findings, self._facts = findings, cache(lambda index: _facts_of(kernel.program.instructions[index]))

    def step(self, state: UnderWay | None, index: int) -> UnderWay | None:
        facts = self._facts(index)
        if _sets_mode(facts.instruction):  # a value in a register is not known here, and counts as the normal mode
            return (state or UnderWay()) if facts.instruction.operands[-1].value & 3 == _EXPERT else None
        if state is None:
            return None
        valu, memory = state
        if facts.unit in VECTOR_ALUS:
            valu = (*(self._behind(flight, facts.unit) for flight in valu), _Flight(index))
            memory = self._after_overwrite(facts, memory)
        elif facts.unit in (Unit.LDS, Unit.VMEM):
            valu = self._after_access(facts, valu)
            memory = (*(flight._replace(younger=flight.younger + 1) for flight in memory), _Flight(index))
        return UnderWay(
            tuple(flight for flight in valu[-_MOST_VALU:] if flight.younger < facts.va_vdst),
            tuple(flight for flight in memory if flight.younger < self._memory_limit(facts, flight)),
        )

    def _behind(self, flight: _Flight, unit: Unit) -> _Flight:
        own = self._facts(flight.issuer).unit
        return flight._replace(younger=flight.younger + (own not in _SLOW_UNITS or unit in (own, Unit.WMMA)))

    def _memory_limit(self, wait: _Facts, flight: _Flight) -> int:
        """An operation that is done has read its sources."""
        counters = self._facts(flight.issuer).counters
        return min([wait.vm_vsrc, *(limit for counter, limit in wait.limits.items() if counter in counters)])

    def _after_access(self, access: _Facts, valu: tuple[_Flight, ...]) -> tuple[_Flight, ...]:
        """A missing wait counts as put in, so that it is reported once."""
        for flight in reversed(valu):
            earlier = self._facts(flight.issuer)
            place, wait = f"the VALU at {earlier.instruction.address:#x}", f"va_vdst({flight.younger})"
            if shared := earlier.writes & (access.reads | access.writes):
                self._add(access, earlier, f"it uses {first_name(shared)}, which {place} may not have written", wait)
            elif shared := earlier.reads & access.writes:
                message = f"it may overwrite {first_name(shared)} before {place} has read it"
                self._add(access, earlier, message, wait, is_certain=access.unit is Unit.LDS)  # memory is far slower
                if access.unit is not Unit.LDS:
                    continue
            if shared:
                return tuple(each for each in valu if each.younger < flight.younger)
        return valu

    def _after_overwrite(self, valu: _Facts, memory: tuple[_Flight, ...]) -> tuple[_Flight, ...]:
        for flight in reversed(memory):
            earlier = self._facts(flight.issuer)
            if shared := earlier.reads & valu.writes:
                message = (
                    f"it overwrites {first_name(shared)}, which {earlier.instruction.address:#x} may not have read"
                )
                self._add(valu, earlier, message, "vm_vsrc(0)")
                return ()
        return memory

    def _add(self, at: _Facts, other: _Facts, message: str, wait: str, is_certain: bool = True) -> None:
        fix = f"put s_wait_alu depctr_{wait} between them"
        self._findings.add_hazard("expert mode", at.instruction, other.instruction, message, fix, is_certain)
