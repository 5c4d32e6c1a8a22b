"""A kernel's arguments, laid out in its argument segment."""

import struct
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from emu.codegen.state import LDS_APERTURE, SCRATCH_APERTURE
from emu.engine.memory import AddressSpace
from isa.kernel import Argument, Kernel
from isa.objects.metadata import MAX_KERNARG_BYTES

Triple = tuple[int, int, int]
Value = NDArray[Any] | np.generic | int | float | bytes | None

_SEGMENT_GRANULE = 256  # compilers load past the last argument
_POINTER_BYTES = 8
_FLOAT_CODES = {2: "<e", 4: "<f", 8: "<d"}
_FLOAT_TYPES = {"half": 2, "float": 4, "double": 8}
_INTEGER_TYPES = ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong")


class Arguments:
    """`segment` is what the kernel reads, and `lds_bytes` its LDS with that of the `local` pointers."""

    def __init__(self, kernel: Kernel, values: Sequence[Value], space: AddressSpace, lds_bytes: int) -> None:
        self._kernel, self._space, self.lds_bytes = kernel, space, lds_bytes
        self._copies: dict[int, tuple[NDArray[Any], NDArray[Any]]] = {}
        declared = _inferred(values) if kernel.arguments is None else kernel.arguments
        explicit = [argument for argument in declared if not argument.kind.startswith("hidden_")]
        if len(values) != len(explicit):
            listing = ", ".join(_describe(argument) for argument in explicit)
            count = f"{len(explicit)} argument{'s' * (len(explicit) != 1)}" + (f" ({listing})" if explicit else "")
            raise InputError(f"{kernel.name} takes {count}, and was given {len(values)}")
        size = max([kernel.descriptor.kernarg_bytes, *(argument.offset + argument.size for argument in declared)])
        if size > MAX_KERNARG_BYTES:
            raise InputError(f"{kernel.name} has {size:,} bytes of arguments, and the limit is {MAX_KERNARG_BYTES:,}")
        self.segment = np.zeros((size // _SEGMENT_GRANULE + 1) * _SEGMENT_GRANULE, np.uint8)
        for index, (argument, value) in enumerate(zip(explicit, values, strict=True)):
            name = f"argument {index}" + (f" ({argument.name})" if argument.name else "")
            self._put(argument, self._encode(name, argument, self._typed(name, argument, value)))

    def _put(self, argument: Argument, data: bytes) -> None:
        self.segment[argument.offset : argument.offset + argument.size] = np.frombuffer(data, np.uint8)

    def _typed(self, name: str, argument: Argument, value: Value) -> Value:
        """Where the metadata names a type, a Python number takes it. What is typed already keeps its bits."""
        declared = argument.type_name or ""
        place = f"{name} of {self._kernel.name} is declared {declared}"
        if isinstance(value, np.ndarray | np.generic):
            # Integers may well be a float's bits, but floats of another width are a slip, as with NumPy's float64.
            width = _FLOAT_TYPES.get(declared.rstrip("*0123456789"))
            if isinstance(value, np.ndarray):
                misfit = width is not None and value.dtype.kind == "f" and value.itemsize != width
            else:
                misfit = declared in (_INTEGER_TYPES if value.dtype.kind == "f" else _FLOAT_TYPES)
            if misfit:
                warnings.warn(f"{place}, and gets the bits of {value.dtype.name}, unconverted", stacklevel=1)
        elif isinstance(value, int) and declared in _FLOAT_TYPES and abs(value) < 1 << 1023:
            return float(value)
        elif isinstance(value, float) and declared in _INTEGER_TYPES:
            if not value.is_integer():
                raise InputError(f"{place}, and was given {value!r}")
            return int(value)
        return value

    def _encode(self, name: str, argument: Argument, value: Value) -> bytes:
        if argument.kind == "dynamic_shared_pointer":
            if not isinstance(value, int | np.integer) or value < 0:
                raise InputError(f"{name} of {self._kernel.name} is a local pointer: give it a size in bytes")
            start = self.lds_bytes + -self.lds_bytes % (argument.pointee_align or 16)
            self.lds_bytes, value = start + int(value), start
        elif _is_buffer(value):
            if argument.size != _POINTER_BYTES:
                raise InputError(
                    f"{name} of {self._kernel.name} is a {argument.size}-byte value, and was given an array"
                )
            value = self._space.map(name, self._native(name, np.asarray(value)))
        elif (
            argument.kind == "global_buffer" and value is not None and not (isinstance(value, np.uint64) and value == 0)
        ):
            raise InputError(f"{name} of {self._kernel.name} is a buffer, and was given the value {value!r:.40}")
        data = _scalar_bytes(name, value, argument.size)
        if len(data) != argument.size:
            raise InputError(f"{name} of {self._kernel.name} has {argument.size} bytes, and was given {len(data)}")
        return data

    def _native(self, name: str, array: NDArray[Any]) -> NDArray[Any]:
        """The array itself, or a copy in the card's layout: row-major, little-endian and aligned."""
        if array.dtype.hasobject:
            raise InputError(f"{name} is an array of Python objects")
        little = array.dtype.newbyteorder("<")
        if array.flags.c_contiguous and array.flags.aligned and array.dtype == little:
            return array
        if id(array) not in self._copies:
            self._copies[id(array)] = array, np.array(array, little, order="C")
            self._copies[id(array)][1].flags.writeable = array.flags.writeable
        return self._copies[id(array)][1]

    def copy_back(self) -> None:
        for array, copy in self._copies.values():
            if array.flags.writeable:
                array[...] = copy

    def fill_hidden(self, grid: Triple, block: Triple) -> None:
        """The runtime's services (printf, the heap, host calls, queues) are null pointers."""
        values = {
            "hidden_grid_dims": dimensions(grid, block),
            "hidden_dynamic_lds_size": self.lds_bytes - self._kernel.descriptor.lds_bytes,
            "hidden_shared_base": LDS_APERTURE,
            "hidden_private_base": SCRATCH_APERTURE,
        }
        for axis, groups, size in zip("xyz", grid, block, strict=True):
            values |= {f"hidden_block_count_{axis}": groups, f"hidden_group_size_{axis}": size}
        for argument in self._kernel.arguments or ():
            if argument.kind in values:
                self._put(argument, (values[argument.kind] % 256**argument.size).to_bytes(argument.size, "little"))


def dimensions(grid: Triple, block: Triple) -> int:
    return max([1, *(axis + 1 for axis in range(3) if grid[axis] * block[axis] > 1)])


def _is_buffer(value: Value) -> bool:
    return isinstance(value, np.ndarray)


def _describe(argument: Argument) -> str:
    kinds = {"global_buffer": "a buffer", "dynamic_shared_pointer": "a local size"}
    kind = kinds.get(argument.kind, f"a {argument.size}-byte value")
    return f"{argument.name}: {kind}" if argument.name else kind


def _inferred(values: Sequence[Value]) -> list[Argument]:
    """Without metadata, each argument goes at its natural alignment, and a Python number has 32 bits."""
    arguments, offset = [], 0
    for value in values:
        if _is_buffer(value) or value is None:
            size = _POINTER_BYTES
        else:
            size = value.nbytes if isinstance(value, np.generic) else len(value) if isinstance(value, bytes) else 4
        offset += -offset % min(size & -size or 1, 16)
        arguments.append(Argument(offset, size, "by_value"))
        offset += size
    return arguments


def _scalar_bytes(name: str, value: Value, size: int) -> bytes:
    try:
        match value:
            case np.generic():
                return np.asarray(value, value.dtype.newbyteorder("<")).tobytes()
            case bytes():
                return value
            case None:
                return bytes(size)
            case int():
                return value.to_bytes(size, "little", signed=value < 0)
            case float() if size in _FLOAT_CODES:
                return struct.pack(_FLOAT_CODES[size], value)
    except OverflowError:
        raise InputError(f"{name} has {size} bytes, too few for {value!r:.40}") from None
    raise InputError(f"{name} has {size} bytes and cannot be a {type(value).__name__}")
