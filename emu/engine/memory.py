"""The guest's address space: each buffer has a region of its own, with nothing mapped around it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from emu.codegen.state import REGION, REGION_SHIFT

MAX_BUFFER_BYTES = 1 << REGION_SHIFT - 1
MAX_BUFFERS = 2000  # so that addresses keep to the card's 48 bits
_FIRST_REGION = 1  # null pointers must miss


class AddressSpace:
    def __init__(self) -> None:
        self._buffers: list[tuple[str, NDArray[Any]]] = []

    @property
    def mapped_bytes(self) -> int:
        return sum(array.nbytes for _, array in self._buffers)

    def map(self, name: str, array: NDArray[Any]) -> int:
        """Give a contiguous array a guest address. The guest can write it if NumPy can."""
        if array.nbytes > MAX_BUFFER_BYTES:
            raise InputError(f"{name} has {array.nbytes:,} bytes, and the limit is {MAX_BUFFER_BYTES:,}")
        for region, (_, other) in enumerate(self._buffers, _FIRST_REGION):
            if other is array:
                return region << REGION_SHIFT
        if len(self._buffers) == MAX_BUFFERS:
            raise InputError(f"a dispatch can have at most {MAX_BUFFERS:,} buffers")
        self._buffers.append((name, array))
        return len(self._buffers) - 1 + _FIRST_REGION << REGION_SHIFT

    def regions(self) -> NDArray[Any]:
        mapped = [(array.ctypes.data, array.nbytes, array.nbytes * array.flags.writeable) for _, array in self._buffers]
        return np.array([*[(0, 0, 0)] * _FIRST_REGION, *mapped, (0, 0, 0)], REGION)

    def explain(self, address: int, size: int) -> str:
        """Why an access of `size` bytes at `address` faults."""
        region = (address + MAX_BUFFER_BYTES >> REGION_SHIFT) - _FIRST_REGION
        if not 0 <= region < len(self._buffers):
            return "which is outside every buffer"
        (name, array), offset = self._buffers[region], address - (region + _FIRST_REGION << REGION_SHIFT)
        if offset < 0:
            return f"which is outside every buffer: {-offset:,} bytes before {name}"
        if offset + size <= array.nbytes and not array.flags.writeable:
            return f"which is in {name}, and that is read-only"
        return f"which is outside every buffer: at offset {offset:,} of {name}, which has {array.nbytes:,} bytes"
