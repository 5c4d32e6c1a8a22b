"""What the timing model needs to know of a memory access: its cache lines, or its passes over the LDS banks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import jit, trailing_zeros
from emu.paths import ADDRESS_BITS, LINE_BYTES, MOST_LINES, address_in, line_entry

BANKS = 32
# The workspace holds the lines, and for each the last phase that wanted it, a bit for each dword, and a sum of bytes.
_PHASE, _DWORDS, _BYTES, WORKSPACE = (part * MOST_LINES for part in range(1, 5))

# RDNA3 serves a 128-bit access in four phases of eight lanes that are not neighbours.
_RDNA3_WIDE_PHASES = np.array([0x00F0000F, 0x000F00F0, 0xF0000F00, 0x0F00F000])


@jit
def _phases(size: int) -> int:
    """A phase is as many lanes as move 128 bytes."""
    return 1 if size <= 4 else 2 if size <= 8 else 4


@jit
def _count_bits(bits: int) -> int:
    """Of 32."""
    bits -= bits >> 1 & 0x55555555
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333)
    return (bits + (bits >> 4) & 0x0F0F0F0F) * 0x01010101 >> 24 & 0xFF


@jit
def _run_from(addresses: NDArray[np.int64], lane: int, most: int, size: int) -> tuple[int, int]:
    """How many lanes from this one on have consecutive addresses, or all the same; and the bytes that they span."""
    stride, length = int(addresses[lane + 1] - addresses[lane]) if most > 1 else 0, 1
    if stride == size or stride == 0:
        while length < most and addresses[lane + length] - addresses[lane + length - 1] == stride:
            length += 1
    return length, size + (length - 1) * stride


@jit
def _place_of(line: int, count: int, workspace: NDArray[np.int64]) -> int:
    """Among the lines so far, or -1."""
    place = count - 1
    while place >= 0 and workspace[place] != line:
        place -= 1
    return place


@jit
def digest_lines(access: Any, step: Any, ring: NDArray[np.int64], workspace: NDArray[np.int64]) -> None:
    """Put the distinct lines into the wave's ring, from the step's `first_line` on. It takes lanes a run at a time."""
    count, lookups, lowest, highest, misalignment, size = 0, 0, 1 << ADDRESS_BITS, -1, 0, int(access.bytes)
    width = 32 // _phases(size)
    for phase in range(2 * _phases(size)):
        left = int(access.lanes) >> phase * width & (1 << width) - 1
        while left:
            first = trailing_zeros(left)
            lane = phase * width + first
            length, span = _run_from(access.addresses, lane, trailing_zeros(~(left >> first)), size)
            address, repeats = address_in(int(access.addresses[lane])), length if span == size else 1
            left &= -1 << first + length
            misalignment |= address
            for line in range(address // LINE_BYTES, (address + span - 1) // LINE_BYTES + 1):
                place = _place_of(line, count, workspace) if lowest <= line <= highest else -1
                if place < 0:
                    place, count, lowest, highest = count, count + 1, min(lowest, line), max(highest, line)
                    workspace[place], workspace[_PHASE + place] = line, -1
                    workspace[_DWORDS + place] = workspace[_BYTES + place] = 0
                start, end = max(address - line * LINE_BYTES, 0), min(address + span - line * LINE_BYTES, LINE_BYTES)
                workspace[_DWORDS + place] |= (1 << (end + 3) // 4) - (1 << start // 4)
                workspace[_BYTES + place] += (end - start) * repeats
                lookups += int(workspace[_PHASE + place] != phase)
                workspace[_PHASE + place] = phase
    # Lanes that are not aligned to their size, or to a dword, are not merged into whole lines.
    merges = misalignment % (4 if size >= 4 else 2 if size == 2 else 1) == 0
    for place in range(count):
        wanted, distinct = int(workspace[_BYTES + place]), 4 * max(_count_bits(int(workspace[_DWORDS + place])), 1)
        entry = line_entry(int(workspace[place]) * LINE_BYTES, min(wanted, distinct) * merges, -(-wanted // distinct))
        ring[int(step.first_line) + place & len(ring) - 1] = entry
    step.lines, step.lookups = count, lookups


@jit
def _passes(addresses: NDArray[np.uint32], lanes: int, workspace: NDArray[np.int64]) -> int:
    """The most dwords that these lanes want from any one bank. Lanes that want the same dword share it."""
    used, deepest, highest, left = 0, 1, -1, lanes
    while left:
        lane = trailing_zeros(left)
        left &= left - 1
        dword = int(np.int64(addresses[lane])) >> 2
        bank = dword & BANKS - 1
        if not used >> bank & 1:
            used |= 1 << bank
            workspace[bank], workspace[BANKS + bank] = dword, 1
        elif workspace[bank] != dword:
            earlier = lanes & (1 << lane) - 1 if dword <= highest else 0
            while earlier and np.int64(addresses[trailing_zeros(earlier)]) >> 2 != dword:
                earlier &= earlier - 1
            if not earlier:
                workspace[BANKS + bank] += 1
                deepest = max(deepest, int(workspace[BANKS + bank]))
        highest = max(highest, dword)
    return deepest


@jit
def _is_within_a_row(addresses: NDArray[np.uint32]) -> bool:
    """Whether 32 lanes lie within 32 dwords from the first on. Most accesses do, and then nothing can conflict."""
    first, offsets = np.int64(addresses[0]) & ~3, np.int64(0)
    for lane in range(32):
        offsets |= np.int64(addresses[lane]) - first
    return bool(0 <= offsets < 4 * BANKS)


@jit
def digest_banks(access: Any, step: Any, generation: int, workspace: NDArray[np.int64]) -> None:
    """Only lanes of one phase conflict."""
    phases = _phases(int(access.bytes))
    passes = conflicts = 0
    for part in range(access.lds_parts):
        for half in range(0, 64 if access.lds_lanes >> 32 else 32, 32):
            addresses, active = access.lds_addresses[part][half:], int(access.lds_lanes) >> half
            is_plain = _is_within_a_row(addresses)
            for phase in range(phases):
                pattern = (1 << 32 // phases) - 1 << 32 // phases * phase
                if phases == 4 and generation == 11:
                    pattern = int(_RDNA3_WIDE_PHASES[phase])
                if active & pattern:
                    needed = 1 if is_plain else _passes(addresses, active & pattern, workspace)
                    passes, conflicts = passes + needed, conflicts + needed - 1
    step.passes, step.conflicts = passes, conflicts


@jit
def digest_lds_atomic(access: Any, step: Any, workspace: NDArray[np.int64]) -> None:
    """Its lanes cannot share a dword, so each has a pass of its own over its bank."""
    width = 32 // _phases(int(access.bytes))
    step.passes = step.conflicts = 0
    for part in range(access.lds_parts):
        for first in range(0, 64, width):
            left, deepest = int(access.lds_lanes) >> first & (1 << width) - 1, 0
            for bank in range(BANKS):
                workspace[bank] = 0
            while left:
                bank = int(np.int64(access.lds_addresses[part][first + trailing_zeros(left)])) >> 2 & BANKS - 1
                workspace[bank] += 1
                left, deepest = left & left - 1, max(deepest, int(workspace[bank]))
            step.passes += deepest
            step.conflicts += max(deepest - 1, 0)
