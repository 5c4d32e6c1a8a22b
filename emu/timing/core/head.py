"""The instruction at which a wave stands, and how units keep it from issuing."""

from _rdnasim.jit import jit
from _rdnasim.jit.records import Int8, Int32, Record, UInt8
from emu.paths import HIGH_HALF_IDLE, LOW_HALF_IDLE
from emu.timing.accounting.ledger import Ledger, Waste, WaveAccount, note_stall
from emu.timing.core.operations import Operation


class Head(Record):
    ready: int  # nothing known so far keeps it from issuing in this cycle
    instruction: Int32
    step_flags: UInt8
    gate: Int8  # at which it stands, unless it is parked
    taken: int  # the steps before it in the wave's ring
    issues: int  # the wave's steps so far that had a token
    account: WaveAccount


@jit
def hold(ledger: Ledger, head: Head, until: int, cause: int) -> None:
    """Keep a wave from issuing before `until`. The cycles that this adds are put down to `cause`."""
    if until > head.ready:
        note_stall(ledger, head.account, head.instruction, head.issues, until - head.ready, cause)
        head.ready = until


@jit
def hold_for_memory(ledger: Ledger, head: Head, until: int, cause: int, waste: Waste) -> None:
    """Likewise, but the wasted share goes to a cause of its own."""
    if waste.percent and until > head.ready:
        hold(ledger, head, head.ready + (until - head.ready) * waste.percent // 100, waste.cause)
    hold(ledger, head, until, cause)


@jit
def halves_run(head: Head, operation: Operation) -> int:
    """A wave64 instruction runs once for each half that has an active lane."""
    return 1 if head.step_flags & (LOW_HALF_IDLE | HIGH_HALF_IDLE) and operation.skippable else operation.halves
