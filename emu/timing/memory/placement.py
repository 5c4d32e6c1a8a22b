"""Which channel, set and DRAM row a line belongs to. The functions take a line's number, or an array of them.

Neighbouring pairs of lines go to different channels. The upper bits of an address are hashed into that choice, so it
does not matter where a buffer lies. The bits below 2 KiB are not, so a stride that is a multiple of 2 KiB reaches only
an eighth of the channels, and a sixteenth of the sets.
"""

from typing import Any

from _rdnasim.jit import jit
from emu.timing.memory.tags import spread

PHASES = 16  # lines in 2 KiB
_INTERLEAVE = 2  # lines; the drivers' pipe interleave of 256 bytes
_ROW_LINES = 16  # of a channel; GDDR6's page of 2 KiB


@jit
def channel_of(line: Any, channels: int) -> Any:
    eighth = line % PHASES // _INTERLEAVE
    return (eighth * channels + spread(line // PHASES, channels)) // (PHASES // _INTERLEAVE)


@jit
def set_of(line: Any, sets: int) -> Any:
    """In L2 or the Infinity Cache, which have a multiple of PHASES."""
    return spread(line // PHASES, sets // PHASES) * PHASES + line % PHASES


@jit
def row_of(line: Any, channels: int) -> Any:
    return line // (_ROW_LINES * channels)
