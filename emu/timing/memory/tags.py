"""The tags of a set-associative cache. A set is a row of integers, with the most recently used first."""

from typing import Any

import numpy as np

from _rdnasim.jit import jit
from _rdnasim.jit.records import Ints

WAYS = 8  # guessed
EMPTY = 0
STATE_BITS = 10  # below a tag's key, for the cache's own use
ABSENT = -1


def new_sets(entries: float) -> Ints:
    """Room for this many, and for one set at least."""
    return np.zeros((max(int(entries) // WAYS, 1), WAYS), np.int64)


@jit
def scramble(number: Any) -> Any:
    """24 bits that depend on all of a number's, or of each in an array."""
    mixed = ((number ^ number >> 24) & 0x7FFFFFFF) * 0x9E3779B1
    return ((mixed ^ mixed >> 29) & 0x7FFFFFFF) * 0x85EBCA6B >> 24 & 0xFFFFFF


@jit
def spread(number: Any, count: int) -> Any:
    """One of `count` places. A run of numbers fills them evenly, and a power-of-two stride does so on average."""
    return (number + scramble(number // count)) % count


@jit
def tag_of(key: Any) -> Any:
    return key + 1 << STATE_BITS


@jit
def key_of(tag: Any) -> Any:
    return (tag >> STATE_BITS) - 1


@jit
def find(ways: Ints, key: int) -> int:
    for way in range(WAYS):
        if key_of(ways[way]) == key:
            return way
    return ABSENT


@jit
def promote(ways: Ints, way: int) -> None:
    """To the front. It serves for any row that goes with a set."""
    moved = ways[way]
    for place in range(way, 0, -1):
        ways[place] = ways[place - 1]
    ways[0] = moved


@jit
def victim_among_older(ways: Ints, dice: int) -> int:
    """An empty way, or any of the older half. So a loop over a little more than the cache still finds most of it."""
    if ways[WAYS - 1] == EMPTY:
        return find(ways, key_of(EMPTY))
    return int(WAYS - 1 - scramble(dice) % (WAYS // 2))


@jit
def touch(ways: Ints, key: int) -> bool:
    """Whether it was there. If not, it takes the place of the least recently used."""
    way = find(ways, key)
    promote(ways, WAYS - 1 if way == ABSENT else way)
    ways[0] = tag_of(key)
    return way != ABSENT


def share_kept(entries: float, capacity: float) -> float:
    """Of a loop over so many entries, by `victim_among_older`. A test compares the two."""
    return 1.0 if entries <= capacity else (capacity / entries) ** 4


def loop_that_keeps(share: float, capacity: int) -> int:
    """The inverse of `share_kept`."""
    return round(capacity / share**0.25) if share else 0
