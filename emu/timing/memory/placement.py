"""Which slice, channel, set and DRAM row a line belongs to. The functions take a line's number, or an array of them.

Neighbouring pairs of lines go to different slices and channels, and the upper bits of an address are hashed into that
choice, so it does not matter where a buffer lies. L2 hashes the lower bits too. Beyond it, those below 2 KiB are taken
as they are: a stride that is a multiple of 2 KiB reaches an eighth of the channels, and a sixteenth of their sets.
"""

from typing import Any

from _rdnasim.jit import jit
from emu.timing.memory.tags import scramble, spread

PHASES = 16  # lines in 2 KiB
_INTERLEAVE = 2  # lines; the drivers' pipe interleave of 256 bytes
_ROW_LINES = 16  # of a channel; GDDR6's page of 2 KiB


@jit
def slice_of(line: Any, slices: int) -> Any:
    return spread(line // _INTERLEAVE, slices)


@jit
def l2_set_of(line: Any, sets: int) -> Any:
    return spread(line, sets)


@jit
def eighth_of(line: Any) -> Any:
    """Of the channels, to which its low bits keep it."""
    return line % PHASES // _INTERLEAVE


@jit
def channel_of(line: Any, channels: int) -> Any:
    return (eighth_of(line) * channels + spread(line // PHASES, channels)) // (PHASES // _INTERLEAVE)


@jit
def infinity_cache_set_of(line: Any, sets: int) -> Any:
    """Of a multiple of PHASES."""
    return spread(line // PHASES, sets // PHASES) * PHASES + line % PHASES


@jit
def row_of(line: Any, channels: int) -> Any:
    return line // (_ROW_LINES * channels)


@jit
def shuffled(line: Any) -> Any:
    """Another in the same 2 KiB, so that no stride crowds a channel."""
    return line ^ scramble(line // PHASES) % PHASES
