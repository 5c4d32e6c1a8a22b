"""The traced SIMD's neighbour on the memory path, in a replay that takes it from the capture.

A capture shows when the neighbour issued and how many VGPRs it sent. All else here is a guess.
"""

from _rdnasim.jit import jit
from _rdnasim.jit.records import Record
from emu.timing.chips.parameters import CoreParameters
from emu.timing.core.memory_path import MemoryPath, contested_side


class NeighbourIssue(Record):
    issued: int
    transfers: int
    is_lds: bool
    ends_turn: bool  # no more of its clause follow
    op: int


class Neighbour(Record):
    # Its issues that have yet to be sent, as a range of all engines'.
    next: int
    end: int
    read_passes: int  # of the traced SIMD's latest LDS read


@jit
def guess_contested_side(chip: CoreParameters, path: MemoryPath, groups: int) -> int:
    """Whose workgroup is the older is not known. Where each has an age of its own, the sides take turns."""
    if groups > 1 and chip.memory_age_step == 1 and not path.mid_turn:
        return 1 - path.side
    return contested_side(chip, path, 0, 0)


@jit
def guess_lds_passes(neighbour: Neighbour, issue: NeighbourIssue) -> int:
    """The neighbour runs the same code, so its reads are taken to be as wide as the traced SIMD's latest."""
    return issue.transfers - 1 if issue.transfers > 1 else max(1, neighbour.read_passes)
