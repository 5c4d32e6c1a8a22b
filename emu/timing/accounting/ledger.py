"""Where the cycles went. The model writes here as it goes, and no cycle depends on what is written."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import jit
from _rdnasim.jit.records import Int8, Int32, Ints, Record
from emu.timing.accounting.stalls import RUN, TALLY, Cause
from isa.classes import Unit


class Ledger(NamedTuple):
    stalls: Ints  # [instruction, Cause]
    busy: Ints  # by Unit
    tallies: NDArray[Any]  # see stalls.TALLY
    runs: NDArray[Any]  # the traced waves' stalls, as RUN records
    run_count: Ints  # of one element


SUMS = "stalls", "busy", "tallies"  # those of its arrays to which any worker adds, and so has its own of


class WaveAccount(Record):
    trace_number: Int32  # NOBODY if it is not traced
    last_instruction: Int32
    cause: Int8  # of its latest stall
    denied_at_issues: int  # its port's count of issues when the wave first lost there
    last_issue: int


class Waste(Record):
    """The share of a wait for memory that better addresses would save."""

    percent: Int8
    cause: Int8


def new_ledger(instructions: int, room: int) -> Ledger:
    stalls, busy = np.zeros((instructions, len(Cause)), np.int64), np.zeros(len(Unit), np.int64)
    return Ledger(stalls, busy, np.zeros((instructions, 2), TALLY), np.empty(room, RUN), np.zeros(1, np.int64))


def add_sums(ledger: Ledger, other: Ledger) -> None:
    for name in SUMS:
        getattr(ledger, name).view(np.int64)[...] += getattr(other, name).view(np.int64)


@jit
def note_stall(ledger: Ledger, account: WaveAccount, instruction: int, issue: int, cycles: int, cause: int) -> None:
    account.cause = cause
    ledger.stalls[instruction, cause] += cycles
    # Only thousands of hints in a row can use up the room that the loop keeps spare.
    if account.trace_number >= 0 and ledger.run_count[0] < len(ledger.runs):
        run = ledger.runs[ledger.run_count[0]]
        run.wave, run.issue, run.cycles, run.cause = account.trace_number, issue, cycles, cause
        ledger.run_count[0] += 1
