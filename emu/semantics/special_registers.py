"""Hardware registers and messages."""

from collections.abc import Callable

from emu.codegen.form import Form, Unsupported
from emu.codegen.operands import Op
from emu.codegen.state import LDS_APERTURE, SCRATCH_APERTURE, Status
from emu.codegen.values import U32, U64, Value, constant, select
from emu.semantics.registry import instruction
from isa.instruction import VCC_LO, Instruction

MODE, STATUS, STATE_PRIV, GPR_ALLOC, LDS_ALLOC, MEMORY_BASES = 1, 2, 4, 5, 6, 15
HW_ID1, HW_ID2, CYCLES, CYCLES_HIGH = 23, 24, 29, 30
_NEVER_SET = {11: (3, 7, HW_ID2), 12: (7, 17, 18, 19, HW_ID2)}  # exception flags, trap control, counts and queue ids
# Writes to these change no result: the exception flags, and RDNA4's expert scheduling mode.
_NOT_KEPT = {11: (3,), 12: (18, 26)}
_INTERRUPT, _DEALLOCATE_VGPRS, _GET_DOORBELL, _GET_REALTIME = 1, 3, 128, 131
_MODE_BITS = {11: 0x08BFFFFF, 12: 0x098000FF}  # the others are reserved
_CYCLES_PER_TICK = 25  # of the real-time counter, without timing
_SHORT_WAVE, _HASTE = 1 << 20, 128  # so that a kernel which waits for a second takes about that long


def _status(op: Op) -> Value:
    empty_masks = ((op.exec == 0).to(U32) << 9) | ((op.scalar(VCC_LO, op.lanes) == 0).to(U32) << 10)
    in_group, valid = (op.wave.get("group_waves") > 1).to(U32) << 11, 1 << 16
    return empty_masks | in_group | valid | (op.scc if op.form.generation == 11 else (op.lanes == 64) << 29)


def reads_a_clock(instruction: Instruction) -> bool:
    name = instruction.opcode.name
    if name == "s_getreg_b32":
        return _field(instruction.operands[-1].value & 0xFFFF)[0] in (CYCLES, CYCLES_HIGH)
    return name.startswith("s_sendmsg_rtn") and instruction.operands[-1].value & 255 == _GET_REALTIME


def _clock(op: Op, name: str, period: int) -> Value:
    """Without timing, it advances once in `period` of the wave's own instructions, and in a long wave faster."""
    executed = op.wave.get("executed")
    cycles = select(executed > _SHORT_WAVE, (executed - _SHORT_WAVE) * _HASTE + _SHORT_WAVE, executed)
    return select(op.wave.get("reached").signed < 0, cycles // period, op.wave.get(name))


def _cycles(op: Op) -> Value:
    return _clock(op, "cycle", 1)


Reader = Callable[[Op], Value]

_COMMON: dict[int, Reader] = {
    MODE: lambda op: op.wave.get("mode"),
    STATUS: _status,
    GPR_ALLOC: lambda op: ((op.wave.get("vgpr_count") >> 2) - 1) << 12,
    LDS_ALLOC: lambda op: (op.wave.get("lds_bytes") >> 8) << 12,
    HW_ID1: lambda op: (op.wave.get("number") & 15) | (((op.wave.get("number") >> 4) & 63) << 8),
}
_READERS: dict[int, dict[int, Reader]] = {
    11: {
        **_COMMON,
        MEMORY_BASES: lambda op: constant(LDS_APERTURE | (SCRATCH_APERTURE >> 16), U32),
        CYCLES: lambda op: _cycles(op) & 0xFFFFF,
    },
    12: {
        **_COMMON,
        STATE_PRIV: lambda op: op.scc.to(U32) << 9,
        CYCLES: _cycles,
        CYCLES_HIGH: lambda op: _cycles(op) >> 32,
    },
}


def _field(selector: int) -> tuple[int, int, int]:
    """The register's number, and the field's lowest bit and mask."""
    low = (selector >> 6) & 31
    return selector & 63, low, (((2 << (selector >> 11)) - 1) << low) & 0xFFFFFFFF


def _depends_on_the_card(form: Form) -> bool:
    return _field(dict(form.modifiers)["hwreg"])[0] != MODE


@instruction("s_getreg_b32", inexact=_depends_on_the_card)
def get_register(op: Op) -> None:
    number, low, mask = _field(op.modifier("hwreg"))
    readers = _READERS[op.form.generation]
    if number not in readers and number not in _NEVER_SET[op.form.generation]:
        raise Unsupported(f"hardware register {number} is not modelled")
    op.count_change()
    op.write("dst", (readers[number](op) & mask) >> low if number in readers else constant(0, U32))


def _set_mode(op: Op, value: Value, low: int, mask: int) -> None:
    mask &= _MODE_BITS[op.form.generation]
    op.wave.set("mode", (op.wave.get("mode") & ~mask) | ((value.to(U64) << low) & mask))


@instruction("s_setreg{,_imm32}_b32")
def set_register(op: Op) -> None:
    number, low, mask = _field(op.modifier("hwreg"))
    if number == MODE:
        _set_mode(op, op.read("src0"), low, mask)
    elif number not in _NOT_KEPT[op.form.generation]:
        raise Unsupported(f"hardware register {number} cannot be set")


instruction("s_round_mode")(lambda op: _set_mode(op, op.read("simm16"), 0, 0x0F))
instruction("s_denorm_mode")(lambda op: _set_mode(op, op.read("simm16"), 4, 0xF0))


@instruction("s_sendmsg")
def send_message(op: Op) -> None:
    message = op.modifier("sendmsg") & 255
    if message == _INTERRUPT:
        op.status = Status.INTERRUPT
    elif message != _DEALLOCATE_VGPRS:
        raise Unsupported("that message belongs in a graphics shader")


@instruction("s_sendmsg_rtn_b{32,64}", inexact=True)
def ask(op: Op) -> None:
    message = op.modifier("sendmsg") & 255
    if message not in (_GET_DOORBELL, _GET_REALTIME):
        raise Unsupported("of the messages that return, only the real time and the doorbell are modelled")
    op.count_change()
    op.write("dst", _clock(op, "tick", _CYCLES_PER_TICK) if message == _GET_REALTIME else constant(0, U64))
