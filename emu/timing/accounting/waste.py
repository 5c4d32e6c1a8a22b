"""How much of a wait for memory is put down to bank conflicts or to scattered addresses.

An access also waits behind the ones before it, so its share is that of its unit's recent work.
"""

from _rdnasim.jit import jit
from _rdnasim.jit.records import Record
from emu.timing.accounting.ledger import Ledger, Waste
from emu.timing.accounting.stalls import Cause

_WEIGHT, _REMEMBERED = 64, 8  # the running sums' unit, and about how many accesses they cover


class _RecentWork(Record):
    """Running sums of passes or lines."""

    work: int
    needless: int


class PathWaste(Record):
    lds: _RecentWork
    vector: _RecentWork
    holding: Waste  # of the unit that last held the path up


@jit
def _needless_percent(recent: _RecentWork, work: int, needless: int) -> int:
    recent.work += _WEIGHT * work - recent.work // _REMEMBERED
    recent.needless += _WEIGHT * needless - -(-recent.needless // _REMEMBERED)
    return 100 * recent.needless // max(recent.work, 1)


@jit
def blame_conflicts(path: PathWaste, waste: Waste, passes: int, conflicts: int, waited: int, latency: int) -> None:
    """Fill in `waste`. Of the cycles `waited`, the `latency` would remain whatever the addresses."""
    waste.percent = _needless_percent(path.lds, passes, conflicts) * (waited - latency) // waited
    waste.cause = Cause.LDS_CONFLICTS.value


@jit
def blame_scatter(path: PathWaste, waste: Waste, lines: int, filled: int) -> None:
    """Likewise. Up to twice the lines that the data fills pass as misalignment."""
    waste.percent = _needless_percent(path.vector, max(lines, 1), lines - filled if lines > 2 * filled else 0)
    waste.cause = Cause.UNCOALESCED.value


@jit
def tally(ledger: Ledger, instruction: int, kind: int, work: int, fewest: int, busy: int) -> None:
    sums = ledger.tallies[instruction, kind]
    sums.accesses += 1
    sums.work += work
    sums.fewest += min(work, fewest)
    sums.busy += busy
