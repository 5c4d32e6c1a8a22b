"""The code objects that come with traces."""

from dataclasses import replace
from typing import NamedTuple

from _rdnasim.errors import located
from isa.kernel import Kernel
from isa.loader import load
from sqtt.stored import StoredCapture

_MACHINE_AT = slice(18, 20)  # in the ELF header


class Entry(NamedTuple):
    name: str
    arch: str
    abi: str


def traced_kernel(stored: StoredCapture) -> Kernel:
    """The kernel of that name, or the only one: tinygrad's bare objects and Vulkan's shaders do not know theirs.

    A shader's file says little that can be relied on. Mesa calls every gfx11 chip gfx1100, and leaves out the
    registers, so the target is the capture's, and the WGP mode and VGPR count are those that the stream shows.
    """
    with located(stored.label):
        arch = None if stored.abi == "pal" else stored.arch
        loaded = load(stored.code_object, arch=arch, wave_size=stored.wave_size)
        kernel = loaded.kernel(stored.kernel_name if len(loaded.kernel_names) > 1 else None)
    if not kernel.is_shader:
        return kernel
    rsrc1 = (stored.launch and stored.launch.rsrc1) or kernel.descriptor.rsrc1
    return replace(kernel, target=stored.target, descriptor=replace(kernel.descriptor, rsrc1=rsrc1))


def entries_of(code_object: bytes, fallback_arch: str, place: str) -> dict[int, Entry]:
    """The kernels by the address of their first instruction. `fallback_arch` serves if the object names no target."""
    with located(place):
        loaded = load(code_object, arch=None if any(code_object[_MACHINE_AT]) else fallback_arch)
        abi = "pal" if loaded.modules[0].is_pal else "hsa"
        return {address: Entry(name, loaded.target.name, abi) for name, address in loaded.entry_addresses.items()}
