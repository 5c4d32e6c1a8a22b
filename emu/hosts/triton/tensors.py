"""CPU tensors as device memory. A storage has the same address on the card as on the host, so `data_ptr()` holds."""

import gc
from collections.abc import Iterable
from typing import Any, NamedTuple

from emu.engine.memory import AddressSpace, Allocation, host_bytes


class Extent(NamedTuple):
    start: int
    stop: int
    name: str


def extent_of(tensor: Any, name: str) -> Extent:
    """Of its whole storage, which a view may reach all of. In dwords, as LLVM widens a 16-bit atomic to one."""
    while not hasattr(tensor, "untyped_storage") and hasattr(tensor, "base"):  # as `triton.reinterpret` wraps one
        tensor = tensor.base
    if not hasattr(tensor, "untyped_storage"):
        raise TypeError(f"{name} is a {type(tensor).__name__}, and rdnasim takes PyTorch's tensors")
    if not tensor.is_cpu:
        raise ValueError(f"{name} is on the device {tensor.device}, and rdnasim takes CPU tensors")
    storage = tensor.untyped_storage()
    start, stop = storage.data_ptr(), storage.data_ptr() + storage.nbytes()
    return Extent(start - start % 4, stop + -stop % 4, f"the storage of {name}")


def live_extents() -> list[Extent]:
    """For a kernel that makes pointers of numbers, which may lead to any tensor."""
    import torch

    tensors = [each for each in gc.get_objects() if type(each) in (torch.Tensor, torch.nn.Parameter)]
    return [extent_of(each, "a tensor") for each in tensors if each.is_cpu and torch._C._has_storage(each)]


class Mappings:
    """What one launch may reach. It stays mapped until the next, which often wants the same."""

    def __init__(self, space: AddressSpace) -> None:
        self._space = space
        self._mapped: dict[Extent, Allocation] = {}

    def change_to(self, extents: Iterable[Extent]) -> None:
        wanted: list[Extent] = []
        for extent in sorted((each for each in extents if each.stop > each.start), key=lambda each: each.start):
            if wanted and extent.start < wanted[-1].stop:  # storages that NumPy views gave may overlap
                wanted[-1] = wanted[-1]._replace(stop=max(wanted[-1].stop, extent.stop))
            else:
                wanted.append(extent)
        for extent in self._mapped.keys() - wanted:
            self._space.unmap(self._mapped.pop(extent), "was given to an earlier launch alone")
        for extent in (each for each in wanted if each not in self._mapped):
            memory = host_bytes(extent.start, extent.stop - extent.start, writable=True, owner=None)
            self._mapped[extent] = self._space.map(memory, extent.name, extent.start, shares_pages=True)
