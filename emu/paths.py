"""Wave paths: all that the timing model learns of a run.

A source (the executor, or a real capture) writes each wave's steps into a ring, and the timing model takes them
out. Only the workgroups in flight have rings, so memory does not grow with the run.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import call_native, jit
from _rdnasim.jit.records import Array, Record

LINE_BYTES = 128
MOST_LINES = 128  # that 64 lanes can touch
ADDRESS_BITS = 48
LINE_COUNT_MASK = (1 << 30) - 1

# One executed instruction. Hints without a token and the closing `s_endpgm` are steps too.
STEP = np.dtype(
    [
        ("instruction", np.int32),  # an index into the kernel's program
        ("first_line", np.int32),  # how many entries the wave put in `Paths.lines` before, under LINE_COUNT_MASK
        ("flags", np.uint8),
        # A digest of the access
        ("lines", np.uint8),  # its entries: one for each distinct line, or one with a scalar load's address or a marker
        ("lookups", np.uint8),  # in L0, which counts a line once for each phase that wants it
        ("passes", np.uint8),  # over the LDS banks, summed over the instruction's phases
        ("conflicts", np.uint8),  # those of the passes that are due to conflicts
    ],
    align=True,
)
EXEC_ZERO = 1  # no lane was active
BRANCH_TAKEN = 2
HAS_DIGEST = 4  # without it the access is unknown, as in a real capture
IN_LDS = 8  # the digest is an LDS one, as a flat access's may be
LOW_HALF_IDLE = 16  # wave64 only: no lane of that half was active
HIGH_HALF_IDLE = 32
SKIPPED = 64  # a capture shows that the hardware passed over it; otherwise EXEC_ZERO leaves that to the model
IN_TIME = 128  # it has yet to be executed, and so has no digest: the model calls for that when the step issues

FREE = -1
NOT_CALLED, TO_REFILL, TO_EXECUTE = 0, 1, 2


class SourceCall(Record):
    """How the timing model calls its source without leaving compiled code."""

    function: int  # its address, or 0 if the source is Python
    context: int  # the function's argument
    purpose: int
    slot: int
    wave: int
    cycle: int  # of the dispatch
    first_cycle: int  # the device's clock when the dispatch began
    clock_mhz: int


class Paths(NamedTuple):
    """The arrays that a source shares with the timing model. A slot holds one workgroup."""

    steps: NDArray[Any]  # STEP [slot, wave, ring]; step n stands at n % ring, and ring is a power of two
    lines: NDArray[np.int64]  # [slot, wave, ring]: likewise, see `line_entry`; with no digests it may be empty
    written: NDArray[np.int64]  # [slot, wave]: steps that the source has put in
    taken: NDArray[np.int64]  # [slot, wave]: steps that the timing model is done with
    # [slot]: the workgroup's number in launch order. The timing model sets FREE when its last wave has ended.
    group: NDArray[np.int64]
    wave_counts: NDArray[np.int64]  # [slot]: a partial workgroup has only the first so many waves
    call: Array[SourceCall]


@jit
def line_entry(address: int, covered: int, turns: int) -> int:
    """`covered` counts the bytes of the line that a store would fill, and `turns` the lanes at each address in it."""
    return address & (1 << ADDRESS_BITS) - 1 | covered << ADDRESS_BITS | turns << ADDRESS_BITS + 8


@jit
def address_in(entry: Any) -> Any:
    """Of one entry, or of an array."""
    return entry & (1 << ADDRESS_BITS) - 1


@jit
def covered_in(entry: int) -> int:
    return entry >> ADDRESS_BITS & 0xFF


@jit
def turns_in(entry: int) -> int:
    return entry >> ADDRESS_BITS + 8


@jit
def entry_of(step: Any, lines: NDArray[np.int64], index: int) -> int:
    """From the ring of the step's wave."""
    return int(lines[int(step.first_line) + index & len(lines) - 1])


class PathSource(Protocol):
    def open(self, slots: int) -> Paths:
        """Make room for this many workgroups at once. All slots start FREE."""

    def start_groups(self) -> None:
        """Put the next workgroups into the FREE slots, while any remain, and `refill` each."""

    def refill(self, slot: int) -> None:
        """Go on until each wave of the slot has ended, stands at a barrier or an IN_TIME step, or has a full ring."""


@jit
def try_refill(paths: Paths, slot: int) -> bool:
    """False if this needs Python, which must then `refill` that slot before all else."""
    call = paths.call[0]
    call.slot = slot
    return call.function != 0 and _call_source(call, TO_REFILL) == 0


@jit
def execute_now(paths: Paths, slot: int, wave: int, cycle: int) -> None:
    """Have the wave's IN_TIME step executed. If it faults, the next refill says so."""
    call = paths.call[0]
    call.slot, call.wave, call.cycle = slot, wave, cycle
    _call_source(call, TO_EXECUTE)


@jit
def _call_source(call: SourceCall, purpose: int) -> int:
    call.purpose = purpose
    result = call_native(call.function, call.context, 0)
    call.purpose = NOT_CALLED
    return result
