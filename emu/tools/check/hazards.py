"""Sequences that the hardware does not interlock, so that software must avoid them.

The conditions are those of LLVM's hazard recogniser and SGPR hazard pass, and of Mesa's notes on the ISA. Where
they or their releases differ, only what all of them avoid is a finding.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from emu.tools.check.findings import Findings, Hazard
from emu.tools.check.registers import (
    first_name,
    register_name,
    registers_of,
    results_of,
    sources_of,
    uses_of,
    vgpr_halves,
)
from isa import Instruction, Kernel
from isa.classes import VECTOR_ALUS, Unit, class_of, immediate_of
from isa.instruction import EXEC_HI, EXEC_LO, LITERAL, NULL, VCC_HI, VCC_LO, Space, operands_of

_PERMLANES = frozenset(f"v_permlane{kind}_b32" for kind in ("16", "x16", "16_var", "x16_var", "64"))
_F64_TRANSCENDENTALS = frozenset({"v_rcp_f64", "v_rsq_f64", "v_sqrt_f64"})
_DEPENDENCY_COUNTERS = {"va_vdst": 0xF000, "va_sdst": 0x0E00, "va_vcc": 0x0002, "sa_sdst": 0x0001}  # in SIMM16
_EXEC = frozenset({EXEC_LO, EXEC_HI})

_TRANSCENDENTAL_SHADOW = 6  # the VALU instructions, or...
_TRANSCENDENTALS_IN_SHADOW = 2  # ...the transcendentals, after which its result may be read
_FORWARDING_REACH, _FORWARDING_GAP = 4, 2  # VALU instructions since the later write, and between the two
_WINDOW = _FORWARDING_REACH + _FORWARDING_GAP + 2
_SETTLING_SALUS = 10  # after which an SGPR write has landed


class _Write(NamedTuple):
    """A write to an SGPR that may not be read yet."""

    register: int
    writer: int
    counter: str  # which settles it
    salus: int = 0  # since


class Pipeline(NamedTuple):
    window: tuple[int, ...] = ()  # the latest VALU instructions and SALU writes to EXEC, the newest first
    last_valu: int | None = None
    exposed: frozenset[int] = frozenset()  # SGPRs whose reading by the VALU makes a write to them a hazard
    unsettled: tuple[_Write, ...] = ()


@dataclass(frozen=True, slots=True)
class _Facts:
    instruction: Instruction
    unit: Unit
    is_valu: bool
    is_transcendental: bool
    vgpr_sources: frozenset[int]  # the halves of each operand
    vgpr_reads: int  # two bits for each register
    vgpr_writes: int
    sgpr_reads: frozenset[int]  # M0 and EXEC aside
    sgpr_writes: frozenset[int]
    drains: frozenset[str]  # dependency counters


def _facts_of(instruction: Instruction) -> _Facts:
    kind = class_of(instruction)
    waited = (name for name, bits in _DEPENDENCY_COUNTERS.items() if not immediate_of(instruction) & bits)
    return _Facts(
        instruction,
        kind.unit,
        kind.unit in VECTOR_ALUS,
        kind.unit is Unit.TRANSCENDENTAL or instruction.opcode.name in _F64_TRANSCENDENTALS,
        frozenset(vgpr_halves(uses_of(instruction, each)) for each in operands_of(instruction) if each.read) - {0},
        vgpr_halves(sources_of(instruction)),
        vgpr_halves(results_of(instruction)),
        frozenset(register for register in instruction.reads if register < NULL),
        frozenset(register for register in instruction.writes if register < NULL),
        frozenset(waited if kind.name == "alu_wait" else ()),
    )


class Hazards:
    start = Pipeline()

    def __init__(self, kernel: Kernel, findings: Findings) -> None:
        instructions, target = kernel.program.instructions, kernel.target
        self._findings, self._facts = findings, cache(lambda index: _facts_of(instructions[index]))
        self._is_rdna4, self._has_transcendental_use = target.generation == 12, target.instruction_set == "rdna3"
        self._is_rdna3_wave64 = target.generation == 11 and kernel.descriptor.wave_size == 64

    def step(self, state: Pipeline, index: int) -> Pipeline:
        window, last_valu, exposed, unsettled = state
        facts = self._facts(index)
        if facts.is_valu:
            if last_valu is not None:
                self._back_to_back(facts.instruction, self._facts(last_valu).instruction)
            if self._has_transcendental_use:
                self._transcendental_use(facts, window)
            if self._is_rdna3_wave64:
                self._partial_forwarding(facts, window)
            if facts.instruction.opcode.name != "v_nop" or self._is_matrix(last_valu):
                last_valu = index
        if self._is_rdna4 or self._is_rdna3_wave64:
            unsettled = self._sgpr_writes(facts, index, exposed, self._sgpr_reads(facts, unsettled))
            exposed = self._exposed_pairs(facts, exposed) if self._is_rdna4 else self._exposed_mask(facts, exposed)
        return Pipeline(() if self._is_rdna4 else self._moved_on(window, facts, index), last_valu, exposed, unsettled)

    def _is_matrix(self, index: int | None) -> bool:
        return index is not None and self._facts(index).unit is Unit.WMMA

    def _moved_on(self, window: tuple[int, ...], facts: _Facts, index: int) -> tuple[int, ...]:
        if facts.unit in (Unit.LDS, Unit.VMEM) or "va_vdst" in facts.drains:  # memory waits for the VALU's writes
            return ()
        if facts.is_valu:
            return (index, *window)[: 2 * _WINDOW if self._is_rdna3_wave64 else _TRANSCENDENTAL_SHADOW]
        if self._is_rdna3_wave64 and window and self._facts(window[0]).is_valu and facts.instruction.writes & _EXEC:
            return (index, *window)
        return window

    def _add(
        self, at: Instruction, other: Instruction, name: Hazard, message: str, fix: str, is_certain: bool = True
    ) -> None:
        self._findings.add_hazard(name, at, other, message, f"put {fix} between them", is_certain)

    def _wait_text(self, counter: str) -> str:
        return f"{'s_wait_alu' if self._is_rdna4 else 's_waitcnt_depctr'} depctr_{counter}(0)"

    def _back_to_back(self, second: Instruction, first: Instruction) -> None:
        if second.opcode.name in _PERMLANES and first.writes & _EXEC:
            message = f"it follows the v_cmpx at {first.address:#x}, and may see the old EXEC"
            self._add(second, first, "VcmpxPermlaneHazard", message, "a VALU instruction other than v_nop")
        if "matrix" in first.opcode.traits & second.opcode.traits:
            is_sparse = second.operands[0].read  # it accumulates in place, and its third source is an index
            inputs = second.operands[1 : 4 if is_sparse else 3]
            if shared := first.writes & {register for each in inputs for register in registers_of(each)}:
                message = f"its input {register_name(min(shared))} is the result of the WMMA at {first.address:#x}"
                self._add(second, first, "WMMA dependency", message, "v_nop or another VALU instruction")

    def _transcendental_use(self, facts: _Facts, window: tuple[int, ...]) -> None:
        wanted, transcendentals = facts.vgpr_reads, 0
        for earlier in [each for each in map(self._facts, window) if each.is_valu][:_TRANSCENDENTAL_SHADOW]:
            writer, shared = earlier.instruction, wanted & earlier.vgpr_writes
            if earlier.is_transcendental and transcendentals < _TRANSCENDENTALS_IN_SHADOW and shared:
                message = f"it reads {first_name(shared)} too soon after the transcendental at {writer.address:#x}"
                self._add(facts.instruction, writer, "VALUTransUseHazard", message, self._wait_text("va_vdst"))
            wanted &= ~shared
            transcendentals += earlier.is_transcendental

    def _partial_forwarding(self, facts: _Facts, window: tuple[int, ...]) -> None:
        """Two sources, written just before and just after the SALU changed EXEC."""
        waiting, valus, later, change = set(facts.vgpr_sources), 0, None, None
        for earlier in map(self._facts, window):
            if not earlier.is_valu:
                change = change or (earlier.instruction if later is not None else None)
                continue
            written = {source for source in waiting if earlier.vgpr_writes & source}
            if written and later is None:
                later = valus
            elif written and change and later is not None:
                if later <= _FORWARDING_REACH and valus - later - 1 <= _FORWARDING_GAP:
                    message = f"its sources were written on either side of the change of EXEC at {change.address:#x}"
                    fix = self._wait_text("va_vdst")
                    self._add(facts.instruction, change, "VALUPartialForwardingHazard", message, fix)
                return
            waiting -= written
            valus += 1

    def _sgpr_reads(self, facts: _Facts, unsettled: tuple[_Write, ...]) -> tuple[_Write, ...]:
        if not unsettled or facts.unit in (Unit.SMEM, Unit.VMEM):  # those wait for all SGPR writes
            return ()
        settled = set(facts.drains)
        if not facts.is_valu:  # the SALU does wait for the VALU
            settled |= {_valu_counter(register) for register in facts.sgpr_reads}
        for write in unsettled:
            if write.counter not in settled and write.register in facts.sgpr_reads:
                writer, register = self._facts(write.writer).instruction, register_name(write.register)
                name: Hazard = "VALUReadSGPRHazard" if self._is_rdna4 else "VALUMaskWriteHazard"
                use = "" if self._is_rdna4 else " as a mask"
                message = (
                    f"the VALU read {register}{use} before {writer.address:#x} wrote it, so this may get the old value"
                )
                is_certain = not self._is_rdna4 and write.counter == "sa_sdst"  # older compilers let the others be
                self._add(facts.instruction, writer, name, message, self._wait_text(write.counter), is_certain)
                settled.add(write.counter)
        aged = (write._replace(salus=write.salus + (facts.unit is Unit.SALU)) for write in unsettled)
        return tuple(write for write in aged if write.counter not in settled and write.salus < _SETTLING_SALUS)

    def _sgpr_writes(
        self, facts: _Facts, index: int, exposed: frozenset[int], unsettled: tuple[_Write, ...]
    ) -> tuple[_Write, ...]:
        if not facts.sgpr_writes:
            return unsettled
        kept = tuple(write for write in unsettled if write.register not in facts.sgpr_writes)
        if not (facts.unit is Unit.SALU or facts.is_valu):
            return kept
        at_risk = sorted(facts.sgpr_writes & exposed)
        return kept + tuple(
            _Write(each, index, _valu_counter(each) if facts.is_valu else "sa_sdst") for each in at_risk
        )

    @staticmethod
    def _exposed_pairs(facts: _Facts, exposed: frozenset[int]) -> frozenset[int]:
        """On RDNA4, every aligned pair of which the VALU has ever read one, until `ds_nop`s flush them out."""
        if facts.instruction.opcode.name == "ds_nop":
            return frozenset()
        if facts.is_valu and not facts.sgpr_reads <= exposed:
            return exposed | facts.sgpr_reads | {register ^ 1 for register in facts.sgpr_reads}
        return exposed

    @staticmethod
    def _exposed_mask(facts: _Facts, exposed: frozenset[int]) -> frozenset[int]:
        """On RDNA3, the lane mask of the latest VALU instruction that read any SGPR or literal, until it is written."""
        operands = operands_of(facts.instruction)
        if facts.is_valu and any(
            each.read and (each.space is Space.SGPR or each.index == LITERAL) for each in operands
        ):
            masks = (each for each in operands if each.read and each.type == "mask")
            return facts.sgpr_reads & {register for mask in masks for register in registers_of(mask)}
        return frozenset() if facts.drains - {"va_vdst"} else exposed - facts.sgpr_writes


def _valu_counter(register: int) -> str:
    return "va_vcc" if register in (VCC_LO, VCC_HI) else "va_sdst"
