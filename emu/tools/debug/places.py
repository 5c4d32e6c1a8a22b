"""Registers and memory, as things that can be read, changed and watched."""

import re
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emu.codegen.state import ADDRESS_MASK, SCC_SLOT
from emu.engine.machine import ENDED
from emu.tools.check.registers import HIGH, LOW, halves_of, register_name, results_of
from emu.tools.debug.numbers import TYPES, decoded, encoded
from emu.tools.debug.timeline import Timeline, WaveId
from emu.tools.debug.triggers import ANY, Space, Trigger
from isa import InputError, Instruction
from isa.classes import Counter, Unit, class_of, counters_of
from isa.instruction import EXEC_LO, SCC, VGPR0

REGISTER_SPACES = Space.SGPR, Space.VGPR
_PER_LANE = Space.VGPR, Space.SCRATCH


@dataclass(frozen=True, slots=True)
class Place:
    """Bytes of one space. A register's begin at four times its number."""

    space: Space
    start: int
    size: int
    type: str
    wave: WaveId
    lane: int | None = None  # of a place that each lane has; otherwise the lane that uses it, if any
    name: str = field(default="", compare=False)

    def __post_init__(self) -> None:
        if self.size <= 0 or self.size % TYPES[self.type]:
            raise InputError(f"{self.name} has {max(self.size, 0)} bytes, which is no whole number of {self.type}")

    @property
    def has_lanes(self) -> bool:
        return self.space in _PER_LANE and self.lane is None

    def as_type(self, type_: str) -> "Place":
        """One number in memory takes the size of the new type. All else keeps its bytes."""
        is_one = self.space not in REGISTER_SPACES and self.size == TYPES[self.type]
        return replace(self, type=type_, size=TYPES[type_] if is_one else self.size)


def register_place(register: int, count: int, wave: WaveId, lane: int | None = None, bits: int = 0) -> Place:
    """`register` is numbered as in `Instruction.reads`, and `bits` may pick a half."""
    space, number = (Space.VGPR, register - VGPR0) if register >= VGPR0 else (Space.SGPR, min(register, SCC_SLOT))
    name = register_name(register)
    if count > 1:
        name = re.sub(r"\d+", lambda first: f"[{first[0]}:{int(first[0]) + count - 1}]", name.removesuffix("_lo"))
    if bits in (LOW, HIGH):
        return Place(
            space, 4 * number + 2 * (bits == HIGH), 2, "u16", wave, lane, f"{name}.{'l' if bits == LOW else 'h'}"
        )
    return Place(space, 4 * number, 4 * count, "u64" if count == 2 else "u32", wave, lane, name)


def read(timeline: Timeline, place: Place) -> NDArray[Any]:
    """A copy: with an axis for the lanes if it has them, and then one for its numbers if it has several."""
    numbers = decoded(read_bytes(timeline, place), place.type)
    return numbers[..., 0] if numbers.shape[-1] == 1 else numbers


def read_bytes(timeline: Timeline, place: Place) -> NDArray[np.uint8]:
    view, part = _bytes_around(timeline, place)
    return np.array(view.reshape(len(view), -1)[_rows(place), part])


def _rows(place: Place) -> int | slice:
    return 0 if place.space not in _PER_LANE else slice(None) if place.lane is None else place.lane


def write(timeline: Timeline, place: Place, numbers: NDArray[Any]) -> None:
    old = read(timeline, place)
    if place.space is not Space.GLOBAL and timeline.steps_of(place.wave) is None:
        raise InputError("that wave has ended")
    if numbers.dtype.kind == "f" and place.space in REGISTER_SPACES and place.type[0] == "u":
        place = replace(place, type=f"f{place.type[1:]}".replace("f8", "u8"))  # a register has no type of its own
    if numbers.dtype.kind not in "biuf":
        raise InputError(f"{place.name} takes numbers of up to 64 bits")
    try:
        data = encoded(np.broadcast_to(numbers, old.shape).reshape(*old.shape[: place.has_lanes], -1), place.type)
    except ValueError:
        raise InputError(f"{place.name} holds {old.size} numbers, and was given {numbers.size}") from None
    if place.space is Space.GLOBAL and not timeline.executor.memory.now.view(place.start, place.size).flags.writeable:
        raise InputError(f"{place.name} is read-only")
    timeline.change(partial(_write_bytes, timeline, place, data))


def _write_bytes(timeline: Timeline, place: Place, data: NDArray[np.uint8]) -> None:
    if place.space is Space.GLOBAL:
        timeline.executor.memory.write(place.start, data)
        return
    view, part = _bytes_around(timeline, place)
    flat, slot = view.reshape(len(view), -1).copy(), slot_of(timeline, place.wave)
    flat[_rows(place), part] = data
    view[...] = flat.reshape(view.shape)
    wave, lanes = timeline.machine.waves[slot, place.wave.wave], timeline.machine.start.lanes
    wave.active[:lanes] = -np.unpackbits(wave.sgprs[EXEC_LO:].view(np.uint8), count=lanes, bitorder="little").astype(
        np.int32
    )
    wave.sgprs[SCC_SLOT] = wave.sgprs[SCC_SLOT] != 0
    timeline.mark_changed(slot)


def slot_of(timeline: Timeline, wave: WaveId) -> int:
    if (slot := timeline.slot_of(wave.group)) is None:
        group = timeline.dispatch.group_id(wave.group)
        raise InputError(f"workgroup {group} has {'ended' if timeline.has_started(wave.group) else 'not started'}")
    return slot


def state_of(timeline: Timeline, wave: WaveId) -> Any:
    """The engine's record."""
    return timeline.machine.waves[slot_of(timeline, wave), wave.wave]


def active_lanes(timeline: Timeline, wave: WaveId) -> NDArray[np.bool_]:
    return np.asarray(state_of(timeline, wave).active[: timeline.machine.start.lanes] != 0)


def index_of(timeline: Timeline, wave: WaveId) -> int:
    """Of its next instruction, or of its last once it has ended or left the code."""
    state = state_of(timeline, wave)
    has_none = state.state == ENDED or state.pc == len(timeline.instructions)
    return int(state.previous_pc if has_none else state.pc)


def address_of(timeline: Timeline, wave: WaveId) -> int:
    return timeline.instructions[index_of(timeline, wave)].address


def _bytes_around(timeline: Timeline, place: Place) -> tuple[NDArray[np.uint8], slice]:
    """A view, whose first axis is the lanes or has one row; and the place's bytes in a flattened row."""
    machine, part = timeline.machine, slice(place.start, place.start + place.size)
    if place.space is Space.GLOBAL:
        return timeline.executor.memory.now.view(place.start, place.size)[None], slice(None)
    at, lanes = (slot_of(timeline, place.wave), place.wave.wave), machine.start.lanes
    if place.space is Space.VGPR:
        view, unit = machine.vgprs[at].view(np.uint8).reshape(-1, lanes, 4).transpose(1, 0, 2), "VGPRs"
    elif place.space is Space.SGPR:
        view, unit = machine.waves[at].sgprs[None, : SCC_SLOT + 1].view(np.uint8), "SGPRs"
    elif place.space is Space.LDS:
        view, unit = machine.lds[at[0], None], "bytes of LDS"
    else:
        view, unit = machine.scratch[at].reshape(lanes, machine.scratch.shape[2] // lanes), "bytes of scratch"
    if not 0 <= place.start <= view[0].size - place.size:
        count = view[0].size // (4 if place.space in REGISTER_SPACES else 1)
        raise InputError(f"{place.name} is out of range: the kernel has {count:,} {unit}")
    return view, part


def trigger_for(timeline: Timeline, place: Place, accesses: frozenset[str] = frozenset({"store", "atomic"})) -> Trigger:
    """For the instructions with one of these traits that touch memory there, or for all that may write a register."""
    instructions = timeline.instructions
    if place.space in REGISTER_SPACES:
        chosen = [index for index, each in enumerate(instructions) if _may_write(each, place)]
    else:
        chosen = [
            index
            for index, each in enumerate(instructions)
            if each.opcode.traits & accesses and _reaches(each, place.space)
        ]
    group = ANY if place.space is Space.GLOBAL else place.wave.group
    wave = ANY if place.space in (Space.GLOBAL, Space.LDS) else place.wave.wave
    start = place.start & ADDRESS_MASK
    return Trigger(
        chosen, place.space, group, wave, ANY if place.lane is None else place.lane, start, start + place.size
    )


def _reaches(instruction: Instruction, space: Space) -> bool:
    unit = class_of(instruction).unit
    return (
        Counter.LDS in counters_of(instruction) and unit is not Unit.SMEM
        if space is Space.LDS
        else unit is not Unit.LDS
    )


def _may_write(instruction: Instruction, place: Place) -> bool:
    first = place.start + 4 * VGPR0 if place.space is Space.VGPR else place.start
    first = 4 * SCC if first == 4 * SCC_SLOT else first
    if "relative" in instruction.opcode.traits or instruction.opcode.name.endswith("load_block"):
        return True
    if instruction.writes.isdisjoint(range(first // 4, (first + place.size + 3) // 4)):
        return False
    return bool(halves_of(results_of(instruction)) >> first // 2 & (1 << (place.size + 1) // 2) - 1)
