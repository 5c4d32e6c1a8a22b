"""What the timing model needs to know of a memory access: its cache lines, or its passes over the LDS banks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import jit, trailing_zeros
from emu.paths import LINE_BYTES

BANKS = 32
_MOST_LINES = 128  # that 64 lanes can touch
WORKSPACE = 2 * _MOST_LINES

# RDNA3 serves a 128-bit access in four phases of eight lanes that are not neighbours.
_RDNA3_WIDE_PHASES = np.array([0x00F0000F, 0x000F00F0, 0xF0000F00, 0x0F00F000])


@jit
def _phases(size: int) -> int:
    """A phase is as many lanes as move 128 bytes."""
    return 1 if size <= 4 else 2 if size <= 8 else 4


@jit
def digest_lines(access: Any, step: Any, lines: NDArray[np.int64]) -> None:
    """The second half of `lines` holds the last phase that wanted each."""
    count, lookups, lowest, highest, left, phases = 0, 0, 0, 0, access.lanes, _phases(int(access.bytes))
    latest, latest_phase = -1, -1
    while left:
        lane = trailing_zeros(left)
        address, phase = access.addresses[lane], lane * phases // 32
        left &= left - 1
        for line in range(address // LINE_BYTES, (address + access.bytes - 1) // LINE_BYTES + 1):
            if line == latest and phase == latest_phase:
                continue
            latest, latest_phase, place = line, phase, count - 1 if lowest <= line <= highest else -1
            while place >= 0 and lines[place] != line:
                place -= 1
            if place < 0:
                lowest, highest = (min(lowest, line), max(highest, line)) if count else (line, line)
                lines[count], place = line, count
                count += 1
            elif lines[_MOST_LINES + place] == phase:
                continue
            lines[_MOST_LINES + place] = phase
            lookups += 1
    row = 1
    while row < count and lines[row] == lowest + row:
        row += 1
    step.count, step.row, step.lookups, step.address = count, row, lookups, lowest * LINE_BYTES
    step.stride = min(max(highest - lowest - (count - 1) % row, 0) // max((count - 1) // row, 1), 0x7FFF)


@jit
def _passes(addresses: NDArray[np.uint32], lanes: int, workspace: NDArray[np.int64]) -> int:
    """The most dwords that these lanes want from any one bank. Lanes that want the same dword share it."""
    used, deepest, left = 0, 1, lanes
    while left:
        lane = trailing_zeros(left)
        left &= left - 1
        dword = int(np.int64(addresses[lane])) >> 2
        bank = dword & BANKS - 1
        if not used >> bank & 1:
            used |= 1 << bank
            workspace[bank], workspace[BANKS + bank] = dword, 1
        elif workspace[bank] != dword:
            earlier = lanes & (1 << lane) - 1
            while earlier and np.int64(addresses[trailing_zeros(earlier)]) >> 2 != dword:
                earlier &= earlier - 1
            if not earlier:
                workspace[BANKS + bank] += 1
                deepest = max(deepest, int(workspace[BANKS + bank]))
    return deepest


@jit
def digest_banks(access: Any, step: Any, generation: int, workspace: NDArray[np.int64]) -> None:
    """Only lanes of one phase conflict."""
    phases = _phases(int(access.bytes))
    passes = conflicts = 0
    for part in range(access.lds_parts):
        for phase in range(2 * phases):
            pattern = (1 << 32 // phases) - 1 << 32 // phases * (phase % phases)
            if phases == 4 and generation == 11:
                pattern = _RDNA3_WIDE_PHASES[phase % phases]
            half = phase // phases * 32
            lanes = access.lds_lanes >> half & pattern
            if lanes:
                needed = _passes(access.lds_addresses[part][half:], lanes, workspace)
                passes, conflicts = passes + needed, conflicts + needed - 1
    step.count, step.stride, step.address = passes, conflicts, 0
