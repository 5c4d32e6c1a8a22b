"""Values that come from registers or memory that nothing has written.

Compiled code reads such values all the time, and throws them away. So the launch runs twice in lockstep: once from
zeros, and once, as the twin, from junk. A value is undefined exactly where the two differ, bit by bit and lane by
lane, and the instructions' own semantics carry that along. It is a finding only when it changes an address, a
branch, EXEC, MODE or global memory. Each register that differs has an origin: the instruction that first read junk.
"""

from typing import Any

import numpy as np

from _rdnasim.jit import copy_bytes, jit
from emu.codegen.access import SCRATCH_BASE
from emu.codegen.state import MAX_LANES, SCC_SLOT
from emu.engine.machine import Machine
from emu.engine.page_table import region_at
from emu.tools.check.plans import Access
from emu.tools.check.registers import WHOLE
from emu.tools.check.shadow import REGISTERS, Event, Shadow, log_event
from isa.instruction import EXEC_HI, EXEC_LO, VGPR0

# An origin is `(pc + 1) << PC_SHIFT | what it read`: a register, or one of these.
PC_SHIFT = 12
FROM_LDS, FROM_SCRATCH, FROM_INDEXED, FROM_GLOBAL = range(REGISTERS, REGISTERS + 4)
FROM_PADDING = REGISTERS + 4  # scratch of which the same load also read written bytes, as in copying a structure
DEFINED = 0
_UNWRITTEN = 1
REPORTED = 2  # it came back from global memory, where only a finding can have put it
_ELSEWHERE = 1 << PC_SHIFT - 1  # a flag: the source differs only in lanes or bits that the instruction should not see

_SAME, _DIFFERS_ELSEWHERE = -2, -1  # in place of the first lane that differs
JUNK_WORDS = 1 << 12
_SCRATCH_SPAN = 1 << 32


def make_junk() -> Any:
    """Far from zero as integers and as floats, with a NaN now and then, which even a product with zero shows."""
    junk = np.random.default_rng(0).integers(0, 1 << 32, JUNK_WORDS, np.uint32) | np.uint32(0x40014001)
    junk[:SCC_SLOT] &= 0x7FFFFFFF  # the first wave's SGPRs: as counts and bounds, they should be large
    junk[SCC_SLOT::7] = 0xFFFFFFFF
    return junk


@jit
def start_twin(machine: Machine, twin: Machine, shadow: Shadow, slot: int) -> None:
    """Each wave gets other junk, since one value can happen to decide a comparison as zero does."""
    lanes, junk = machine.start.lanes, shadow.junk
    _fill(twin.waves[slot, 0].lds, twin.lds.shape[1], junk[SCC_SLOT:])
    for dword in range(shadow.lds_origins.shape[1]):
        shadow.lds_origins[slot, dword] = DEFINED
    for number in range(machine.waves.shape[1]):
        wave, other, watch = machine.waves[slot, number], twin.waves[slot, number], shadow.watches[slot, number]
        own_junk = junk[(shadow.cursor[0].started * machine.waves.shape[1] + number) * 131 % (JUNK_WORDS // 2) :]
        for register in range(REGISTERS):
            is_given = shadow.given_sgprs[register] if register <= SCC_SLOT else register == VGPR0
            watch.origins[register] = DEFINED if is_given else _UNWRITTEN
            if register < SCC_SLOT:
                other.sgprs[register] = wave.sgprs[register] if is_given else own_junk[register]
        other.sgprs[SCC_SLOT], other.group_waves, other.load_base = 1, wave.group_waves, wave.load_base
        other.page_table, other.reached = twin.control[0].page_table, wave.reached
        _fill(other.vgprs, 4 * twin.vgprs.shape[2], own_junk[SCC_SLOT:])
        copy_bytes(other.vgprs, wave.vgprs, 4 * lanes)  # v0
        _fill(other.scratch, twin.scratch.shape[2], own_junk[SCC_SLOT:])
        for dword in range(shadow.scratch_origins.shape[2]):
            shadow.scratch_origins[slot, number, dword] = DEFINED
        _steer(wave, other)


@jit
def _fill(address: int, size: int, junk: Any) -> None:
    for start in range(0, size, JUNK_WORDS):  # a quarter of it
        copy_bytes(address + start, junk.ctypes.data, min(JUNK_WORDS, size - start))


@jit
def _steer(wave: Any, other: Any) -> None:
    other.sgprs[EXEC_LO], other.sgprs[EXEC_HI], other.mode = wave.sgprs[EXEC_LO], wave.sgprs[EXEC_HI], wave.mode
    for lane in range(MAX_LANES):
        other.active[lane] = wave.active[lane]


@jit
def _first_difference(machine: Machine, twin: Machine, register: int, bits: int) -> int:
    slot, number = machine.control[0].slot, machine.control[0].wave
    wave = machine.waves[slot, number]
    if register < VGPR0:
        return _SAME if wave.sgprs[register] == twin.waves[slot, number].sgprs[register] else 0
    lanes, ours, theirs = machine.start.lanes, machine.vgprs[slot, number], twin.vgprs[slot, number]
    first, found = (register - VGPR0) * lanes, _SAME
    for lane in range(lanes):
        if ours[first + lane] != theirs[first + lane]:
            if wave.active[lane] and (ours[first + lane] ^ theirs[first + lane]) & bits:
                return lane
            found = _DIFFERS_ELSEWHERE
    return found


@jit
def blame(machine: Machine, twin: Machine, shadow: Shadow, watch: Any, first: int, end: int) -> int:
    """The origin of the first of these sources that is undefined. Call it before the instruction executes."""
    pc = shadow.cursor[0].pc
    plan, found = shadow.plans[pc], DEFINED
    for index in range(first, end):
        register = np.int64(plan.registers[index])
        origin = watch.origins[register]
        if origin != DEFINED:
            lane = _first_difference(machine, twin, int(register), int(np.int64(plan.bits[index])))
            if origin == _UNWRITTEN:
                origin = (pc + 1) << PC_SHIFT | register
            if lane >= 0:
                return int(origin)
            if lane == _DIFFERS_ELSEWHERE and found == DEFINED:
                found = origin | _ELSEWHERE
    return found


@jit
def report(machine: Machine, shadow: Shadow, kind: int, origin: int) -> None:
    if origin >> PC_SHIFT:
        log_event(machine, shadow, kind, origin & ~_ELSEWHERE)


@jit
def check_controls(machine: Machine, twin: Machine, shadow: Shadow, origin: int) -> None:
    slot, number = machine.control[0].slot, machine.control[0].wave
    wave, other = machine.waves[slot, number], twin.waves[slot, number]
    is_wave64 = machine.start.lanes == MAX_LANES
    if wave.sgprs[EXEC_LO] != other.sgprs[EXEC_LO] or (is_wave64 and wave.sgprs[EXEC_HI] != other.sgprs[EXEC_HI]):
        report(machine, shadow, Event.UNDEFINED_EXEC.value, origin)
        _steer(wave, other)
    if wave.mode != other.mode:
        report(machine, shadow, Event.UNDEFINED_MODE.value, origin)
        _steer(wave, other)


@jit
def addresses_differ(ours: Any, theirs: Any) -> bool:
    if ours.lanes != theirs.lanes or ours.lds_lanes != theirs.lds_lanes:
        return True
    for lane in range(MAX_LANES):
        if ours.lanes >> lane & 1 and ours.addresses[lane] != theirs.addresses[lane]:
            return True
        if ours.lds_lanes >> lane & 1 and ours.lds_addresses[0][lane] != theirs.lds_addresses[0][lane]:
            return True
    return False


@jit
def is_scratch(address: int) -> bool:
    return bool(SCRATCH_BASE <= address < SCRATCH_BASE + _SCRATCH_SPAN)


@jit
def scratch_offset(machine: Machine, wave: Any, lane: int) -> int:
    """Undoes the interleaving of the lanes' stacks."""
    access = machine.access[0]
    own = (access.addresses[lane] - SCRATCH_BASE - lane * access.bytes) // machine.start.lanes
    return int(own - wave.number * wave.scratch_bytes)


@jit
def follow_store(machine: Machine, twin: Machine, shadow: Shadow, origin: int) -> None:
    """LDS and scratch keep the origin for a later load. In global memory, a difference is a finding."""
    access, slot, number = machine.access[0], machine.control[0].slot, machine.control[0].wave
    if origin & _ELSEWHERE:
        return
    lds, scratch = shadow.lds_origins[slot], shadow.scratch_origins[slot, number]
    for lane in range(MAX_LANES):
        if access.lds_lanes >> lane & 1:
            for part in range(access.lds_parts):
                _mark(lds, int(np.int64(access.lds_addresses[part][lane]) >> 2), access.bytes, origin)
        elif access.lanes >> lane & 1:
            if is_scratch(access.addresses[lane]):
                _mark(scratch, scratch_offset(machine, machine.waves[slot, number], lane) >> 2, access.bytes, origin)
            elif differs_from_twin(shadow, access.addresses[lane], access.bytes):
                report(machine, shadow, Event.UNDEFINED_STORE.value, origin)


@jit
def _mark(origins: Any, first: int, size: int, origin: int) -> None:
    for dword in range(max(first, 0), min(first + (size + 3 >> 2), len(origins))):
        origins[dword] = origin


@jit
def differs_from_twin(shadow: Shadow, address: int, size: int) -> bool:
    ours, theirs = (
        shadow.tables.regions[region_at(shadow.tables, address)],
        shadow.twin_tables.regions[region_at(shadow.twin_tables, address)],
    )
    offset = address - ours.start
    size = min(size, min(ours.writable, theirs.writable) - offset)  # a buffer may cut it short
    if offset < 0 or size <= 0:
        return False
    copy_bytes(shadow.stored[0].ctypes.data, ours.host + offset, size)
    copy_bytes(shadow.stored[1].ctypes.data, theirs.host + offset, size)
    while size and shadow.stored[0, size - 1] == shadow.stored[1, size - 1]:
        size -= 1
    return bool(size)


@jit
def unwritten_origin(shadow: Shadow) -> int:
    return int((shadow.cursor[0].pc + 1) << PC_SHIFT | FROM_GLOBAL)


@jit
def _loaded_origin(machine: Machine, twin: Machine, shadow: Shadow, lane: int, dword: int) -> int:
    access, slot, number = machine.access[0], machine.control[0].slot, machine.control[0].wave
    if access.lds_lanes >> lane & 1:
        each = max(access.bytes >> 2, 1)
        part, dword = dword // each, dword % each
        origins, what = shadow.lds_origins[slot], FROM_LDS
        dword += int(np.int64(access.lds_addresses[part & 1][lane]) >> 2)
    elif access.lanes >> lane & 1 and is_scratch(access.addresses[lane]):
        origins, what = shadow.scratch_origins[slot, number], FROM_SCRATCH
        wave = machine.waves[slot, number]
        offset, stack = scratch_offset(machine, wave, lane), wave.scratch_bytes
        dword += offset >> 2
        for byte in range(lane * stack + offset, lane * stack + min(offset + access.bytes, stack)):
            if machine.scratch[slot, number, byte] == twin.scratch[slot, number, byte]:
                what = FROM_PADDING
    else:
        return unwritten_origin(shadow) if shadow.cursor[0].reads_unwritten else REPORTED
    stored = origins[dword] if 0 <= dword < len(origins) else DEFINED
    return int(stored if stored != DEFINED else (shadow.cursor[0].pc + 1) << PC_SHIFT | what)


@jit
def follow_results(machine: Machine, twin: Machine, shadow: Shadow, watch: Any, origin: int) -> None:
    pc = shadow.cursor[0].pc
    plan, origin = shadow.plans[pc], origin & ~_ELSEWHERE
    loads, indexed = plan.access != Access.NONE, (pc + 1) << PC_SHIFT | FROM_INDEXED
    if plan.is_indexed and origin == DEFINED:
        origin = indexed
    for index in range(plan.sources, plan.results):
        register = int(np.int64(plan.registers[index]))
        if origin != DEFINED or loads or watch.origins[register] != DEFINED:
            lane = _first_difference(machine, twin, register, int(np.int64(plan.bits[index])))
            if lane == _SAME:
                watch.origins[register] = DEFINED
            elif lane >= 0 and loads and origin != REPORTED:
                watch.origins[register] = _loaded_origin(machine, twin, shadow, lane, index - plan.sources)
            elif origin != DEFINED and (lane >= 0 or watch.origins[register] == DEFINED):
                watch.origins[register] = origin
    if plan.is_indexed:  # it may have written any register
        for register in range(VGPR0 + machine.vgprs.shape[2] // machine.start.lanes):
            is_register = register <= SCC_SLOT or register >= VGPR0
            was_defined = is_register and watch.origins[register] == DEFINED
            if was_defined and _first_difference(machine, twin, register, WHOLE) != _SAME:
                watch.origins[register] = indexed
