"""What lies around the cores in each family of cards, beyond its data sheet. Times are in shader cycles.

A latency runs from the last VGPR that a vector access sends to the end of a wait for it. A source with hyphens is a
published figure, whose authors docs/accuracy.md names. One with underscores is a captured kernel.
"""

from _rdnasim.jit.records import Record
from emu.timing.chips.evidence import as_guesses, documented, fitted, guessed, measured

KIB = 1 << 10


class FamilyParameters(Record):
    # Launch
    wave_interval: int  # between the starts of an engine's waves
    group_interval: int  # between the starts of an engine's workgroups, at least
    cu_interval: int  # between the starts of a CU's workgroups, at least
    dispatch_ns: int  # what a profiler shows before the first wave's start and after the last one's end
    l2_outlasts_launch: int  # whether the next launch finds what one left in L2
    # Capacity
    scalar_bytes: int  # of a WGP's scalar cache
    l0_bytes: int  # of a CU
    l1_bytes: int  # of a shader array
    tlb_pages: int  # of a CU
    shared_tlb_pages: int  # of the card
    # Latency
    scalar_hit: int  # from a scalar load's execution to the end of a wait for it
    scalar_shortcut: int  # how much sooner a scalar miss is back than a vector one
    l0_latency: int
    l1_latency: int
    l2_latency: int
    infinity_cache_ns: int  # what a miss in L2 adds
    dram_ns: int  # what a miss in the Infinity Cache adds to that
    store_latency: int  # to a store's acknowledgement
    unknown_load: int  # of a load whose addresses a capture does not give
    tlb_miss: int  # what a miss in a CU's TLB adds
    page_walk: int  # what a miss in the card's adds
    # Bandwidth
    l0_lookups: int  # lines that L0 finds in a cycle, in which it also returns at most one VGPR
    l0_sweep: int  # for which an invalidate holds L0
    l1_bytes_per_cycle: int  # to and from each CU
    array_bytes_per_cycle: int  # from L2 to each shader array
    array_store_bytes_per_cycle: int  # the other way
    slice_bytes_per_cycle: int  # of each 256 KiB of L2
    infinity_cache_gb_per_channel: int  # in a second
    dram_efficiency: int  # per cent of the pins' rate that refresh leaves
    recent_rows: int  # that a channel has open, or has other requests queued for
    row_change_ps: int  # that a channel loses by opening a row, though its other banks go on
    turnaround_ps: int  # likewise by turning from reads to a batch of writes, and back
    line_write: int  # between stores to one line of L2
    atomic_turn: int  # between atomic operations on one address
    float_add_turn: int  # between a wave's atomic additions of floats to one line and the next wave's, at least
    # In flight, for each CU
    loads_in_flight: int  # instructions
    misses_in_flight: int  # lines
    store_lines_in_flight: int  # that L2 has yet to take
    returns_in_order: int  # whether its loads come back in order, across its waves
    # A cold start
    code_miss: int  # a miss in the instruction cache
    first_code_miss: int  # from the launch to the first line of code
    scalar_delay: int  # what the read of the kernel's arguments adds to a miss
    load_delay: int  # likewise for the dispatch's first vector load
    store_delay: int  # likewise for its first store


_FROM_CAPTURES = {  # of either generation, and used for both
    "wave_interval": measured(1, "captures that fill the card"),
    "group_interval": measured(2, "likewise"),
    "cu_interval": measured(6, "likewise"),
    "scalar_hit": measured(21, "captures"),
    "l0_lookups": fitted(2, "the captured dispatches that fill the card, run with real addresses"),
    "array_store_bytes_per_cycle": fitted(128, "E_8192_32_4, captured on gfx1200"),
    "line_write": fitted(4, "custom_handwritten, captured on gfx1201, whose waves all write eight lines"),
    "store_lines_in_flight": fitted(64, "what E_2_16_32_4_4_4 and custom_handwritten store before they stall"),
    "page_walk": fitted(600, "the first loads and stores of captures; 300 to 1,000"),
}
NAVI3 = {
    **_FROM_CAPTURES,
    "dispatch_ns": fitted(1040, "empty-1"),
    "l2_outlasts_launch": documented(1, "HIP's dispatches acquire at agent scope, which leaves L2 alone"),
    "scalar_bytes": documented(16 * KIB, "ROCm's table of specifications"),
    "l0_bytes": documented(32 * KIB, "likewise"),
    "l1_bytes": documented(256 * KIB, "likewise"),
    "tlb_pages": fitted(32, "cc-infinity-knee-7900xtx: latency rises from 64 MB on, in a cache of 96"),
    "shared_tlb_pages": guessed(4096, "a chase through 1 GB shows no walks"),
    "scalar_shortcut": fitted(55, "cc-scalar-infinity-7900xtx and cc-vector-infinity-7900xtx"),
    "l0_latency": fitted(52, "chase-32KiB-7900xtx"),
    "l1_latency": guessed(115, "between L0's and L2's"),
    "l2_latency": fitted(175, "chase-2MiB-7900xtx"),
    "infinity_cache_ns": fitted(80, "chase-32MiB-7900xtx and cc-vector-infinity-7900xtx"),
    "dram_ns": fitted(74, "chase-256MiB-7900xtx and cc-scalar-dram-7900xtx"),
    "store_latency": measured(315, "captures"),
    "unknown_load": measured(570, "the median of captured cold loads"),
    "tlb_miss": guessed(40, "by which the quickest captured load is slower than a hit in L2"),
    "l0_sweep": guessed(1, "no figure shows more"),
    "l1_bytes_per_cycle": guessed(64, "the captured rate of stores, assumed for loads"),
    "array_bytes_per_cycle": guessed(256, "four CUs' worth"),
    "slice_bytes_per_cycle": fitted(102, "cc-l2-bandwidth-7600"),
    "infinity_cache_gb_per_channel": fitted(122, "cc-infinity-bandwidth-7600"),
    "dram_efficiency": fitted(95, "write-7900xtx"),
    "recent_rows": guessed(128, "as on RDNA4"),
    "row_change_ps": fitted(3200, "fluidx3d-fp32-7900xtx"),
    "turnaround_ps": fitted(11_000, "copy-256MiB-7900xtx"),
    "atomic_turn": fitted(6, "what each workgroup adds from grid-barrier-48 to grid-barrier-192"),
    "float_add_turn": guessed(6, "as for integers: nothing published shows it"),
    "loads_in_flight": guessed(256, "no fewer: a captured GEMM's 32 waves queue eight each on RDNA4"),
    "misses_in_flight": guessed(256, "each holds a line of L0"),
    "returns_in_order": documented(1, "AMD's description of RDNA4, which changed it"),
    "code_miss": fitted(330, "gfx1100 captures"),
    "first_code_miss": fitted(560, "likewise"),
    "scalar_delay": fitted(700, "gfx1100 captures; 250 to 880"),
    "load_delay": fitted(0, "likewise"),
    "store_delay": fitted(0, "likewise"),
}
INTEGRATED = as_guesses(NAVI3, "as on the RDNA3 cards") | {
    "dram_efficiency": fitted(95, "dram-bandwidth-8060s"),
    "infinity_cache_gb_per_channel": fitted(50, "mall-bandwidth-8060s"),
    "dram_ns": guessed(130, "LPDDR5, behind the processor's fabric"),
}
NAVI4 = as_guesses(NAVI3, "as on RDNA3") | {
    **_FROM_CAPTURES,
    "dispatch_ns": fitted(1800, "hello-sum-final-256; it includes emptying L2"),
    "l2_outlasts_launch": documented(0, "HIP's dispatches acquire at system scope on gfx12, which empties L2"),
    "l1_bytes": guessed(8 * KIB, "no cache, but a buffer that merges a shader array's misses to the same line"),
    "l1_latency": guessed(175, "as L2's"),
    "infinity_cache_ns": fitted(195, "hello-sum-loop-g256 and hello-sum-final-65536"),
    "store_latency": measured(345, "captures"),
    "unknown_load": guessed(700, "captured cold loads take from 615 up"),
    "l0_sweep": fitted(12, "hello-sum-partials"),
    "array_bytes_per_cycle": guessed(512, "twice RDNA3's, since L1 no longer filters"),
    "infinity_cache_gb_per_channel": fitted(135, "hello-add-strided-16M"),
    "dram_efficiency": fitted(97, "hello-add-16M, hello-gather-1 and fluidx3d-fp16s-9070xt"),
    "recent_rows": fitted(128, "hello-add-loop-g256-16M"),
    "row_change_ps": fitted(1600, "fluidx3d-fp32-9070xt"),
    "turnaround_ps": fitted(1500, "as dram_efficiency"),
    "float_add_turn": fitted(196, "hello-sum-element-atomic; about a round trip to L2"),
    "returns_in_order": documented(0, "waves may pass each other"),
    "code_miss": fitted(520, "gfx1201 captures"),
    "first_code_miss": fitted(700, "likewise"),
    "scalar_delay": fitted(780, "likewise"),
    "load_delay": fitted(380, "likewise"),
}

# What belongs to the machines on which a target's captures were taken, and not to its cards. Only a replay uses it.
CAPTURING_HOSTS = {
    "gfx1200": {
        "code_miss": fitted(380, "gfx1200 captures"),
        "first_code_miss": fitted(900, "likewise"),
        "scalar_delay": fitted(9400, "likewise; 7,500 to 10,200, since those hosts are slow to give the arguments"),
        "load_delay": fitted(0, "likewise"),
        "store_delay": fitted(400, "likewise; 0 to 700"),
        "page_walk": fitted(200, "likewise"),
    }
}
