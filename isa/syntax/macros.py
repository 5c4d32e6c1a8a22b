"""Assembly with macros, conditions or includes, which clang expands and assembles."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from math import prod
from pathlib import Path

from _rdnasim.files import MAX_TEXT_BYTES, read_text
from isa.syntax.source import Source, without_comments

MAX_REPEATS = 1 << 22
MAX_INCLUDES = 10_000

_LABEL = r"[ \t]*(?:[\w.$]+:[ \t]*)?"
_MACROS = re.compile(rf"{_LABEL}\.(?:macro|rept?|irpc?|if[a-z]*|include|incbin)\b(?!:)", re.IGNORECASE)
_PREPROCESSOR = re.compile(r'[ \t]*#(?:include[ \t]*["<]|define[ \t]+\w|ifn?def[ \t]+\w+[ \t]*$)')
_REPEAT = re.compile(
    r"\s*\.(?:rept?\s+(?:0x(?P<hexadecimal>[0-9a-f]{1,20})|(?P<decimal>[0-9]{1,20}))\s*$|rept?\b|irpc?\b)", re.I
)
_STRUCTURE = re.compile(
    rf"""{_LABEL}\.(?:(?P<body>macro|rept?|irpc?)|(?P<end_body>endm(?:acro)?|endr)
    |(?P<condition>if[a-z]*)|(?P<end_condition>endif))\b|\s*\.include\s*"(?P<include>[^"\\]+)"\s*$""",
    re.IGNORECASE | re.VERBOSE,
)


def clang_dialect(source: Source) -> str | None:
    """The language under which clang must assemble this, if it must."""
    if any(_PREPROCESSOR.match(line) for line in source.lines if "#" in line):
        return "assembler-with-cpp"
    return "assembler" if any(_MACROS.match(line) for line in source.statements if "." in line) else None


def text_for_clang(source: Source, dialect: str, folder: Path) -> str:
    """With the included files in place: clang reports neither them, nor their lines, nor one that includes itself."""
    lines = list(_Splicer(dialect, folder).lines(source, (Path(source.origin).resolve(),), is_certain=True))
    is_spliced = len(lines) > len(source.lines)  # then the first marker names the file of all that precedes it
    return "\n".join([_marker(1, source.origin)] * is_spliced + lines)


class _Splicer:
    def __init__(self, dialect: str, folder: Path) -> None:
        self._keeps_comments = dialect == "assembler-with-cpp"  # the preprocessor has uses for `#`
        self._folder = folder
        self._includes = self._size = 0

    def lines(self, source: Source, parents: tuple[Path, ...], *, is_certain: bool) -> Iterator[str]:
        """`is_certain` says that no condition lies between the first file and this one."""
        _check_repeats(source)
        text = "\n".join(source.lines)
        self._size += len(text)
        lines = (text if self._keeps_comments else without_comments(text)).split("\n")
        bodies = conditions = 0
        for number, (line, statement) in enumerate(zip(lines, source.statements, strict=True), start=1):
            match = _STRUCTURE.match(statement)
            kind = match and match.lastgroup
            bodies += (kind == "body") - (kind == "end_body")
            conditions += (kind == "condition") - (kind == "end_condition")
            path = self._find(match["include"]) if match and kind == "include" and not bodies else None
            if path in parents and is_certain and not conditions:
                raise source.error(number, 1, "this file includes itself, without end")
            if path is None or path in parents:
                yield line
                continue
            self._includes += 1
            if self._includes > MAX_INCLUDES or self._size > MAX_TEXT_BYTES or len(parents) > 100:
                raise source.error(number, 1, "the includes are too many, too large or too deep")
            yield _marker(1, str(path))
            included = Source.parse(read_text(path), str(path))
            yield from self.lines(included, (*parents, path), is_certain=is_certain and not conditions)
            yield _marker(number + 1, source.origin)

    def _find(self, name: str) -> Path | None:
        """clang looks in the same order, and then in the folders that flags name."""
        with suppress(OSError, ValueError):
            return next((path.resolve() for path in (Path(name), self._folder / name) if path.is_file()), None)
        return None


def _marker(line: int, file: str) -> str:
    return f"# {line} {json.dumps(file, ensure_ascii=False)}"


def _check_repeats(source: Source) -> None:
    """clang expands them in memory, without a limit of its own. A count that is an expression is not checked."""
    counts: list[int] = []
    for line, statement in enumerate(source.statements, start=1):
        if match := _REPEAT.match(statement):
            counts.append(int(match["decimal"] or "0") or int(match["hexadecimal"] or "1", 16))
            if prod(counts) > MAX_REPEATS:
                raise source.error(line, 1, f"this repeats {prod(counts):,} times, and the limit is {MAX_REPEATS:,}")
        elif statement.strip().lower() == ".endr":
            del counts[-1:]
