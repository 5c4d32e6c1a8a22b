"""Code objects in a device's memory, with their globals."""

import weakref

import numpy as np
from numpy.typing import NDArray

from emu.device.arrays import DeviceArrays
from emu.engine.memory import Allocation
from isa import CodeObject, Kernel

IMAGE = "the code object"  # as a fault names it

_LARGE_IMAGE = 64 << 10  # from here on, a fork is spared from copying it


class LoadedModule:
    """A code object on a device, which `Device.load` makes. Its kernels share its globals, from launch to launch."""

    def __init__(self, code: CodeObject, images: "Images", at: int | None = None) -> None:
        self.code, self._images = code, images
        self._kernels: dict[str | None, Kernel] = {}
        self.allocations = {
            id(each.file): images.place(each.file, each.image, each.pointers, at) for each in code.modules
        }

    def __repr__(self) -> str:
        return f"<module of {self.code!r}>"

    @property
    def base(self) -> int:
        """The address of the image; of the first, where a host binary has several."""
        return next(iter(self.allocations.values())).address

    def kernel(self, name: str | None = None) -> Kernel:
        """The only kernel, or the one of that name."""
        if name not in self._kernels:
            kernel = self.code.kernel(name)
            self._kernels[name] = kernel = self._kernels.setdefault(kernel.name, kernel)
            self._images.assign(kernel, self.allocations[id(kernel.file)].address)
        return self._kernels[name]

    def symbol(self, name: str) -> NDArray[np.uint8]:
        """The bytes of a global, which can be written. They are device memory, so they can be an argument too."""
        module, variable = self.code.variable(name)
        image: NDArray[np.uint8] = self.allocations[id(module.file)].data
        return image[variable.address : variable.address + variable.size]


class Images:
    """Where each kernel's code object lies."""

    def __init__(self, arrays: DeviceArrays) -> None:
        self._arrays = arrays
        self._by_kernel: dict[int, tuple[weakref.ref[Kernel], int]] = {}
        self._by_file: dict[bytes, int] = {}  # its latest loading

    def place(self, file: bytes, image: bytes, pointers: tuple[int, ...], at: int | None = None) -> Allocation:
        space, size, name = self._arrays.space, len(image) + -len(image) % 16, IMAGE
        allocation = (
            space.allocate(size, name, at) if size >= _LARGE_IMAGE else space.map(np.zeros(size, np.uint8), name, at)
        )
        allocation.data[: len(image)] = np.frombuffer(image, np.uint8)
        for address in pointers:
            allocation.data[address : address + 8].view("<u8")[...] += np.uint64(allocation.address)
        self._arrays.adopt(allocation)
        self._by_file[file] = allocation.address
        return allocation

    def assign(self, kernel: Kernel, base: int) -> None:
        self._by_kernel[id(kernel)] = weakref.ref(kernel), base

    def base_of(self, kernel: Kernel) -> int:
        """A kernel that no module of this device gave uses the latest loading of its file, which may be made now."""
        owner, base = self._by_kernel.get(id(kernel), (None, 0))
        if owner and owner() is kernel:
            return base
        return self._by_file.get(kernel.file) or self.place(kernel.file, kernel.image, kernel.pointers).address
