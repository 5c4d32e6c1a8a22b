"""Where a dispatch's workgroups may go. A pool is the SIMDs of a WGP in WGP mode, and else of a CU."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from _rdnasim.errors import InputError
from _rdnasim.jit.records import Ints
from emu.timing.chips.gpus import Gpu
from emu.timing.constants import SIMDS_PER_WGP

# A word for each shader engine, as in COMPUTE_STATIC_THREAD_MGMT_SE0 and its kin. Engines left out take no work.
CuMask = tuple[int, ...]
_BITS_PER_ARRAY = 16


class SimdPools(NamedTuple):
    """Of the shader engines that take work."""

    simds: Ints  # [engine, turn, member], in the order in which the engine tries them
    counts: Ints  # by engine, how many turns it has


def cu_mask_of(mask: int | Sequence[int] | None) -> CuMask | None:
    if mask is None:
        return None
    words = tuple(mask) if isinstance(mask, Sequence | np.ndarray) else (mask,)
    if not all(isinstance(word, int | np.integer) and 0 <= word < 1 << 2 * _BITS_PER_ARRAY for word in words):
        raise InputError(f"a CU mask is a 32-bit number for each shader engine, not {mask!r:.60}")
    return tuple(map(int, words))


@lru_cache(64)
def pools_of(gpu: Gpu, first_simd: int, wgp_mode: bool, mask: CuMask | None) -> SimdPools:
    """An engine goes through one shader array's WGPs and then the other's; in CU mode, then their second CUs.

    It starts with `first_simd`. Bits for CUs that the card lacks are ignored, as on a card.
    """
    first_wgp, first_number = divmod(first_simd, SIMDS_PER_WGP)
    order = [*range(0, gpu.wgps_per_engine, 2), *range(1, gpu.wgps_per_engine, 2)]
    wgps = np.roll(order, -order.index(first_wgp))
    numbers = np.array([[0, 2, 1, 3]] if wgp_mode else [[0, 2], [1, 3]]) ^ first_number
    pools = np.concatenate([wgps[:, None] * SIMDS_PER_WGP + simds for simds in numbers])
    wgp, array = np.divmod(pools // SIMDS_PER_WGP, 2)
    bits = array * _BITS_PER_ARRAY + 2 * wgp + pools % 2
    allowed = [
        pools[(word >> bits & 1).all(axis=1)] + engine * gpu.wgps_per_engine * SIMDS_PER_WGP
        for engine, word in enumerate([-1] * gpu.engines if mask is None else mask[: gpu.engines])
    ]
    if not (allowed := [own for own in allowed if len(own)]):
        unit = "WGP, whose two CUs a kernel in WGP mode needs" if wgp_mode else "CU"
        raise InputError(f"the CU mask {','.join(map(hex, mask or ()))} leaves the {gpu.name} no {unit}")
    return SimdPools(np.stack([np.resize(own, pools.shape) for own in allowed]), np.array(list(map(len, allowed))))


def wgps_reached(pools: SimdPools, groups: int) -> int:
    """How many of the card's WGPs, from the first on, so many workgroups can come to."""
    engines = len(pools.counts)
    return int(pools.simds[:groups, : -(-groups // engines)].max()) // SIMDS_PER_WGP + 1
