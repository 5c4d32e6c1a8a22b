"""What must be known of a whole stream before its waves can be followed through it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sqtt.layout import START_KINDS, Kind, Place
from sqtt.route import NONE
from sqtt.tokens import Tokens

SLOT_NUMBERS = 32  # that a token can name


@dataclass(frozen=True)
class Survey:
    generation: int
    traced: Place
    shows_barrier_waits: bool
    counts: NDArray[np.int64]  # of tokens, by kind
    last_cycle: int
    lost_at: int | None  # the cycle at which the hardware first lost packets
    tail_bytes: int
    unreadable: bool
    # A NEW_PC token may come after later instructions of its wave, so a jump has to look ahead. These are the
    # addresses of all NEW_PC tokens, slot after slot, with NONE where a wave starts and after each slot's last.
    destinations: NDArray[np.int64]
    first_destinations: NDArray[np.int64]  # by slot


def survey_of(pieces: Iterable[Tokens]) -> Survey:
    counts, last_cycle, lost_at = np.zeros(len(Kind), np.int64), 0, None
    slots, addresses = [], []
    for number, piece in enumerate(pieces):
        if number == 0:
            traced, shows_barrier_waits = piece.traced, len(piece) > 0 and _shows_barrier_waits(piece)
        counts += np.bincount(piece.kind, minlength=len(Kind))
        last_cycle = int(piece.cycle[-1]) if len(piece) else last_cycle
        stamps = piece.of(Kind.TIMESTAMP)
        if lost_at is None and len(lost := stamps.cycle[stamps.field("lost") == 1]):
            lost_at = int(lost[0])
        marks = piece.of(Kind.NEW_PC, *START_KINDS)
        is_here = np.all([marks.field(name) == number for name, number in traced._asdict().items()], axis=0)
        marks = marks.take(is_here | (marks.kind == Kind.NEW_PC))
        slots.append(marks.field("slot").astype(np.uint8))
        addresses.append(np.where(marks.kind == Kind.NEW_PC, marks.field("pc") << 2, NONE))
    slot = np.concatenate([*slots, np.arange(SLOT_NUMBERS, dtype=np.uint8)])
    order = np.argsort(slot, kind="stable")
    return Survey(
        generation=piece.generation,
        traced=traced,
        shows_barrier_waits=shows_barrier_waits,
        counts=counts,
        last_cycle=last_cycle,
        lost_at=lost_at,
        tail_bytes=len(piece.tail),
        unreadable=piece.unreadable,
        destinations=np.concatenate([*addresses, np.full(SLOT_NUMBERS, NONE)])[order],
        first_destinations=np.searchsorted(slot[order], np.arange(SLOT_NUMBERS)),
    )


def _shows_barrier_waits(tokens: Tokens) -> bool:
    return tokens[0].fields.get("exclude_barrier_wait") == 0
