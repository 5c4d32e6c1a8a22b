"""Instructions become OP records, each when a wave first reaches it."""

import threading
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.forks import no_fork
from emu.codegen.form import OFFSETS, Unsupported, form_of, mode_mask
from emu.codegen.state import LDS_APERTURE, MAX_OPERANDS, OP, SCC_SLOT, SCRATCH_APERTURE, SINK_SLOT, ZERO_SLOT
from emu.engine.handlers import handler_for
from emu.semantics import refusal, semantics_of
from isa import instruction as registers
from isa.instruction import UNKNOWN, Instruction, Operand, Space
from isa.kernel import Kernel, allocated_vgprs
from isa.per_kernel import once_per_kernel
from isa.sources import type_bits

NO_HANDLER = 0  # of an instruction without effect
_STRIDE = 16  # the longest
_UNLINKED = 1 << 30  # a reserved bit of MODE, which `mode_mask` makes every wave disagree with

_APERTURES = {
    registers.SHARED_BASE: LDS_APERTURE << 32,
    registers.SHARED_LIMIT: LDS_APERTURE << 32 | 0xFFFFFFFF,
    registers.PRIVATE_BASE: SCRATCH_APERTURE << 32,
    registers.PRIVATE_LIMIT: SCRATCH_APERTURE << 32 | 0xFFFFFFFF,
}


class Linker:
    """One kernel's records, which last from run to run. The last stands for every address without code."""

    def __init__(self, kernel: Kernel) -> None:
        self.program, self._vgprs = kernel.program, allocated_vgprs(kernel)
        self._ops = np.zeros(len(self.program.instructions) + 1, OP)
        self._ops["mode"] = self._ops["mode_mask"] = _UNLINKED
        self.addresses = np.array([each.address for each in self.program.instructions], np.int64)
        following = self.addresses + [each.size for each in self.program.instructions]
        ends = np.flatnonzero(following != np.append(self.addresses[1:], -1)) + 1
        self._ops["end"] = np.append(np.repeat(ends, np.diff(ends, prepend=0)), len(self._ops))
        self._inexact: dict[int, list[str]] = {}
        self._lock = threading.Lock()

    def ops(self) -> NDArray[Any]:
        """A copy for one executor, which counts hits in it."""
        with no_fork(), self._lock:
            return self._ops.copy()

    def link(self, ops: NDArray[Any], index: int, mode: int) -> None:
        """Make `ops[index]` right for a wave in this mode. Raises `Unsupported`."""
        with no_fork(), self._lock:
            if not are_linked(self._ops[index], mode):
                self._ops[index] = self._record(index, mode)
            ops[index], ops["more_hits"][index] = self._ops[index], ops["more_hits"][index]

    def add_stretch(self, first: int, span: int, address: int) -> None:
        with no_fork(), self._lock:
            self._ops["span"][first], self._ops["stretch"][first] = span, address

    def link_stretches(self, ops: NDArray[Any]) -> None:
        with no_fork(), self._lock:
            ops["span"], ops["stretch"] = self._ops["span"], self._ops["stretch"]

    def inexact(self, hits: NDArray[np.int64]) -> tuple[str, ...]:
        """The mnemonics, of those executed, whose results may differ from the card's."""
        with no_fork(), self._lock:
            return tuple(sorted({name for index, names in self._inexact.items() if hits[index] for name in names}))

    def _record(self, index: int, mode: int) -> tuple[Any, ...]:
        instructions = self.program.instructions
        instruction, handler = instructions[index], self._handler(index, mode)
        places, constants = [0] * MAX_OPERANDS, [0] * MAX_OPERANDS
        for first_slot, half in ((0, instruction), (MAX_OPERANDS // 2, instruction.dual)):
            for slot, operand in enumerate(half.operands if half and handler != NO_HANDLER else (), first_slot):
                places[slot], constants[slot] = self._locate(operand, instruction.wave_size)
        following, nowhere = instruction.address + instruction.size, len(self._ops) - 1
        target = instruction.branch_target
        fields: dict[str, Any] = {name: instruction.modifiers.get(name, 0) for name in OFFSETS} | {
            "handler": handler,
            "mode": mode & mode_mask(instruction),
            "mode_mask": mode_mask(instruction),
            "stride": 1 + len(list(takewhile(has_no_effect, instructions[index + 1 : index + _STRIDE]))),
            "target": nowhere if target is None else self.program.index_at.get(target, nowhere),
            "places": places,
            "next_address": following,
            "constants": constants,
        }
        return tuple(fields.get(name, self._ops[name][index]) for name in OP.names or ())

    def _handler(self, index: int, mode: int) -> int:
        instruction = self.program.instructions[index]
        if instruction.opcode is UNKNOWN or instruction.undefined:
            raise Unsupported(f"it is an illegal instruction on {instruction.target.name}")
        semantics = semantics_of(instruction.opcode.name)
        if semantics is None:
            raise Unsupported(refusal(instruction.opcode) or "rdnasim has no semantics for it")
        if semantics.emit is None:
            return NO_HANDLER
        form = form_of(instruction, mode)
        for half in filter(None, (form, form.dual)):
            if (meaning := semantics_of(half.name)) and meaning.inexact(half):
                self._inexact.setdefault(index, []).append(half.name)
        return handler_for(form)

    def _locate(self, operand: Operand, lanes: int) -> tuple[int, int]:
        """An operand's place and its constant."""
        match operand.space:
            case Space.VGPR if operand.index + operand.dwords <= self._vgprs:
                return 4 * lanes * operand.index, 0
            case Space.VGPR if not operand.written and operand.dwords <= self._vgprs:
                return 0, 0  # as on the card, a source that is out of range reads v0
            case Space.VGPR:
                last = operand.index + operand.dwords - 1
                raise Unsupported(f"it needs v{last}, and the kernel's descriptor gives a wave {self._vgprs} VGPRs")
            case Space.SGPR if operand.index == registers.NULL:
                return 4 * (SINK_SLOT if operand.written else ZERO_SLOT), 0
            case Space.SGPR:
                return 4 * operand.index, 0
            case Space.SPECIAL if operand.index == registers.SCC:
                return 4 * SCC_SLOT, 0
            case Space.SPECIAL if operand.index in _APERTURES:
                return 4 * ZERO_SLOT, _APERTURES[operand.index]
            case Space.SPECIAL:
                raise Unsupported("VCCZ and EXECZ are not sources on RDNA3 or RDNA4")
        return 4 * ZERO_SLOT, operand.value << 16 * (operand.high and type_bits(operand.type) == 16)


def are_linked(ops: Any, mode: int) -> Any:
    """Of one record, or of an array."""
    return (ops["mode"] ^ mode) & ops["mode_mask"] == 0


def has_no_effect(instruction: Instruction) -> bool:
    semantics = semantics_of(instruction.opcode.name)
    return semantics is not None and semantics.emit is None and not instruction.undefined


linker_of = once_per_kernel(Linker)
