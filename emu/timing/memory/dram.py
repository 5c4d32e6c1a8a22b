"""A channel of DRAM. It loses time when it has to open a row, and when it turns between reading and writing."""

from typing import Annotated

from _rdnasim.jit import jit
from _rdnasim.jit.records import Array, Ints, Record
from emu.paths import LINE_BYTES
from emu.timing.chips.gpus import Gpu
from emu.timing.memory.tags import WAYS, scramble, touch

_MOST_ROWS = 256
_MOST_READS = 1024  # about what L2 holds of a channel: it writes lines back as reads displace them, not as they come
_BATCH = 16  # writes that the controller gathers for one turn of the bus; guessed


class Channel(Record):
    row_change_bytes: int  # that it could have moved in the time lost
    turnaround_bytes: int
    row_sets: int  # of `recent_rows` that are in use
    recent_rows: Annotated[Ints, _MOST_ROWS // WAYS, WAYS]
    writes: int  # in the current batch
    reads: int  # that no batch has interrupted yet


def new_channels(gpu: Gpu) -> Array[Channel]:
    channels, family = Channel.array(gpu.channels), gpu.family[0]
    per_ps = gpu.memory_gb_per_second / gpu.channels / 1000
    channels["row_sets"] = family.recent_rows // WAYS
    channels["row_change_bytes"] = round(family.row_change_ps * per_ps)
    channels["turnaround_bytes"] = round(family.turnaround_ps * per_ps)
    return channels


@jit
def dram_bytes(channel: Channel, row: int, is_write: bool) -> int:
    """A line's, and those that could have moved in the time that it loses."""
    key = 2 * row + is_write  # a line is written back long after it was read
    lost = 0 if touch(channel.recent_rows[scramble(key) % channel.row_sets], key) else channel.row_change_bytes
    if is_write:
        channel.writes += 1
    else:
        channel.reads = min(channel.reads + 1, _MOST_READS)
    if channel.writes == _BATCH:
        lost += channel.turnaround_bytes if channel.reads else 0
        channel.writes, channel.reads = 0, max(channel.reads - _BATCH, 0)
    return LINE_BYTES + lost
