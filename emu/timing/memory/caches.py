"""The caches of one launch: their tags, their ports, and what they start with."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit.records import Array, Ints, Record
from emu.paths import LINE_BYTES
from emu.timing.chips.gpus import Gpu, Level, Share
from emu.timing.memory.contents import Contents, Warmth
from emu.timing.memory.dram import Channel, new_channels
from emu.timing.memory.ports import QUANTUM, TICKS, Link, Port
from emu.timing.memory.tags import EMPTY, WAYS, loop_that_keeps

SCALAR_LINE_BYTES = 64
CERTAIN = 1 << 24  # a chance of one, against `scramble`
TAGS, ARRIVALS = 0, 1  # a set's two rows, side by side for the host's own cache
_SLICE_BYTES = 256 << 10  # of L2, with a port of its own


class CacheLevel(Record):
    latency: int  # of a hit
    near_sets: int  # of each of its caches, before L2
    kept: int  # the chance that an empty way stands for the very line that is asked of it
    first_pass: int  # fills for which any way does: until each of the launch's lines may have been asked for once
    is_full: bool  # an empty way stands for some line, so that writing a new one means writing an old one back
    fills: int


class Caches(NamedTuple):
    levels: Array[CacheLevel]
    ports: Array[Array[Port]]  # [Link, number]
    array_of: Ints  # by CU
    first_set: Ints  # [CU, Level]: of the CU's scalar cache, L0 and L1 in `near`
    near: Ints  # [set, TAGS or ARRIVALS, way]
    l2: Ints  # [set, way]
    l2_arrivals: Ints  # likewise: when the line's data is there, or its latest write is acknowledged
    l2_slices: int
    infinity_cache: Ints
    channels: Array[Channel]
    stands_in: bool  # a few WGPs do for the card, so the channels that they happen to use are no guide


class _Layout(NamedTuple):
    """What all launches on a card start from."""

    levels: Array[CacheLevel]
    ports: Array[Array[Port]]
    array_of: Ints
    first_set: Ints
    near_sets: int
    channels: Array[Channel]


def new_caches(gpu: Gpu, contents: Contents, warmth: Warmth | None, *, cold: bool) -> Caches:
    """The launch changes `contents`. With a `warmth`, they are empty and stand for full ones."""
    layout = _layout_of(gpu)
    levels = layout.levels.copy()
    l2, infinity_cache = levels[Level.L2], levels[Level.INFINITY_CACHE]
    if warmth:
        l2.kept, infinity_cache.kept = (round(chance * CERTAIN) for chance in warmth)
        l2.first_pass, infinity_cache.first_pass = map(
            loop_that_keeps, warmth, (contents.l2.size, contents.infinity_cache.size)
        )
        l2.is_full = infinity_cache.is_full = True
    if not gpu.parameters["l2_outlasts_launch"].value:
        l2.kept, l2.is_full = 0, not cold
        if warmth is None:
            contents.l2.fill(EMPTY)
    return Caches(
        levels=levels,
        ports=layout.ports.copy(),
        array_of=layout.array_of,
        first_set=layout.first_set,
        near=np.zeros((layout.near_sets, 2, WAYS), np.int64),
        l2=contents.l2,
        l2_arrivals=np.zeros(contents.l2.shape, np.int64),
        l2_slices=_slices_of(gpu),
        infinity_cache=contents.infinity_cache,
        channels=layout.channels.copy(),
        stands_in=bool(gpu.shares),
    )


def traffic(caches: Caches) -> NDArray[np.float64]:
    """By Level, the bytes through its average port. L1's is its link to L2."""
    ports = caches.ports
    return np.delete(ports["moved"].sum(axis=1) / np.count_nonzero(ports["byte_ticks"], axis=1), Link.L1)


def busy_cycles(caches: Caches) -> dict[Level, float]:
    """Of a level's average port; or from L2 on, where a stride can crowd some, of its busiest."""
    rates = caches.ports["byte_ticks"]
    busy = caches.ports["moved"] * rates / TICKS
    near = (busy.sum(axis=1) / np.count_nonzero(rates, axis=1))[: Link.ARRAY].tolist()
    far = [busy[Link.ARRAY : Link.INFINITY_CACHE].max(), *busy[Link.INFINITY_CACHE :].max(axis=1)]
    return {level: float(cycles) for level, cycles in zip(Level, near + far, strict=True)}


@lru_cache(32)
def _layout_of(gpu: Gpu) -> _Layout:
    cu, levels = np.arange(gpu.compute_units), CacheLevel.array(len(Level))
    engine, wgp = np.divmod(cu // 2, gpu.wgps_per_engine)
    array_of, first_set, sets = 2 * engine + wgp % 2, np.zeros((len(cu), Level.L2), np.int64), 0
    for level, cache, line_bytes in (
        (Level.SCALAR, cu // 2, SCALAR_LINE_BYTES),
        (Level.L0, cu, LINE_BYTES),
        (Level.L1, array_of, LINE_BYTES),
    ):
        size = gpu.cache_bytes(level) * gpu.shares.get(level, Share()).capacity
        levels[level].near_sets = count = max(int(size) // line_bytes // WAYS, 1)
        first_set[:, level] = sets + cache * count
        sets += (int(cache.max()) + 1) * count
    levels["latency"] = _latencies(gpu)
    return _Layout(levels, _new_ports(gpu), array_of, first_set, sets, new_channels(gpu))


def _slices_of(gpu: Gpu) -> int:
    return -(-gpu.cache_bytes(Level.L2) // _SLICE_BYTES)


def _latencies(gpu: Gpu) -> list[int]:
    """By Level. Beyond L2, time does not go by the shader clock."""
    family, per_ns = gpu.family[0], gpu.clock_mhz / 1000
    infinity_cache = family.l2_latency + round(family.infinity_cache_ns * per_ns)
    dram = infinity_cache + round(family.dram_ns * per_ns * gpu.shares.get(Level.DRAM, Share()).reached)
    return [0, family.l0_latency, family.l1_latency, family.l2_latency, infinity_cache, dram]


def _new_ports(gpu: Gpu) -> Array[Array[Port]]:
    family, per_gb, cus = gpu.family[0], 1000 / gpu.clock_mhz, gpu.compute_units
    array, l2, infinity_cache, dram = (gpu.shares.get(level, Share()) for level in Level if level >= Level.L1)
    pins = gpu.memory_gb_per_second / gpu.channels * per_gb
    links = {  # how many there are, the bytes that each moves in a cycle, and the share of that
        Link.SCALAR: (gpu.wgps, SCALAR_LINE_BYTES, 1.0),
        Link.L0: (cus, LINE_BYTES, 1.0),
        Link.L1: (cus, family.l1_bytes_per_cycle, 1.0),
        Link.ARRAY: (2 * gpu.engines, family.array_bytes_per_cycle, array.bandwidth),
        Link.L2: (_slices_of(gpu), family.slice_bytes_per_cycle, l2.bandwidth),
        Link.INFINITY_CACHE: (gpu.channels, family.infinity_cache_gb_per_channel * per_gb, infinity_cache.bandwidth),
        Link.DRAM: (gpu.channels, pins * family.dram_efficiency / 100, dram.bandwidth / max(dram.reached, 1e-6)),
    }
    ports = Port.table(len(Link), max(count for count, _, _ in links.values()))
    for link, (count, rate, share) in links.items():
        # A share of a port is slower in the long run, but takes as large a burst.
        ports[link]["byte_ticks"][:count], ports[link]["burst"] = TICKS / rate / share, QUANTUM * TICKS / min(share, 1)
    ports["free"] = -ports["burst"]
    return ports
