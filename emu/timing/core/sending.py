"""One cycle of a CU's memory path: an instruction leaves its SIMD's queue, and goes to LDS or to the caches."""

from typing import Any

from _rdnasim.jit import jit
from emu.paths import HAS_DIGEST, IN_LDS, LINE_BYTES, entry_of
from emu.timing.accounting.events import emit
from emu.timing.accounting.stalls import IN_BANKS, IN_LINES
from emu.timing.accounting.waste import blame_conflicts, blame_scatter, tally
from emu.timing.constants import NEVER, NOBODY, QUEUE_RING, cu_of, neighbour_of, simd_of
from emu.timing.core.memory_path import contested_side, forget_turns_if_idle, give_turn
from emu.timing.core.memory_queue import MemoryEntry, complete, issue_memory, oldest_entry, queue_room, retire
from emu.timing.core.neighbour import guess_contested_side, guess_lds_passes
from emu.timing.core.operand_cache import serve_memory_path
from emu.timing.core.operations import Gate, Operation
from emu.timing.core.sequencer import current_step, prepare
from emu.timing.core.settling import filtering_of, post, settle
from emu.timing.core.wave import ResidentWave
from emu.timing.memory.hierarchy import flat_detour, l0_passes, vector_accepts
from emu.timing.memory.lds import Lds, access_lds, conflicts_of, lds_accepts, passes_of
from emu.timing.model import ComputeUnit, Model, Simd
from isa.classes import Unit
from sqtt.layout import Kind

_OF_NEIGHBOUR, _OF_VMEM = 1, 2  # VMEMEXEC's bits
_MOST_LDS_TRANSFERS, _MOST_VMEM_TRANSFERS = 5, 6  # that the neighbour's INST ops tell apart


@jit
def queue_access(m: Model, simd: Simd, wave: ResidentWave, operation: Operation, now: int) -> None:
    chip, path, neighbour = m.chip[0], m.cus[cu_of(simd.id)].path, m.simds[neighbour_of(simd.id)]
    _copy_step(m, simd, wave)
    issue_memory(chip, simd.memory_queue, simd.contest.gates[Gate.MEMORY.value], m.counted, wave, operation, now)
    path.next = min(path.next, max(path.free - chip.memory_latency, now))
    if neighbour.place.traced:
        is_lds = operation.unit == Unit.LDS.value
        first = chip.other_simd_lds_op if is_lds else chip.other_simd_vmem_op
        counted = min(operation.transfers, _MOST_LDS_TRANSFERS if is_lds else _MOST_VMEM_TRANSFERS)
        emit(m.log, neighbour.place, Kind.INST.value, now, 0, first + counted - 1)


@jit
def _copy_step(m: Model, simd: Simd, wave: ResidentWave) -> None:
    """With its lines, since the source may overwrite both before the access is sent."""
    step, count, lines = current_step(m, wave), simd.memory_queue.count, m.queued_lines[simd.id]
    previous = m.queued_steps[simd.id, (count - 1) % QUEUE_RING]
    first = (int(previous.first_line) + int(previous.lines)) % len(lines) if simd.memory_queue.sent < count else 0
    m.queued_steps[simd.id, count % QUEUE_RING] = step
    m.queued_steps[simd.id, count % QUEUE_RING].first_line = first
    for index in range(step.lines):
        lines[(first + index) % len(lines)] = entry_of(step, m.rings.lines[wave.index], index)


@jit
def _lds_of(m: Model, simd: Simd, half: int) -> Lds:
    """In CU mode, always the SIMD's own."""
    cu = cu_of(simd.id)
    return m.cus[cu + (half - cu % 2) * m.job[0].wgp_mode].lds


@jit
def step_memory_path(m: Model, index: int, issued_by: int) -> None:
    """The path's turn is decided as soon as all that could have it have issued, so that the VALU can give way."""
    cu, lead = m.cus[index], m.chip[0].memory_latency
    path, now = cu.path, issued_by + lead
    current, started = _offer(m, cu, m.simds[simd_of(index, path.side)])
    other, other_started = _offer(m, cu, m.simds[simd_of(index, 1 - path.side)])
    if min(current, other) > now:
        path.next = NEVER if min(current, other) == NEVER else min(current, other) - lead
        return
    forget_turns_if_idle(m.chip[0], path, min(current, other), now)
    if max(current, other) > now:
        side = path.side if other > now else 1 - path.side
    elif min(started, other_started) == NOBODY:
        side = guess_contested_side(m.chip[0], path, m.progress[0].groups_started)
    else:
        side = contested_side(m.chip[0], path, started, other_started)
    give_turn(path, side, now)
    simd = m.simds[simd_of(index, side)]
    if simd.memory_queue.sent < simd.memory_queue.count:
        _send(m, cu, simd, now)
    else:
        _send_captured(m, cu, simd, now)
    path.next = NEVER if _is_drained(m, cu, index) else path.free - lead


@jit
def _is_drained(m: Model, cu: ComputeUnit, index: int) -> bool:
    first, second = m.simds[simd_of(index, 0)].memory_queue, m.simds[simd_of(index, 1)].memory_queue
    return first.sent == first.count and second.sent == second.count and cu.neighbour.next == cu.neighbour.end


@jit
def _offer(m: Model, cu: ComputeUnit, simd: Simd) -> tuple[int, int]:
    """When the oldest instruction in a SIMD's queue could go, and when its workgroup started, or NOBODY."""
    if simd.memory_queue.sent < simd.memory_queue.count:
        entry = oldest_entry(simd.memory_queue)
        issued, is_lds = entry.issued, entry.is_lds
        group = m.groups[entry.group]
        started, half = group.started, group.lds_half
    elif not simd.place.traced and cu.neighbour.next < cu.neighbour.end:
        captured = m.neighbour_issues[cu.neighbour.next]
        issued, is_lds, started, half = captured.issued, captured.is_lds, NOBODY, 0
    else:
        return NEVER, NOBODY
    accepts = lds_accepts(m.chip[0], _lds_of(m, simd, half)) if is_lds else vector_accepts(m.hierarchy, cu_of(simd.id))
    return max(issued + m.chip[0].memory_latency, accepts), started


@jit
def _send(m: Model, cu: ComputeUnit, simd: Simd, now: int) -> None:
    chip, path, queue, contest = m.chip[0], cu.path, simd.memory_queue, simd.contest
    entry, step = oldest_entry(queue), m.queued_steps[simd.id, queue.sent % QUEUE_RING]
    wave, operation = m.waves[entry.wave], m.operations[entry.instruction]
    held = now > max(path.free, entry.issued + chip.memory_latency)
    path.free, path.mid_turn = now + operation.transfers * entry.halves, not entry.ends_turn
    entry.left = path.free
    serve_memory_path(simd.valu.vgprs, operation, now + chip.memory_read)
    for half in range(entry.halves):
        _emit_exec(m, simd, entry.is_lds, now + half * operation.transfers)
    is_urgent = False
    if entry.is_lds or step["flags"] & IN_LDS:
        done = _serve_lds(m, cu, _lds_of(m, simd, m.groups[wave.group].lds_half), entry, step, operation)
        complete(m.counted, entry, operation, done + (0 if entry.is_lds else flat_detour(m.hierarchy)))
    else:
        is_urgent = _serve_vector(m, simd, entry, step, operation)
    if held:
        cu.waste.holding = entry.waste
    elif now == entry.issued + chip.memory_latency:
        cu.waste.holding.percent = 0
    retire(chip, queue, wave)
    if is_urgent:
        settle(m)
    gate = contest.gates[Gate.MEMORY.value]
    if gate.opens == NEVER:
        gate.opens = queue_room(chip, queue)
        contest.next = min(contest.next, gate.opens)
    if wave.parked and not wave.starved:
        prepare(m, wave)


@jit
def _serve_lds(m: Model, cu: ComputeUnit, lds: Lds, entry: MemoryEntry, step: Any, operation: Operation) -> int:
    """When a wait for the access is over."""
    chip, passes, conflicts = m.chip[0], passes_of(step, operation, entry.halves), conflicts_of(step)
    if operation.transfers == 1:
        cu.neighbour.read_passes = passes
    returned = 0 if operation.is_store else operation.lane_bytes // 4
    done = access_lds(chip, cu.lds, lds, passes, operation.transfers, returned, entry.left)
    blame_conflicts(cu.waste, entry.waste, passes, conflicts, done - entry.issued, chip.lds_latency)
    if step["flags"] & HAS_DIGEST:
        tally(m.ledger, entry.instruction, int(IN_BANKS), passes, passes - conflicts, passes)
    return done


@jit
def _serve_vector(m: Model, simd: Simd, entry: MemoryEntry, step: Any, operation: Operation) -> bool:
    """Returns whether the outbox has to be settled at once."""
    m.ledger.busy[Unit.VMEM.value] += max(operation.transfers * entry.halves, filtering_of(m, entry, operation))
    if m.job[0].anchored:
        entry.waste.percent = 0
        complete(m.counted, entry, operation, entry.left)
        return False
    cu = cu_of(simd.id)
    lines = filled = max(operation.lane_bytes * 32 * entry.halves // LINE_BYTES, 1)
    if step["flags"] & HAS_DIGEST:
        lines, busy = int(step.lines), l0_passes(m.hierarchy, step, operation, entry.halves)
        tally(m.ledger, entry.instruction, int(IN_LINES), lines, filled, busy)
    blame_scatter(m.cus[cu].waste, entry.waste, lines, filled)
    return post(m, cu, entry, step, m.queued_lines[simd.id], operation)


@jit
def _send_captured(m: Model, cu: ComputeUnit, simd: Simd, now: int) -> None:
    issue = m.neighbour_issues[cu.neighbour.next]
    cu.neighbour.next += 1
    cu.path.free, cu.path.mid_turn = now + issue.transfers, not issue.ends_turn
    if issue.is_lds:
        passes = guess_lds_passes(cu.neighbour, issue)
        access_lds(m.chip[0], cu.lds, _lds_of(m, simd, 0), passes, issue.transfers, 0, cu.path.free)
    _emit_exec(m, simd, issue.is_lds, now)


@jit
def _emit_exec(m: Model, simd: Simd, is_lds: bool, cycle: int) -> None:
    source, neighbour = 0 if is_lds else _OF_VMEM, m.simds[neighbour_of(simd.id)]
    if simd.place.traced:
        emit(m.log, simd.place, Kind.VMEMEXEC.value, cycle, 0, source)
    elif neighbour.place.traced:
        emit(m.log, neighbour.place, Kind.VMEMEXEC.value, cycle, 0, source | _OF_NEIGHBOUR)
