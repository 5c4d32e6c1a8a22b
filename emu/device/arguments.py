"""A kernel's arguments, laid out in its argument segment."""

import struct
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from isa.kernel import Argument, Kernel
from isa.objects.elf import align
from isa.objects.metadata import MAX_KERNARG_BYTES
from isa.per_kernel import once_per_kernel

Value: TypeAlias = NDArray[Any] | np.generic | int | float | bytes | tuple["Value", ...] | None

Addresser = Callable[[str, NDArray[Any]], int]  # makes a pointer of an array, which a fault is to call by that name

_POINTER_BYTES = 8
_LOWEST_ADDRESS = 1 << 32
_FLOAT_CODES = {2: "<e", 4: "<f", 8: "<d"}
_FLOAT_TYPES = {"half": 2, "float": 4, "double": 8}
_INTEGER_TYPES = ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong")


class Indirect(tuple["Value", ...]):
    """A struct that is passed by its address."""


@once_per_kernel
def hidden_arguments(kernel: Kernel) -> dict[str, Argument]:
    return {each.kind: each for each in kernel.arguments or () if each.kind.startswith("hidden_")}


@once_per_kernel
def explicit_arguments(kernel: Kernel) -> tuple[list[Argument], int]:
    """Also the size of all, with the hidden ones."""
    arguments = kernel.arguments or ()
    size = max([kernel.descriptor.kernarg_bytes, *(argument.offset + argument.size for argument in arguments)])
    return [argument for argument in arguments if not argument.kind.startswith("hidden_")], size


class Arguments:
    """`segment` is what the kernel reads, and `lds_bytes` its LDS with that of the `local` pointers."""

    def __init__(self, kernel: Kernel, values: Sequence[Value], address: Addresser, lds_bytes: int) -> None:
        self._kernel, self._address, self.lds_bytes = kernel, address, lds_bytes
        explicit, size = explicit_arguments(kernel)
        if kernel.arguments is None:
            explicit, end, _ = _laid_out(values)
            size = max(size, end)
        if len(values) != len(explicit):
            listing = ", ".join(_describe(argument) for argument in explicit)
            count = f"{len(explicit)} argument{'s' * (len(explicit) != 1)}" + (f" ({listing})" if explicit else "")
            raise InputError(f"{kernel.demangled} takes {count}, and was given {len(values)}")
        if size > MAX_KERNARG_BYTES:
            raise InputError(
                f"{kernel.demangled} has {size:,} bytes of arguments, and the limit is {MAX_KERNARG_BYTES:,}"
            )
        self.segment = bytearray(size)
        for index, (argument, value) in enumerate(zip(explicit, values, strict=True)):
            name = f"argument {index}" + (f" ({argument.name})" if argument.name else "")
            value = self._typed(name, argument, value) if argument.type_name else value
            _put(self.segment, argument, self._encode(name, argument, value))

    def fill_hidden(self, values: Mapping[str, int]) -> None:
        for kind, argument in hidden_arguments(self._kernel).items():
            if value := values.get(kind):
                _put(self.segment, argument, (value % 256**argument.size).to_bytes(argument.size, "little"))

    def _typed(self, name: str, argument: Argument, value: Value) -> Value:
        """Where the metadata names a type, a Python number takes it. What is typed already keeps its bits."""
        declared = argument.type_name or ""
        place = f"{name} of {self._kernel.demangled} is declared {declared}"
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
        while argument.kind == "global_buffer" and type(value) is tuple and len(value) == 1:
            [value] = value  # clang passes a struct of one pointer as that pointer
        if argument.kind == "dynamic_shared_pointer":
            if not isinstance(value, int | np.integer) or value < 0:
                raise InputError(f"{name} of {self._kernel.demangled} is a local pointer: give it a size in bytes")
            start = self.lds_bytes + -self.lds_bytes % (argument.pointee_align or 16)
            self.lds_bytes, value = start + int(value), start
        elif isinstance(value, np.ndarray | Indirect):
            if argument.size != _POINTER_BYTES:
                raise InputError(
                    f"{name} of {self._kernel.demangled} is a {argument.size}-byte value, and was given an array"
                )
            value = _pointer(name, value, self._address)
        elif argument.kind == "global_buffer" and not _is_pointer(value):
            raise InputError(f"{name} of {self._kernel.demangled} is a buffer, and was given the value {value!r:.40}")
        elif isinstance(value, tuple):
            packed = struct_bytes(name, value, self._address)
            # float4 aligns a struct more strictly than its members do, and OpenCL's vectors of three have a fourth.
            is_padded = argument.size in (align(len(packed), 16), len(packed) * 4 / 3)
            value = bytes(packed.ljust(argument.size * is_padded, b"\0"))
        data = _scalar_bytes(name, value, argument.size)
        if len(data) != argument.size:
            raise InputError(f"{name} of {self._kernel.demangled} has {argument.size} bytes, and was given {len(data)}")
        return data


def struct_bytes(name: str, members: tuple[Value, ...], address: Addresser) -> bytearray:
    places, end, alignment = _laid_out(members)
    data = bytearray(align(end, alignment))
    for index, (place, member) in enumerate(zip(places, members, strict=True)):
        own = f"member {index} of {name}"
        if isinstance(member, np.ndarray | Indirect):
            member = _pointer(own, member, address)
        _put(
            data,
            place,
            bytes(struct_bytes(own, member, address))
            if isinstance(member, tuple)
            else _scalar_bytes(own, member, place.size),
        )
    return data


def _pointer(name: str, value: NDArray[Any] | Indirect, address: Addresser) -> int:
    return address(
        name, value if isinstance(value, np.ndarray) else np.frombuffer(struct_bytes(name, value, address), np.uint8)
    )


def _put(segment: bytearray, argument: Argument, data: bytes) -> None:
    segment[argument.offset : argument.offset + argument.size] = data


def _is_pointer(value: Value) -> bool:
    """Null, or an address as a number or as eight bytes. A small number is a slip."""
    if isinstance(value, int | np.uint64 | np.int64):
        return int(value) >= _LOWEST_ADDRESS or (isinstance(value, np.uint64) and not value)
    return value is None or (isinstance(value, bytes) and len(value) == _POINTER_BYTES)


def _describe(argument: Argument) -> str:
    kinds = {"global_buffer": "a buffer", "dynamic_shared_pointer": "a local size"}
    kind = kinds.get(argument.kind, f"a {argument.size}-byte value")
    return f"{argument.name}: {kind}" if argument.name else kind


def _laid_out(values: Sequence[Value]) -> tuple[list[Argument], int, int]:
    """As a C struct, in which a Python number has 32 bits: each member's place, their end, and their alignment."""
    places, offset, strictest = [], 0, 1
    for value in values:
        if isinstance(value, np.ndarray | Indirect) or value is None:
            size = alignment = _POINTER_BYTES
        elif isinstance(value, tuple):
            _, end, alignment = _laid_out(value)
            size = align(end, alignment)
        else:
            size = value.nbytes if isinstance(value, np.generic) else len(value) if isinstance(value, bytes) else 4
            alignment = min(size & -size or 1, 16)
        places.append(Argument(align(offset, alignment), size, "by_value"))
        offset, strictest = places[-1].offset + size, max(strictest, alignment)
    return places, offset, strictest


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
