"""What lies around the cores in each family of cards, beyond its data sheet. Times are in shader cycles.

A latency runs from the last VGPR that a vector access sends to the end of a wait for it.
"""

from emu.timing.chips.evidence import documented, guessed, measured

KIB = 1 << 10

NAVI3 = {
    # Launch
    "wave_interval": measured(1, "between the starts of an engine's waves"),
    "group_interval": measured(2, "between the starts of an engine's workgroups, at least"),
    "cu_interval": measured(6, "between the starts of a CU's workgroups, at least"),
    # Capacity
    "scalar_bytes": documented(16 * KIB, "of a WGP's scalar cache"),
    "l0_bytes": documented(32 * KIB, "of a CU"),
    "l1_bytes": documented(256 * KIB, "of a shader array"),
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
    "infinity_cache_gb_per_channel": guessed(120, "a second, for each 16 bits of the memory bus"),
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
NAVI48 = NAVI3 | {
    "l1_bytes": guessed(8 * KIB, "no cache, but a buffer that merges a shader array's misses to the same line"),
    "l1_latency": guessed(215, "as L2's"),
    "l2_latency": guessed(215, "as on RDNA3"),
    "infinity_cache_latency": measured(420, "the quickest captured load, taken to be a hit there"),
    "dram_latency": guessed(700, "cold loads take from 615 up, at clocks that the captures do not give"),
    "store_latency": measured(345, "to a store's acknowledgement"),
    "l2_bytes_per_cycle": guessed(512, "to each shader array: twice RDNA3's, since L1 no longer filters"),
    "returns_in_order": documented(0, "waves may pass each other"),
    "code_miss": measured(520, "a miss in the instruction cache"),
    "first_code_miss": measured(700, "from the launch to the first line of code"),
    "scalar_delay": measured(1035, "what the read of the kernel's arguments adds to a miss"),
    "load_delay": measured(380, "likewise for the dispatch's first vector load"),
}
NAVI44 = NAVI48 | {
    "code_miss": measured(380, "a miss in the instruction cache"),
    "first_code_miss": measured(900, "from the launch to the first line of code"),
    "scalar_delay": measured(9400, "7,500 to 10,200 on the captured hosts, which are slow to give the arguments"),
    "load_delay": measured(0, "likewise for the dispatch's first vector load"),
    "store_delay": measured(400, "likewise for its first store; 0 to 700"),
    "page_walk": measured(200, "what either adds in a dispatch that covers a page or more"),
}
