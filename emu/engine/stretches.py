"""One piece of machine code for a stretch of instructions, `outcome = stretch(wave, op)`.

Arithmetic and branches are written into it, for their usual case alone, and the handlers of the others are called. It
returns at a taken branch, or before an instruction that meets a rare case such as a NaN, which its handler then takes.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from emu.codegen.floats import DOUBLE, SINGLE, Rounding
from emu.codegen.flow import call, leave, load, when
from emu.codegen.form import Form, form_of, halves_of
from emu.codegen.inlined import InlinedOp, Knowledge, Record
from emu.codegen.ir import Function, writing
from emu.codegen.mode import FLOAT_MODE_BITS, Mode
from emu.codegen.registers import OP_ADDRESS, PARAMETERS, WAVE_ADDRESS
from emu.codegen.state import COUNT_SHIFT, OP, WAVE, Fields, Status
from emu.codegen.values import U32, U64, Type, Value, constant
from emu.semantics import emit
from isa.classes import Unit, class_of
from isa.instruction import EXEC_HI, EXEC_LO, VGPR0, Instruction

_INLINED = frozenset({Unit.VALU, Unit.SALU, Unit.BRANCH})
_CALLED = re.compile("movrel|swaprel|writelane|pc_|call")  # they choose where they write, or read their address
_NEED_THE_LOOP = re.compile("[gs]etreg|_mode|sendmsg")  # they change MODE, or read the count of instructions


class Member(NamedTuple):
    number: int  # within the stretch
    form: Form | None  # None if its handler is called
    record: Record
    writes_vgprs: bool
    writes_exec: bool


class Stretch(NamedTuple):
    """All that its code depends on."""

    members: tuple[Member, ...]  # those that have an effect
    length: int
    lanes: int
    mode: int
    has_all_lanes: bool  # it returns before a write to a VGPR that has not

    @property
    def inlined(self) -> int:
        return sum(member.form is not None for member in self.members)


def may_be_fused(instruction: Instruction) -> bool:
    return not _NEED_THE_LOOP.search(instruction.opcode.name)


def writes_vgprs(instruction: Instruction) -> bool:
    return max(instruction.writes, default=0) >= VGPR0


def is_last(instruction: Instruction) -> bool:
    """The wave does not go straight on from it."""
    traits = instruction.opcode.traits
    return class_of(instruction).unit in (Unit.MESSAGE, Unit.BRANCH) and "conditional" not in traits


def stretch_of(instructions: Sequence[Instruction], ops: Sequence[Any], mode: int, has_all_lanes: bool) -> Stretch:
    """`ops` are their records, which have been linked."""
    members, mode = [], mode & FLOAT_MODE_BITS
    rounds_as_usual = Mode(mode).rounding(SINGLE) is Mode(mode).rounding(DOUBLE) is Rounding.NEAREST
    for number, (instruction, op) in enumerate(zip(instructions, ops, strict=True)):
        if not op["handler"]:
            continue
        name = instruction.opcode.name
        is_inlined = rounds_as_usual and class_of(instruction).unit in _INLINED and not _CALLED.search(name)
        form = form_of(instruction, mode) if is_inlined else None
        record = {field: op[field].tolist() for field in ("places", "constants") if is_inlined}
        writes_exec = not instruction.writes.isdisjoint((EXEC_LO, EXEC_HI))
        members.append(Member(number, form, record, writes_vgprs(instruction), writes_exec))
    return Stretch(tuple(members), len(instructions), instructions[0].wave_size, mode, has_all_lanes)


def stretch_ir(stretch: Stretch, symbol: str) -> str:
    with writing() as function:
        wave, known = Fields(WAVE, WAVE_ADDRESS), Knowledge(stretch.lanes)
        mode = wave.get("mode").to(U32)
        with when(mode & FLOAT_MODE_BITS != stretch.mode, rare=True):
            leave(_outcome(0))
        for member in stretch.members:
            if member.form is None:
                _call(member.number, mode)
                known.results.clear()
            else:
                if stretch.has_all_lanes and member.writes_vgprs and not known.has_all_lanes:
                    with when(load(wave.address("sgprs", EXEC_LO), Type("u", stretch.lanes)) != -1, rare=True):
                        leave(_outcome(member.number))
                    known.has_all_lanes = True
                _inline(function, member, known, mode)
            known.has_all_lanes &= not member.writes_exec
        leave(_outcome(stretch.length))
        function.do("unreachable")
    return function.text(f"i64 @{symbol}{PARAMETERS} nounwind")


def _outcome(count: Value | int, status: Value | int = Status.NEXT) -> Value:
    return constant(0, U64) + count * (1 << COUNT_SHIFT) + status


def _linked_record(number: int, mode: Value) -> Value:
    """Its address. Each executor has its own records, and this one may not have met the instruction yet."""
    op = Fields(OP, address := OP_ADDRESS + number * OP.itemsize)
    with when((op.get("mode") ^ mode) & op.get("mode_mask") != 0, rare=True):
        leave(_outcome(number))
    return address


def _call(number: int, mode: Value) -> None:
    address = _linked_record(number, mode)
    status = call(Fields(OP, address).get("handler"), WAVE_ADDRESS, address)
    with when(status >= Status.BRANCH, rare=True):
        leave(_outcome((status < Status.BAD_ADDRESS).to(U64) + number, status))


def _inline(function: Function, member: Member, known: Knowledge, mode: Value) -> None:
    number, form, record, *_ = member
    assert form is not None
    function.give_up = lambda: leave(_outcome(number))
    status = emit([InlinedOp(half, first_slot, record, known) for half, first_slot in halves_of(form)])
    if status is not Status.NEXT:
        status = status.to(U64) if isinstance(status, Value) else constant(status, U64)
        with when(status != Status.NEXT):
            _linked_record(number, mode)  # the loop reads a branch's target from it
            leave(_outcome((status < Status.BAD_ADDRESS).to(U64) + number, status))
