"""A line's way through the read-only caches before L2: a WGP's scalar cache or a CU's L0, then a shader array's L1."""

from _rdnasim.jit import jit
from _rdnasim.jit.records import Ints
from emu.paths import LINE_BYTES
from emu.timing.chips.gpus import Level
from emu.timing.memory.caches import ARRIVALS, SCALAR_LINE_BYTES, TAGS, Caches
from emu.timing.memory.policy import Policy
from emu.timing.memory.ports import Link, occupy
from emu.timing.memory.shared import read_l2
from emu.timing.memory.tags import ABSENT, EMPTY, WAYS, spread, tag_of


@jit
def _touch(c: Caches, cu: int, level: int, key: int) -> Ints:
    """The arrivals of the set at whose front the line now stands. If it was not there, its own is ABSENT."""
    index = c.first_set[cu, level] + spread(key, c.levels[level].near_sets)
    tags: Ints = c.near[index, TAGS]
    arrivals: Ints = c.near[index, ARRIVALS]
    tag, arrival = tag_of(key), ABSENT
    for way in range(WAYS):  # one pass finds the line and moves the younger ones back
        tags[way], tag = tag, tags[way]
        arrivals[way], arrival = arrival, arrivals[way]
        if tag == tag_of(key):
            arrivals[0] = arrival
            break
    return arrivals


@jit
def is_latest_scalar_line(c: Caches, cu: int, address: int) -> bool:
    """Of its set."""
    key, level = address // SCALAR_LINE_BYTES, Level.SCALAR.value
    return bool(c.near[c.first_set[cu, level] + spread(key, c.levels[level].near_sets), TAGS, 0] == tag_of(key))


@jit
def read_line(c: Caches, cu: int, level: int, address: int, policy: int, now: int) -> tuple[int, bool]:
    """When it arrives in the scalar cache or L0, and whether it had to be fetched. The caller books that port."""
    arrivals = _touch(
        c, cu, level, address // SCALAR_LINE_BYTES if level == Level.SCALAR.value else address // LINE_BYTES
    )
    misses = arrivals[0] == ABSENT or policy & Policy.PAST_L0.value != 0
    if misses:
        arrivals[0] = _read_l1(c, cu, address // LINE_BYTES, policy, now)
    return int(arrivals[0]), bool(misses)


@jit
def _read_l1(c: Caches, cu: int, line: int, policy: int, now: int) -> int:
    arrivals, passed = _touch(c, cu, Level.L1.value, line), occupy(c.ports[Link.L1.value][cu], LINE_BYTES, now)
    if arrivals[0] == ABSENT or policy & Policy.PAST_L1.value:
        passed = max(passed, occupy(c.ports[Link.ARRAY.value][c.array_of[cu]], LINE_BYTES, now))
        arrivals[0] = read_l2(c, line, policy, passed, now)
    return int(max(arrivals[0], passed + c.levels[Level.L1.value].latency))


@jit
def invalidate(c: Caches, cu: int, policy: int) -> None:
    for level in range(Level.L2.value):
        if policy & Policy.EMPTIES_SCALAR.value << level:
            first = c.first_set[cu, level]
            for index in range(first, first + c.levels[level].near_sets):
                if c.near[index, TAGS, 0] != EMPTY:
                    for way in range(WAYS):
                        c.near[index, TAGS, way] = EMPTY
