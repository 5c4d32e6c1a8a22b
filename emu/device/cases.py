"""A launch that stands alone, with names for its buffers: from a kernel and its arguments, or from a saved file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import isa
from _rdnasim.errors import InputError
from emu.device import hsa
from emu.device.arguments import Value, explicit_arguments
from emu.device.arrays import in_card_layout
from emu.device.modules import IMAGE
from emu.device.options import LaunchOptions
from emu.device.state import DeviceState
from emu.engine.launch import Launch
from emu.engine.memory import AddressSpace
from isa import Kernel

_BYTE = np.dtype(np.uint8)


class Buffer(NamedTuple):
    name: str  # for people
    path: tuple[int, ...]  # the argument that points to it, and then the member of each struct; empty if none does
    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    texels: NDArray[np.intp] | None = None  # of an image: where each lies, counted in texels
    is_typed: bool = True  # or its type is not known, and it is given as bytes

    def contents(self, space: AddressSpace) -> NDArray[Any]:
        """A view, but for an image a copy."""
        size = self.dtype.itemsize * int(np.prod(self.shape))
        if self.texels is None:
            return np.ndarray(self.shape, self.dtype, space.view(self.address, size))
        texel_bytes = size // len(self.texels)
        memory = space.view(self.address, (self.texels.max() + 1) * texel_bytes).view(f"V{texel_bytes}")
        return np.ndarray(self.shape, self.dtype, memory[self.texels])


class Case(NamedTuple):
    device: DeviceState
    launch: Launch
    buffers: list[Buffer]
    argument_count: int


@contextmanager
def case_of(device: DeviceState, kernel: Kernel, values: Sequence[Value], options: LaunchOptions) -> Iterator[Case]:
    """An array that is not in the card's layout is left alone: the launch gets a copy."""
    arrays: dict[tuple[int, ...], NDArray[Any]] = {}
    copies: dict[int, NDArray[Any]] = {}

    def prepared(value: Value, path: tuple[int, ...]) -> Value:
        if isinstance(value, tuple):
            return type(value)(prepared(member, (*path, index)) for index, member in enumerate(value))
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            is_own = device.arrays.address(value) is not None
            value = arrays[path] = value if is_own else copies.setdefault(id(value), in_card_layout(value))
        return value

    with device.launching(kernel, [prepared(value, (index,)) for index, value in enumerate(values)], options) as launch:
        lent = {id(each.data): each.address for each in launch.space}
        buffers = [
            Buffer(argument_name(path), path, device.arrays.address(array) or lent[id(array)], array.dtype, array.shape)
            for path, array in arrays.items()
        ]
        yield Case(device, launch, buffers, len(values))


def saved_case(device: DeviceState, launch: Launch) -> Case:
    """A saved launch knows no types. Each buffer is bytes, from an argument's pointer to the end of its allocation."""
    values, buffers, reached = _argument_bytes(launch), [], set()
    for index, value in enumerate(values):
        if len(value) == 8 and (found := launch.space.find(address := int.from_bytes(value, "little"))):
            size = found.address + found.size - address
            buffers.append(Buffer(argument_name((index,)), (index,), address, _BYTE, (size,), is_typed=False))
            reached.add(address)
    for each in launch.space:
        if each.address not in reached and each.name != IMAGE and each.data.flags.writeable:
            name = f"{each.name} at {each.address:#x}"
            buffers.append(Buffer(name, (), each.address, _BYTE, (each.size,), is_typed=False))
    return Case(device, launch, buffers, len(values))


@contextmanager
def with_other_kernel(saved: Case, kernel: Kernel, options: LaunchOptions) -> Iterator[Case]:
    """The saved launch's arguments, memory and globals, given to another version of its kernel."""
    dispatch, space = saved.launch.dispatch, saved.launch.space
    if dispatch.kernel.arguments is None:
        raise InputError("this launch has no list of arguments to give another kernel; save a launch of that one too")
    with saved.device.launching(kernel, _argument_bytes(saved.launch), options) as launch:
        old, new = (isa.load(each.file, arch=each.target.name).modules[0] for each in (dispatch.kernel, kernel))
        for name in old.variables.keys() & new.variables.keys():
            source, target = old.variables[name], new.variables[name]
            is_relocated = any(0 <= pointer - target.address < target.size for pointer in kernel.pointers)
            if source.size == target.size and not is_relocated:
                contents = space.view(dispatch.load_base + source.address, source.size)
                space.view(launch.dispatch.load_base + target.address, target.size)[:] = contents
        yield saved._replace(launch=launch)


def _argument_bytes(launch: Launch) -> list[bytes]:
    segment, (arguments, _) = hsa.argument_bytes(launch), explicit_arguments(launch.dispatch.kernel)
    return [segment[each.offset : each.offset + each.size] for each in arguments]


def argument_name(path: tuple[int, ...]) -> str:
    return f"argument {'.'.join(map(str, path))}"
