"""Where an instruction stands, as its author would say it."""

import re
from bisect import bisect_right
from dataclasses import dataclass

from isa.analysis.lines import SourceLine, source_line
from isa.kernel import Kernel
from isa.objects import elf
from isa.objects.linker import Image
from isa.per_kernel import once_per_kernel
from isa.symbols import demangle

_MARKER = re.compile(r"\.L(tmp|func_begin|func_end|sec_end)[0-9]+")  # which LLVM adds for its debug information


@dataclass(frozen=True, slots=True)
class Place:
    address: int
    source: SourceLine | None
    label: str | None  # the nearest before it, unless that is the kernel's own name
    offset: int  # from the label, in bytes

    @property
    def words(self) -> str:
        """`gemm.s:120, loop+0x8`, or as much of that as is known."""
        line = f"{self.source.file}:{self.source.line}" if self.source else None
        label = self.label and demangle(self.label) + f"+{self.offset:#x}" * bool(self.offset)
        return ", ".join(filter(None, (line, label)))

    def __str__(self) -> str:
        return f"{self.address:#x}" + f" ({self.words})" * bool(self.words)


def place_of(kernel: Kernel, address: int) -> Place:
    addresses, names = _in_order(kernel)
    index = bisect_right(addresses, address) - 1
    if index < 0 or names[index] == kernel.name:
        return Place(address, source_line(kernel, address), None, 0)
    return Place(address, source_line(kernel, address), names[index], address - addresses[index])


@once_per_kernel
def labels(kernel: Kernel) -> dict[str, int]:
    """The address of each label and function in the kernel's code, in the order of the addresses."""
    file = elf.Elf(kernel.file)
    image = Image(file)
    named = (each for each in file.symbols() if each.type in (elf.NO_TYPE, elf.FUNCTION) and each.name)
    placed = {each.name: image.address(each) for each in named if not _MARKER.fullmatch(each.name)}
    own = {name: at for name, at in placed.items() if at is not None and at in kernel.program.index_at}
    return dict(sorted(own.items(), key=lambda label: label[1]))


@once_per_kernel
def _in_order(kernel: Kernel) -> tuple[list[int], list[str]]:
    return list(labels(kernel).values()), list(labels(kernel))
