"""The register files, and the caches in front of them.

Each of the four VGPR banks has a cache of four registers, which the SIMD's waves share. A bank looks up two operands
a cycle and reads one that missed. A miss takes the least recently used entry, once that entry's last reader has
executed. A value that is still in the ALU is forwarded into its entry, and needs no read.
"""

from typing import Annotated, TypeAlias

from _rdnasim.jit import jit
from _rdnasim.jit.records import Array, Ints, Record
from emu.timing.chips.parameters import CoreParameters
from emu.timing.core.operations import SCALAR_REGISTERS, Operation
from isa.instruction import NULL
from isa.sources import VGPR_COUNT

BANKS = 4
_WAYS, _SGPR_PAIRS, _LENT_RING = 4, 4, 16


class Scoreboard(Record):
    """When each register of a wave has its latest value."""

    first_tag: int  # what the caches call its register 0
    first_valu: int  # the cycle of its first VALU issue, or NOBODY
    has_read_vgprs: bool
    sgprs: Annotated[Ints, SCALAR_REGISTERS]
    vgprs: Annotated[Ints, VGPR_COUNT]


class VgprBank(Record):
    last_lookup: int  # in half cycles
    last_read: int
    lent: Annotated[Ints, _LENT_RING]  # by cycle: that cycle, if the memory path has the read port in it
    tags: Annotated[Ints, _WAYS]  # least recently used first
    used: Annotated[Ints, _WAYS]


Banks: TypeAlias = Array[VgprBank]


class SgprCache(Record):
    """Direct-mapped, of pairs. The SALU and the VALU share it."""

    tags: Annotated[Ints, _SGPR_PAIRS]


@jit
def look_up_vgpr(chip: CoreParameters, banks: Banks, registers: Scoreboard, register: int, earliest: int) -> int:
    """When the operand's bank has delivered it."""
    bank, tag = banks[register % BANKS], registers.first_tag + register
    tags, used = bank.tags, bank.used
    turn = max(bank.last_lookup + 1, 2 * earliest + 1)
    placed = delivered = turn // 2
    way = _WAYS - 1
    while way > 0 and tags[way] != tag:
        way -= 1
    if tags[way] != tag:
        forwarded = registers.vgprs[register] >= placed
        placed = delivered = max(placed, used[0] + chip.operand_reuse)
        turn = max(turn, 2 * (used[0] + chip.operand_reuse))
        if not forwarded:
            delivered = max(placed, bank.last_read) + 1
            while bank.lent[delivered % _LENT_RING] == delivered:
                delivered += 1
            bank.last_read = delivered
    bank.last_lookup = turn
    for later in range(way + 1, _WAYS):
        tags[later - 1], used[later - 1] = tags[later], used[later]
    tags[_WAYS - 1], used[_WAYS - 1] = tag, delivered
    return delivered


@jit
def release_vgpr(banks: Banks, registers: Scoreboard, register: int, executed: int) -> None:
    bank = banks[register % BANKS]
    for way in range(_WAYS):
        if bank.tags[way] == registers.first_tag + register:
            bank.used[way] = executed


@jit
def serve_memory_path(banks: Banks, operation: Operation, first_read: int) -> None:
    """An access reads its VGPRs a cycle each, ahead of the VALU."""
    for index, register in enumerate(operation.sources):
        if register < 0:
            break
        banks[register % BANKS].lent[(first_read + index) % _LENT_RING] = first_read + index


@jit
def misses_sgpr_cache(cache: SgprCache, registers: Scoreboard, register: int) -> bool:
    """M0, EXEC and SCC need no cache."""
    if register >= NULL:
        return False
    pair = register // 2
    missed = cache.tags[pair % _SGPR_PAIRS] != registers.first_tag + pair
    cache.tags[pair % _SGPR_PAIRS] = registers.first_tag + pair
    return bool(missed)


@jit
def evict_sgpr(cache: SgprCache, registers: Scoreboard, register: int) -> None:
    """A write does not go through the cache."""
    pair = register // 2
    if cache.tags[pair % _SGPR_PAIRS] == registers.first_tag + pair:
        cache.tags[pair % _SGPR_PAIRS] = 0
