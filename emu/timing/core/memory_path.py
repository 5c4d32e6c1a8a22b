"""Whose turn it is on the path from a CU's two SIMDs, its sides, to LDS and vector memory."""

from _rdnasim.jit import jit
from _rdnasim.jit.records import Record
from emu.timing.chips.parameters import CoreParameters


class MemoryPath(Record):
    next: int  # the first cycle in which its next turn may be decided
    free: int
    side: int  # that had the last turn
    earlier_side: int  # that had the one before
    mid_turn: bool  # a clause is half sent


@jit
def contested_side(chip: CoreParameters, path: MemoryPath, started: int, other_started: int) -> int:
    """Between two that could go: the older workgroup's; else not the side that won the turn before last.

    `started` is when the workgroup of the last turn's side did.
    """
    if path.mid_turn:
        return path.side
    if started // chip.memory_age_step != other_started // chip.memory_age_step:
        return path.side if started < other_started else 1 - path.side
    return 1 - path.earlier_side


@jit
def forget_turns_if_idle(chip: CoreParameters, path: MemoryPath, first_offer: int, now: int) -> None:
    if now > path.free or (chip.turns_need_a_queue and first_offer == now):
        path.earlier_side = path.side


@jit
def give_turn(path: MemoryPath, side: int, now: int) -> None:
    after_idle = now > path.free
    if side != path.side or not path.mid_turn or after_idle:
        path.side, path.earlier_side = side, side if after_idle else path.side
