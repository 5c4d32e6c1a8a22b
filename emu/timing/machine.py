"""The model's state: a record for each wave, SIMD, memory path and workgroup, and the arrays that hold them.

Where the cycle of something is not known yet, it stands as NEVER. A wave that needs it parks, and whatever settles
that cycle has the sequencer look at the wave again.
"""

from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import jit
from emu.paths import STEP, Paths
from emu.timing.core.hazards import SCALAR_WRITES, Hazard
from emu.timing.core.operations import SCALAR_REGISTERS, Gate
from isa.classes import Counter

Record: TypeAlias = Any
Records: TypeAlias = "np.recarray[Any, Any]"

NEVER = 1 << 60
LONG_AGO = -(1 << 20)
NOBODY = -1
SLOTS = 16  # waves of a SIMD
SIMDS_PER_WGP = 4  # 0 and 2 are one CU, 1 and 3 the other
BANKS, CACHE_WAYS, SGPR_CACHE_PAIRS = 4, 4, 4
HISTORY = 32  # the length of the rings below, a power of two
COUNTER_RING = 64
MOST_GROUP_WAVES = 32


def _record(*cycles_and_counts: str, **others: Any) -> np.dtype[Any]:
    """Fields of int64, then fields given as a dtype, as the length of an array of int64, or as (dtype, shape)."""
    fields: list[Any] = [(name, np.int64) for names in cycles_and_counts for name in names.split()]
    for name, kind in others.items():
        fields.append((name, *kind) if isinstance(kind, tuple) else (name, np.int64, kind))
    return np.dtype(fields, align=True)


WAVE = _record(
    "simd slot group member",  # `group` is its workgroup's slot in the paths, and `member` its number there
    "age started priority trace_number first_step",
    "taken issues instruction step_flags",  # steps done, those of them with a token, and the current step
    "ready cause",  # every cycle before `ready` is accounted for, the last ones by `cause`
    "last_issue last_instruction",
    "starved at_barrier barriers jumped",
    "turnaround can_fold",  # when an immediate may follow the last issue, and whether a hint may for free
    "denied_at_issues",  # its gate's count of issues when the wave first lost there, or NOBODY
    "delay_step delay_code last_salu valu_count transcendental_count",
    "clause_left clause_port memory_queued first_valu has_read_vgprs",
    "line oldest_line next_line last_fetch fetch_ahead",
    clear=len(Hazard),  # when each hazard is over
    valu_due=4,  # rings of when s_delay_alu takes the latest results to be due
    transcendental_due=4,
    counted=len(Counter),
    waited=len(Counter),
    scalar_write_count=SCALAR_WRITES,
    scalar_writes=(np.int64, (SCALAR_WRITES, 8)),
    line_arrival=HISTORY,
    sgpr_ready=SCALAR_REGISTERS,
    vgpr_ready=256,
    done_cause=(np.int8, (len(Counter), COUNTER_RING)),
    done_waste=(np.int8, (len(Counter), COUNTER_RING)),  # see `hold_for_memory`
    done=(np.int64, (len(Counter), COUNTER_RING)),  # rings of when each counted access is over
)

SIMD = _record(
    "next",  # the first cycle in which something may happen
    "id traced engine sa wgp number",  # the last four are its place, as a trace names it
    "waves reorder sleep_phase traced_waves groups_ended",
    "valu_count valu_free transcendental_free wmma_free valu_jam",  # `valu_jam` is what last held the VALU up
    "scalar_write_count salu_count salu_free compares_done memory_count memory_done",
    order=(np.int8, SLOTS),  # the slots in use, by priority and then by age
    gate=(np.int8, SLOTS),
    ready=SLOTS,  # NEVER while the wave is parked
    opens=len(Gate),
    grace=len(Gate),  # a cycle in which the gate lets one more through, before it sees that it is shut
    last_issue=len(Gate),
    owner=len(Gate),  # the slot whose clause holds the gate
    issued=len(Gate),
    bank_lookups=BANKS,  # in half cycles
    bank_read=BANKS,
    operand_tags=(np.int64, (BANKS, CACHE_WAYS)),  # least recently used first
    operand_used=(np.int64, (BANKS, CACHE_WAYS)),
    scalar_writes=HISTORY,  # when each of the VALU's leaves its place in their buffer
    sgpr_tags=SGPR_CACHE_PAIRS,
)

# A VALU instruction on its way. Each SIMD has a ring of the latest.
VALU_ENTRY = _record("slot instruction issued admitted looked_up collected start executed result")
SALU_ENTRY = _record("slot instruction issued executed left")
# An instruction in a SIMD's queue to LDS and vector memory. `positions` are its places in the wave's `done` rings.
MEMORY_ENTRY = _record("slot issued left halves ends_turn", positions=2, step=(STEP,))
# What the neighbouring SIMD sent, according to a capture.
FOREIGN_ENTRY = _record("issued transfers is_lds op")

MEMORY_PATH = _record(
    "next free side earlier_side mid_turn foreign_next foreign_end",
    "lds_free read_passes",
    "waste",  # of the unit that last held the path up; see `hold_for_memory`
    recent_work=2,  # running sums for LDS and vector memory: passes or lines, and those of them that were needless
    recent_waste=2,
)
CODE_BLOCK = _record("tag arrival")
GROUP = _record("started members live arrived barriers released", waves=MOST_GROUP_WAVES)


class Request(IntEnum):
    """What the model wants of Python, a bit each."""

    REFILL = 1
    START_GROUPS = 2
    FLUSH = 4


CONTROL = _record(
    "now horizon wgp until next_launch",  # every WGP has come to `now`, and those before `wgp` to `horizon`
    "requests starved_count event_count run_count",
    "instructions waves_started waves_ended ended_before groups_ended last_end",
    "group_waves anchored warm_code load_base entry",
    alu_events=512,  # by cycle, where an ALUEXEC event may stand that another can share
)


class Machine(NamedTuple):
    chip: Records
    control: Records
    operations: Records
    paths: Paths
    anchors: NDArray[np.int64]  # like `paths.steps`: a cycle before which a capture says the step is not over
    waves: Records  # SLOTS for each SIMD
    simds: Records
    valu_entries: Records  # [SIMD, HISTORY]
    salu_entries: Records
    memory_entries: Records
    memory_paths: Records  # one for each CU
    foreign: Records
    groups: Records
    code_cache: Records  # [WGP, block]
    wgp_next: NDArray[np.int64]
    wgp_now: NDArray[np.int64]  # the last cycle that each WGP has run
    starved: NDArray[np.int64]  # waves whose ring is empty
    hierarchy: Any  # see hierarchy.py
    stalls: NDArray[np.int64]  # [instruction, Cause]
    busy: NDArray[np.int64]  # by Unit
    tallies: Records  # see stalls.TALLY
    events: Records
    runs: Records


@jit
def cu_of(simd: int) -> int:
    return simd // SIMDS_PER_WGP * 2 + simd % 2


def records(shape: int | tuple[int, ...], dtype: np.dtype[Any]) -> Records:
    return np.zeros(shape, dtype).view(np.recarray)
