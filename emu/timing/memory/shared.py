"""A line's way through L2, the Infinity Cache and DRAM, which the whole card shares.

A write-back is booked when a line is first written, and not when it is evicted. In a full cache that comes to the
same, and a short sample of a launch then has the traffic of a long one.
"""

from _rdnasim.jit import jit
from emu.paths import LINE_BYTES
from emu.timing.chips.gpus import Level
from emu.timing.memory.caches import CERTAIN, CacheLevel, Caches
from emu.timing.memory.dram import dram_bytes
from emu.timing.memory.placement import channel_of, infinity_cache_set_of, l2_set_of, row_of, shuffled, slice_of
from emu.timing.memory.policy import Policy
from emu.timing.memory.ports import QUANTUM, Link, occupy
from emu.timing.memory.tags import ABSENT, EMPTY, find, key_of, promote, scramble, tag_of, victim_among_older

# A tag's state: the bytes of a partly written line that no cache has, and whether its write-back has been booked.
_MISSING, _DIRTY = 0xFF, 0x100


@jit
def _was_kept(level: CacheLevel, replaced: int, line: int) -> bool:
    """Whether a line that the tags lack is there after all, from the launch before."""
    may_be_new = replaced == EMPTY or level.fills < level.first_pass
    return level.kept == CERTAIN or (may_be_new and scramble(line) < level.kept)


@jit
def _placed(c: Caches, line: int) -> int:
    return int(shuffled(line)) if c.stands_in else line


@jit
def _use_dram(c: Caches, line: int, is_write: bool, now: int) -> int:
    count = len(c.channels)
    channel = channel_of(_placed(c, line), count)
    size = dram_bytes(c.channels[channel], row_of(line, count), is_write)
    return occupy(c.ports[Link.DRAM.value][channel], size, now)


@jit
def _use_infinity_cache(c: Caches, line: int, policy: int, is_write: bool) -> tuple[bool, bool]:
    """Whether it had the line, and whether DRAM has to move it."""
    if len(c.infinity_cache) == 0:
        return False, True
    level = c.levels[Level.INFINITY_CACHE.value]
    if level.kept == CERTAIN and not policy & Policy.NO_ALLOCATE.value:
        return True, False
    ways = c.infinity_cache[infinity_cache_set_of(_placed(c, line), len(c.infinity_cache))]
    way, had, has_room = find(ways, line), True, False
    if way == ABSENT:
        if policy & Policy.NO_ALLOCATE.value:
            return False, True
        level.fills += 1
        way = victim_among_older(ways, level.fills)
        had, has_room = _was_kept(level, ways[way], line), ways[way] == EMPTY and not level.is_full
        ways[way] = tag_of(line) | _DIRTY * had
    promote(ways, way)
    if not is_write:
        return had, not had
    is_booked, ways[0] = ways[0] & _DIRTY != 0, ways[0] | _DIRTY
    return had, not (is_booked or has_room)


@jit
def _leave_l2(c: Caches, line: int, now: int) -> int:
    if len(c.infinity_cache) == 0:
        return now
    return occupy(c.ports[Link.INFINITY_CACHE.value][channel_of(_placed(c, line), len(c.channels))], LINE_BYTES, now)


@jit
def _make_room(c: Caches, index: int, now: int) -> int:
    """A way of this set of L2. A line that leaves it incomplete has to be read, to be merged."""
    level = c.levels[Level.L2.value]
    level.fills += 1
    way = victim_among_older(c.l2[index], level.fills)
    if c.l2[index, way] & _MISSING:
        _use_dram(c, key_of(c.l2[index, way]), False, now)
    c.l2_arrivals[index, way] = 0
    return way


@jit
def _keep(c: Caches, index: int, way: int, policy: int) -> None:
    if not policy & Policy.STREAMS.value:
        promote(c.l2[index], way)
        promote(c.l2_arrivals[index], way)


@jit
def enter_l2(c: Caches, line: int, size: int, now: int) -> int:
    """When the line's slice has moved so many bytes."""
    return occupy(c.ports[Link.L2.value][slice_of(line, c.l2_slices)], size, now)


@jit
def read_l2(c: Caches, line: int, policy: int, passed: int, now: int) -> int:
    """When the line arrives, for a read that has `passed` the ports before L2."""
    index, level = l2_set_of(line, len(c.l2)), Level.L2.value
    way, passed = find(c.l2[index], line), max(passed, enter_l2(c, line, LINE_BYTES, now))
    if way == ABSENT:
        way = _make_room(c, index, now)
        was_kept = _was_kept(c.levels[level], c.l2[index, way], line)
        c.l2[index, way] = tag_of(line) | _DIRTY * was_kept
        if not was_kept:
            level, passed = Level.INFINITY_CACHE.value, max(passed, _leave_l2(c, line, now))
            if _use_infinity_cache(c, line, policy, False)[1]:
                level, passed = Level.DRAM.value, max(passed, _use_dram(c, line, False, now))
            c.l2_arrivals[index, way] = passed + c.levels[level].latency
    arrival = max(c.l2_arrivals[index, way], passed + c.levels[level].latency)
    _keep(c, index, way, policy)
    return int(arrival)


@jit
def write_l2(c: Caches, line: int, covered: int, policy: int, busy: int, latency: int, now: int) -> int:
    """When `covered` bytes of the line are acknowledged. No read is back sooner, and writes are `busy` apart."""
    index, level = l2_set_of(line, len(c.l2)), c.levels[Level.L2.value]
    ways = c.l2[index]
    way, passed, has_room = find(ways, line), now, False
    if way == ABSENT:
        way = _make_room(c, index, now)
        has_room = ways[way] == EMPTY and not level.is_full
        ways[way] = tag_of(line) | (_DIRTY if _was_kept(level, ways[way], line) else LINE_BYTES)
    missing = ways[way] & _MISSING
    if not ways[way] & _DIRTY:
        had, reaches_dram = _use_infinity_cache(c, line, policy, True)
        missing *= not had
        if not has_room:
            passed = _leave_l2(c, line, now)
            if reaches_dram:
                passed = max(passed, _use_dram(c, line, True, now))
    if missing and not covered:  # it can never be completed
        missing, passed = 0, max(passed, _use_dram(c, line, False, now))
    ways[way] = tag_of(line) | _DIRTY | max(missing - covered, 0)
    taken = c.l2_arrivals[index, way] = max(c.l2_arrivals[index, way], now + latency - QUANTUM) + busy
    _keep(c, index, way, policy)
    return int(max(passed + latency, taken))
