"""The path from a CU's two SIMDs to LDS and vector memory. It carries one VGPR a cycle."""

from _rdnasim.jit import jit
from emu.paths import HAS_DIGEST, IN_LDS, LINE_BYTES
from emu.timing.accounting.ledger import emit
from emu.timing.accounting.stalls import IN_BANKS, IN_LINES
from emu.timing.core.hazards import Hazard
from emu.timing.core.memory_queue import queue_room
from emu.timing.core.operations import Gate
from emu.timing.core.sequencer import prepare
from emu.timing.machine import HISTORY, NEVER, NOBODY, SIMDS_PER_WGP, SLOTS, Machine, Record, cu_of
from emu.timing.memory.hierarchy import access_vector, l0_passes, vector_accepts
from emu.timing.memory.lds import access_lds, passes_of
from isa.classes import Unit
from sqtt.layout import Kind

_OF_NEIGHBOUR, _OF_VMEM = 1, 2  # VMEMEXEC's bits
_LDS, _VECTOR = 0, 1
_WEIGHT, _REMEMBERED = 64, 8  # the running sums' unit, and about how many accesses they cover


@jit
def _simd_of(cu: int, side: int) -> int:
    return cu // 2 * SIMDS_PER_WGP + cu % 2 + 2 * side


@jit
def _head(m: Machine, path: Record, simd: Record) -> tuple[int, int]:
    """When the oldest instruction in a SIMD's queue could go, and when its workgroup started, or NOBODY."""
    if simd.memory_done < simd.memory_count:
        entry = m.memory_entries[simd.id, simd.memory_done % HISTORY]
        issued, is_lds = entry.issued, m.operations[entry.step.instruction].unit == Unit.LDS.value
        started = m.groups[m.waves[simd.id * SLOTS + entry.slot].group].started
    elif not simd.traced and path.foreign_next < path.foreign_end:
        foreign = m.foreign[path.foreign_next]
        issued, is_lds, started = foreign.issued, foreign.is_lds != 0, NOBODY
    else:
        return NEVER, NOBODY
    chip = m.chip[0]
    accepts = path.lds_free - chip.lds_backlog if is_lds else vector_accepts(m.hierarchy, cu_of(simd.id))
    return max(issued + chip.memory_latency, accepts), started


@jit
def _pick(m: Machine, path: Record, started: int, other_started: int) -> int:
    """Between two that could go: the older workgroup's; else not the side that won the turn before last."""
    step = m.chip[0].memory_age_step
    if path.mid_turn:
        return int(path.side)
    if min(started, other_started) == NOBODY:
        # A capture does not say whose the neighbour's instruction is. Lone waves of different ages take turns.
        if m.control[0].group_waves == 1 and step == 1:
            return int(1 - path.side)
    elif started // step != other_started // step:
        return int(path.side if started < other_started else 1 - path.side)
    return int(1 - path.earlier_side)


@jit
def step_memory_path(m: Machine, cu: int, now: int) -> None:
    path = m.memory_paths[cu]
    current, started = _head(m, path, m.simds[_simd_of(cu, path.side)])
    other, other_started = _head(m, path, m.simds[_simd_of(cu, 1 - path.side)])
    if min(current, other) > now:
        path.next = min(current, other)
        return
    after_idle = now > path.free
    if after_idle:
        path.earlier_side = path.side
    side = path.side if other > now else 1 - path.side if current > now else _pick(m, path, started, other_started)
    if side != path.side or not path.mid_turn or after_idle:
        path.side, path.earlier_side = side, side if after_idle else path.side
    simd = m.simds[_simd_of(cu, side)]
    if simd.memory_done < simd.memory_count:
        _send(m, path, simd, now)
    else:
        _send_foreign(m, path, simd, now)
    path.next = path.free


@jit
def _emit_exec(m: Machine, simd: Record, is_lds: bool, cycle: int) -> None:
    source, neighbour = 0 if is_lds else _OF_VMEM, m.simds[simd.id ^ 2]
    if simd.traced:
        emit(m, simd, Kind.VMEMEXEC.value, cycle, 0, source)
    elif neighbour.traced:
        emit(m, neighbour, Kind.VMEMEXEC.value, cycle, 0, source | _OF_NEIGHBOUR)


@jit
def _send_foreign(m: Machine, path: Record, simd: Record, now: int) -> None:
    entry = m.foreign[path.foreign_next]
    path.foreign_next += 1
    path.free = now + entry.transfers
    # A capture does not show the neighbour's clauses. Instructions that issue a cycle apart are taken to be one.
    path.mid_turn = path.foreign_next < path.foreign_end and m.foreign[path.foreign_next].issued == entry.issued + 1
    if entry.is_lds:
        # A capture does not show how wide the neighbour's reads are. It runs the same code, so take the latest one's.
        passes = entry.transfers - 1 if entry.transfers > 1 else max(1, path.read_passes)
        access_lds(m, path, passes, entry.transfers, 0, path.free)
    _emit_exec(m, simd, entry.is_lds != 0, now)


@jit
def _recent_waste(path: Record, unit: int, work: int, needless: int) -> int:
    """The percentage of a unit's recent work that was needless. An access also waits behind the ones before it."""
    path.recent_work[unit] += _WEIGHT * work - path.recent_work[unit] // _REMEMBERED
    path.recent_waste[unit] += _WEIGHT * needless - -(-path.recent_waste[unit] // _REMEMBERED)
    return int(100 * path.recent_waste[unit] // max(path.recent_work[unit], 1))


@jit
def _tally(m: Machine, step: Record, kind: int, work: int, fewest: int, busy: int) -> None:
    if step["flags"] & HAS_DIGEST:
        tally = m.tallies[step.instruction, kind]
        tally.accesses += 1
        tally.work += work
        tally.fewest += min(work, fewest)
        tally.busy += busy


@jit
def _serve_lds(m: Machine, path: Record, entry: Record, operation: Record) -> tuple[int, int]:
    """When a wait for the access is over, and the percentage of that wait that is due to bank conflicts."""
    step, passes = entry.step, passes_of(entry.step, operation, entry.halves)
    if operation.transfers == 1:
        path.read_passes = passes
    returned = 0 if operation.is_store else operation.lane_bytes // 4
    done = access_lds(m, path, passes, operation.transfers, returned, path.free)
    waste = _recent_waste(path, _LDS, passes, step.stride if step["flags"] & HAS_DIGEST else 0)
    _tally(m, step, int(IN_BANKS), passes, int(passes - step.stride), passes)
    queued = done - entry.issued
    return done, int(waste * (queued - m.chip[0].lds_latency) // queued)


@jit
def _serve_vector(m: Machine, path: Record, entry: Record, operation: Record, cu: int) -> tuple[int, int]:
    """Likewise, with the percentage negative. Up to twice the lines that the data fills pass as misalignment."""
    step = entry.step
    m.busy[Unit.VMEM.value] += operation.transfers * entry.halves
    if m.control[0].anchored:
        return path.free, 0
    filled = max(operation.lane_bytes * 32 * entry.halves // LINE_BYTES, 1)
    lines = int(step.count) if step["flags"] & HAS_DIGEST else filled
    waste = _recent_waste(path, _VECTOR, max(lines, 1), lines - filled if lines > 2 * filled else 0)
    _tally(m, step, int(IN_LINES), lines, int(filled), l0_passes(m.hierarchy, step, operation, entry.halves))
    return access_vector(m.hierarchy, cu, step, operation, entry.halves, path.free), -waste


@jit
def _send(m: Machine, path: Record, simd: Record, now: int) -> None:
    chip = m.chip[0]
    entry = m.memory_entries[simd.id, simd.memory_done % HISTORY]
    step, wave = entry.step, m.waves[simd.id * SLOTS + entry.slot]
    operation = m.operations[step.instruction]
    is_lds = operation.unit == Unit.LDS.value
    held = now > max(path.free, entry.issued + chip.memory_latency)
    simd.memory_done += 1
    path.free, path.mid_turn = now + operation.transfers * entry.halves, not entry.ends_turn
    entry.left = path.free
    for half in range(entry.halves):
        _emit_exec(m, simd, is_lds, now + half * operation.transfers)

    if is_lds or step["flags"] & IN_LDS:
        done, waste = _serve_lds(m, path, entry, operation)
    else:
        done, waste = _serve_vector(m, path, entry, operation, cu_of(simd.id))
    if held or now == entry.issued + chip.memory_latency:
        path.waste = waste if held else 0
    for index in range(2):
        if operation.counters[index] >= 0:
            wave.done[operation.counters[index], entry.positions[index]] = done
            wave.done_waste[operation.counters[index], entry.positions[index]] = waste

    if simd.opens[Gate.MEMORY.value] == NEVER:
        simd.opens[Gate.MEMORY.value] = queue_room(m, simd)
        simd.next = min(simd.next, simd.opens[Gate.MEMORY.value])
    wave.memory_queued -= 1
    if wave.memory_queued == 0:  # they are all of one kind, since either waits for the other
        read = path.free + chip.memory_drain
        wave.clear[Hazard.LDS_SOURCES.value if is_lds else Hazard.VMEM_SOURCES.value] = read
        switch = Hazard.MEMORY_SWITCH_TO_VMEM.value if is_lds else Hazard.MEMORY_SWITCH_TO_LDS.value
        wave.clear[switch] = read + chip.memory_switch
    if simd.ready[entry.slot] == NEVER and not wave.starved:
        prepare(m, wave)
