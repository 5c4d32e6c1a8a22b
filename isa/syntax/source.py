"""Assembly as people save and paste it, reduced to lines of statements. Every character keeps its line and column."""

import re
from dataclasses import dataclass
from math import prod

from _rdnasim.errors import InputError

MAX_REPEATS = 1 << 22

_METADATA = r"^[ \t]*\.amdgpu_metadata\b[^\n]*\n(?P<yaml>.*?)(?:^[ \t]*\.end_amdgpu_metadata\b|(?P<unended>\Z))"
_NOT_STATEMENTS = re.compile(
    rf"""{_METADATA}|(?P<string>"(?:[^"\\\n]|\\.)*+"?|'.')|/\*.*?(?:\*/|(?P<unclosed>\Z))|(?:;|//|\#)[^\n]*""",
    re.MULTILINE | re.DOTALL | re.IGNORECASE,
)
_MACROS = re.compile(r"^[ \t]*(?:[\w.$]+:[ \t]*)?\.(?:macro|rept?|irpc?|if[a-z]*|include|incbin)\b(?!:)", re.M | re.I)
_REPEAT = re.compile(
    r"\s*\.(?:rept?\s+(?:0x(?P<hexadecimal>[0-9a-f]{1,20})|(?P<decimal>[0-9]{1,20}))\s*$|rept?\b|irpc?\b)", re.I
)
_PREPROCESSOR = re.compile(r'^[ \t]*#(?:include[ \t]*["<]|define[ \t]+\w|ifn?def[ \t]+\w+[ \t]*$)', re.MULTILINE)

# What `llvm-objdump -d` writes around the instructions.
_LISTING_SECTION = re.compile(r"\s*Disassembly of section (\S+):\s*")
_LISTING_SYMBOL = re.compile(r"\s*(?:[0-9a-f]{8,16} )?<(.+)>:\s*")
_LISTING_BANNER = re.compile(r".*:\s+file format \S+\s*")
_LISTING_ADDRESS = re.compile(r"// ([0-9A-F]{12}):")


@dataclass(frozen=True, slots=True)
class Source:
    origin: str
    lines: list[str]  # as they were written
    statements: list[str]  # the same without comments and metadata
    metadata: tuple[int, str] | None  # the YAML, and the number of the line before it
    is_listing: bool

    @classmethod
    def parse(cls, text: str, origin: str) -> "Source":
        metadata = None

        def blank(match: re.Match[str]) -> str:
            nonlocal metadata
            if match["string"]:
                return match[0]
            if match["yaml"] is not None or match["unclosed"] is not None:
                line = text.count("\n", 0, match.start()) + 1
                if match["unclosed"] is not None:
                    raise InputError(f"{origin}:{line}: this comment has no closing */")
                if match["unended"] is not None or metadata:
                    raise InputError(
                        f"{origin}:{line}: there must be one .amdgpu_metadata, and its .end_amdgpu_metadata"
                    )
                metadata = line, match["yaml"]
            return _blanked(match[0])

        lines, statements = text.split("\n"), _NOT_STATEMENTS.sub(blank, text).split("\n")
        is_listing = any(line.rstrip().endswith(">:") and _LISTING_SYMBOL.fullmatch(line) for line in statements)
        is_listing |= bool(_LISTING_ADDRESS.search(text))
        return cls(origin, lines, _from_listing(lines, statements) if is_listing else statements, metadata, is_listing)

    @property
    def clang_dialect(self) -> str | None:
        """The language under which clang must assemble this, if it has macros, conditions or includes."""
        if any(map(_PREPROCESSOR.match, self.lines)):
            return "assembler-with-cpp"
        return "assembler" if any(map(_MACROS.match, self.statements)) else None

    def check_repeats(self) -> None:
        """clang expands them in memory, without a limit of its own. A count that is an expression is not checked."""
        counts: list[int] = []
        for line, statement in enumerate(self.statements, start=1):
            if match := _REPEAT.match(statement):
                counts.append(int(match["decimal"] or "0") or int(match["hexadecimal"] or "1", 16))
                if prod(counts) > MAX_REPEATS:
                    raise self.error(line, 1, f"this repeats {prod(counts):,} times, and the limit is {MAX_REPEATS:,}")
            elif statement.strip().lower() == ".endr":
                del counts[-1:]

    def error(self, line: int, column: int, message: str) -> InputError:
        start = max(column - 100, 0)
        shown = "".join(c if c.isprintable() else " " for c in self.lines[line - 1][start : start + 160]).rstrip()
        return InputError(f"{self.origin}:{line}:{column}: {message}\n    {shown}\n    {'^':>{column - start}}")


def without_comments(text: str) -> str:
    """For clang, which takes `#` for a comment only at the start of a line."""
    return _NOT_STATEMENTS.sub(lambda match: match[0] if match["string"] or match["yaml"] else _blanked(match[0]), text)


def _blanked(text: str) -> str:
    return "\n" * text.count("\n") + " " * len(text.rpartition("\n")[2])


def _from_listing(lines: list[str], statements: list[str]) -> list[str]:
    """Keep the code only: even with `-D`, a kernel descriptor is printed without its count of user SGPRs."""
    kept: list[str] = []
    in_code = not any(map(_LISTING_SECTION.fullmatch, statements))  # tables of sections or symbols may come first
    start, after_gap = None, False
    for line, statement in zip(lines, statements, strict=True):
        word = statement.strip()
        if section := _LISTING_SECTION.fullmatch(statement):
            in_code, statement = section[1].startswith(".text"), ""
        elif not in_code or ("file format" in word and _LISTING_BANNER.fullmatch(word)):
            statement = ""
        elif word == "...":  # stands for zeros, up to the next address
            after_gap, statement = True, ""
        else:
            symbol = _LISTING_SYMBOL.fullmatch(statement) if word.endswith(">:") else None
            place = re.match("[0-9a-f]{8,16} ", word) if symbol else _LISTING_ADDRESS.search(line)
            statement = f'"{symbol[1]}":' if symbol else statement
            if place:
                address = int(place[0] if symbol else place[1], 16)
                start = address if start is None else start
                if after_gap:
                    kept[-1], after_gap = f".org {address - start}", False
        kept.append(statement)
    return kept
