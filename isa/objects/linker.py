"""An ELF file as it lies in memory: sections placed, relocations applied."""

from collections.abc import Iterable
from typing import NamedTuple

from _rdnasim.errors import InputError
from isa.objects import elf
from isa.objects.elf import Elf, Relocation, Symbol

MAX_IMAGE_BYTES = 1 << 30
_MAX_PADDING_BYTES = 1 << 20  # between the sections that have content


class _Rule(NamedTuple):
    size: int
    shift: int = 0
    relative: bool = False  # to the place of the relocation
    indirect: bool = False  # names a slot that holds the symbol's address


R_NONE, R_RELATIVE64, _R_BRANCH = 0, 13, 14
_RULES = {
    1: _Rule(4),  # ABS32_LO
    2: _Rule(4, shift=32),  # ABS32_HI
    3: _Rule(8),  # ABS64
    4: _Rule(4, relative=True),  # REL32
    5: _Rule(8, relative=True),  # REL64
    6: _Rule(4),  # ABS32
    7: _Rule(4, relative=True, indirect=True),  # GOTPCREL
    8: _Rule(4, relative=True, indirect=True),  # GOTPCREL32_LO
    9: _Rule(4, shift=32, relative=True, indirect=True),  # GOTPCREL32_HI
    10: _Rule(4, relative=True),  # REL32_LO
    11: _Rule(4, shift=32, relative=True),  # REL32_HI
    R_RELATIVE64: _Rule(8),
    _R_BRANCH: _Rule(2, shift=2, relative=True),  # REL16
}


class Image:
    def __init__(self, file: Elf, base: int = 0) -> None:
        """`base` is where an unlinked file starts."""
        self._file = file
        self.addresses, self._offset_table = _place(file, base)  # of each loaded section, by its index
        self.pointers: dict[int, None] = {}  # where the image holds an address
        placed = [(address, file.sections[index]) for index, address in self.addresses.items()]
        self.size = max([self._offset_table.stop, *(address + section.size for address, section in placed)])
        if self.size > MAX_IMAGE_BYTES:
            raise InputError(f"the code object takes {self.size:,} bytes of memory; the limit is {MAX_IMAGE_BYTES:,}")
        filled = max(
            [self._offset_table.stop, *(address + section.size for address, section in placed if section.data)]
        )
        if filled > sum(len(section.data) for section in file.sections) + _MAX_PADDING_BYTES:
            raise InputError("the ELF file is damaged: its sections lie far apart")
        self.memory = bytearray(filled)  # without the zeros at the end, which may be many
        for address, section in placed:
            self.memory[address : address + len(section.data)] = section.data
        for table in file.sections:
            # A linked file's own relocations are loaded with it; the others have been applied already.
            start = (
                self.addresses.get(table.info) if file.type == elf.ET_REL else 0 if table.flags & elf.ALLOC else None
            )
            if start is not None:
                for relocation in file.relocations(table):
                    self._apply(relocation, start + relocation.offset, file.symbols(table.link))

    def address(self, symbol: Symbol) -> int | None:
        """Where a symbol lies, if its section is loaded."""
        if symbol.section == elf.UNDEFINED or symbol.section not in self.addresses:
            return None
        return symbol.value + (self.addresses[symbol.section] if self._file.type == elf.ET_REL else 0)

    def unloaded_section(self, index: int) -> bytes:
        """A section of debug information, in which an unlinked file has yet to add addresses and offsets."""
        file, data = self._file, bytearray(self._file.sections[index].data)
        for table in (table for table in file.sections if table.info == index and file.type == elf.ET_REL):
            for offset, type_, number, addend in file.relocations(table):
                symbol, size = file.symbols(table.link)[number], _RULES[type_].size
                stored = int.from_bytes(data[offset : offset + size], "little") if addend is None else addend
                value = symbol.value + self.addresses.get(symbol.section, 0) + stored
                data[offset : offset + size] = (value % (1 << 8 * size)).to_bytes(size, "little")
        return bytes(data)

    def _apply(self, relocation: Relocation, place: int, symbols: list[Symbol]) -> None:
        if relocation.type == R_NONE:
            return
        rule = _RULES.get(relocation.type)
        if rule is None:
            raise InputError(f"the relocation at {place:#x} has the unknown type {relocation.type}")
        if place + rule.size > len(self.memory) or relocation.symbol >= max(len(symbols), 1):
            raise InputError(f"the relocation at {place:#x} is damaged: its place or its symbol does not exist")
        addend = relocation.addend
        if addend is None:
            addend = int.from_bytes(self.memory[place : place + rule.size], "little", signed=True)
        value, is_address = self._value(symbols[relocation.symbol]) if relocation.symbol else (0, True)
        if rule.indirect:
            value = self._slot(relocation.symbol, value)
        if rule.relative:
            value -= place + 4 * (relocation.type == _R_BRANCH)
        elif is_address and rule.size == 8:
            self.pointers[place] = None
        elif is_address:
            raise InputError(f"the code at {place:#x} holds half of an absolute address, so it cannot be moved")
        self._write(place, rule.size, value + addend >> rule.shift)

    def _value(self, symbol: Symbol) -> tuple[int, bool]:
        if symbol.section == elf.ABSOLUTE:
            return symbol.value, False
        address = self.address(symbol)
        if address is None:
            raise InputError(f"the code uses `{symbol.name}`, which it does not define; link it with what does")
        return address, True

    def _slot(self, symbol: int, address: int) -> int:
        """A symbol's entry in the global offset table."""
        if symbol >= len(self._offset_table):
            raise InputError("the ELF file is damaged: a relocation needs an offset table that does not exist")
        slot = self._offset_table[symbol]
        self._write(slot, 8, address)
        self.pointers[slot] = None
        return slot

    def _write(self, place: int, size: int, value: int) -> None:
        self.memory[place : place + size] = (value % (1 << 8 * size)).to_bytes(size, "little")


def _place(file: Elf, base: int) -> tuple[dict[int, int], range]:
    """The address of each loaded section, and the slots of the offset table that an unlinked file may need."""
    loaded = {index: section for index, section in enumerate(file.sections) if section.flags & elf.ALLOC}
    if file.type != elf.ET_REL:
        return {index: section.address for index, section in loaded.items()}, range(0)
    addresses: dict[int, int] = {}

    def append(indices: Iterable[int], end: int) -> int:
        for index in indices:
            addresses[index] = elf.align(end, loaded[index].alignment)
            end = addresses[index] + loaded[index].size
        return end

    filled = [index for index, section in loaded.items() if section.type != elf.NOBITS]
    filled.sort(key=lambda index: not loaded[index].flags & elf.EXECUTE)  # code first, where other loaders put it
    start = elf.align(append(filled, base), 8)
    slots = range(start, start + 8 * len(file.symbols()), 8)
    append([index for index in loaded if index not in addresses], slots.stop)
    return addresses, slots
