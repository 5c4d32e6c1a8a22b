"""Device memory that nothing has written.

The host writes memory in ways that nobody sees, so no record of writes could be trusted. Instead, fresh memory is
filled with a marker, and what still holds it is unwritten. Copies then carry that along by themselves. When a check
first meets a line, it gives the twin junk in place of the marker, and `undefined` sees whether that has any effect.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import copy_bytes, jit
from emu.engine.page_table import Tables, region_at
from emu.tools.check.history import LINE_BYTES, LINE_SHIFT

MAX_MARKED_BYTES = 256 << 20  # the marker makes the host give memory to all of a buffer
_MARKER = 0x809380A7  # next to zero as a float of any width, so that most programs behave as they do without it
_JUNK = 0x5BD15BE9


def mark_unwritten(array: NDArray[Any]) -> None:
    """Have `check` take a contiguous array's contents for undefined, until they are written."""
    if array.nbytes <= MAX_MARKED_BYTES:
        array.reshape(-1).view(np.uint8)[: array.nbytes & -4].view(np.uint32).fill(_MARKER)


@jit
def find_unwritten(twin_tables: Tables, line: int, address: int, dwords: Any) -> int:
    """A bit for each such byte of the line that holds `address`. One marker between other values is taken for data."""
    region, start = twin_tables.regions[region_at(twin_tables, address)], line << LINE_SHIFT
    first = max(start - 4, region.start + 3 & -4)
    count = min(start + LINE_BYTES + 4, region.start + region.writable) - first >> 2
    if count <= 0:
        return 0
    host, marked, found = region.host + first - region.start, 0, 0
    copy_bytes(dwords.ctypes.data, host, 4 * count)
    for index in range(count):
        marked |= (dwords[index] == _MARKER or dwords[index] == _JUNK) << index
    if marked:
        marked &= marked << 1 | marked >> 1 | 1 | 1 << count - 1
        for index in range(count):
            offset = first + 4 * index - start
            if marked >> index & 1 and 0 <= offset < LINE_BYTES:
                dwords[index] = _JUNK
                found |= 15 << offset
        copy_bytes(host, dwords.ctypes.data, 4 * count)
    return found
