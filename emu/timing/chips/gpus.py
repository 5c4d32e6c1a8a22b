"""Cards: how many cores they have, and what lies around those. Times are in shader cycles.

A latency runs from the last VGPR that a vector access sends to the end of a wait for it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from _rdnasim.errors import InputError
from emu.timing.chips.evidence import Parameter, documented, guessed, measured
from isa.targets import Target, target_named

KIB, MIB = 1 << 10, 1 << 20


class Level(IntEnum):
    """An access starts at one of the first two, and a miss there goes on to L1."""

    SCALAR = 0
    L0 = 1
    L1 = 2
    L2 = 3
    INFINITY_CACHE = 4
    DRAM = 5

    @property
    def label(self) -> str:
        return {Level.SCALAR: "scalar cache", Level.INFINITY_CACHE: "Infinity Cache"}.get(self, self.name)


class Share(NamedTuple):
    """How much of a level is left to a few WGPs that stand in for the whole card."""

    bandwidth: float = 1.0
    capacity: float = 1.0
    reached: float = 1.0  # the part of their accesses that would not find what other WGPs left in the level before


@dataclass(frozen=True)
class Gpu:
    name: str
    arch: str
    engines: int
    wgps_per_engine: int
    clock_mhz: int  # boost
    parameters: Mapping[str, Parameter[int]] = field(repr=False)
    shares: Mapping[Level, Share] = field(default_factory=dict, repr=False)

    @property
    def wgps(self) -> int:
        return self.engines * self.wgps_per_engine


_7900XTX = {
    # Launch
    "wave_interval": measured(1, "between the starts of an engine's waves"),
    "group_interval": measured(2, "between the starts of an engine's workgroups, at least"),
    "cu_interval": measured(6, "between the starts of a CU's workgroups, at least"),
    # Capacity
    "scalar_bytes": documented(16 * KIB, "of a WGP's scalar cache"),
    "l0_bytes": documented(32 * KIB, "of a CU"),
    "l1_bytes": documented(256 * KIB, "of a shader array"),
    "l2_bytes": documented(6 * MIB, "of the card"),
    "infinity_cache_bytes": documented(96 * MIB, "of the card"),
    # Latency
    "scalar_hit": measured(21, "from a scalar load's execution to the end of a wait for it"),
    "scalar_shortcut": documented(55, "how much sooner a scalar miss is back; Chips and Cheese, 128 ns against 150"),
    "l0_latency": guessed(80, "no captured load hits L0 with the queue empty"),
    "l1_latency": guessed(135, "between L0's and L2's"),
    "l2_latency": measured(215, "the quickest captured load, taken to be a hit there"),
    "infinity_cache_latency": documented(375, "150 ns; Chips and Cheese"),
    "dram_latency": measured(570, "the median of cold loads"),
    "store_latency": measured(315, "to a store's acknowledgement"),
    # Bandwidth
    "l0_lookups": measured(2, "lines that L0 finds in a cycle, in which it also returns at most one VGPR"),
    "l1_bytes_per_cycle": guessed(64, "to and from each CU: the captured rate of stores, assumed for loads"),
    "l2_bytes_per_cycle": guessed(256, "to each shader array"),
    "l2_store_bytes_per_cycle": measured(128, "from each shader array; on RDNA4, in a kernel that fills 4 MiB"),
    "infinity_cache_gb_per_second": guessed(2900, "three times DRAM's"),
    "dram_gb_per_second": documented(960, "the pins' rate"),
    "dram_efficiency": guessed(93, "per cent of that which refresh and row changes leave"),
    "line_write": measured(4, "between writes to one line of L2; captured on RDNA4, with all waves on eight lines"),
    "loads_in_flight": measured(256, "of a CU, at least: a GEMM's 32 waves queue eight each on RDNA4"),
    "stores_in_flight": guessed(64, "of a CU: about as many are left when a captured stream of stores ends"),
    "returns_in_order": documented(1, "whether a CU's loads come back in order, across its waves"),
    # A cold start
    "code_miss": measured(330, "a miss in the instruction cache"),
    "first_code_miss": measured(560, "from the launch to the first line of code"),
    "scalar_delay": measured(700, "what the read of the kernel's arguments adds to a miss; 250 to 880"),
    "load_delay": measured(0, "likewise for the dispatch's first vector load"),
    "store_delay": measured(0, "likewise for its first store"),
    "page_walk": measured(600, "what either adds in a dispatch that covers a page or more; 300 to 1,000"),
}
_7900XT = _7900XTX | {
    "infinity_cache_bytes": documented(80 * MIB, "of the card"),
    "infinity_cache_gb_per_second": guessed(2400, "three times DRAM's"),
    "dram_gb_per_second": documented(800, "the pins' rate"),
}
_9070 = _7900XTX | {
    "l1_bytes": guessed(8 * KIB, "no cache, but a buffer that merges a shader array's misses to the same line"),
    "l2_bytes": documented(8 * MIB, "of the card"),
    "infinity_cache_bytes": documented(64 * MIB, "of the card; unconfirmed"),
    "l1_latency": guessed(215, "as L2's"),
    "l2_latency": guessed(215, "as on RDNA3"),
    "infinity_cache_latency": measured(420, "the quickest captured load, taken to be a hit there"),
    "dram_latency": guessed(700, "cold loads take from 615 up, at clocks that the captures do not give"),
    "store_latency": measured(345, "to a store's acknowledgement"),
    "l2_bytes_per_cycle": guessed(512, "to each shader array: twice RDNA3's, since L1 no longer filters"),
    "infinity_cache_gb_per_second": guessed(1920, "three times DRAM's"),
    "dram_gb_per_second": documented(640, "the pins' rate"),
    "returns_in_order": documented(0, "waves may pass each other"),
    "code_miss": measured(520, "a miss in the instruction cache"),
    "first_code_miss": measured(700, "from the launch to the first line of code"),
    "scalar_delay": measured(1035, "what the read of the kernel's arguments adds to a miss"),
    "load_delay": measured(380, "likewise for the dispatch's first vector load"),
}
_9060XT = _9070 | {
    "l2_bytes": guessed(4 * MIB, "half of the 9070's, as its engines are"),
    "infinity_cache_bytes": guessed(32 * MIB, "likewise"),
    "infinity_cache_gb_per_second": guessed(960, "likewise"),
    "dram_gb_per_second": guessed(320, "likewise"),
    "code_miss": measured(380, "a miss in the instruction cache"),
    "first_code_miss": measured(900, "from the launch to the first line of code"),
    "scalar_delay": measured(9400, "7,500 to 10,200 on the captured hosts, which are slow to give the arguments"),
    "load_delay": measured(0, "likewise for the dispatch's first vector load"),
    "store_delay": measured(400, "likewise for its first store; 0 to 700"),
    "page_walk": measured(200, "what either adds in a dispatch that covers a page or more"),
}

GPUS = {
    gpu.name: gpu
    for gpu in (
        Gpu("7900xtx", "gfx1100", 6, 8, 2500, _7900XTX),
        Gpu("7900xt", "gfx1100", 6, 7, 2400, _7900XT),
        Gpu("9070xt", "gfx1201", 4, 8, 2970, _9070),
        Gpu("9070", "gfx1201", 4, 7, 2520, _9070),
        # The gfx1200 captures show its engines and WGPs. Its clock is taken to be the 9070 XT's.
        Gpu("9060xt", "gfx1200", 2, 8, 2970, _9060XT),
    )
}


def gpu_for(target: Target, name: str | None = None) -> Gpu:
    """The named card; or else the largest with the target's chip, or failing that of its generation."""
    fitting = [gpu for gpu in GPUS.values() if target_named(gpu.arch).generation == target.generation]
    if name is None:
        return next((gpu for gpu in fitting if gpu.arch == target.name), fitting[0])
    if name.lower() not in GPUS:
        raise InputError(f"{name} is not a known GPU; the known ones are {', '.join(GPUS)}")
    if GPUS[name.lower()] not in fitting:
        names = ", ".join(gpu.name for gpu in fitting)
        raise InputError(f"the {name} cannot run {target.name} code; those that can are {names}")
    return GPUS[name.lower()]
