"""Private copies of a launch's arguments, for tools that run a kernel more than once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emu.device.arguments import Value

_ALIGNMENT = 16


def copy_arguments(values: Sequence[Value]) -> list[Value]:
    """The same values with new arrays, in the card's layout. Arrays that overlap still do."""
    given = {id(value): value for value in values if isinstance(value, np.ndarray) and not value.dtype.hasobject}
    arrays = {key: _native(array) for key, array in given.items()}
    offsets, size, host_end = {}, 0, 0
    for key, array in sorted(arrays.items(), key=lambda item: item[1].ctypes.data):
        start = array.ctypes.data
        offsets[key] = size - (host_end - start) if start < host_end else size + (start - size) % _ALIGNMENT
        size, host_end = max(size, offsets[key] + array.nbytes), max(host_end, start + array.nbytes)
    memory, copies = np.empty(size, np.uint8), {}
    for key, array in arrays.items():
        copy = copies[key] = np.ndarray(array.shape, array.dtype, memory, offsets[key])
        copy[...], copy.flags.writeable = array, given[key].flags.writeable
    return [copies.get(id(value), value) for value in values]


def _native(array: NDArray[Any]) -> NDArray[Any]:
    return np.require(array, array.dtype.newbyteorder("<"), ("C", "A"))
