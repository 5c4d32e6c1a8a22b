"""Names for what is in global memory."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from emu.codegen.state import ADDRESS_MASK
from emu.device.cases import Buffer
from emu.engine.launch import Launch
from emu.tools.check.places import address_text
from emu.tools.debug.numbers import C_TYPES, TYPES, dtype_of, type_of
from emu.tools.debug.places import Place
from emu.tools.debug.timeline import WaveId
from emu.tools.debug.triggers import Space
from isa import InputError


class Buffers:
    """Each buffer argument is `argN`, and also has the name that the kernel gives it. Other buffers are `bufN`."""

    def __init__(self, launch: Launch, buffers: Sequence[Buffer]) -> None:
        self._launch, declared = launch, launch.dispatch.kernel.arguments or ()
        self.by_name: dict[str, Buffer] = {}
        for buffer in buffers:
            if buffer.path:
                argument = declared[buffer.path[0]] if len(buffer.path) == 1 and declared else None
                buffer = _typed(buffer, argument.type_name if argument else None)
                for name in filter(None, (argument and argument.name, f"arg{'_'.join(map(str, buffer.path))}")):
                    self.by_name[str(name)] = buffer
        others = (buffer for buffer in buffers if not buffer.path)
        self.by_name |= {f"buf{number}": _typed(buffer, None) for number, buffer in enumerate(others)}

    def elements(self, name: str, indices: Sequence[int], count: int | None, wave: WaveId) -> Place:
        """One index counts through the whole buffer. Without a `count`, it is one element."""
        buffer = self.by_name[name]
        shape = (prod(buffer.shape),) if len(indices) == 1 else buffer.shape
        if len(indices) != len(shape) or not all(0 <= index < size for index, size in zip(indices, shape, strict=True)):
            raise InputError(f"{name} has the shape {buffer.shape}, and so no element {list(indices)}")
        first, size = int(np.ravel_multi_index(tuple(indices), shape)), buffer.dtype.itemsize
        text = ", ".join(map(str, indices)) + (f":{indices[-1] + count}" if count is not None else "")
        start, total = buffer.address + first * size, size * (1 if count is None else count)
        return Place(Space.GLOBAL, start, total, type_of(buffer.dtype), wave, None, f"{name}[{text}]")

    def named(self, place: Place) -> Place:
        """As an element of a buffer, if it is one."""
        for name, buffer in self.by_name.items():
            index, rest = divmod(place.start - buffer.address & ADDRESS_MASK, buffer.dtype.itemsize)
            if index < prod(buffer.shape) and not rest:
                type_, indices = type_of(buffer.dtype), ", ".join(map(str, np.unravel_index(index, buffer.shape or 1)))
                type_ = type_ if TYPES[type_] == place.size and type_.startswith("f") else place.type
                return replace(place, type=type_, name=f"{name}[{indices}]")
        return replace(place, name=f"mem[{place.start:#x}]")

    def describe(self, address: int) -> str:
        return address_text(self._launch, address)


def _typed(buffer: Buffer, type_name: str | None) -> Buffer:
    """A saved launch's buffers are mere bytes: they take the kernel's type, or else are dwords.

    So is an image, whose texels do not lie in order.
    """
    if buffer.texels is not None:
        texel_bytes = buffer.dtype.itemsize * prod(buffer.shape) // len(buffer.texels)
        return buffer._replace(
            dtype=np.dtype("u4"), shape=((int(buffer.texels.max()) + 1) * texel_bytes // 4,), texels=None
        )
    if buffer.is_typed:
        return buffer
    dtype = dtype_of(C_TYPES.get((type_name or "").rstrip("*0123456789"), "u32"))
    return buffer._replace(dtype=dtype, shape=(buffer.shape[0] // dtype.itemsize,))
