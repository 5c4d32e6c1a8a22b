"""The caches in front of the register files.

Each of the four VGPR banks has a cache of four registers, which the SIMD's waves share. A bank looks up two operands
a cycle and reads one that missed. A miss takes the least recently used entry, once that entry's last reader has
executed. A value that is still in the ALU is forwarded into its entry, and needs no read.
"""

from _rdnasim.jit import jit
from emu.timing.machine import BANKS, CACHE_WAYS, SGPR_CACHE_PAIRS, Record
from isa.instruction import NULL


@jit
def _tag(wave: Record, register: int) -> int:
    return int((wave.age + 1) * 256 + register)


@jit
def look_up_vgpr(chip: Record, simd: Record, wave: Record, register: int, earliest: int) -> int:
    """When the operand's bank has delivered it."""
    bank, tag = register % BANKS, _tag(wave, register)
    tags, used = simd.operand_tags[bank], simd.operand_used[bank]
    turn = max(simd.bank_lookups[bank] + 1, 2 * earliest + 1)
    placed = delivered = turn // 2
    way = CACHE_WAYS - 1
    while way > 0 and tags[way] != tag:
        way -= 1
    if tags[way] != tag:
        forwarded = wave.vgpr_ready[register] >= placed
        placed = delivered = max(placed, used[0] + chip.operand_reuse)
        turn = max(turn, 2 * (used[0] + chip.operand_reuse))
        if not forwarded:
            delivered = simd.bank_read[bank] = max(placed, simd.bank_read[bank]) + 1
    simd.bank_lookups[bank] = turn
    for later in range(way + 1, CACHE_WAYS):
        tags[later - 1], used[later - 1] = tags[later], used[later]
    tags[CACHE_WAYS - 1], used[CACHE_WAYS - 1] = tag, delivered
    return int(delivered)


@jit
def release_vgpr(simd: Record, wave: Record, register: int, executed: int) -> None:
    bank, tag = register % BANKS, _tag(wave, register)
    for way in range(CACHE_WAYS):
        if simd.operand_tags[bank, way] == tag:
            simd.operand_used[bank, way] = executed


@jit
def misses_sgpr_cache(simd: Record, wave: Record, register: int) -> bool:
    """The SALU and the VALU share a direct-mapped cache of SGPR pairs. M0, EXEC and SCC need none."""
    if register >= NULL:
        return False
    pair = register // 2
    missed = simd.sgpr_tags[pair % SGPR_CACHE_PAIRS] != _tag(wave, pair)
    simd.sgpr_tags[pair % SGPR_CACHE_PAIRS] = _tag(wave, pair)
    return bool(missed)


@jit
def evict_sgpr(simd: Record, wave: Record, register: int) -> None:
    """A write does not go through the cache."""
    pair = register // 2
    if simd.sgpr_tags[pair % SGPR_CACHE_PAIRS] == _tag(wave, pair):
        simd.sgpr_tags[pair % SGPR_CACHE_PAIRS] = 0
