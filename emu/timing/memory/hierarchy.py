"""Code, scalar and vector accesses on their way to the caches. The core asks when one is over, and is told at once."""

from typing import Any, NamedTuple

from _rdnasim.jit import jit
from _rdnasim.jit.records import Array, Ints, Record
from emu.paths import HAS_DIGEST, LINE_BYTES, address_in, covered_in, entry_of, turns_in
from emu.timing.chips.families import FamilyParameters
from emu.timing.chips.gpus import Gpu, Level
from emu.timing.core.operations import Operation
from emu.timing.memory.caches import Caches, new_caches
from emu.timing.memory.contents import Contents, Warmth
from emu.timing.memory.near import invalidate, is_latest_scalar_line, read_line
from emu.timing.memory.policy import Policy
from emu.timing.memory.ports import Link, Window, enter, occupy
from emu.timing.memory.shared import enter_l2, read_l2, write_l2
from emu.timing.memory.translation import PAGE_BYTES, Tlbs, new_tlbs, translate

_SECTOR_BYTES = 64  # the least that a store sends to L2; guessed
_SMALL_PAGE_BYTES = 4096
_SCALAR, _LOAD, _STORE = 0, 1, 2


class VectorUnit(Record):
    """A CU's accesses in flight. It takes no more while any of the three windows is full."""

    loads: Window  # instructions
    misses: Window  # lines that L0 is waiting for
    stores: Window  # lines that L2 has yet to take
    fetched: int  # when all those lines have arrived
    returned: int  # when the latest load has


class FirstAccess(Record):
    """A cold dispatch's first one of a kind is slow, and all that follow it wait as long."""

    delay: int
    over: int


class Hierarchy(NamedTuple):
    family: Array[FamilyParameters]
    caches: Caches
    tlbs: Tlbs
    cus: Array[VectorUnit]
    firsts: Array[FirstAccess]  # by kind of access
    cold: bool


def new_hierarchy(gpu: Gpu, start: Contents | Warmth, buffer_bytes: int, *, cold: bool) -> Hierarchy:
    """A device's contents are changed in place, and emptied first for a `cold` launch."""
    family, firsts = gpu.family[0], FirstAccess.array(3)
    contents, warmth = (start, None) if isinstance(start, Contents) else (Contents.empty(gpu), None if cold else start)
    if cold:
        walk = family.page_walk if buffer_bytes >= _SMALL_PAGE_BYTES else 0
        firsts["delay"] = family.scalar_delay, family.load_delay + walk, family.store_delay + walk
        if contents is start:
            contents.clear()
    tlbs = new_tlbs(family, gpu.compute_units, contents.pages, is_primed=cold or warmth is not None)
    caches = new_caches(gpu, contents, warmth, cold=cold)
    return Hierarchy(gpu.family, caches, tlbs, VectorUnit.array(gpu.compute_units), firsts, cold)


@jit
def fill_code(h: Hierarchy, now: int) -> int:
    """When a miss in a WGP's instruction cache is filled."""
    family = h.family[0]
    if h.cold:
        return max(now + family.code_miss, family.first_code_miss)
    return now + family.l2_latency - family.scalar_shortcut


@jit
def _after_first(h: Hierarchy, kind: int, now: int) -> int:
    first = h.firsts[kind]
    if first.delay and not first.over:
        first.over = now + first.delay
    return max(now, first.over)


@jit
def load_scalar(h: Hierarchy, wgp: int, step: Any, lines: Ints, operation: Operation, now: int) -> int:
    """When a wait for this scalar load is over. Loads from unknown addresses are taken to share one line."""
    family, cu = h.family[0], 2 * wgp
    done = occupy(h.caches.ports[Link.SCALAR.value][wgp], int(operation.lane_bytes), now) + family.scalar_hit
    if operation.policy & Policy.NO_DATA.value:
        invalidate(h.caches, cu, operation.policy)
        return done
    address = address_in(entry_of(step, lines, 0)) if step["flags"] & HAS_DIGEST else 0
    sent = _after_first(h, _SCALAR, now)
    arrival, missed = read_line(h.caches, cu, Level.SCALAR.value, address, operation.policy, sent)
    if missed:
        arrival += translate(family, h.tlbs, cu, address // PAGE_BYTES, sent)
    return max(done, arrival - family.scalar_shortcut)


@jit
def stays_in_wgp(h: Hierarchy, wgp: int, step: Any, lines: Ints, operation: Operation) -> bool:
    """Whether this scalar load is sure to need nothing but its WGP's own cache."""
    if operation.policy or not step["flags"] & HAS_DIGEST:
        return False
    return is_latest_scalar_line(h.caches, 2 * wgp, address_in(entry_of(step, lines, 0)))


@jit
def vector_accepts(h: Hierarchy, cu: int) -> int:
    """When the CU's memory path may send its next vector memory instruction."""
    unit = h.cus[cu]
    return max(unit.loads.opens, unit.misses.opens, unit.stores.opens)


@jit
def flat_detour(h: Hierarchy) -> int:
    """What a flat access adds to LDS's latency: it goes down the vector pipeline to learn where its addresses lie."""
    return h.family[0].l0_latency


@jit
def l0_passes(h: Hierarchy, step: Any, operation: Operation, halves: int) -> int:
    """The cycles for which an access holds the L0: for its VGPRs, or for its lookups."""
    rate, lookups = h.family[0].l0_lookups, int(step.lookups) if step["flags"] & HAS_DIGEST else 0
    return max(_vgprs_of(operation, halves), (lookups + rate - 1) // rate)


@jit
def _vgprs_of(operation: Operation, halves: int) -> int:
    return int(max(operation.lane_bytes // 4, 1) * halves)


@jit
def access_vector(h: Hierarchy, cu: int, step: Any, lines: Ints, operation: Operation, halves: int, now: int) -> int:
    """When a wait for this access is over."""
    family, unit, passes = h.family[0], h.cus[cu], l0_passes(h, step, operation, halves)
    if operation.policy & Policy.NO_DATA.value:
        return _fence(h, cu, operation.policy, now)
    now = _after_first(h, _STORE if operation.writes_memory else _LOAD, now)
    if step["flags"] & HAS_DIGEST:
        done = _access_lines(h, cu, step, lines, operation, now)
    else:
        done = _access_unknown(h, cu, _vgprs_of(operation, halves), operation.writes_memory, now)
    served = occupy(h.caches.ports[Link.L0.value][cu], passes * LINE_BYTES, now) + family.l0_latency
    if operation.is_store:
        return max(done, served)
    unit.returned = max(max(done, unit.returned * family.returns_in_order) + passes, served)
    enter(unit.loads, family.loads_in_flight, unit.returned)
    return unit.returned


@jit
def _fence(h: Hierarchy, cu: int, policy: int, now: int) -> int:
    """An invalidate is acknowledged by the level that it names, which serves the loads of its scope too."""
    family, unit = h.family[0], h.cus[cu]
    invalidate(h.caches, cu, policy)
    held = family.l0_sweep if policy & Policy.EMPTIES_L0.value else 1
    passed = occupy(h.caches.ports[Link.L0.value][cu], held * LINE_BYTES, now)
    latency = family.l1_latency if policy & Policy.PAST_L0.value else family.l0_latency
    latency = family.l2_latency if policy & Policy.PAST_L1.value else latency
    return max(passed + latency, unit.fetched + family.l0_latency)  # lines on their way have to land before they can go


@jit
def _access_lines(h: Hierarchy, cu: int, step: Any, lines: Ints, operation: Operation, now: int) -> int:
    """Only what leaves the CU needs its address translated."""
    family, unit, done, page, delay = h.family[0], h.cus[cu], now, -1, 0
    for index in range(step.lines):
        entry = entry_of(step, lines, index)
        if operation.writes_memory:
            arrival, leaves = _write(h, cu, entry, operation.policy, now), True
        else:
            arrival, leaves = read_line(h.caches, cu, Level.L0.value, address_in(entry), operation.policy, now)
        if leaves:
            if address_in(entry) // PAGE_BYTES != page:
                page = address_in(entry) // PAGE_BYTES
                delay = translate(family, h.tlbs, cu, page, now)
            arrival += delay
            if operation.writes_memory:
                enter(unit.stores, family.store_lines_in_flight, arrival - family.store_latency)
            else:
                enter(unit.misses, family.misses_in_flight, arrival)
                unit.fetched = max(unit.fetched, arrival)
        done = max(done, arrival)
    return done


@jit
def _write(h: Hierarchy, cu: int, entry: int, policy: int, now: int) -> int:
    """A store or an atomic goes through to L2. There, the lanes of an atomic that meet at an address take turns."""
    family, line, covered = h.family[0], address_in(entry) // LINE_BYTES, covered_in(entry)
    size = _SECTOR_BYTES if 0 < covered <= _SECTOR_BYTES else LINE_BYTES
    passed, busy = _send_store(h, cu, size, now), family.line_write
    if policy & Policy.ATOMIC.value:
        read_l2(h.caches, line, policy, passed, now)
        busy = max(
            family.atomic_turn * turns_in(entry), family.float_add_turn if policy & Policy.ADDS_FLOATS.value else 0
        )
    passed = max(passed, enter_l2(h.caches, line, size, now))
    return max(
        passed + family.store_latency, write_l2(h.caches, line, covered, policy, busy, family.store_latency, now)
    )


@jit
def _send_store(h: Hierarchy, cu: int, size: int, now: int) -> int:
    family, c = h.family[0], h.caches
    as_read = size * family.array_bytes_per_cycle // family.array_store_bytes_per_cycle
    return max(
        occupy(c.ports[Link.L1.value][cu], size, now), occupy(c.ports[Link.ARRAY.value][c.array_of[cu]], as_read, now)
    )


@jit
def _access_unknown(h: Hierarchy, cu: int, lines: int, writes: bool, now: int) -> int:
    """It is taken to be coalesced and to miss. It waits as long as for DRAM, but not for its bandwidth."""
    family = h.family[0]
    if not writes:
        return occupy(h.caches.ports[Link.L1.value][cu], lines * LINE_BYTES, now) + family.unknown_load
    done = _send_store(h, cu, lines * LINE_BYTES, now) + family.store_latency
    for _ in range(lines):
        enter(h.cus[cu].stores, family.store_lines_in_flight, done - family.store_latency)
    return done
