"""The source line of each instruction, from DWARF."""

import io
import warnings
from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise
from posixpath import join, normpath
from typing import Any, NamedTuple

from isa.kernel import Kernel
from isa.objects.elf import Elf
from isa.objects.linker import Image
from isa.per_kernel import once_per_kernel

# pyelftools wants every section named, present or not.
_SECTIONS = """info aranges abbrev frame str loc ranges line pubtypes pubnames addr str_offsets line_str loclists
    rnglists sup types"""


@dataclass(frozen=True, slots=True)
class SourceLine:
    file: str
    line: int
    text: str | None  # if the source is embedded (`-gembed-source`), as it is in all that rdnasim builds


class LineTable(NamedTuple):
    rows: list[tuple[range, SourceLine]]  # by address
    texts: dict[str, list[str]]  # the lines of each file that is embedded


def source_lines(kernel: Kernel) -> list[SourceLine | None]:
    """For each instruction of `kernel.program`, its line, if the code has debug information."""
    return [source_line(kernel, instruction.address) for instruction in kernel.program.instructions]


def source_line(kernel: Kernel, address: int) -> SourceLine | None:
    rows = _table_of(kernel).rows
    index = bisect_right(rows, address, key=lambda row: row[0].start) - 1
    return rows[index][1] if index >= 0 and address in rows[index][0] else None


def source_texts(kernel: Kernel) -> dict[str, list[str]]:
    """The lines of each file that the code object embeds."""
    return _table_of(kernel).texts


@once_per_kernel
def _table_of(kernel: Kernel) -> LineTable:
    try:
        return _line_table(Elf(kernel.file))
    except Exception as error:  # pyelftools reports damage by whatever exception it runs into
        warnings.warn(f"the debug information of {kernel.name} cannot be read: {error!s:.100}", stacklevel=2)
        return LineTable([], {})


def _line_table(file: Elf) -> LineTable:
    table = LineTable([], {})
    if not file.named(".debug_line"):
        return table
    dwarf = _dwarf(file)
    for program in filter(None, map(dwarf.line_program_for_CU, dwarf.iter_CUs())):
        files = _files(program.header)
        table.texts.update((name, lines) for name, lines in files.values() if lines)
        for state, following in pairwise(entry.state for entry in program.get_entries() if entry.state):
            if state.line and not state.end_sequence and state.address < following.address:
                name, lines = files[state.file]
                text = lines[state.line - 1] if 0 < state.line <= len(lines) else None
                table.rows.append((range(state.address, following.address), SourceLine(name, state.line, text)))
    table.rows.sort(key=lambda row: row[0].start)
    return table


def file_names(file: Elf) -> list[str]:
    """Those of the first unit, by number."""
    if not file.named(".debug_line"):
        return []
    dwarf = _dwarf(file)
    program = next(filter(None, map(dwarf.line_program_for_CU, dwarf.iter_CUs())), None)
    return [name for name, _ in _files(program.header).values()] if program else []


def _files(header: Any) -> dict[int, tuple[str, list[str]]]:
    """Each file's path and embedded lines. Before DWARF 5, files and folders count from 1."""
    first = int(header.version < 5)
    folders = [b""] * first + list(header.include_directory)
    files = {}
    for index, entry in enumerate(header.file_entry):
        source = header.file_names[index].get("DW_LNCT_LLVM_source", b"") if header.get("file_names") else b""
        path = normpath(join(folders[entry.dir_index], entry.name)).decode(errors="replace")
        files[first + index] = path, source.decode(errors="replace").split("\n") if source.strip() else []
    return files


def _dwarf(file: Elf) -> Any:
    from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo

    image = Image(file)
    sections: dict[str, Any] = {f"debug_{name}_sec": None for name in _SECTIONS.split()}
    for index, section in enumerate(file.sections):
        if (key := f"{section.name[1:]}_sec") in sections:
            data = image.unloaded_section(index)
            sections[key] = DebugSectionDescriptor(io.BytesIO(data), section.name, 0, len(data), 0)
    config = DwarfConfig(little_endian=True, machine_arch="AMDGPU", default_address_size=8)
    return DWARFInfo(config, eh_frame_sec=None, gnu_debugaltlink_sec=None, **sections)
