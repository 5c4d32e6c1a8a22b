"""The register files, and the caches in front of them.

Each of the four VGPR banks has a cache of four registers, which the SIMD's waves share. A bank looks up two operands
a cycle and reads one that missed. A miss takes the least recently used entry, once that entry's last reader has
executed. A value that is still in the ALU is forwarded into its entry, and needs no read.
"""

from typing import Annotated

from _rdnasim.jit import jit, trailing_zeros
from _rdnasim.jit.records import Array, Ints, Record
from emu.timing.chips.parameters import CoreParameters
from emu.timing.core.operations import SCALAR_REGISTERS, Operation
from isa.instruction import NULL
from isa.sources import VGPR_COUNT

BANKS = 4
_WAYS, _SGPR_PAIRS, _LENT_RING = 4, 4, 16
_TAG_BITS = 15  # the top one is always clear
_TAG_MASK, _EACH_WAY = (1 << _TAG_BITS) - 1, sum(1 << way * _TAG_BITS for way in range(_WAYS))


class Scoreboard(Record):
    """When each SGPR of a wave has its latest value. Its VGPRs' cycles are a row of `Model.vgprs`."""

    first_tag: int  # what the caches call its register 0
    first_valu: int  # the cycle of its first VALU issue, or NOBODY
    has_read_vgprs: bool
    sgprs: Annotated[Ints, SCALAR_REGISTERS]


class VgprBank(Record):
    last_lookup: int  # in half cycles
    last_read: int
    tags: int  # _TAG_BITS for each way


class VgprFile(Record):
    banks: Annotated[Array[VgprBank], BANKS]
    # By entry, which is a bank times _WAYS plus a way:
    looked_up: Annotated[Ints, BANKS * _WAYS]  # in half cycles
    used: Annotated[Ints, BANKS * _WAYS]
    lent: Annotated[Ints, _LENT_RING]  # by cycle: it times BANKS, plus the bank whose port the memory path then has


class SgprCache(Record):
    """Direct-mapped, of pairs. The SALU and the VALU share it."""

    tags: Annotated[Ints, _SGPR_PAIRS]


@jit
def _way_of(bank: VgprBank, tag: int) -> int:
    """Or _WAYS if it is in none. All are compared at once: one that equals `tag` borrows from its top bit."""
    return trailing_zeros(((bank.tags ^ tag * _EACH_WAY) - _EACH_WAY) & _EACH_WAY << _TAG_BITS - 1) // 16


@jit
def _least_recent(file: VgprFile, first: int) -> int:
    oldest = file.looked_up[first] * _WAYS
    for way in range(1, _WAYS):
        oldest = min(oldest, file.looked_up[first + way] * _WAYS + way)
    return int(oldest % _WAYS)


@jit
def _retag(bank: VgprBank, way: int, tag: int) -> None:
    bank.tags = bank.tags & ~(_TAG_MASK << way * _TAG_BITS) | tag << way * _TAG_BITS


@jit
def look_up_vgpr(chip: CoreParameters, file: VgprFile, tag: int, written: int, earliest: int) -> tuple[int, int]:
    """When its bank has delivered an operand, and from which entry. It has its latest value from `written` on."""
    bank, first = file.banks[tag % BANKS], tag % BANKS * _WAYS
    way, turn = _way_of(bank, tag), max(bank.last_lookup + 1, 2 * earliest + 1)
    delivered = turn // 2
    if way == _WAYS:
        way, is_forwarded = _least_recent(file, first), written >= delivered
        _retag(bank, way, tag)
        vacated = file.used[first + way] + chip.operand_reuse
        delivered, turn = max(delivered, vacated), max(turn, 2 * vacated)
        if not is_forwarded:
            delivered = max(delivered, bank.last_read) + 1
            while file.lent[delivered % _LENT_RING] == delivered * BANKS + tag % BANKS:
                delivered += 1
            bank.last_read = delivered
    bank.last_lookup = file.looked_up[first + way] = turn
    file.used[first + way] = delivered
    return delivered, first + way


@jit
def release_entries(file: VgprFile, entries: int, executed: int) -> None:
    """`entries` has a bit for each."""
    while entries:
        file.used[trailing_zeros(entries)] = executed
        entries &= entries - 1


@jit
def serve_memory_path(file: VgprFile, operation: Operation, first_read: int) -> None:
    """An access reads its VGPRs a cycle each, ahead of the VALU."""
    for index, register in enumerate(operation.sources):
        if register < 0:
            break
        file.lent[(first_read + index) % _LENT_RING] = (first_read + index) * BANKS + register % BANKS


@jit
def forget_slot(file: VgprFile, cache: SgprCache, registers: Scoreboard) -> None:
    """What the slot's last wave left in the caches is not its new one's."""
    for bank in file.banks:
        for way in range(_WAYS):
            if (bank.tags >> way * _TAG_BITS & _TAG_MASK) // VGPR_COUNT == registers.first_tag // VGPR_COUNT:
                _retag(bank, way, 0)
    for pair in range(_SGPR_PAIRS):
        cache.tags[pair] *= cache.tags[pair] // VGPR_COUNT != registers.first_tag // VGPR_COUNT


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
