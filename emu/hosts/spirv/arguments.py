"""A shader's arguments: arrays go to its descriptors in order, and the rest to its push constants."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError, located, some_of
from emu.device.arguments import Value
from emu.hosts.spirv.images import image_of, smallest_image
from emu.hosts.spirv.interface import Descriptor, DescriptorType, Interface, Scalar
from emu.hosts.spirv.request import Block, Resource, Slot

_MAX_PUSH_BYTES, _MAX_RANGE = 256, (1 << 32) - 4  # RADV's limits

Path = tuple[int, ...]  # an argument's index, and then a member's in each struct


class Content(NamedTuple):
    path: Path
    value: NDArray[Any] | Block


class Arguments:
    """Without values, each descriptor gets the least that lets the shader be compiled."""

    def __init__(self, interface: Interface, values: Sequence[Value] | None) -> None:
        self.resources: list[Resource] = []
        self.contents: list[Content] = []  # of each resource
        left: deque[tuple[Path, Value]] = deque(((index,), value) for index, value in enumerate(values or ()))
        self.slots = [
            Slot(
                each.group, each.number, each.type, [self._bind(each, left, values is None) for _ in range(each.length)]
            )
            for each in interface.descriptors
        ]
        with located("the push constants"):
            self.push = self._block(interface.push_constants, None if values is None else list(left))
        if len(self.push.data) > _MAX_PUSH_BYTES:
            raise InputError(f"it has {len(self.push.data):,} bytes of push constants; the limit is {_MAX_PUSH_BYTES}")

    def _bind(self, descriptor: Descriptor, left: deque[tuple[Path, Value]], is_made_up: bool) -> int | None:
        if descriptor.type == DescriptorType.SAMPLER:
            return None
        takes = np.ndarray | tuple if descriptor.scalars else np.ndarray
        kind = descriptor.type.name.lower().replace("_", " ")
        place = f"the {kind} {descriptor.name} (set {descriptor.group}, binding {descriptor.number})"
        path: Path = ()
        if is_made_up:
            value: Value = smallest_image(descriptor.image) if descriptor.image else np.zeros(1, np.uint32)
        elif (index := next((n for n, (_, each) in enumerate(left) if isinstance(each, takes)), None)) is None:
            raise InputError(f"no argument is left for {place}; give an array for each binding, in order")
        else:
            path, value = left[index]
            del left[index]
        with located(f"argument {path[0]}, for {place}" if path else place):
            if not isinstance(value, np.ndarray):
                block = self._block(descriptor.scalars, [(path, value)])
                return self._add(Resource(len(block.data) + -len(block.data) % 16), path, block)
            if not descriptor.image and value.nbytes > _MAX_RANGE:
                raise InputError(f"a descriptor reaches {_MAX_RANGE:,} bytes, and this has {value.nbytes:,}")
            return self._add(image_of(value, descriptor.image) if descriptor.image else _buffer(value), path, value)

    def _add(self, resource: Resource, path: Path, value: NDArray[Any] | Block) -> int:
        if not resource.size:
            raise InputError("it is empty, and Vulkan has no empty resources")
        self.resources.append(resource)
        self.contents.append(Content(path, value))
        return len(self.resources) - 1

    def _block(self, scalars: Sequence[Scalar], values: list[tuple[Path, Value]] | None) -> Block:
        """Each number goes where the shader has its next one, so no padding is given."""
        size = max((each.offset + _size(each) for each in scalars), default=0)
        data, pointers, wanted = bytearray(size + -size % 4), {}, deque(scalars)
        for path, value in _flattened(values or ()):
            if not wanted:
                raise InputError(f"argument {path[0]} is more than the shader takes")
            if wanted[0].dtype is None and isinstance(value, np.ndarray):
                pointers[wanted.popleft().offset] = self._add(_buffer(value), path, value)
                continue
            given = _bytes(value, wanted[0], path)
            while given:
                if not wanted or len(given) < _size(wanted[0]):
                    raise InputError(f"argument {path[0]} does not end where one of the shader's members does")
                scalar = wanted.popleft()
                data[scalar.offset : scalar.offset + _size(scalar)], given = (
                    given[: _size(scalar)],
                    given[_size(scalar) :],
                )
        if wanted and values is not None:
            raise InputError(f"there is no argument for {some_of([_described(each) for each in wanted])}")
        return Block(bytes(data), pointers)


def _buffer(array: NDArray[Any]) -> Resource:
    """Its range is in whole dwords."""
    return Resource(array.nbytes + -array.nbytes % 4)


def _flattened(values: Sequence[tuple[Path, Value]]) -> Iterator[tuple[Path, Value]]:
    for path, value in values:
        if isinstance(value, tuple):
            yield from _flattened([((*path, index), member) for index, member in enumerate(value)])
        else:
            yield path, value


def _size(scalar: Scalar) -> int:
    return scalar.dtype.itemsize if scalar.dtype else 8


def _described(scalar: Scalar) -> str:
    return f"{scalar.name} ({f'{scalar.dtype.kind}{8 * _size(scalar)}' if scalar.dtype else 'an array, by address'})"


def _bytes(value: Value, first: Scalar, path: Path) -> memoryview:
    """A vector or an array fills as many scalars as it has bytes for."""
    if isinstance(value, bytes) and first.dtype:
        return memoryview(value)
    if value is None and not first.dtype:
        return memoryview(bytes(8))
    if isinstance(value, np.ndarray | np.generic) and first.dtype:
        if (value.dtype.kind == "f", value.dtype.itemsize) == (first.dtype.kind == "f", first.dtype.itemsize):
            return memoryview(value.tobytes())
        if isinstance(value, np.ndarray) and first.dtype == np.uint64:
            raise InputError(f"argument {path[0]} is an array; declare {first.name} as a buffer_reference to take it")
    raise InputError(f"argument {path[0]} is not of the type of {_described(first)}")
