"""What every unit of the model shares.

Where the cycle of something is not known yet, it stands as NEVER. A wave that needs it parks, and whatever settles
that cycle has the sequencer look at the wave again.
"""

from _rdnasim.jit import jit

NEVER = 1 << 60
LONG_AGO = -(1 << 20)
NOBODY = -1
SLOTS = 16  # waves of a SIMD
SIMDS_PER_WGP = 4  # 0 and 2 are one CU, 1 and 3 the other
HISTORY = 32  # longer than an instruction's way through the VALU, and than a fetch buffer
QUEUE_RING = 16  # longer than any unit's queue


@jit
def cu_of(simd: int) -> int:
    return simd // SIMDS_PER_WGP * 2 + simd % 2


@jit
def simd_of(cu: int, side: int) -> int:
    return cu // 2 * SIMDS_PER_WGP + cu % 2 + 2 * side


@jit
def neighbour_of(simd: int) -> int:
    """The other SIMD of its CU."""
    return simd ^ 2
