"""An assembly in progress: its sections, its symbols, and what is left to fill in."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from isa.kernel import Descriptor
from isa.objects import elf
from isa.syntax.expressions import Address, Known, Scope, Segment, Value, as_integer
from isa.syntax.renumbering import Renumbering
from isa.syntax.tokens import AssemblyError
from isa.targets import Target

MAX_SECTION_BYTES = 256 << 20


@dataclass(frozen=True, slots=True)
class KernelBlock:
    """An `.amdhsa_kernel` that is being read. Each setting has its value, its line and its column."""

    name: str
    line: int
    settings: dict[str, tuple[Value, int, int]] = field(default_factory=dict)


class Program:
    def __init__(self, target: Target, wave_size: int, wgp_mode: bool | None) -> None:
        self.target, self.wave_size, self.wgp_mode = target, wave_size, wgp_mode
        self.version = 5  # of the code object
        self.line = 1
        self.scope = Scope()
        self.text, self.rodata, self.data = self.scope.segment, Segment(".rodata"), Segment(".data")
        self.text.alignment = 256
        self.segments = self.text, self.rodata, self.data, self.scope.offset_table
        self.dropped = Segment("")  # stands for every section that is not loaded, such as debug information
        self.section_stack: list[Segment] = []
        self.labels: dict[str, int] = {}  # and their lines
        self.lines: list[tuple[int, int]] = []  # where in the code each line starts
        self.globals: set[str] = set()
        self.types: dict[str, int] = {}
        self.sizes: dict[str, Value] = {}
        self.kernels: list[str] = []
        self.block: KernelBlock | None = None
        self.patches: list[tuple[int, Callable[[], None]]] = []  # to run once the sections are placed, with their lines
        self.pointers: dict[int, int] = {}
        self.renumbering = Renumbering()

    def emit(self, data: bytes, column: int, repeat: int = 1) -> None:
        if len(self.scope.segment.data) + len(data) * repeat > MAX_SECTION_BYTES:
            raise AssemblyError(f"this takes the section past the limit of {MAX_SECTION_BYTES:,} bytes", column)
        self.scope.segment.data += data * repeat

    def patch_later(self, place: Address, size: int, value: Callable[[], Known], column: int) -> None:
        def patch() -> None:
            known = value()
            if isinstance(known, Address) and size == 8:
                self.pointers[place.absolute] = as_integer(known.absolute, column, range(1 << 32))
            else:
                place.segment.data[place.offset : place.offset + size] = integer_bytes(known, size, column)

        self.patches.append((self.line, patch))

    def add_kernel(self, name: str) -> Address:
        """Room for the descriptor of the kernel that starts at label `name`."""
        self.rodata.alignment = max(self.rodata.alignment, Descriptor.SIZE)
        place = Address(self.rodata, elf.align(len(self.rodata.data), Descriptor.SIZE))
        self.rodata.data += bytes(place.offset + Descriptor.SIZE - len(self.rodata.data))
        self.kernels.append(name)
        self.scope.symbols[f"{name}.kd"], self.sizes[f"{name}.kd"] = place, Descriptor.SIZE
        self.labels[f"{name}.kd"] = self.line
        self.types |= {name: elf.FUNCTION, f"{name}.kd": elf.OBJECT}
        self.globals |= {name, f"{name}.kd"}
        return place

    def write_descriptor(self, name: str, place: Address, descriptor: Descriptor) -> None:
        """Fill the room that `add_kernel` made, once the sections are placed."""
        entry = self.scope.symbols.get(name)
        if name not in self.labels or not isinstance(entry, Address) or entry.segment is not self.text:
            raise AssemblyError(f"no label {name} in .text marks the start of this kernel", 1)
        data = replace(descriptor, entry_offset=entry.absolute - place.absolute).to_bytes()
        place.segment.data[place.offset : place.offset + Descriptor.SIZE] = data


def integer_bytes(value: Value, size: int, column: int) -> bytes:
    limit = 1 << 8 * size
    return (as_integer(value, column, range(-limit // 2, limit)) % limit).to_bytes(size, "little")
