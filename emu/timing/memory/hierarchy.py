"""Code, scalar and vector accesses on their way to the caches. The core asks when one is over, and is told at once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import jit
from emu.paths import HAS_DIGEST, LINE_BYTES
from emu.timing.chips.evidence import as_record, values_of
from emu.timing.chips.gpus import Gpu, Level
from emu.timing.memory.caches import Caches, Record, Records, new_caches, occupy, read_line, records, write_line

_SECTOR_BYTES = 64  # the least that a store sends to L2; guessed
_PAGE_BYTES = 4096
_SCALAR, _LOAD, _STORE = 0, 1, 2
_RING = 256
_CU = np.dtype([("accepts", np.int64), ("returned", np.int64), ("sent", np.int64, 3), ("done", np.int64, (3, _RING))])


class Hierarchy(NamedTuple):
    gpu: Records
    caches: Caches
    cus: Records
    # By kind of access. A cold dispatch's first one waits for its address translation, and so do all that follow it.
    delays: NDArray[np.int64]
    translated: NDArray[np.int64]


def new_hierarchy(gpu: Gpu, buffer_bytes: int, *, cold: bool) -> Hierarchy:
    values = values_of(gpu.parameters)
    walk = values["page_walk"] if buffer_bytes >= _PAGE_BYTES else 0
    delays = np.array([values["scalar_delay"], values["load_delay"] + walk, values["store_delay"] + walk]) * cold
    if not cold:
        values["code_miss"] = values["first_code_miss"] = values["l2_latency"] - values["scalar_shortcut"]
    caches = new_caches(gpu, None if cold else buffer_bytes)
    return Hierarchy(as_record(values), caches, records(2 * gpu.wgps, _CU), delays, np.zeros_like(delays))


@jit
def fill_code(h: Hierarchy, now: int) -> int:
    """When a miss in a WGP's instruction cache is filled."""
    gpu = h.gpu[0]
    return int(max(now + gpu.code_miss, gpu.first_code_miss))


@jit
def _translated(h: Hierarchy, kind: int, now: int) -> int:
    if h.translated[kind] == 0:
        h.translated[kind] = now + h.delays[kind]
    return int(max(now, h.translated[kind] if h.delays[kind] else 0))


@jit
def load_scalar(h: Hierarchy, wgp: int, step: Record, operation: Record, now: int) -> int:
    """When a wait for this scalar load is over. Loads from unknown addresses are taken to share one line."""
    gpu, address = h.gpu[0], step.address if step["flags"] & HAS_DIGEST else 0
    arrival = read_line(h.caches, 2 * wgp, Level.SCALAR.value, address, _translated(h, _SCALAR, now))
    passed = occupy(h.caches, 2 * wgp, Level.SCALAR.value, int(operation.lane_bytes), now)
    return int(max(passed + gpu.scalar_hit, arrival - gpu.scalar_shortcut))


@jit
def vector_accepts(h: Hierarchy, cu: int) -> int:
    """When the CU's memory path may send its next vector memory instruction."""
    return int(h.cus[cu].accepts)


@jit
def l0_passes(h: Hierarchy, step: Record, operation: Record, halves: int) -> int:
    """The cycles for which an access with a digest holds the L0: for its VGPRs, or for its lookups."""
    rate = h.gpu[0].l0_lookups
    return int(max(max(operation.lane_bytes // 4, 1) * halves, (step.lookups + rate - 1) // rate))


@jit
def access_vector(h: Hierarchy, cu: int, step: Record, operation: Record, halves: int, now: int) -> int:
    """When a wait for this access is over. An atomic is timed as a store that returns data.

    An unknown access is taken to be coalesced and to miss L0. It waits as long as for DRAM, but not for its bandwidth.
    """
    gpu, own, kind = h.gpu[0], h.cus[cu], _STORE if operation.writes_memory else _LOAD
    passes = lines = vgprs = max(operation.lane_bytes // 4, 1) * halves
    done = now = _translated(h, kind, now)
    if step["flags"] & HAS_DIGEST:
        lines, passes = int(step.count), l0_passes(h, step, operation, halves)
        for index in range(lines):
            address = step.address + (index // step.row * step.stride + index % step.row) * LINE_BYTES
            if kind == _STORE:
                done = max(done, write_line(h.caches, cu, address, gpu.line_write, now))
            else:
                done = max(done, read_line(h.caches, cu, Level.L0.value, address, now))
    elif kind == _LOAD:
        done = occupy(h.caches, cu, Level.L1.value, lines * LINE_BYTES, now) + gpu.dram_latency
    if kind == _STORE:
        size = min(max(vgprs * LINE_BYTES, lines * _SECTOR_BYTES), lines * LINE_BYTES)
        as_read = size * gpu.l2_bytes_per_cycle // gpu.l2_store_bytes_per_cycle
        done = max(done, occupy(h.caches, cu, Level.L1.value, size, now))
        done = max(done, occupy(h.caches, cu, Level.L2.value, as_read, now)) + gpu.store_latency
    served = occupy(h.caches, cu, Level.L0.value, passes * LINE_BYTES, now) + gpu.l0_latency
    if not operation.is_store:
        done = own.returned = max(max(done, own.returned * gpu.returns_in_order) + passes, served)
    own.done[kind, own.sent[kind] % _RING] = done = max(done, served)
    own.sent[kind] += 1
    most = gpu.loads_in_flight if kind == _LOAD else gpu.stores_in_flight
    own.accepts = own.done[kind, (own.sent[kind] - most) % _RING]
    return int(done)
