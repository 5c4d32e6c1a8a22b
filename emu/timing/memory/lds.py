"""A local data share: 32 banks, which give one pass a cycle. Each CU has one, or in WGP mode each WGP."""

from typing import Any

from _rdnasim.jit import jit
from _rdnasim.jit.records import Record
from emu.paths import HAS_DIGEST
from emu.timing.chips.parameters import CoreParameters
from emu.timing.core.operations import Operation


class Lds(Record):
    free: int  # when the banks have done all that was sent
    busy: int  # cycles so far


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
def access_lds(chip: CoreParameters, lds: Lds, passes: int, sent: int, returned: int, arrival: int) -> int:
    """When a wait for the access is over. `sent` and `returned` count VGPRs."""
    passes += chip.lds_write_passes if sent > 1 else 0
    lds.free = max(arrival, lds.free) + passes
    lds.busy += passes
    return lds.free + chip.lds_latency + max(returned - 1, 0)
