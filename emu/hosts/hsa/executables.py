"""Code objects, loaded, and their symbols."""

import mmap
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from _rdnasim.errors import InputError, some_of
from emu.device.state import DeviceState
from emu.engine.memory import Allocation
from emu.hosts.bridge.process import Process
from emu.hosts.hsa.api import GPU, U32, Handles, HsaError, Status, iterate, lookup, u32, u64
from emu.hosts.program.card import ProgramCard
from isa import Kernel
from isa.objects.bundles import bundles_of_host, processors_of
from isa.objects.elf import Elf
from isa.objects.module import Module
from isa.options import Options

_VARIABLE, _KERNEL = 0, 1
_MAX_FILE_BYTES = 4 << 30


def warn_of_missing_code(process: Process, card: ProgramCard) -> None:
    """libamdhip64 would only fail each launch, and many programs never look at a launch's status."""
    path, arch = Path(f"/proc/{process.pid}/exe"), card.device.gpu.arch
    with suppress(InputError, OSError), path.open("rb") as file:
        bundles = bundles_of_host(Elf(memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))))
        built_for = processors_of(bundles) if bundles else []
        if built_for and not {arch, f"{arch[:5]}-generic"} & set(built_for):
            card.say(
                f"{path.readlink().name} has no code for the card's {arch}, only for {some_of(built_for)}; "
                f"choose a card with --gpu, or build with --offload-arch={arch}"
            )


@dataclass
class LoadedKernel:
    module: Module
    name: str
    base: int

    @cached_property
    def kernel(self) -> Kernel:
        """Made at its first launch, since a library may have thousands."""
        return self.module.kernel(self.name)


@dataclass
class _Executable:
    images: list[Allocation] = field(default_factory=list)
    symbols: dict[str, int] = field(default_factory=dict)  # their handles
    descriptors: list[int] = field(default_factory=list)


class Executables:
    def __init__(self, process: Process, device: DeviceState) -> None:
        self._process, self._device = process, device
        self.kernels: dict[int, LoadedKernel] = {}  # by the address of their descriptors
        self._readers = Handles[bytes](Status.INVALID_CODE_OBJECT_READER)
        self._executables = Handles[_Executable](Status.INVALID_EXECUTABLE)
        self._symbols = Handles[dict[int, bytes]](Status.INVALID_EXECUTABLE_SYMBOL)

    def hsa_code_object_reader_create_from_memory(self, address: int, size: int, out: int) -> None:
        if not 0 < size <= _MAX_FILE_BYTES:
            raise HsaError(Status.INVALID_ARGUMENT)
        self._process.write(out, u64(self._readers.add(self._process.read(address, size))))

    def hsa_code_object_reader_destroy(self, reader: int) -> None:
        self._readers.take(reader)

    def hsa_executable_create_alt(self, profile: U32, rounding: U32, options: int, out: int) -> None:
        self._process.write(out, u64(self._executables.add(_Executable())))

    def hsa_executable_load_agent_code_object(
        self, handle: int, agent: int, reader: int, options: int, out: int
    ) -> None:
        executable = self._executables[handle]
        try:
            module = Module(self._readers[reader], Options(self._device.gpu.arch))
            image = self._device.images.place(module.file, module.image, module.pointers)
        except InputError as error:
            raise HsaError(Status.INVALID_CODE_OBJECT, str(error)) from error
        executable.images.append(image)
        for name, variable in module.variables.items():
            attributes = {9: u32(variable.size), 21: u64(image.address + variable.address)}
            executable.symbols[name] = self._symbol(name, _VARIABLE, attributes)
        for name, entry in module.entries.items():
            if entry.descriptor_address is not None:
                descriptor, address = entry.descriptor, image.address + entry.descriptor_address
                attributes = {
                    11: u32(descriptor.kernarg_bytes),
                    12: u32(16),  # their alignment
                    13: u32(descriptor.lds_bytes),
                    14: u32(descriptor.scratch_bytes),
                    15: bytes([descriptor.properties >> 11 & 1]),  # its stack is dynamic
                    22: u64(address),
                }
                executable.symbols[f"{name}.kd"] = self._symbol(f"{name}.kd", _KERNEL, attributes)
                executable.descriptors.append(address)
                self.kernels[address] = LoadedKernel(module, name, image.address)
        if out:
            self._process.write(out, u64(image.address))

    def hsa_executable_freeze(self, handle: int) -> None:
        """Each code object is linked as it is loaded."""
        self._executables[handle]

    def hsa_executable_destroy(self, handle: int) -> None:
        executable = self._executables.take(handle)
        for symbol in executable.symbols.values():
            del self._symbols[symbol]
        for descriptor in executable.descriptors:
            del self.kernels[descriptor]
        for image in executable.images:
            self._device.memory.unmap(image, "was unloaded")

    def hsa_executable_get_symbol_by_name(self, handle: int, name: int, agent: int, out: int) -> None:
        symbol = self._executables[handle].symbols.get(self._process.string(name))
        if symbol is None:
            raise HsaError(Status.INVALID_SYMBOL_NAME)
        self._process.write(out, u64(symbol))

    def hsa_executable_iterate_symbols(self, handle: int, callback: int, data: int) -> None:
        iterate(self._process, callback, [(handle, each, data) for each in self._executables[handle].symbols.values()])

    def hsa_executable_symbol_get_info(self, symbol: int, attribute: U32, out: int) -> None:
        self._process.write(out, lookup(self._symbols[symbol], attribute))

    def _symbol(self, name: str, kind: int, attributes: dict[int, bytes]) -> int:
        text = name.encode()
        return self._symbols.add({0: u32(kind), 1: u32(len(text)), 2: text, 10: b"\0", 20: u64(GPU)} | attributes)
