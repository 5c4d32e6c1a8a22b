"""Instruction fetch: a WGP's cache, and each wave's buffer of lines, asked for ahead of need and delivered in order."""

from typing import Annotated, NamedTuple

from _rdnasim.jit import jit
from _rdnasim.jit.records import Array, Ints, Record
from emu.timing.chips.parameters import CoreParameters
from emu.timing.constants import HISTORY, LONG_AGO
from emu.timing.core.operations import FETCH_LINE, Operation
from emu.timing.memory.hierarchy import Hierarchy, fill_code


class FetchBuffer(Record):
    wgp: int  # whose cache fills it
    ahead: int  # how many lines it asks for beyond the current one
    line: int  # the current one
    oldest_line: int
    next_line: int
    last_arrival: int
    arrivals: Annotated[Ints, HISTORY]  # by line


class _CodeBlock(Record):
    tag: int  # its number + 1
    arrival: int


class CodeCaches(NamedTuple):
    blocks: Array[Array[_CodeBlock]]  # [WGP, place]
    # A range of lines that are there from the start, unless another has taken their place.
    first_warm: int
    last_warm: int


def new_code_caches(chip: CoreParameters, wgps: int, first_warm: int, last_warm: int) -> CodeCaches:
    return CodeCaches(_CodeBlock.table(wgps, chip.code_cache_bytes // chip.code_fill_bytes), first_warm, last_warm)


@jit
def reset_buffer(chip: CoreParameters, buffer: FetchBuffer, wgp: int) -> None:
    buffer.wgp, buffer.ahead, buffer.last_arrival = wgp, chip.fetch_ahead, 0
    buffer.line = buffer.oldest_line = buffer.next_line = LONG_AGO


@jit
def fetch(
    chip: CoreParameters, code: CodeCaches, memory: Hierarchy, buffer: FetchBuffer, operation: Operation, now: int
) -> int:
    """When the buffer has the instruction, which the wave comes to at `now`."""
    line = operation.first_line
    if line == buffer.line and line == operation.following_line:
        return now
    buffer.line = operation.last_line
    if line < buffer.oldest_line or line >= buffer.next_line:
        buffer.oldest_line = buffer.next_line = line
    _request_up_to(chip, code, memory, buffer, line + buffer.ahead, now)
    arrival = max(now, int(buffer.arrivals[operation.last_line % HISTORY]))
    _request_up_to(chip, code, memory, buffer, operation.following_line + buffer.ahead, arrival)
    return arrival


@jit
def _request_up_to(
    chip: CoreParameters, code: CodeCaches, memory: Hierarchy, buffer: FetchBuffer, last: int, now: int
) -> None:
    while buffer.next_line <= last:
        cached = _look_up(chip, code, memory, buffer.wgp, buffer.next_line, now)
        buffer.last_arrival = max(cached + chip.fetch_hit, buffer.last_arrival)
        buffer.arrivals[buffer.next_line % HISTORY] = buffer.last_arrival
        buffer.next_line += 1
    buffer.oldest_line = max(buffer.oldest_line, buffer.next_line - chip.fetch_buffer)


@jit
def _look_up(chip: CoreParameters, code: CodeCaches, memory: Hierarchy, wgp: int, line: int, now: int) -> int:
    """When the WGP's cache, which is direct-mapped, has the line."""
    number = line * FETCH_LINE // chip.code_fill_bytes
    block = code.blocks[wgp][number % code.blocks.shape[1]]
    if block.tag != number + 1:
        if block.tag != 0 or not code.first_warm <= line <= code.last_warm:
            block.arrival = fill_code(memory, now)
        block.tag = number + 1
    return max(now, block.arrival)
