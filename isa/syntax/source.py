"""Assembly as people save and paste it, reduced to lines of statements. Every character keeps its line and column."""

import re
from dataclasses import dataclass
from pathlib import Path

from _rdnasim.errors import InputError
from isa.syntax.pasted import Listing, read_listing

_METADATA = r"^[ \t]*\.amdgpu_metadata\b[^\n]*\n(?P<yaml>.*?)(?:^[ \t]*\.end_amdgpu_metadata\b|(?P<unended>\Z))"
_SECTION_FLAG = r",[ \t]*\#(?:alloc|write|execinstr|exclude|tls)\b"
_NOT_STATEMENTS = re.compile(
    rf"""{_METADATA}|(?P<string>"(?:[^"\\\n]|\\.)*+"?|'.'|{_SECTION_FLAG})"""
    r"|/\*.*?(?:\*/|(?P<unclosed>\Z))|(?:;|//|\#)[^\n]*",
    re.MULTILINE | re.DOTALL | re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Source:
    origin: str
    lines: list[str]  # as they were written
    statements: list[str]  # the same without comments and metadata
    metadata: tuple[int, str] | None  # the YAML, and the number of the line before it
    listing: Listing | None  # if another tool printed it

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
        listing = read_listing(text, lines, statements)
        return cls(origin, lines, listing.statements if listing else statements, metadata, listing)

    @property
    def name(self) -> str:
        """Of its file, in the line table."""
        return Path(self.origin).name.strip("<>")

    def error(self, line: int, column: int, message: str) -> InputError:
        start = max(column - 100, 0)
        shown = "".join(c if c.isprintable() else " " for c in self.lines[line - 1][start : start + 160]).rstrip()
        return InputError(f"{self.origin}:{line}:{column}: {message}\n    {shown}\n    {'^':>{column - start}}")


def without_comments(text: str) -> str:
    """For clang, which takes `#` for a comment only at the start of a line."""
    return _NOT_STATEMENTS.sub(lambda match: match[0] if match["string"] or match["yaml"] else _blanked(match[0]), text)


def _blanked(text: str) -> str:
    return "\n" * text.count("\n") + " " * len(text.rpartition("\n")[2])
