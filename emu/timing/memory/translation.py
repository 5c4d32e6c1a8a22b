"""Address translation: a small TLB for each CU, and behind those one for the card, whose misses walk the page table."""

from typing import NamedTuple

import numpy as np

from _rdnasim.jit import jit
from _rdnasim.jit.records import Ints
from emu.timing.chips.families import FamilyParameters
from emu.timing.memory.tags import ABSENT, EMPTY, WAYS, find, promote, spread, tag_of, touch

PAGE_BYTES = 2 << 20  # the fragment in which the driver maps a card's memory


class Tlbs(NamedTuple):
    own: Ints  # [CU, set, way]
    shared: Ints  # [set, way]
    walked: Ints  # like `shared`: when each page's walk is over
    is_primed: bool  # an empty way of `shared` holds whatever is asked of it first, as one of `own` always does


def new_tlbs(family: FamilyParameters, cus: int, shared: Ints, *, is_primed: bool) -> Tlbs:
    own = np.zeros((cus, family.tlb_pages // WAYS, WAYS), np.int64)
    return Tlbs(own, shared, np.zeros(shared.shape, np.int64), is_primed)


@jit
def translate(family: FamilyParameters, tlbs: Tlbs, cu: int, page: int, now: int) -> int:
    """The cycles that it adds to an access."""
    own = tlbs.own[cu, spread(page, tlbs.own.shape[1])]
    has_room = own[WAYS - 1] == EMPTY
    if touch(own, page):
        return 0
    index = spread(page, len(tlbs.shared))
    shared, walked = tlbs.shared[index], tlbs.walked[index]
    way = find(shared, page)
    if way == ABSENT:
        way = WAYS - 1
        walked[way] = 0 if tlbs.is_primed and shared[way] == EMPTY else now + family.page_walk
        shared[way] = tag_of(page)
    promote(shared, way)
    promote(walked, way)
    return int(max(walked[0] - now, 0 if has_room else family.tlb_miss))
