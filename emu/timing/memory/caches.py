"""The levels of memory: their tags, and the ports at which accesses queue for their bandwidth.

An access books every port that it needs for the cycle in which it was sent, so each sees its bookings nearly in time
order, and the access is over when the slowest has served it.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import jit
from emu.paths import LINE_BYTES
from emu.timing.chips.evidence import values_of
from emu.timing.chips.gpus import Gpu, Level, Share
from emu.timing.constants import NEVER

Record: TypeAlias = Any
Records: TypeAlias = "np.recarray[Any, Any]"

SCALAR_LINE_BYTES = 64
TICKS = 1 << 12  # of a port's time, in a cycle
QUANTUM = 64  # WGPs take turns of this many cycles, so their accesses are out of order by as much
_WAYS = 4  # guessed
_ABSENT = -1

_LEVEL = np.dtype(
    [
        ("sets", np.int64),  # of each of its caches
        ("latency", np.int64),
        ("byte_ticks", np.float64),  # for which a byte holds a port
        ("resident", np.int64),  # whether the dispatch's buffers are all there from its start
        ("clean_lines", np.int64),  # how many more can be written before one has to be written back
        ("ports", np.int64),
        ("bytes", np.int64),  # moved so far
    ]
)
_ROUTE = np.dtype([("first_set", np.int64), ("port", np.int64)])
_LINE = np.dtype([("tag", np.int64), ("arrival", np.int64)])  # a tag is 2 * (number + 1), plus 1 once written


class Caches(NamedTuple):
    levels: Records
    routes: Records  # [CU, Level]
    sets: Records  # [set, way], most recently used first
    port_free: NDArray[np.int64]  # in ticks
    missed: NDArray[np.int64]  # room for the sets that one read has to fill


def records(shape: int | tuple[int, ...], dtype: np.dtype[Any]) -> Records:
    return np.zeros(shape, dtype).view(np.recarray)


def new_caches(gpu: Gpu, buffer_bytes: int | None) -> Caches:
    """Warm caches are as a run of the same dispatch would leave them; with `buffer_bytes` None they are empty."""
    values = values_of(gpu.parameters)
    cu = np.arange(2 * gpu.wgps)
    engine, wgp = np.divmod(cu // 2, gpu.wgps_per_engine)
    array, card, per_gb = 2 * engine + wgp % 2, 0 * cu, 1000 / gpu.clock_mhz
    dram = gpu.memory_gb_per_second * values["dram_efficiency"] / 100
    layout = {  # each CU's cache and port, and the port's bytes a cycle
        Level.SCALAR: (cu // 2, cu // 2, SCALAR_LINE_BYTES),
        Level.L0: (cu, cu, LINE_BYTES),
        Level.L1: (array, cu, values["l1_bytes_per_cycle"]),
        Level.L2: (card, array, values["l2_bytes_per_cycle"]),
        Level.INFINITY_CACHE: (card, card, values["infinity_cache_gb_per_channel"] * gpu.channels * per_gb),
        Level.DRAM: (card, card, dram * per_gb),
    }
    levels, routes, sets = records(len(Level), _LEVEL), records((len(cu), len(Level)), _ROUTE), 0
    for level, (cache, port, bandwidth) in layout.items():
        row, name, share = levels[level], level.name.lower(), gpu.shares.get(level, Share())
        size = gpu.cache_bytes(level)
        lines = size * share.capacity / (SCALAR_LINE_BYTES if level is Level.SCALAR else LINE_BYTES)
        row.sets, row.ports = max(int(lines) // _WAYS, 1), port.max() + 1
        row.latency = 0 if level is Level.SCALAR else values[f"{name}_latency"]
        row.latency -= round((1 - share.reached) * (row.latency - levels[level - 1].latency))
        row.byte_ticks = TICKS * share.reached / (bandwidth * share.bandwidth)
        # The nearer caches are invalidated between dispatches, and a cache that is too small keeps nothing of use.
        row.resident = level is Level.DRAM or (level >= Level.L2 and buffer_bytes is not None and buffer_bytes <= size)
        row.clean_lines = NEVER if row.resident else int(lines) if buffer_bytes is None else 0
        routes.first_set[:, level], routes.port[:, level] = sets + cache * row.sets, level * len(cu) + port
        sets += (cache.max() + 1) * row.sets
    ports, missed = np.zeros(len(Level) * len(cu), np.int64), np.zeros(len(Level), np.int64)
    return Caches(levels, routes, records((sets, _WAYS), _LINE), ports, missed)


def tags_of(caches: Caches, level: Level) -> NDArray[np.int64]:
    """A view of those in the first CU's cache."""
    first = caches.routes[0, level].first_set
    return np.asarray(caches.sets.tag[first : first + caches.levels[level].sets])


@jit
def occupy(c: Caches, cu: int, level: int, size: int, now: int) -> int:
    """Book a level's port for `size` bytes. Returns when they have passed."""
    port, row = c.routes[cu, level].port, c.levels[level]
    row.bytes += size
    c.port_free[port] = max(c.port_free[port], (now - QUANTUM) * TICKS) + int(size * row.byte_ticks)
    return int(max(now, c.port_free[port] // TICKS))


@jit
def _touch(c: Caches, cu: int, level: int, number: int) -> int:
    """The set at whose front the line now stands. If it was not there, its arrival is _ABSENT."""
    count = c.levels[level].sets
    # Each stretch of the cache's size starts at a set of its own, so that power-of-two strides spread out.
    index = c.routes[cu, level].first_set + (number + (number // count * 0x9E3779B1 >> 12 & 0xFFFFFF)) % count
    ways, tag, arrival = c.sets[index], 2 * number + 2, _ABSENT
    for line in ways:
        tag, line.tag, arrival, line.arrival = line.tag, tag, line.arrival, arrival
        if tag >> 1 == number + 1:
            ways[0].tag, ways[0].arrival = tag, arrival
            break
    return int(index)


@jit
def read_line(c: Caches, cu: int, level: int, address: int, now: int) -> int:
    """When the line arrives, for an access that starts at `level`. The caller books that level's port."""
    passed, arrival, missed = now, 0, 0
    while level != Level.DRAM.value:
        index = _touch(c, cu, level, address // (SCALAR_LINE_BYTES if level == Level.SCALAR.value else LINE_BYTES))
        arrival = c.sets[index, 0].arrival
        if arrival != _ABSENT:
            break
        c.missed[missed] = index
        missed += 1
        if c.levels[level].resident:
            break
        level = max(level + 1, Level.L1.value)
        passed = max(passed, occupy(c, cu, level, LINE_BYTES, now))
    arrival = max(arrival, passed + c.levels[level].latency)
    for position in range(missed):
        c.sets[c.missed[position], 0].arrival = arrival
    return int(arrival)


@jit
def write_line(c: Caches, cu: int, address: int, turnaround: int, now: int) -> int:
    """When L2 has taken a write. It takes one to the same line every `turnaround` cycles.

    A line's write-back is booked when the line is first written, which in the long run comes to the same.
    """
    passed = now
    for level in range(Level.L2.value, Level.DRAM.value):
        line: Record = c.sets[_touch(c, cu, level, address // LINE_BYTES), 0]
        line.arrival = max(line.arrival, now - QUANTUM, 0) + turnaround
        if line.tag & 1:
            return int(max(passed, line.arrival))
        line.tag |= 1
        c.levels[level].clean_lines -= 1
        if c.levels[level].clean_lines >= 0:
            break
        passed = max(passed, occupy(c, cu, level + 1, LINE_BYTES, now))
    return passed
