"""A loaded kernel: its code, and what it asks of the launch."""

import struct
from dataclasses import astuple, dataclass, field
from functools import cached_property
from typing import ClassVar

from _rdnasim.errors import InputError
from isa.decoder import decode
from isa.instruction import Instruction
from isa.symbols import demangle
from isa.targets import Target

MAX_CODE_BYTES = 16 << 20  # of one kernel and its functions
VGPR_BLOCK = {32: 8, 64: 4}  # the unit in which a descriptor counts them, by wave size

_DESCRIPTOR = struct.Struct("<III4xq20xIIIH6x")
_PADDING = {bytes(4), bytes.fromhex("000080bf"), bytes.fromhex("00009fbf")}  # zero, s_nop 0, s_code_end


@dataclass(frozen=True, slots=True)
class Descriptor:
    """The 64-byte HSA kernel descriptor."""

    lds_bytes: int
    scratch_bytes: int  # per lane
    kernarg_bytes: int
    entry_offset: int
    rsrc3: int
    rsrc1: int
    rsrc2: int
    properties: int  # which user SGPRs are set up, wave32, dynamic stack

    SIZE: ClassVar[int] = _DESCRIPTOR.size

    @classmethod
    def from_bytes(cls, data: bytes) -> "Descriptor":
        return cls(*_DESCRIPTOR.unpack(data))

    def to_bytes(self) -> bytes:
        return _DESCRIPTOR.pack(*astuple(self))

    @property
    def wave_size(self) -> int:
        return 32 if self.properties >> 10 & 1 else 64

    @property
    def vgprs(self) -> int:
        return ((self.rsrc1 & 63) + 1) * VGPR_BLOCK[self.wave_size]

    @property
    def wgp_mode(self) -> bool:
        return bool(self.rsrc1 >> 29 & 1)


@dataclass(frozen=True, slots=True)
class Argument:
    """One entry of the metadata's argument list."""

    offset: int
    size: int
    kind: str  # `.value_kind`: global_buffer, by_value, dynamic_shared_pointer, hidden_block_count_x, ...
    name: str | None = None
    pointee_align: int | None = None
    type_name: str | None = None  # as OpenCL C spells it: float*, uint, half4


@dataclass(frozen=True, slots=True)
class Variable:
    """A global of a code object: `__device__`, `__constant__` or `__managed__`, or a table that the compiler made."""

    name: str
    address: int  # in the image
    size: int

    @property
    def demangled(self) -> str:
        return demangle(self.name)


@dataclass(frozen=True)
class Program:
    """The instructions that a kernel can reach, by address: its own, and the functions of its code object.

    Bytes that decode to nothing stand as an instruction whose opcode is named `.long`. Padding is left out, so the
    next instruction in the list need not be the next in memory.
    """

    instructions: tuple[Instruction, ...]
    entry: int  # an index into `instructions`

    @cached_property
    def index_at(self) -> dict[int, int]:
        return {instruction.address: index for index, instruction in enumerate(self.instructions)}


@dataclass(frozen=True)
class Kernel:
    name: str
    target: Target
    descriptor: Descriptor  # made up where the input has none
    arguments: tuple[Argument, ...] | None  # None without metadata
    required_block: tuple[int, int, int] | None
    max_block_threads: int | None
    image: bytes = field(repr=False)  # the code object, loaded and relocated at address 0; all addresses index it
    pointers: tuple[int, ...]  # where `image` holds a 64-bit address, to which the loader adds its base
    entry_address: int
    file: bytes = field(repr=False)  # a code object that loads as this kernel again, for a capture's `kernel.hsaco`
    code_ranges: tuple[range, ...] = field(repr=False)  # its own code, and all that is no other kernel's
    is_shader: bool = False  # a stage of a PAL pipeline, whose registers a graphics driver sets up
    descriptor_address: int | None = None  # of its `.kd` symbol, if it has one
    printf_formats: tuple[str, ...] = field(default=(), repr=False)  # the metadata's `amdhsa.printf`, as it stands

    @cached_property
    def demangled(self) -> str:
        """The name as C++ has it, with the types of the parameters."""
        return demangle(self.name)

    @cached_property
    def program(self) -> Program:
        instructions: list[Instruction] = []
        entry = 0
        for addresses in self.code_ranges:
            code = self.image[addresses.start : addresses.stop]
            if addresses.start == self.entry_address:
                entry = len(instructions)
            elif all(code[offset : offset + 4] in _PADDING for offset in range(0, len(code), 4)):
                continue
            instructions += decode(code, self.target, self.descriptor.wave_size, addresses.start)
        return Program(tuple(instructions), entry)


def allocated_vgprs(kernel: Kernel) -> int:
    return min(kernel.target.rounded_vgprs(kernel.descriptor.vgprs, kernel.descriptor.wave_size), 256)


def own_code(kernel: Kernel) -> range:
    """The addresses of the kernel itself, without the functions beside it."""
    return next(addresses for addresses in kernel.code_ranges if kernel.entry_address in addresses)


def check_code_size(size: int) -> None:
    if size > MAX_CODE_BYTES:
        raise InputError(f"{size:,} bytes of code in one kernel is more than the limit of {MAX_CODE_BYTES:,}")
