"""One ELF file of GPU code, loaded: where its functions are, and which of them are kernels."""

from bisect import bisect_right
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from _rdnasim.errors import InputError
from isa.decoder import decode
from isa.instruction import Instruction
from isa.kernel import Descriptor, Kernel, Variable, check_code_size
from isa.objects import elf
from isa.objects.bare import UNNAMED, bare_descriptor, made_up_descriptor
from isa.objects.elf import Elf, Symbol
from isa.objects.linker import Image
from isa.objects.metadata import Metadata
from isa.options import Options
from isa.sources import VGPR_COUNT
from isa.targets import target_for

MANAGED = ".managed"


class Entry(NamedTuple):
    address: int
    descriptor: Descriptor
    descriptor_address: int | None = None


class Function(NamedTuple):
    """A stretch of code: from a function's symbol, or a section's start, to the next."""

    name: str | None
    addresses: range
    wave_size: int


class Module:
    def __init__(self, file: bytes, options: Options) -> None:
        self.file = file
        self._elf = Elf(file)
        if self._elf.machine not in (0, elf.EM_AMDGPU):
            raise InputError(
                f"this ELF file is not for an AMD GPU (machine {self._elf.machine}), and embeds no linked HIP code"
            )
        self.is_pal = file[elf.OS_ABI_AT] == elf.OS_PAL
        self._metadata = Metadata(self._elf)
        self.target = target_for(self._elf.flags & 0xFF, self._metadata.processor, options.target)
        self._image = Image(self._elf)
        self._memory = bytes(self._image.memory)
        self._code = self._code_ranges()
        self.entries = self._described_kernels() or self._shaders() or self._undescribed_kernel(options)

    def kernel(self, name: str) -> Kernel:
        entry, descriptor, descriptor_address = self.entries[name]
        if not any(part.addresses.start == entry for part in self.functions):
            raise InputError(f"kernel {name} starts at {entry:#x}, where there is no instruction")
        others = {other.address for other in self.entries.values()} - {entry}
        code_ranges = tuple(part.addresses for part in self.functions if part.addresses.start not in others)
        check_code_size(sum(map(len, code_ranges)))
        signature = self._metadata.signature(f"{name}.kd")
        return Kernel(
            name=name,
            target=self.target,
            descriptor=descriptor,
            arguments=signature.arguments,
            required_block=signature.required_block,
            max_block_threads=signature.max_block_threads,
            image=self.image,
            pointers=self.pointers,
            entry_address=entry,
            file=self.file,
            code_ranges=code_ranges,
            is_shader=self.is_pal,
            descriptor_address=descriptor_address,
            printf_formats=self._metadata.printf_formats,
        )

    @cached_property
    def image(self) -> bytes:
        """As it lies in memory at address 0. All its kernels share it."""
        if not self._managed:
            return self._memory.ljust(self._image.size, b"\0")
        image = bytearray(self._memory.ljust(self._image.size, b"\0"))
        for place, value in self._managed.items():
            image[place : place + 8] = value.address.to_bytes(8, "little")
        return bytes(image)

    @cached_property
    def pointers(self) -> tuple[int, ...]:
        """Where `image` holds an address."""
        return tuple(self._image.pointers | dict.fromkeys(self._managed))

    @cached_property
    def variables(self) -> dict[str, Variable]:
        """By their symbols, as a runtime looks them up."""
        return {
            symbol.name: Variable(symbol.name, address, symbol.size)
            for address, symbol in self._symbols(elf.OBJECT)
            if not symbol.name.endswith(".kd") and address + symbol.size <= self._image.size
        }

    def storage(self, name: str) -> Variable:
        """Where the value of a variable lies."""
        return replace(self.variables.get(name + MANAGED) or self.variables[name], name=name)

    @cached_property
    def _managed(self) -> dict[int, Variable]:
        """clang makes `__managed__ x` a pointer `x`, which the runtime sets, and puts the value in `x.managed`."""
        pointers = (each for each in self.variables.values() if each.name + MANAGED in self.variables)
        return {pointer.address: self.storage(pointer.name) for pointer in pointers if pointer.size == 8}

    @property
    def bare_code(self) -> bytes | None:
        """The instructions, if they are all that the file has."""
        constants = (part for part in self._elf.sections if part.name == ".rodata")
        if len(self._code) != 1 or any(part.data for part in constants):
            return None
        return self._memory[self._code[0].start : self._code[0].stop]

    @cached_property
    def functions(self) -> tuple[Function, ...]:
        """All the code, in the order of its addresses."""
        symbols = self._symbols(elf.FUNCTION)
        names = {address: symbol.name for address, symbol in symbols}
        names |= {entry.address: name for name, entry in self.entries.items()}
        wave_sizes = {entry.address: entry.descriptor.wave_size for entry in self.entries.values()}
        usual = next(iter(wave_sizes.values()), 32)
        # Code behind the end of a symbol may be anyone's subroutine.
        bounds = sorted({*names, *(address + symbol.size for address, symbol in symbols)})
        functions = []
        for section in self._code:
            inner = bounds[bisect_right(bounds, section.start) : bisect_right(bounds, section.stop - 1)]
            for start, stop in pairwise((section.start, *(bound for bound in inner if bound % 4 == 0), section.stop)):
                functions.append(Function(names.get(start), range(start, stop), wave_sizes.get(start, usual)))
        return tuple(functions)

    def instructions(self, function: Function) -> list[Instruction]:
        start, stop = function.addresses.start, function.addresses.stop
        check_code_size(stop - start)
        return decode(self._memory[start:stop], self.target, function.wave_size, start)

    def _code_ranges(self) -> list[range]:
        sections = ((address, self._elf.sections[index]) for index, address in self._image.addresses.items())
        found = [range(at, at + len(part.data)) for at, part in sections if part.flags & elf.EXECUTE and part.data]
        found.sort(key=lambda addresses: addresses.start)
        if any(first.stop > second.start for first, second in pairwise(found)) or any(part.start % 4 for part in found):
            raise InputError("the ELF file is damaged: its code sections overlap, or are not aligned")
        return found

    def _symbols(self, type_: int) -> list[tuple[int, Symbol]]:
        placed = ((self._image.address(symbol), symbol) for symbol in self._elf.symbols() if symbol.type == type_)
        return [(address, symbol) for address, symbol in placed if address is not None]

    def _descriptor_at(self, address: int) -> Descriptor:
        if address + Descriptor.SIZE > len(self._memory):
            raise InputError(f"the kernel descriptor at {address:#x} lies outside the code object")
        return Descriptor.from_bytes(self._memory[address : address + Descriptor.SIZE])

    def _described_kernels(self) -> dict[str, Entry]:
        if not self._elf.machine and self._code and (rodata := self._elf.named(".rodata")):  # packed by tinygrad
            return {UNNAMED: Entry(self._code[0].start, self._descriptor_at(rodata.address))}
        found = {}
        for address, symbol in self._symbols(elf.OBJECT):
            if symbol.name.endswith(".kd"):
                descriptor = self._descriptor_at(address)
                entry = Entry(address + descriptor.entry_offset, descriptor, descriptor_address=address)
                found[symbol.name.removesuffix(".kd")] = entry
        return found

    def _shaders(self) -> dict[str, Entry]:
        addresses = {symbol.name: address for address, symbol in self._symbols(elf.FUNCTION)}
        found = {}
        for shader in self._metadata.shaders():
            if shader.symbol in addresses:
                resources = min(shader.vgprs or VGPR_COUNT, VGPR_COUNT), shader.lds_bytes, shader.scratch_bytes
                descriptor = made_up_descriptor(self.target, shader.wave_size, shader.wgp_mode, *resources)
                found[shader.symbol] = Entry(addresses[shader.symbol], descriptor)
        return found

    def _undescribed_kernel(self, options: Options) -> dict[str, Entry]:
        """Bare instructions that another assembler has made an object of. A compiler's functions are no kernels."""
        if not self._code or self._metadata.processor:
            return {}
        start, stop = self._code[0].start, self._code[0].stop
        name = next((symbol.name for address, symbol in self._symbols(elf.FUNCTION) if address == start), UNNAMED)
        return {name: Entry(start, bare_descriptor(self._memory[start:stop], self.target, options))}
