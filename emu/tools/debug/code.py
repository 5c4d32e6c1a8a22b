"""Finding instructions by address, label or source line, and showing the code around them."""

import linecache
import re
from functools import cached_property
from typing import NamedTuple

from isa import InputError, Instruction, Kernel
from isa.analysis.flow import successors
from isa.analysis.lines import SourceLine, source_lines, source_texts
from isa.analysis.places import Place, labels, place_of
from isa.kernel import own_code
from isa.symbols import demangle

_LINE = r"(?:(.+):)?([0-9]{1,9})"


class Site(NamedTuple):
    """An instruction, and where it stands."""

    instruction: Instruction
    place: Place

    def __str__(self) -> str:
        return str(self.place)

    def listing(self) -> str:
        """The place, its source line unless that is the instruction again, and the instruction."""
        source, text = self.place.source, str(self.instruction)
        is_news = source and source.text and not source.text.lstrip().startswith(self.instruction.opcode.name)
        line = [f"   {source.line}  {(source.text or '').strip()}"] if source and is_news else []
        return "\n".join([str(self), *line, f"=> {text}"])


class Code:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._program = kernel, kernel.program

    @cached_property
    def lines(self) -> list[SourceLine | None]:
        return source_lines(self._kernel)

    @cached_property
    def labels(self) -> dict[str, int]:
        """Their addresses. A C++ function also goes by its plain name."""
        own = {**labels(self._kernel), self._kernel.name: self._kernel.entry_address}
        return {demangle(name).partition("(")[0]: address for name, address in own.items()} | own

    def site(self, index: int) -> Site:
        instruction = self._program.instructions[index]
        return Site(instruction, place_of(self._kernel, instruction.address))

    def locate(self, location: str | int, near: int) -> list[int]:
        """An address, a label, FILE:LINE, or a line of the file that instruction `near` comes from."""
        text = hex(location) if isinstance(location, int) else location.strip()
        if text in self.labels:
            return [self._program.index_at[self.labels[text]]]
        if found := re.fullmatch(r"\*?\s*(0[xX][0-9a-fA-F]{1,16})|\*\s*([0-9]{1,18})", text):
            address = int(found[1], 16) if found[1] else int(found[2])
            if address not in self._program.index_at:
                raise InputError(f"no instruction of {self._kernel.name} starts at {address:#x}")
            return [self._program.index_at[address]]
        if found := re.fullmatch(_LINE, text):
            return self._entries(self._instructions_of(self.file_named(found[1], near), int(found[2])))
        raise InputError(f"{text!r:.60} is no label of {self._kernel.name}, no address, and no FILE:LINE")

    def file_named(self, name: str | None, near: int) -> str:
        """Without a name: the kernel's own, rather than a header's."""
        files = [line.file for line in (self.lines[self._program.entry], self.lines[near], *self.lines) if line]
        if not files:
            raise InputError(f"{self._kernel.name} has no source lines; build it with -g")
        for file in files:
            if name is None or f"/{file}".endswith(f"/{name}") or name.endswith(f"/{file}"):
                return file
        raise InputError(f"no code comes from {name!r:.60}, only from {', '.join(dict.fromkeys(files))}")

    def line_named(self, location: str, near: int) -> tuple[str, int]:
        """Of a location, or without one of instruction `near`."""
        if found := re.fullmatch(_LINE, location):
            return self.file_named(found[1], near), int(found[2])
        index = self.locate(location, near)[0] if location else near
        line = next(filter(None, self.lines[index::-1]), None)
        return (line.file, line.line) if line else (self.file_named(None, near), 1)

    def lines_seen_from(self, index: int, *, stays: bool) -> list[int]:
        """The instructions that have a line. With `stays`, those of headers and callees are left out."""
        own, instructions, reach = self.lines[index], self._program.instructions, own_code(self._kernel)
        if not stays or instructions[index].address not in reach:
            return [n for n, line in enumerate(self.lines) if line]
        files = {self.file_named(None, index), own and own.file}
        return [
            n for n, line in enumerate(self.lines) if line and line.file in files and instructions[n].address in reach
        ]

    def other_lines(self, index: int, *, stays: bool) -> list[int]:
        return [n for n in self.lines_seen_from(index, stays=stays) if self.lines[n] != self.lines[index]]

    def source(self, file: str, first: int, last: int) -> dict[int, str]:
        """From the code object, or else from the file."""
        linecache.checkcache(file)
        lines = source_texts(self._kernel).get(file) or linecache.getlines(file)
        return {number: text.rstrip() for number, text in enumerate(lines, 1) if first <= number <= last}

    def _instructions_of(self, file: str, number: int) -> set[int]:
        """Of that line, or of the next that has any."""
        later = [
            (line.line, n) for n, line in enumerate(self.lines) if line and line.file == file and line.line >= number
        ]
        if not later:
            raise InputError(f"no code comes from line {number} of {file}, or from any after it")
        first = min(later)[0]
        return {index for line, index in later if line == first}

    def _entries(self, line: set[int]) -> list[int]:
        """Those that a wave can come to before any other of them. Compilers scatter a line's instructions."""
        seen, pending = set[int](), [self._program.entry]
        while pending:
            if (index := pending.pop()) not in seen:
                seen.add(index)
                pending += [] if index in line else successors(self._program, index)
        return sorted(seen & line) or [min(line)]
