"""What the compiled checks keep beside the machine, and how they pass on what they find."""

from enum import IntEnum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import jit
from emu.codegen.state import record
from emu.engine.machine import Machine
from emu.engine.page_table import Tables
from emu.tools.check.history import History
from emu.tools.check.plans import QUEUES
from isa.instruction import VGPR0

REGISTERS = VGPR0 + 256
MAX_WAVES = 32  # of a workgroup
ARRIVALS = 4  # a split barrier lets waves be two apart
RELEASES = 16
LOG_LENGTH = 1 << 12
# A wave's horizon, and where that stood when each of its caches was last invalidated.
ORDERED, L1_CLEAN, L0_CLEAN = range(HORIZONS := 3)


class Event(IntEnum):
    UNDEFINED_ADDRESS = 0
    UNDEFINED_STORE = auto()
    UNDEFINED_BRANCH = auto()
    UNDEFINED_EXEC = auto()
    UNDEFINED_MODE = auto()
    LDS_OUT_OF_RANGE = auto()
    LDS_RACE = auto()
    POSSIBLE_LDS_RACE = auto()
    UNPREPARED_FLAG = auto()  # a race with the write that first gives a lock or a flag in LDS a value
    GLOBAL_RACE = auto()
    POSSIBLE_RACE = auto()
    STALE_READ = auto()
    POSSIBLE_STALE_READ = auto()
    UNEQUAL_HALVES = auto()
    NEGATIVE_OFFSET = auto()
    UNALIGNED_PARTS = auto()


class Gap(IntEnum):
    """Why two accesses are not ordered."""

    NO_ORDER = 0
    BARRIER_TOO_EARLY = auto()  # the first was still under way
    FLAG_TOO_EARLY = auto()
    FLAG_NOT_AWAITED = auto()  # the second began while the read of the flag was under way


EVENT = record(
    ("kind", np.int64),
    ("pc", np.int64),  # an index into the program, like all here
    ("cause", np.int64),  # the origin of an undefined value, the other instruction of a race, or an offending number
    ("group", np.int64),
    ("wave", np.int64),
    ("executed", np.int64),  # by that wave, before
    ("lane", np.int64),  # the rest are for memory
    ("address", np.int64),
    ("other_group", np.int64),
    ("other_wave", np.int64),
    ("gap", np.int64),
    ("gap_pc", np.int64),  # the barrier or flag that came too early
    ("synchronised_at", np.int64),
)

CURSOR = record(
    ("events", np.int64),  # in the log
    ("stretches", np.int64),
    ("started", np.int64),  # workgroups
    ("pc", np.int64),  # the instruction being checked
    ("executed", np.int64),  # by its wave, before
    ("reads_unwritten", np.int64),  # whether it reads device memory that nothing has written
)

# A wave numbers the operations of each queue from 1, and goes on counting in the slot's next workgroup.
WATCH = record(
    ("stretch_start", np.int64),
    ("issued", np.int64, QUEUES),
    ("done", np.int64, QUEUES),  # those that a wait has covered
    ("earlier_lds", np.int64),  # the LDS operations of the slot's earlier workgroups
    ("writes", np.int64),
    ("write_ids", np.int64, RELEASES),  # a ring of the latest: the number, times QUEUES, plus the queue
    ("released", np.int64, (RELEASES, QUEUES)),  # the operations that were done at each
    ("signals", np.int64),  # barriers reached
    ("waits", np.int64),  # barriers waited for
    ("passed", np.int64),  # barriers whose order `seen` has taken in
    ("issued_at", np.int64, (ARRIVALS, QUEUES)),  # at the latest signals
    ("done_at", np.int64, (ARRIVALS, QUEUES)),
    ("horizons_at", np.int64, (ARRIVALS, HORIZONS)),
    ("barrier_at", np.int64, ARRIVALS),
    ("seen", np.int64, (QUEUES, MAX_WAVES)),  # each other wave's operations that are certain to come before its next
    ("fresh", np.int64, (QUEUES, MAX_WAVES)),  # those that it had seen when it last invalidated L0
    ("has_news", np.int64),  # it has seen more since it last published
    ("unpublished", np.int64, QUEUES),  # its earliest such operation in global memory...
    ("latest", np.int64, QUEUES),  # ...and the end of that list
    ("horizons", np.int64, HORIZONS),
    ("foreign_horizon", np.int64),  # as far as flags of other workgroups have moved it
    ("invalidated_at", np.int64, HORIZONS),  # the time at which it last invalidated each cache, or -1
    ("awaited", np.int64, QUEUES),  # the operation that, once done...
    ("awaited_horizon", np.int64, QUEUES),  # ...moves the horizon to here
    ("flag_pc", np.int64),  # the write that last moved it
    ("flag_group", np.int64),
    ("synchronised_at", np.int64),  # its latest barrier, or read of a flag
    ("origins", np.int64, REGISTERS),
)

TOUCH = record(
    ("number", np.int64),
    ("pc", np.int32),
    ("wave", np.int8),
    ("access", np.int8),
    ("is_narrow", np.bool_),
    ("is_first", np.bool_),  # of the workgroup's writes there
)


class Shadow(NamedTuple):
    cursor: NDArray[Any]  # one CURSOR
    events: NDArray[Any]
    stretches: NDArray[np.int64]  # a row of waves, and one of the stretches of code that they ran
    plans: NDArray[Any]
    watches: NDArray[Any]  # [slot, wave]
    sample: NDArray[np.int64]  # the workgroups to run and then the size of the grid; empty to run all
    tables: Tables  # of the launch's memory, and of its twin's
    twin_tables: Tables
    shares_l0: bool  # a workgroup's waves do, in CU mode
    # For `undefined`
    junk: NDArray[np.uint32]
    given_sgprs: NDArray[np.bool_]
    lds_origins: NDArray[np.int64]  # [slot, dword]
    scratch_origins: NDArray[np.int64]  # [slot, wave, dword]
    stored: NDArray[np.uint8]  # [twin, byte]: room for what one lane stores
    # For `lds`
    lds_bytes: int
    touches: NDArray[Any]  # [slot, cell]: its last write, and its last reads by two different waves
    written: NDArray[np.int64]  # [slot, cell]: what the last write left
    cell_shifts: NDArray[np.int64]  # [slot]: a cell is a dword, until an access needs it to be a byte
    banks: NDArray[Any]  # one STEP
    # For `global_memory`
    history: History
    line_dwords: NDArray[np.uint32]  # room for a line and its two neighbouring dwords


@jit
def log_event(machine: Machine, shadow: Shadow, kind: int, cause: int) -> Any:
    """The event, for the caller to add to. A repeat of the last, or one too many, goes to a spare record."""
    cursor, control = shadow.cursor[0], machine.control[0]
    event = shadow.events[max(cursor.events - 1, 0)]
    if cursor.events and event.kind == kind and event.pc == cursor.pc and event.cause == cause:
        return shadow.events[LOG_LENGTH]
    event = shadow.events[cursor.events]
    cursor.events = min(cursor.events + 1, LOG_LENGTH)
    event.kind, event.pc, event.cause = kind, cursor.pc, cause
    event.group = event.other_group = machine.paths.group[control.slot]
    event.wave, event.executed, event.gap = control.wave, cursor.executed, Gap.NO_ORDER.value
    event.synchronised_at = shadow.watches[control.slot, control.wave].synchronised_at
    return event
