"""A WGP's local data share. Each CU has half of it at its side: 32 banks, which give one pass a cycle.

A workgroup's allocation lies in one half, its home. In WGP mode its waves on the other CU reach that through their own
half, so they hold both. Small allocations all lie in the first half, which leaves the WGP the rate of one CU.
"""

from typing import Any

from _rdnasim.jit import jit
from _rdnasim.jit.records import Record
from emu.paths import HAS_DIGEST
from emu.timing.chips.parameters import CoreParameters
from emu.timing.chips.residency import LDS_BYTES_PER_CU
from emu.timing.core.operations import Operation


class Lds(Record):
    """A half."""

    free: int  # when the banks have done all that was sent
    busy: int  # cycles so far, on its own workgroups' data


def groups_in_first_half(lds_bytes: int) -> int:
    """Allocations lie end to end. One that straddles the halves counts for the one that has most of it."""
    return round(LDS_BYTES_PER_CU / max(lds_bytes, 1))


@jit
def conflicts_of(step: Any) -> int:
    """The passes that bank conflicts add. With unknown addresses, there are none."""
    return int(step.conflicts if step["flags"] & HAS_DIGEST else 0)


@jit
def passes_of(step: Any, operation: Operation, halves: int) -> int:
    """A pass for each dword, however few lanes are active, and those that conflicts add."""
    return max(1, operation.lane_bytes // 4) * halves + conflicts_of(step)


@jit
def lds_accepts(chip: CoreParameters, lds: Lds) -> int:
    """When the CU's memory path may send its next LDS instruction."""
    return lds.free - chip.lds_backlog


@jit
def access_lds(chip: CoreParameters, near: Lds, home: Lds, passes: int, sent: int, returned: int, arrival: int) -> int:
    """When a wait for the access is over. `sent` and `returned` count VGPRs."""
    passes += chip.lds_write_passes if sent > 1 else 0
    near.free = home.free = max(arrival, near.free, home.free) + passes
    home.busy += passes
    return home.free + chip.lds_latency + max(returned - 1, 0)
