"""Which instruction wrote a place, and what it made the value from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import call_native
from emu.engine.linker import NO_HANDLER
from emu.tools.check.registers import uses_of
from emu.tools.check.undefined import is_scratch, scratch_offset
from emu.tools.debug import places
from emu.tools.debug.buffers import Buffers
from emu.tools.debug.code import Code
from emu.tools.debug.numbers import TYPES
from emu.tools.debug.places import REGISTER_SPACES, Place, register_place
from emu.tools.debug.timeline import Hit, Timeline, WaveId
from emu.tools.debug.triggers import Space
from emu.tools.debug.writes import Source, Write
from isa import InputError, Instruction
from isa.classes import Unit, class_of
from isa.instruction import SCC, VGPR0, Operand

_ADDRESS_ROLES = ("addr", "saddr", "rsrc", "soffset")
_CROSSES_LANES = ("permlane", "readlane", "readfirstlane", "permute", "swizzle")
_PROBES = 0xFFFFFFFF, 0x40004000  # flipped in a source, to see whether the result depends on it


class Provenance:
    """Its searches leave the timeline anywhere."""

    def __init__(self, timeline: Timeline, code: Code, buffers: Buffers) -> None:
        self._timeline, self._code, self._buffers = timeline, code, buffers

    def last_write(self, place: Place, value: NDArray[Any], before: int) -> Write:
        timeline, write = self._timeline, Write(place, value)
        hit = timeline.search_back([places.trigger_for(timeline, place)], before, lambda hit: self._writes(hit, place))
        if hit is None:
            return write
        lane = hit.lane if place.space not in REGISTER_SPACES else place.lane or 0
        site, workgroup = self._code.site(hit.instruction), timeline.dispatch.group_id(hit.wave.group)
        sources = self._sources(site.instruction, place, hit.wave, lane)
        own_lane = None if place.space is Space.SGPR else lane
        return Write(place, value, site, hit.time, workgroup, hit.wave.wave, own_lane, sources)

    def follow(self, root: Write, count: int) -> None:
        """Find the writes of its sources, and of theirs, the nearest first. Addresses are not followed."""
        pending, seen, unwritten_until = [root], set(), dict[tuple[int, int], int]()
        for write in pending:
            for source in write.sources:
                if not source.is_address and (source.place, write.time) not in seen and len(pending) <= count:
                    seen.add((source.place, write.time))
                    write.causes.append(self._cause(source, write.time, unwritten_until))
                    pending.append(write.causes[-1])

    def _cause(self, source: Source, before: int, unwritten_until: dict[tuple[int, int], int]) -> Write:
        """To learn that nothing wrote an input takes a search of the whole run, so that is remembered."""
        is_global, key = source.place.space is Space.GLOBAL, (source.place.start, source.place.size)
        if is_global and before <= unwritten_until.get(key, 0):
            return Write(source.place, source.value)
        write = self.last_write(source.place, source.value, before)
        if is_global and not write.site:
            unwritten_until[key] = before
        return write

    def _writes(self, hit: Hit, place: Place) -> bool:
        """Masks, DPP and M0 can make an instruction pass over a register that it names."""
        if place.space not in REGISTER_SPACES:
            return True
        instruction = self._timeline.instructions[hit.instruction]
        if not _can_be_tried(instruction):
            return place.space is Space.SGPR or bool(places.active_lanes(self._timeline, hit.wave)[place.lane or 0])
        if place.space is Space.SGPR and "relative" not in instruction.opcode.traits:
            return True
        for flip in (0, *_PROBES) if place.space is Space.VGPR else (0,):
            with self._trial(hit.wave) as vgprs:
                if flip:
                    vgprs[place.start // 4, place.lane] ^= flip
                old = places.read_bytes(self._timeline, place)
                self._execute(hit.wave)
                if not np.array_equal(old, places.read_bytes(self._timeline, place)):
                    return True
        return False

    def _sources(self, instruction: Instruction, place: Place, wave: WaveId, lane: int) -> list[Source]:
        """The timeline is just before the instruction."""
        if instruction.dual and not any(_covers(each, place) for each in instruction.operands if each.written):
            instruction = instruction.dual
        traits, found = instruction.opcode.traits, []
        for operand in instruction.operands:
            if operand.read and (uses := uses_of(instruction, operand)):
                whole = register_place(uses[0].register, len(uses), wave, lane, uses[0].bits)
                is_address = operand.role in _ADDRESS_ROLES and bool(traits & {"load", "store", "atomic"})
                if "store" in traits and not is_address:
                    found += self._stored_part(instruction, operand, whole, place)
                else:
                    found += [(part, is_address) for part in self._parts(instruction, operand, whole, place)]
        if SCC in instruction.reads:
            found.append((register_place(SCC, 1, wave, lane), False))
        sources = [Source(each, self._value(each), is_address) for each, is_address in dict(found).items()]
        if traits & {"load", "atomic"} and class_of(instruction).name not in ("image_read", "image_sample"):
            sources = [*self._loaded(instruction, place, wave, lane), *sources]
        return sources

    def _value(self, place: Place) -> NDArray[Any]:
        try:
            return places.read(self._timeline, place)
        except InputError:  # out of range, which reads zeros
            return np.zeros((), np.uint32)

    def _parts(self, instruction: Instruction, operand: Operand, whole: Place, result: Place) -> list[Place]:
        """What the result takes from an operand, in the operand's type."""
        type_ = operand.type.removeprefix("pk_")
        if type_ not in TYPES and whole.size == result.size:
            type_ = result.type
        if type_ in TYPES and whole.size % TYPES[type_] == 0:
            whole = replace(whole, type=type_)
        destination = instruction.operands[0]
        if class_of(instruction).unit is Unit.WMMA and operand.role in ("src2", "dst") and operand.dwords > 1:
            register = whole.start // 4 + VGPR0 + result.start // 4 - destination.index
            return [replace(register_place(register, 1, whole.wave, whole.lane), type=whole.type)]
        crosses = any(word in instruction.opcode.name for word in _CROSSES_LANES) or any(
            name.startswith("dpp") for name in instruction.modifiers
        )
        if not crosses or whole.space is not Space.VGPR:
            return [whole]
        lanes = [lane for lane in range(self._timeline.machine.start.lanes) if self._depends(result, whole, lane)]
        return [replace(whole, lane=lane, name=whole.name + f"[{lane}]" * (lane != whole.lane)) for lane in lanes] or [
            whole
        ]

    def _depends(self, result: Place, source: Place, lane: int) -> bool:
        outcomes = set()
        for flip in (0, *_PROBES):
            with self._trial(source.wave) as vgprs:
                vgprs[source.start // 4, lane] ^= flip
                self._execute(source.wave)
                outcomes.add(places.read_bytes(self._timeline, result).tobytes())
        return len(outcomes) > 1

    def _stored_part(
        self, instruction: Instruction, operand: Operand, whole: Place, place: Place
    ) -> list[tuple[Place, bool]]:
        """The registers that hold the place's bytes."""
        with self._executed():
            accesses = self._accesses(whole.wave, whole.lane or 0)
        _, start, size = accesses[min(operand.role == "data1", len(accesses) - 1)]
        offset = place.start % (1 << 48) - start
        if "format" in instruction.opcode.name or instruction.opcode.name.startswith("image"):
            return [(whole, False)]
        if not -place.size < offset < size:
            return []
        part = whole
        if whole.size > 4:
            first, count = max(offset, 0) // 4, 2 if place.size == 8 and 0 <= offset <= size - 8 else 1
            part = register_place(VGPR0 + operand.index + first, count, whole.wave, whole.lane)
        return [(replace(part, type=place.type) if part.size % TYPES[place.type] == 0 else part, False)]

    def _loaded(self, instruction: Instruction, result: Place, wave: WaveId, lane: int) -> list[Source]:
        """The bytes that the result came from, or that an atomic changed."""
        is_scalar, destination = class_of(instruction).unit is Unit.SMEM, instruction.operand("dst")
        with self._executed():
            accesses = self._accesses(wave, 0 if is_scalar else lane)
        if not accesses:
            return []
        offset = (
            max(result.start - 4 * destination.index, 0) & -4 if destination and result.space in REGISTER_SPACES else 0
        )
        part, offset = divmod(offset, max(accesses[0][2], 4))
        space, start, size = accesses[min(part, len(accesses) - 1)]
        size = min(size - offset, 8 if result.size >= 8 else 4)
        type_ = result.type if size % TYPES[result.type] == 0 else f"u{8 * (size & -size)}"
        place = Place(space, start + offset, size, type_, wave, lane, f"{space.name.lower()}[{start + offset:#x}]")
        place = self._buffers.named(place) if space is Space.GLOBAL else place
        return [Source(place, self._value(place))]

    def _accesses(self, wave: WaveId, lane: int) -> list[tuple[Space, int, int]]:
        """Where the instruction that has just executed went in this lane, and its size."""
        machine = self._timeline.machine
        access, size = machine.access[0], int(machine.access[0].bytes)
        if int(access.lds_lanes) >> lane & 1:
            return [(Space.LDS, int(address), size) for address in access.lds_addresses[: access.lds_parts, lane]]
        if not int(access.lanes) >> lane & 1:
            return []
        if is_scratch(address := int(access.addresses[lane])):
            return [(Space.SCRATCH, scratch_offset(machine, places.state_of(self._timeline, wave), lane), size)]
        return [(Space.GLOBAL, address, size)]

    @contextmanager
    def _executed(self) -> Iterator[None]:
        time, access = self._timeline.time, self._timeline.machine.access[0]
        access.lanes = access.lds_lanes = 0
        self._timeline.seek(time + 1)
        yield
        self._timeline.seek(time)

    @contextmanager
    def _trial(self, wave: WaveId) -> Iterator[NDArray[np.uint32]]:
        """The wave's VGPRs, as [register, lane]. All that is done to its registers is then undone."""
        machine, slot = self._timeline.machine, places.slot_of(self._timeline, wave)
        arrays = machine.vgprs[slot, wave.wave], machine.waves[slot, wave.wave : wave.wave + 1], machine.access
        copies = [array.copy() for array in arrays]
        try:
            yield arrays[0].reshape(-1, machine.start.lanes)
        finally:
            for array, copy in zip(arrays, copies, strict=True):
                array[...] = copy

    def _execute(self, wave: WaveId) -> None:
        machine, slot = self._timeline.machine, places.slot_of(self._timeline, wave)
        pc = machine.waves[slot, wave.wave].pc
        if machine.ops[pc].handler != NO_HANDLER:
            call_native(
                machine.ops[pc].handler, machine.waves[slot, wave.wave :].ctypes.data, machine.ops[pc:].ctypes.data
            )


def _can_be_tried(instruction: Instruction) -> bool:
    """It changes nothing but registers."""
    return instruction.opcode.traits.isdisjoint({"store", "atomic"}) and instruction.opcode.name not in (
        "ds_append",
        "ds_consume",
    )


def _covers(operand: Operand, place: Place) -> bool:
    return operand.index <= place.start // 4 < operand.index + operand.dwords
