"""Writing a linked code object. Every byte lies at the same offset in the file and in memory."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import replace

from isa.objects import elf
from isa.objects.elf import Section, Symbol, align
from isa.objects.linker import R_RELATIVE64
from isa.targets import Target

FIRST_ADDRESS = 0x200  # after the headers

_SEGMENT = struct.Struct("<IIQQQQQQ")
_PT_LOAD, _PT_DYNAMIC, _PT_NOTE = 1, 2, 4
_READ, _READ_WRITE, _READ_EXECUTE = 4, 6, 5
_DT_HASH, _DT_STRTAB, _DT_SYMTAB, _DT_RELA, _DT_RELASZ, _DT_RELAENT, _DT_STRSZ, _DT_SYMENT = range(4, 12)
_PROTECTED = 3


def code_object_file(
    target: Target,
    sections: Sequence[Section],
    symbols: Sequence[Symbol],
    *,
    pointers: Mapping[int, int] | None = None,
    metadata: bytes = b"",
    version: int = 5,
    unloaded: Mapping[str, bytes] | None = None,
) -> bytes:
    """`sections` are placed from `FIRST_ADDRESS` on, the code first. Symbols count them from 1.

    `pointers` says which address is to be stored at which, and `version` is that of the code object.
    """
    file = _File(sections)
    note = file.add(".note", elf.NOTE, elf.ALLOC, _note(metadata)) if metadata else None
    dynamic = _add_dynamic_tables(file, [symbol for symbol in symbols if symbol.is_global], pointers or {})
    loaded_end = file.end
    for name, data in (unloaded or {}).items():
        file.add(name, elf.PROGBITS, 0, data)
    ordered = sorted(symbols, key=lambda symbol: symbol.is_global)
    file.add_symbols(".symtab", ".strtab", elf.SYMTAB, 0, ordered)

    code_end = sections[0].address + sections[0].size
    segments = [(_PT_LOAD, _READ_EXECUTE, 0, code_end), (_PT_LOAD, _READ_WRITE, code_end, loaded_end - code_end)]
    segments.append((_PT_DYNAMIC, _READ_WRITE, dynamic.address, dynamic.size))
    segments += [(_PT_NOTE, _READ, note.address, note.size)] if note else []
    return file.finish(target, version, segments)


class _File:
    def __init__(self, sections: Sequence[Section]) -> None:
        self.sections = [Section("", 0, 0, 0, 0, b"", alignment=0), *sections]

    @property
    def end(self) -> int:
        return self.sections[-1].address + self.sections[-1].size

    def add(self, name: str, type_: int, flags: int, data: bytes, **more: int) -> Section:
        alignment = 4 if type_ == elf.NOTE else 8
        self.sections.append(
            Section(name, type_, flags, align(self.end, 8), len(data), data, **more, alignment=alignment)
        )
        return self.sections[-1]

    def add_symbols(self, name: str, strings_name: str, type_: int, flags: int, symbols: Sequence[Symbol]) -> None:
        strings, offsets = _string_table([symbol.name for symbol in symbols])
        self.add(strings_name, elf.STRTAB, flags, strings)
        rows = [bytes(elf.SYMBOL.size)]
        for offset, (_, kind, is_global, section, value, size) in zip(offsets, symbols, strict=True):
            rows.append(elf.SYMBOL.pack(offset, is_global << 4 | kind, is_global * _PROTECTED, section, value, size))
        first_global = 1 + sum(not symbol.is_global for symbol in symbols)
        link = len(self.sections) - 1
        self.add(name, type_, flags, b"".join(rows), link=link, info=first_global, entry_size=elf.SYMBOL.size)

    def finish(self, target: Target, version: int, segments: Sequence[tuple[int, int, int, int]]) -> bytes:
        names, offsets = _string_table([section.name for section in self.sections] + [".shstrtab"])
        self.add(".shstrtab", elf.STRTAB, 0, names)
        body = bytearray(align(self.end, 8))
        table = []
        for name, section in zip(offsets, self.sections, strict=True):
            body[section.address : section.address + section.size] = section.data
            shown = section if section.flags & elf.ALLOC else replace(section, address=0)
            place = shown.address, section.address, section.size
            more = section.link, section.info, section.alignment, section.entry_size
            table.append(elf.SECTION.pack(name * bool(section.name), section.type, section.flags, *place, *more))
        identity = elf.MAGIC + elf.CLASS_AND_ORDER + bytes((1, elf.OS_HSA, version - elf.FIRST_VERSION))
        places = 0, elf.HEADER.size, len(body)
        sizes = elf.HEADER.size, _SEGMENT.size, len(segments), elf.SECTION.size, len(table), len(table) - 1
        headers = elf.HEADER.pack(identity, elf.ET_DYN, elf.EM_AMDGPU, 1, *places, target.elf_machine, *sizes)
        for type_, flags, start, size in segments:
            headers += _SEGMENT.pack(type_, flags, start, start, start, size, size, 256 if type_ == _PT_LOAD else 4)
        body[: len(headers)] = headers
        return bytes(body) + b"".join(table)


def _add_dynamic_tables(file: _File, symbols: Sequence[Symbol], pointers: Mapping[int, int]) -> Section:
    file.add_symbols(".dynsym", ".dynstr", elf.DYNSYM, elf.ALLOC, symbols)
    strings, table = file.sections[-2:]
    link = len(file.sections) - 1
    chain = [0, *range(len(symbols))]  # one bucket, in which each symbol leads to the one before it
    buckets = struct.pack(f"<{3 + len(chain)}I", 1, len(chain), len(symbols), *chain)
    entries = {_DT_SYMTAB: table.address, _DT_SYMENT: elf.SYMBOL.size, _DT_STRTAB: strings.address}
    entries[_DT_STRSZ] = strings.size
    entries[_DT_HASH] = file.add(".hash", elf.HASH, elf.ALLOC, buckets, link=link, entry_size=4).address
    if pointers:
        rows = b"".join(elf.RELOCATION.pack(place, R_RELATIVE64, 0, address) for place, address in pointers.items())
        relocations = file.add(".rela.dyn", elf.RELA, elf.ALLOC, rows, link=link, entry_size=elf.RELOCATION.size)
        entries |= {_DT_RELA: relocations.address, _DT_RELASZ: len(rows), _DT_RELAENT: elf.RELOCATION.size}
    data = b"".join(struct.pack("<QQ", *entry) for entry in (*entries.items(), (0, 0)))
    return file.add(".dynamic", elf.DYNAMIC, elf.ALLOC | elf.WRITE, data, link=link - 1, entry_size=16)


def _note(metadata: bytes) -> bytes:
    header = elf.NOTE_HEADER.pack(len(elf.METADATA_OWNER), len(metadata), elf.METADATA_NOTE)
    return header + b"".join(part.ljust(align(len(part), 4), b"\0") for part in (elf.METADATA_OWNER, metadata))


def _string_table(names: Sequence[str]) -> tuple[bytes, list[int]]:
    table, offsets = bytearray(1), []
    for name in names:
        offsets.append(len(table))
        table += name.encode(errors="replace") + b"\0"
    return bytes(table), offsets
