"""NumPy arrays as a kernel sees them: those that live on the device, and those that are lent for one launch."""

import weakref
from itertools import count
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from _rdnasim.errors import InputError
from emu.engine.memory import AddressSpace, Allocation


class _Home(NamedTuple):
    """Where a block lies, for as long as any array refers to it."""

    address: int
    host: int
    name: str


class DeviceArrays:
    """NumPy makes the block the `base` of every view, however it was sliced or reshaped, and that finds its address."""

    def __init__(self, space: AddressSpace) -> None:
        self.space = space
        self._homes: dict[int, _Home] = {}  # by the block's id
        self._buffers: dict[int, Allocation] = {}  # likewise, those that can be freed
        self._numbers = count()

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike, name: str | None) -> NDArray[Any]:
        element = np.dtype(dtype).newbyteorder("<")
        if element.hasobject:
            raise InputError("device memory cannot hold Python objects")
        if min(shape, default=0) < 0:
            raise InputError(f"an array cannot have the shape {shape}")
        number = next(self._numbers)
        name = name or f"buffer {number} ({'x'.join(map(str, shape)) or 1} {element.name})"
        allocation = self.space.allocate(prod(shape) * element.itemsize, name)
        self.adopt(allocation)
        self._buffers[id(allocation.data)] = allocation
        return np.ndarray(shape, element, allocation.data)

    def adopt(self, allocation: Allocation) -> None:
        """From now on, views of its data are pointers into it."""
        block = allocation.data
        self._homes[id(block)] = _Home(allocation.address, block.ctypes.data, allocation.name)
        weakref.finalize(block, self._homes.pop, id(block)).atexit = False

    def address(self, array: NDArray[Any]) -> int | None:
        """Of its first element, if it lives on the device, or did until it was freed."""
        home = self._homes.get(id(array.base))
        return home and home.address + array.ctypes.data - home.host

    def free(self, array: NDArray[Any]) -> None:
        home = self._homes.get(id(array.base))
        if home is None:
            raise InputError("that is not an array of this device")
        if (allocation := self._buffers.get(id(array.base))) is None:
            raise InputError(f"{home.name} was freed already, or belongs to a module")
        if offset := array.ctypes.data - home.host:
            raise InputError(f"that is a slice, {offset:,} bytes into {home.name}; free the whole array")
        self.space.unmap(allocation)
        del self._buffers[id(array.base)]


class Loans:
    """The addresses of one launch's arrays. Each that is not the device's is mapped until the launch is over."""

    def __init__(self, arrays: DeviceArrays) -> None:
        self._arrays, self.bytes = arrays, 0
        self._lent: dict[int, tuple[NDArray[Any], Allocation]] = {}  # by the array's id

    def address(self, name: str, array: NDArray[Any]) -> int:
        if (address := self._arrays.address(array)) is not None:
            self.bytes += array.nbytes
            return address
        if array.dtype.hasobject:
            raise InputError(f"{name} is an array of Python objects")
        if id(array) not in self._lent:
            self._lent[id(array)] = array, self._arrays.space.map(in_card_layout(array), name)
            self.bytes += array.nbytes
        return self._lent[id(array)][1].address

    def copy_back(self) -> None:
        for array, allocation in self._lent.values():
            if allocation.data is not array and array.flags.writeable:
                array[...] = allocation.data

    def end(self, kernel: str) -> None:
        fate = f"was lent to an earlier launch of {kernel} alone; `Device.array` makes a buffer that lasts"
        while self._lent:
            self._arrays.space.unmap(self._lent.popitem()[1][1], fate)


def in_card_layout(array: NDArray[Any]) -> NDArray[Any]:
    """The array itself, or a copy in the card's layout: row-major, little-endian and aligned."""
    little = array.dtype.newbyteorder("<")
    if array.flags.c_contiguous and array.flags.aligned and array.dtype == little:
        return array
    copy = np.array(array, little, order="C")
    copy.flags.writeable = array.flags.writeable
    return copy
