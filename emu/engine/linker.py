"""Instructions become OP records, a straight run at a time, when a wave first reaches it."""

import struct
import threading
from collections.abc import Hashable
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _rdnasim.forks import no_fork
from emu.codegen.form import Unsupported, form_of, kind_of, mode_mask
from emu.codegen.state import LDS_APERTURE, MAX_OPERANDS, OP, SCC_SLOT, SCRATCH_APERTURE, SINK_SLOT, ZERO_SLOT
from emu.engine.handlers import handler_for
from emu.semantics import refusal, semantics_of
from isa import instruction as registers
from isa.instruction import OFFSETS, UNKNOWN, Instruction, Operand, Space, operands_of
from isa.kernel import Kernel, allocated_vgprs
from isa.per_kernel import once_per_kernel
from isa.sources import type_bits

NO_HANDLER = 0  # of an instruction without effect
_STRIDE = 16  # the longest
_LONGEST_RUN = 1024  # of instructions that are linked at once
_UNUSED = [id(None)] * MAX_OPERANDS
_PAIR = struct.Struct("2Q")  # an operand's place and its constant
_SETS_MODE = frozenset({"s_setreg_b32", "s_setreg_imm32_b32", "s_round_mode", "s_denorm_mode"})
_UNLINKED = 1 << 30  # a reserved bit of MODE, which `mode_mask` makes every wave disagree with

_APERTURES = {
    registers.SHARED_BASE: LDS_APERTURE << 32,
    registers.SHARED_LIMIT: LDS_APERTURE << 32 | 0xFFFFFFFF,
    registers.PRIVATE_BASE: SCRATCH_APERTURE << 32,
    registers.PRIVATE_LIMIT: SCRATCH_APERTURE << 32 | 0xFFFFFFFF,
}


class _Plan(NamedTuple):
    """What instructions of one form share."""

    row: tuple[int, int, int]  # the handler, the mode and its mask
    inexact: tuple[str, ...]
    ends_run: bool  # the next instruction may not be reached, or not in this mode


class Linker:
    """One kernel's records, which last from run to run. The last stands for every address without code."""

    def __init__(self, kernel: Kernel) -> None:
        self.program, self._vgprs = kernel.program, allocated_vgprs(kernel)
        self._ops = np.zeros(len(self.program.instructions) + 1, OP)
        self._ops["mode"] = self._ops["mode_mask"] = _UNLINKED
        self.addresses = np.array([each.address for each in self.program.instructions], np.int64)
        self.is_atomic = np.array(["atomic" in each.opcode.traits for each in self.program.instructions])
        following = self.addresses + [each.size for each in self.program.instructions]
        ends = np.flatnonzero(following != np.append(self.addresses[1:], -1)) + 1
        self._ops["end"] = np.append(np.repeat(ends, np.diff(ends, prepend=0)), len(self._ops))
        self._ops["next_address"][:-1], self._ops["target"] = following, len(self._ops) - 1
        self._columns = {name: self._ops[name] for name in OFFSETS}
        self._inexact: dict[int, tuple[str, ...]] = {}
        # These two go by an operand's identity: the decoder shares operands, and the program keeps them alive.
        self._kinds, self._located = {id(None): -1}, {id(None): _PAIR.pack(0, 0)}
        self._kind_numbers: dict[Hashable, int] = {}
        self._plans: dict[Hashable, _Plan] = {}
        self._lock = threading.Lock()

    def ops(self) -> NDArray[Any]:
        """A copy for one executor, which counts hits in it."""
        with no_fork(), self._lock:
            return self._ops.copy()

    def link(self, ops: NDArray[Any], index: int, mode: int) -> None:
        """Make `ops[index]` right for a wave in this mode, and what is sure to follow it. Raises `Unsupported`."""
        with no_fork(), self._lock:
            if are_linked(self._ops[index], mode):
                run = slice(index, index + _LONGEST_RUN)  # another executor has been here
                run = slice(index, index + int(np.argmin(np.append(are_linked(self._ops[run], mode), False))))
            else:
                run = self._link_run(index, mode)
            hits = ops["more_hits"][run].copy()
            ops[run] = self._ops[run]
            ops["more_hits"][run] = hits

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

    def _link_run(self, first: int, mode: int) -> slice:
        rows: list[tuple[int, int, int]] = []
        slots: list[int] = []
        for index, instruction in enumerate(self.program.instructions[first : first + _LONGEST_RUN], first):
            try:
                plan = self._plan(instruction, identities := self._identities(instruction), mode)
            except Unsupported:
                if rows:
                    break
                self._new_plan(instruction, mode)  # its objection comes before an operand's
                raise
            rows.append(plan.row)
            slots += identities + _UNUSED[len(identities) :]
            if plan.inexact:
                self._inexact[index] = plan.inexact
            if instruction.modifiers:
                for name in instruction.modifiers.keys() & OFFSETS:
                    self._columns[name][index] = instruction.modifiers[name]
            if plan.ends_run:
                break
        run = slice(first, first + len(rows))
        ops = self._ops[run]
        ops["handler"], ops["mode"], ops["mode_mask"] = np.array(rows).T
        located = np.frombuffer(b"".join(map(self._located.__getitem__, slots)), np.uint64)
        ops["places"], ops["constants"] = located.reshape(-1, MAX_OPERANDS, 2).transpose(2, 0, 1)
        ops["stride"] = self._strides(run)
        if (target := self.program.instructions[run.stop - 1].branch_target) is not None:
            ops["target"][-1] = self.program.index_at.get(target, len(self._ops) - 1)
        return run

    def _strides(self, run: slice) -> Any:
        beyond = takewhile(has_no_effect, self.program.instructions[run.stop : run.stop + _STRIDE])
        indices = np.arange(run.start, run.stop)
        effective = np.append(indices[self._ops["handler"][run] != NO_HANDLER], run.stop + len(list(beyond)))
        return np.minimum(effective[np.searchsorted(effective, indices, "right")] - indices, _STRIDE)

    def _identities(self, instruction: Instruction) -> list[int]:
        """Of its operands, slot by slot."""
        identities = list(map(id, instruction.operands))
        if instruction.dual:
            identities += *_UNUSED[len(identities) : MAX_OPERANDS // 2], *map(id, instruction.dual.operands)
        return identities

    def _plan(self, instruction: Instruction, identities: list[int], mode: int) -> _Plan:
        kinds = tuple(map(self._kinds.get, identities))
        if None in kinds:
            self._add_operands(instruction)
            kinds = tuple(map(self._kinds.get, identities))
        modifiers = instruction.modifiers and [item for item in instruction.modifiers.items() if item[0] not in OFFSETS]
        second = instruction.dual and instruction.dual.opcode.name
        key = id(instruction.opcode), second, instruction.undefined, kinds, mode, *modifiers
        return self._plans.get(key) or self._plans.setdefault(key, self._new_plan(instruction, mode))

    def _add_operands(self, instruction: Instruction) -> None:
        for operand in operands_of(instruction):
            if id(operand) not in self._kinds:
                self._located[id(operand)] = _PAIR.pack(*self._locate(operand, instruction.wave_size))
                self._kinds[id(operand)] = self._kind_numbers.setdefault(kind_of(operand), len(self._kind_numbers))

    def _new_plan(self, instruction: Instruction, mode: int) -> _Plan:
        opcode = instruction.opcode
        if opcode is UNKNOWN or instruction.undefined:
            raise Unsupported(f"it is an illegal instruction on {instruction.target.name}")
        semantics = semantics_of(opcode.name)
        if semantics is None:
            raise Unsupported(refusal(opcode) or "rdnasim has no semantics for it")
        ends_run = not opcode.traits.isdisjoint({"jump", "call", "conditional", "end"}) or opcode.name in _SETS_MODE
        modes = mode & mode_mask(instruction), mode_mask(instruction)
        if semantics.emit is None:
            return _Plan((NO_HANDLER, *modes), (), ends_run)
        form = form_of(instruction, mode)
        halves = filter(None, (form, form.dual))
        inexact = tuple(half.name for half in halves if (meaning := semantics_of(half.name)) and meaning.inexact(half))
        return _Plan((handler_for(form), *modes), inexact, ends_run)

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
