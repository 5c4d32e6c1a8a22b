"""The records that handlers share with the dispatch loop."""

from enum import IntEnum, auto
from typing import Any

import numpy as np

from emu.codegen.flow import load, store
from emu.codegen.values import Type, Value, constant

MAX_LANES = 64

# The scalar file goes on past the 128 registers, so that every wave-wide operand is a place in it.
SCC_SLOT = 128
ZERO_SLOT = 129  # never written: what `null` and constants read, and the upper half of SCC
SINK_SLOT = 144  # never read: where a write to `null` goes
SCALAR_SLOTS = 160

ADDRESS_MASK = (1 << 48) - 1
UPPER_HALF = 0x1FFFF  # the bits from 47 up, of an address whose sign is extended
LEVEL_SHIFTS, NODE_ENTRIES = (36, 24, 12, 0), 1 << 12  # of the page table
# The upper halves of the flat addresses that mean LDS and scratch.
LDS_APERTURE, SCRATCH_APERTURE = 0x10000, 0x20000


class Status(IntEnum):
    """What a handler returns."""

    NEXT = 0
    SCALAR_ACCESS = auto()  # these three go on like NEXT, and say what `ACCESS` describes
    VECTOR_ACCESS = auto()
    LDS_ACCESS = auto()
    BRANCH = auto()
    JUMP = auto()  # to the wave's `jump_address`
    INTERRUPT = auto()  # the host is to look at memory before the wave goes on
    END = auto()
    BARRIER = auto()
    BARRIER_SIGNAL = auto()
    BARRIER_WAIT = auto()
    BAD_ADDRESS = auto()  # from here on, faults; `ACCESS` names the lane and the address
    BAD_SCRATCH_ADDRESS = auto()
    MISALIGNED_ATOMIC = auto()
    BAD_IMAGE_FORMAT = auto()  # whose number stands for the address
    BAD_SAMPLER = auto()
    TRAP = auto()
    HALT = auto()
    UNLINKED = auto()  # the loop's own: the instruction has no handler yet


COUNT_SHIFT = 8  # a stretch returns how many instructions it executed, above the `Status` of the last


def record(*fields: tuple[str, Any] | tuple[str, Any, Any]) -> np.dtype[Any]:
    return np.dtype((np.record, np.dtype(list(fields), align=True)))


TABLE_HEADER = record(("nodes", np.int64), ("regions", np.int64))  # the addresses of a page table's arrays
# One allocation: its guest address, its host address, and two sizes.
REGION = record(("start", np.int64), ("host", np.int64), ("readable", np.int64), ("writable", np.int64))

# The latest memory access of any wave of one executor.
ACCESS = record(
    ("addresses", np.int64, MAX_LANES),
    ("lds_addresses", np.uint32, (2, MAX_LANES)),
    ("lanes", np.int64),  # a bit for each entry of `addresses` that was accessed
    ("lds_lanes", np.int64),
    ("lds_parts", np.int64),  # rows of `lds_addresses` in use
    ("bytes", np.int64),  # at each address
    ("is_ignored", np.int64),  # nobody will read those, so a handler need not write them
    ("changes", np.int64),  # a running count of all that could end a wave's spinning: writes, barriers, clock reads
    ("lds_reach", np.int64),  # how much LDS the accesses beyond the allocation would have needed
    ("fault_lane", np.int64),
    ("fault_address", np.int64),
)

GROUP = record(
    ("live", np.int64),  # waves that have not ended
    ("signalled", np.int64),  # waves that have signalled the barrier
    ("signals", np.int64),  # for thinning: barriers that any wave has signalled, and the phase after the latest
    ("phase", np.int64),
)

WAVE = record(
    ("sgprs", np.uint32, SCALAR_SLOTS),  # first, so that a place in it is also an offset into the wave
    ("active", np.int32, MAX_LANES),  # EXEC, as all ones or all zeros for each lane
    ("vgprs", np.int64),  # the address of [register][lane]
    ("vgpr_count", np.int64),
    ("mode", np.int64),
    ("executed", np.int64),  # instructions, which without timing stand in for the clocks
    ("reached", np.int64),  # the step that the timing model last asked to be executed, or -1
    ("cycle", np.int64),  # what the two clocks showed then
    ("tick", np.int64),
    ("is_announced", np.bool_),  # its path ends with an IN_TIME step
    ("keeps_barrier", np.bool_),  # for thinning: its latest barrier is in its path
    ("signals", np.int64),  # likewise: barriers that it has signalled
    ("shift", np.int64),  # likewise: added to `executed`, for its phase
    ("pc", np.int64),  # an index into the program
    ("previous_pc", np.int64),
    ("state", np.int64),
    ("has_signalled", np.int32),
    ("is_released", np.int32),  # the barrier has completed since the wave last waited for it
    ("branches", np.int64),  # taken
    ("probe_pc", np.int64),  # where the wave's registers were summed, to see whether a loop changes them
    ("probe_sum", np.uint64),
    ("probe_changes", np.int64),
    ("spinning_since", np.int64),  # the count of changes at which a loop last left the registers as they were
    ("jump_address", np.int64),
    ("number", np.int64),  # among the executor's waves
    ("group_waves", np.int64),
    ("group", np.int64),  # the address of its GROUP
    ("access", np.int64),  # the address of the ACCESS
    ("page_table", np.int64),  # the address of its TABLE_HEADER
    ("load_base", np.int64),
    ("lds", np.int64),
    ("lds_bytes", np.int64),
    ("scratch", np.int64),  # the address of [lane][byte]
    ("scratch_bytes", np.int64),
)

MAX_OPERANDS = 8  # of both halves of a VOPD

# One instruction of the program, as the loop and its handler read it.
OP = record(
    ("handler", np.int64),
    ("mode", np.int32),  # the handler is right for a wave whose MODE agrees with this...
    ("mode_mask", np.int32),  # ...in these bits
    ("end", np.int32),  # the index at which the code has a gap, or ends
    ("target", np.int32),  # of a branch
    ("more_hits", np.int64),  # than the instruction before has. So a stretch of any length is counted at its two ends
    ("places", np.uint16, MAX_OPERANDS),  # each operand's offset into the wave's VGPRs or SGPRs
    ("offset", np.int32),
    ("offset0", np.uint8),
    ("offset1", np.uint8),
    ("stride", np.uint16),  # one, and those after it that have no effect
    ("next_address", np.int64),  # in the code object
    ("constants", np.uint64, MAX_OPERANDS),  # ORed into what a wave-wide operand reads
    ("partial_hits", np.int64),  # with some lanes idle, outside a stretch, in a wave that nobody watches
    ("span", np.int64),  # instructions of the fused stretch that starts here, or 0
    ("stretch", np.int64),  # the address of its code
)


class Fields:
    """A handler's view of the record at an address. An array field takes the index of an element."""

    def __init__(self, layout: np.dtype[Any], address: Value) -> None:
        assert layout.fields is not None
        self._fields, self._address = layout.fields, address

    def address(self, name: str, index: int = 0) -> Value:
        return self._address + (self._fields[name][1] + index * self._fields[name][0].base.itemsize)

    def type_of(self, name: str) -> Type:
        size = self._fields[name][0].base.itemsize
        return Type("i" if size == 4 else "u", 8 * size)

    def get(self, name: str, index: int = 0) -> Value:
        return load(self.address(name, index), self.type_of(name))

    def set(self, name: str, value: Value | int, index: int = 0) -> None:
        type_ = Type("u", 8 * self._fields[name][0].base.itemsize)
        store(self.address(name, index), value.to(type_) if isinstance(value, Value) else constant(value, type_))
