"""A wave's start and end, and its rank among its SIMD's waves."""

from _rdnasim.jit import jit
from emu.paths import FREE
from emu.timing.accounting.ledger import emit, hold
from emu.timing.accounting.stalls import TRACE_NUMBER_BITS, Cause
from emu.timing.core.messages import release_if_complete
from emu.timing.core.sequencer import prepare
from emu.timing.machine import LONG_AGO, NEVER, NOBODY, SIMDS_PER_WGP, SLOTS, Machine, Record
from sqtt.layout import Kind


@jit
def free_slot(m: Machine, simd: int, preferred: int) -> int:
    """The preferred slot if it is free, else the lowest free one, else NOBODY."""
    if preferred >= 0 and m.waves[simd * SLOTS + preferred].age == 0:
        return preferred
    for slot in range(SLOTS):
        if m.waves[simd * SLOTS + slot].age == 0:
            return slot
    return NOBODY


@jit
def open_group(m: Machine, slot: int, size: int) -> None:
    """`slot` is the workgroup's in the paths. All of its waves must then be started at once, in one WGP."""
    group = m.groups[slot]
    group.members = group.live = size
    group.arrived = group.barriers = 0


@jit
def start_wave(m: Machine, group: int, member: int, simd_index: int, slot: int, threads: int, cycle: int) -> None:
    """`cycle` may lie ahead, but not before the control's `now`, nor before an earlier start on this SIMD."""
    control, simd, wave = m.control[0], m.simds[simd_index], m.waves[simd_index * SLOTS + slot]
    control.waves_started += 1
    if member == 0:
        m.groups[group].started = cycle
    m.groups[group].waves[member] = simd_index * SLOTS + slot
    wave.simd, wave.slot, wave.group, wave.member = simd_index, slot, group, member
    wave.age, wave.priority, wave.trace_number = control.waves_started, 0, NOBODY
    wave.taken, wave.instruction = m.paths.taken[group, member], control.entry
    wave.first_step = wave.taken
    wave.issues = wave.barriers = wave.clause_left = wave.last_fetch = 0
    wave.can_fold = wave.has_read_vgprs = wave.at_barrier = False
    wave.clause_port = wave.delay_step = wave.first_valu = NOBODY
    wave.line = wave.oldest_line = wave.next_line = LONG_AGO
    wave.fetch_ahead = m.chip[0].fetch_ahead
    wave.started = wave.ready = wave.turnaround = cycle
    simd.order[simd.waves] = slot
    simd.waves += 1
    if simd.traced:
        wave.trace_number = simd.engine << TRACE_NUMBER_BITS | simd.traced_waves
        simd.traced_waves += 1
    if len(m.events):
        emit(m, simd, Kind.WAVE_START.value, cycle, slot, threads)
    hold(m, wave, cycle + m.chip[0].branch_taken, Cause.FETCH.value)
    prepare(m, wave)
    wgp = simd_index // SIMDS_PER_WGP
    m.wgp_next[wgp] = min(m.wgp_next[wgp], simd.next)


@jit
def end_wave(m: Machine, simd: Record, wave: Record, now: int) -> None:
    control, group = m.control[0], m.groups[wave.group]
    if len(m.events):
        emit(m, simd, Kind.WAVE_END.value, now, wave.slot, 0)
    control.waves_ended += 1
    control.last_end = max(control.last_end, now)
    wave.age, simd.ready[wave.slot], simd.reorder = 0, NEVER, True
    group.waves[wave.member] = NOBODY
    group.live -= 1
    group.arrived -= wave.barriers > group.barriers
    release_if_complete(m, group, now)
    if group.live == 0:
        m.paths.group[wave.group] = FREE
        control.groups_ended += 1
        simd.groups_ended += 1


@jit
def reorder(m: Machine, simd: Record) -> None:
    """Drop the waves that have ended, and sort the others by priority and then by age."""
    base, kept = simd.id * SLOTS, 0
    for position in range(simd.waves):
        wave = m.waves[base + simd.order[position]]
        if wave.age == 0:
            continue
        place = kept
        while place > 0 and _outranks(wave, m.waves[base + simd.order[place - 1]]):
            simd.order[place] = simd.order[place - 1]
            place -= 1
        simd.order[place] = wave.slot
        kept += 1
    simd.waves, simd.reorder = kept, False


@jit
def _outranks(wave: Record, other: Record) -> bool:
    return bool(wave.priority > other.priority or (wave.priority == other.priority and wave.age < other.age))
