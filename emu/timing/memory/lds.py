"""A CU's local data share: 32 banks, which give one pass a cycle."""

from _rdnasim.jit import jit
from emu.paths import HAS_DIGEST
from emu.timing.machine import Machine, Record
from isa.classes import Unit


@jit
def passes_of(step: Record, operation: Record, halves: int) -> int:
    """A pass for each dword, however few lanes are active, and those that conflicts add. Unknown, there are none."""
    return int(max(1, operation.lane_bytes // 4) * halves + (step.stride if step["flags"] & HAS_DIGEST else 0))


@jit
def access_lds(m: Machine, path: Record, passes: int, sent: int, returned: int, arrival: int) -> int:
    """When a wait for the access is over. `sent` and `returned` count VGPRs."""
    chip = m.chip[0]
    passes += chip.lds_write_passes if sent > 1 else 0
    path.lds_free = max(arrival, path.lds_free) + passes
    m.busy[Unit.LDS.value] += passes
    return int(path.lds_free + chip.lds_latency + max(returned - 1, 0))
