"""The code objects that come with traces."""

from typing import NamedTuple

from _rdnasim.errors import located
from isa.kernel import Kernel
from isa.loader import load

_MACHINE_AT = slice(18, 20)  # in the ELF header


class Entry(NamedTuple):
    name: str
    arch: str
    abi: str


def traced_kernel(code_object: bytes, arch: str, name: str, wave_size: int, place: str) -> Kernel:
    """The kernel of that name, or the only one: tinygrad's bare objects and Vulkan's shaders do not know theirs."""
    with located(place):
        loaded = load(code_object, arch=arch, wave_size=wave_size)
        return loaded.kernel(name if len(loaded.kernel_names) > 1 else None)


def entries_of(code_object: bytes, fallback_arch: str, place: str) -> dict[int, Entry]:
    """The kernels by the address of their first instruction. `fallback_arch` serves if the object names no target."""
    with located(place):
        loaded = load(code_object, arch=None if any(code_object[_MACHINE_AT]) else fallback_arch)
        abi = "pal" if loaded.modules[0].is_pal else "hsa"
        return {address: Entry(name, loaded.target.name, abi) for name, address in loaded.entry_addresses.items()}
