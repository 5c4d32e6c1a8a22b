"""Kernels for code that a graphics driver has put in memory, with neither a code object nor a length."""

from functools import lru_cache

from _rdnasim.cache import digest
from _rdnasim.errors import InputError
from emu.engine.memory import AddressSpace
from isa.kernel import MAX_CODE_BYTES, Descriptor, Kernel
from isa.objects.bare import wrap_kernel
from isa.objects.module import Module
from isa.options import Options
from isa.targets import Target

DRIVERS_OWN = "radv_internal"  # what a shader is called that the program has not named

_END = bytes.fromhex("00009fbf") * 3  # compilers pad a shader with s_code_end; one alone could be a literal
_FIRST_LOOK = 1 << 12
_LDS_UNIT = 512


class Shaders:
    """A kernel's name is its label and a digest of its code, which tells a shader's specializations apart."""

    def __init__(self, space: AddressSpace, target: Target) -> None:
        self._space, self._target = space, target
        self._labels: dict[bytes, str] = {}  # by code

    def label(self, address: int, label: str) -> None:
        self._labels[self._code_at(address)] = label

    def at(self, address: int, rsrc1: int, rsrc2: int, rsrc3: int, wave_size: int) -> Kernel:
        code = self._code_at(address)
        descriptor = Descriptor(_LDS_UNIT * (rsrc2 >> 15 & 511), 0, 0, 0, rsrc3, rsrc1, rsrc2, (wave_size == 32) << 10)
        return _kernel(code, self._target, self._labels.get(code, DRIVERS_OWN), descriptor)

    def _code_at(self, address: int) -> bytes:
        memory = self._space.find(address)
        if memory is None:
            raise InputError(f"there is no shader at address {address:#x}, {self._space.explain(address, 4)}")
        room, size = min(memory.size - (address - memory.address) % (1 << 48), MAX_CODE_BYTES), _FIRST_LOOK
        while True:
            code, end, _ = self._space.view(address, min(size, room)).tobytes().partition(_END)
            if end and code and not len(code) % 4:
                return code
            if size >= room:
                raise InputError(f"the shader at address {address:#x} is empty, or does not end in s_code_end")
            size *= 8


@lru_cache(maxsize=4096)
def _kernel(code: bytes, target: Target, label: str, descriptor: Descriptor) -> Kernel:
    name = f"{label}_{digest(code)[:6]}"
    return Module(wrap_kernel(code, target, name, descriptor), Options()).kernel(name)
