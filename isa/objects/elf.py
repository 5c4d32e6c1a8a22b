"""Reading 64-bit little-endian ELF.

pyelftools takes longer to import than a small kernel takes to run, and refuses the files that tinygrad packs.
"""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from _rdnasim.errors import InputError

MAGIC, CLASS_AND_ORDER = b"\x7fELF", b"\x02\x01"
OS_ABI_AT, OS_HSA, OS_PAL = 7, 64, 65
ABI_VERSION_AT, FIRST_VERSION = 8, 2  # this byte counts code-object versions, from version 2
ET_REL, ET_DYN = 1, 3
EM_AMDGPU = 224
PROGBITS, SYMTAB, STRTAB, RELA, HASH, DYNAMIC, NOTE, NOBITS, REL, DYNSYM = 1, 2, 3, 4, 5, 6, 7, 8, 9, 11
WRITE, ALLOC, EXECUTE = 1, 2, 4
NO_TYPE, OBJECT, FUNCTION = 0, 1, 2
UNDEFINED, ABSOLUTE = 0, 0xFFF1
METADATA_OWNER, METADATA_NOTE = b"AMDGPU\0", 32

HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
SECTION = struct.Struct("<IIQQQQIIQQ")
SYMBOL = struct.Struct("<IBBHQQ")
RELOCATION = struct.Struct("<QIIq")
NOTE_HEADER = struct.Struct("<III")

_NAME_SHARING = 64  # names may share their bytes, but not so often that they fill the memory


@dataclass(frozen=True, slots=True)
class Section:
    name: str
    type: int
    flags: int
    address: int
    size: int
    data: bytes | memoryview  # empty for NOBITS
    link: int = 0
    info: int = 0
    alignment: int = 1
    entry_size: int = 0


class Symbol(NamedTuple):
    name: str
    type: int
    is_global: bool
    section: int
    value: int
    size: int


class Relocation(NamedTuple):
    offset: int
    type: int
    symbol: int
    addend: int | None  # None where it is stored in place


def align(value: int, alignment: int) -> int:
    return -(-value // alignment) * alignment if alignment else value


def is_elf(data: bytes) -> bool:
    """Whether `data` starts as ELF does, or as what tinygrad packs: a header that only locates the sections."""
    return data.startswith(MAGIC) or (len(data) >= HEADER.size and not any(data[:40]) and any(data[60:62]))


class Elf:
    def __init__(self, data: bytes | memoryview) -> None:
        self._data = memoryview(data)
        header = self._unpack(HEADER, 0, "the ELF header")
        identity, self.type, self.machine, _, _, _, table, self.flags, *_, count, names = header
        if self.machine and identity[4:6] != CLASS_AND_ORDER:
            raise InputError("this ELF file is not 64-bit little-endian, so it holds no AMD GPU code")
        rows = [self._unpack(SECTION, table + index * SECTION.size, "the section table") for index in range(count)]
        if names >= count:
            raise InputError("the ELF file has no section table")
        section_names = _names(self._slice(rows[names][4], rows[names][5], "the section names"), rows)
        self.sections = [self._section(name, *row[1:]) for name, row in zip(section_names, rows, strict=True)]
        if sum(len(section.data) for section in self.sections) > len(data):
            raise InputError("the ELF file is damaged: its sections overlap")
        self._symbols: dict[int, list[Symbol]] = {}

    def named(self, name: str) -> Section | None:
        return next((section for section in self.sections if section.name == name), None)

    def section(self, index: int) -> Section:
        if index >= len(self.sections):
            raise InputError(f"the ELF file refers to section {index}, but has only {len(self.sections)}")
        return self.sections[index]

    def symbols(self, table: int | None = None) -> list[Symbol]:
        """The symbols in section `table`; by default the fullest list."""
        if table is None:
            types = [section.type for section in self.sections]
            table = next((types.index(type_) for type_ in (SYMTAB, DYNSYM) if type_ in types), None)
            if table is None:
                return []
        if table not in self._symbols:
            rows = list(_records(SYMBOL, self.section(table)))
            names = _names(self.section(self.sections[table].link).data, rows)
            self._symbols[table] = [
                Symbol(name, info & 15, info >= 16, section, value, size)
                for name, (_, info, _, section, value, size) in zip(names, rows, strict=True)
            ]
        return self._symbols[table]

    def relocations(self, section: Section) -> Iterator[Relocation]:
        if section.type == RELA:
            yield from map(Relocation._make, _records(RELOCATION, section))
        elif section.type == REL:
            for offset, type_, symbol in _records(struct.Struct("<QII"), section):
                yield Relocation(offset, type_, symbol, None)

    def metadata_notes(self) -> Iterator[bytes]:
        for data in (section.data for section in self.sections if section.type == NOTE):
            offset = 0
            while offset + NOTE_HEADER.size <= len(data):
                owner_size, size, type_ = NOTE_HEADER.unpack_from(data, offset)
                owner = offset + NOTE_HEADER.size
                start = owner + align(owner_size, 4)
                if (data[owner : owner + owner_size], type_) == (METADATA_OWNER, METADATA_NOTE):
                    yield bytes(data[start : start + size])
                offset = start + align(size, 4)

    def _section(self, name: str, type_: int, flags: int, address: int, offset: int, size: int, *rest: int) -> Section:
        data = self._slice(offset, size, f"section {name}") if type_ not in (0, NOBITS) else b""
        return Section(name, type_, flags, address, size, data, *rest)

    def _slice(self, offset: int, size: int, what: str) -> memoryview:
        if offset + size > len(self._data):
            raise InputError(
                f"the file is cut short or damaged: it has {len(self._data):,} bytes, "
                f"but {what} reaches to byte {offset + size:,}"
            )
        return self._data[offset : offset + size]

    def _unpack(self, layout: struct.Struct, offset: int, what: str) -> tuple[Any, ...]:
        return layout.unpack(self._slice(offset, layout.size, what))


def _records(layout: struct.Struct, section: Section) -> Iterator[tuple[Any, ...]]:
    if len(section.data) % layout.size:
        raise InputError(f"section {section.name} is damaged: it is no whole number of entries")
    return layout.iter_unpack(section.data)


def _names(table: bytes | memoryview, rows: Sequence[tuple[Any, ...]]) -> Iterator[str]:
    """The name of each section or symbol, whose row starts with its place in the string table."""
    strings = bytes(table)
    budget = _NAME_SHARING * (len(strings) + len(rows))
    for start, *_ in rows:
        end = strings.find(0, start)
        budget -= end - start
        if end < 0 or budget < 0:
            raise InputError("the ELF file is damaged: its names do not fit their string table")
        yield strings[start:end].decode(errors="replace")
