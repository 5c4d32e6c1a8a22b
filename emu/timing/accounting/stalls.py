"""Why a wave does not issue. Every cycle of its life but those of its issues has exactly one of these causes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Cause(IntEnum):
    description: str

    def __new__(cls, number: int, description: str = "") -> "Cause":
        member = int.__new__(cls, number)
        member._value_, member.description = number, description
        return member

    FETCH = 0, "The instruction is still on its way from the instruction cache."
    BRANCH = 1, "The sequencer turns round after a branch. Unrolling spreads the cost."
    SEQUENCER = 2, "A wait, nop or clause comes 3 cycles after an issue, and a hint that follows one costs a cycle."
    ARBITRATION = 3, "An older wave, or one of higher priority, took the issue port."
    DELAY = 4, "s_delay_alu holds the wave until an earlier result is due. Interleave independent work."
    VALU_RESULT = 5, "A memory or scalar instruction, or s_wait_alu, waits for the wave's VALU work to drain."
    SALU_RESULT = 6, "A branch or a reader of SGPRs waits for the wave's SALU work to drain."
    MEMORY_SOURCES = 7, "The wave's memory instructions have yet to read their VGPRs, behind others on the shared path."
    VALU_DEPENDENCY = 8, "The VALU queue is full, behind an instruction that waits for an earlier one's result."
    VGPR_BANKS = 9, "The VALU queue is full, behind operands that meet in a VGPR bank and miss its cache."
    VALU_BUSY = 10, "An instruction of several passes (64-bit, f64, integer multiply, wave64) holds the VALU."
    TRANSCENDENTAL_BUSY = 11, "The transcendental unit takes an instruction every four cycles."
    WMMA_BUSY = 12, "The VALU queue is full of matrix work."
    SALU_BUSY = 13, "The scalar queue is full, behind dependent or slow instructions."
    MEMORY_BUSY = 14, "The queue to LDS and vector memory, whose path two SIMDs share, is full."
    MESSAGE_BUSY = 15, "The port for barriers and messages is busy."
    SCALAR_MEMORY = 16, "The wave waits for a scalar load."
    VECTOR_LOAD = 17, "The wave waits for a vector load. Load earlier, or run more waves."
    VECTOR_STORE = 18, "The wave waits for its stores to be acknowledged."
    LDS = 19, "The wave waits for LDS."
    LDS_CONFLICTS = 20, "Bank conflicts add passes to LDS accesses, its own or those ahead. Pad or swizzle the layout."
    BARRIER = 21, "The wave waits for the rest of its workgroup."
    SLEEP = 22, "s_nop or s_sleep."
    UNCOALESCED = (
        23,
        "Vector accesses touch many more cache lines than their data fills. Give lanes adjacent addresses.",
    )

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


# `cycles` for which `cause` held up issue number `issue` of traced wave number `wave`. The issue after a wave's last
# stands for its end.
RUN = np.dtype([("wave", np.int32), ("issue", np.int32), ("cycles", np.int32), ("cause", np.int32)])
TRACE_NUMBER_BITS = 24  # while the model runs, a traced wave's number is its engine, then its rank by start there

# Sums over an instruction's accesses on all SIMDs, kept as [instruction, IN_BANKS or IN_LINES]. `work` counts passes
# over the LDS banks or cache lines, `fewest` those that its bytes need, and `busy` the cycles of LDS or of the L0.
TALLY = np.dtype([(name, np.int64) for name in ("accesses", "work", "fewest", "busy")])
IN_BANKS, IN_LINES = 0, 1


@dataclass(frozen=True)
class Stalls:
    """The stalls of a capture's traced waves."""

    blocks: Callable[[], Iterator[NDArray[Any]]]  # RUN records in time order, some at a time
    inferred: bool  # from a replay of the capture, so the cycles need not add up to its gaps
    replayed_share: float = 1.0  # of the issues: only the start of a large capture is replayed
    # What only a run of the kernel knows:
    tallies: NDArray[Any] | None = None
    barrier_share: float | None = None  # of the time of all waves, traced or not

    @property
    def runs(self) -> NDArray[Any]:
        """All of them, by wave and then in time order."""
        runs = np.concatenate([np.zeros(0, RUN), *self.blocks()])
        return runs.take(np.argsort(runs["wave"], kind="stable"))
