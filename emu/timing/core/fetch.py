"""Instruction fetch: a WGP's cache, and each wave's buffer of lines, asked for ahead of need and delivered in order."""

from _rdnasim.jit import jit
from emu.timing.accounting.ledger import hold
from emu.timing.accounting.stalls import Cause
from emu.timing.core.operations import FETCH_LINE
from emu.timing.machine import HISTORY, SIMDS_PER_WGP, Machine, Record
from emu.timing.memory.hierarchy import fill_code


@jit
def await_code(m: Machine, wave: Record, operation: Record) -> None:
    line = operation.first_line
    if line == wave.line and line == operation.following_line:
        return
    wave.line = operation.last_line
    if line < wave.oldest_line or line >= wave.next_line:
        wave.oldest_line = wave.next_line = line
    _request_up_to(m, wave, line + wave.fetch_ahead)
    hold(m, wave, wave.line_arrival[operation.last_line % HISTORY], Cause.FETCH.value)
    _request_up_to(m, wave, operation.following_line + wave.fetch_ahead)


@jit
def _request_up_to(m: Machine, wave: Record, last: int) -> None:
    chip = m.chip[0]
    while wave.next_line <= last:
        cached = _look_up(m, wave.simd // SIMDS_PER_WGP, wave.next_line, wave.ready)
        wave.last_fetch = max(cached + chip.fetch_hit, wave.last_fetch)
        wave.line_arrival[wave.next_line % HISTORY] = wave.last_fetch
        wave.next_line += 1
    wave.oldest_line = max(wave.oldest_line, wave.next_line - chip.fetch_buffer)


@jit
def _look_up(m: Machine, wgp: int, line: int, now: int) -> int:
    """When the WGP's cache has the line. It is direct-mapped, and a warm one holds whatever is asked of it first."""
    control, size = m.control[0], m.chip[0].code_fill_bytes
    number = line * FETCH_LINE // size
    block = m.code_cache[wgp, number % m.code_cache.shape[1]]
    if block.tag != number + 1:
        # In a replay, the capture's first issue says when the kernel's first lines came.
        anchored = control.anchored and 0 <= line - m.operations[control.entry].first_line <= m.chip[0].fetch_ahead
        if block.tag != 0 or not (control.warm_code or anchored):
            block.arrival = fill_code(m.hierarchy, now)
        block.tag = number + 1
    return int(max(now, block.arrival))
