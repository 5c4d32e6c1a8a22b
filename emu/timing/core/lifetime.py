"""A wave's start and end, and its rank among its SIMD's waves."""

from _rdnasim.jit import jit
from emu.paths import FREE
from emu.timing.accounting.events import emit
from emu.timing.accounting.stalls import TRACE_NUMBER_BITS, Cause
from emu.timing.constants import NOBODY, SIMDS_PER_WGP, SLOTS
from emu.timing.core.barriers import leave, release_if_complete
from emu.timing.core.contest import RANKS, Contest, clear_contest, enlist, enlist_as_due
from emu.timing.core.fetch import reset_buffer
from emu.timing.core.head import hold
from emu.timing.core.operand_cache import forget_slot
from emu.timing.core.outbox import post_end
from emu.timing.core.sequencer import prepare, wake_group
from emu.timing.core.wave import ResidentWave
from emu.timing.model import Model, Simd
from isa.sources import VGPR_COUNT
from sqtt.layout import Kind


@jit
def free_slot(m: Model, simd: int, preferred: int) -> int:
    """The preferred slot if it is free, else the lowest free one, else NOBODY."""
    occupants = m.simds[simd].contest.occupants
    if preferred >= 0 and occupants[preferred] == NOBODY:
        return preferred
    for slot in range(SLOTS):
        if occupants[slot] == NOBODY:
            return slot
    return NOBODY


@jit
def open_group(m: Model, slot: int, size: int) -> None:
    """`slot` is the workgroup's in the paths. All of its waves must then be started at once, in one WGP."""
    group = m.groups[slot]
    group.members = group.live = size
    group.arrived = group.passed = 0
    m.progress[0].groups_started += 1


@jit
def start_wave(m: Model, group: int, member: int, simd_index: int, slot: int, threads: int, cycle: int) -> None:
    """`cycle` may lie ahead, but not before the loop's `now`, nor before an earlier start on this SIMD."""
    index = group * m.job[0].group_waves + member
    simd, wave = m.simds[simd_index], m.waves[index]
    contest, place, wgp = simd.contest, simd.place, m.wgps[simd_index // SIMDS_PER_WGP]
    m.progress[0].waves_started += 1
    if member == 0:
        m.groups[group].started = cycle
    wave.index, wave.simd, wave.slot, wave.group, wave.member = index, simd_index, slot, group, member
    wave.age, wave.started, wave.first_step = m.progress[0].waves_started, cycle, m.paths.taken[group, member]
    _reset(m, wave)
    forget_slot(simd.valu.vgprs, simd.sgpr_cache, wave.registers)
    if contest.ranks == RANKS:
        reorder(m, contest)
    wave.rank, contest.ranked[contest.ranks], contest.occupants[slot] = contest.ranks, index, index
    contest.ranks += 1
    contest.waves += 1
    if place.traced:
        wave.head.account.trace_number = place.engine << TRACE_NUMBER_BITS | place.traced_waves
        place.traced_waves += 1
    if len(m.log.events):
        emit(m.log, place, Kind.WAVE_START.value, cycle, slot, threads)
    hold(m.ledger, wave.head, cycle + m.chip[0].branch_taken, Cause.FETCH.value)
    prepare(m, wave)
    wgp.next = min(wgp.next, contest.next)


@jit
def _reset(m: Model, wave: ResidentWave) -> None:
    """The cycles that the record's last wave left behind are all past, and can stay."""
    head, registers = wave.head, wave.registers
    head.ready, head.instruction, head.taken, head.issues = wave.started, m.job[0].entry, wave.first_step, 0
    head.account.trace_number = wave.delays.second_step = NOBODY
    wave.priority, wave.turnaround.immediate_at, wave.turnaround.can_fold = 0, wave.started, False
    wave.barrier.signalled, wave.barrier.waiting = 0, False
    wave.clause.left, wave.clause.port = 0, NOBODY
    wave.is_live, registers.first_valu, registers.has_read_vgprs = True, NOBODY, False
    registers.first_tag = (wave.slot + 1) * VGPR_COUNT
    for kind, counter in enumerate(wave.counters):
        counter.ring = kind * len(m.waves) + wave.index
    reset_buffer(m.chip[0], wave.fetch, wave.simd // SIMDS_PER_WGP)


@jit
def end_wave(m: Model, simd: Simd, wave: ResidentWave, now: int) -> None:
    group = m.groups[wave.group]
    wave.is_live, simd.contest.ranked[wave.rank], simd.contest.occupants[wave.slot] = False, NOBODY, NOBODY
    simd.contest.waves -= 1
    leave(group, wave.barrier)
    if release_if_complete(group, now + m.chip[0].barrier_release):
        wake_group(m, wave.group)
    if group.live == 0:
        m.paths.group[wave.group] = FREE
        simd.groups_ended += 1
    post_end(m.outbox[0], wave.index, group.live == 0)


@jit
def reorder(m: Model, contest: Contest) -> None:
    """Rank the waves again, with no gaps, by priority and then by age."""
    kept, due = 0, contest.due
    for index in contest.ranked[: contest.ranks]:
        if index != NOBODY:
            place = kept
            while place > 0 and _outranks(m.waves[index], m.waves[contest.ranked[place - 1]]):
                contest.ranked[place] = contest.ranked[place - 1]
                place -= 1
            contest.ranked[place] = index
            kept += 1
    clear_contest(contest)
    contest.ranks, contest.unsorted = kept, False
    for rank in range(kept):
        wave = m.waves[contest.ranked[rank]]
        if due >> wave.rank & 1:
            enlist_as_due(contest, rank, wave.head.gate)
        elif not wave.parked:
            enlist(contest, rank, wave.head.gate, wave.head.ready)
        wave.rank = rank


@jit
def _outranks(wave: ResidentWave, other: ResidentWave) -> bool:
    return wave.priority > other.priority or (wave.priority == other.priority and wave.age < other.age)
