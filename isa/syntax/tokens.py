"""One statement of assembly as a stream of tokens."""

import re
from collections.abc import Mapping

_TOKEN = re.compile(
    r"""(?!\.\d++[eE][-+])[A-Za-z_$.][\w$.]* | 0[xX][\da-fA-F]+ | (?:\d++\.?|\.\d)\d*+[eE][-+]?\d+ | \d[\w.]*
    | "(?:[^"\\]|\\.)*+"? | '\\?.' | :: | << | >> | [<>=!]= | && | \|\| | \S""",
    re.VERBOSE | re.ASCII,
)
NAME = re.compile(r"(?!\.\d)[A-Za-z_$.][\w$.]*", re.ASCII)
END = ""


class AssemblyError(Exception):
    """A fault in a statement. The assembler adds the file and the line."""

    def __init__(self, message: str, column: int) -> None:
        super().__init__(message)
        self.column = column


class Tokens:
    """`next` is the token under the cursor. Only symbols keep their case: `word` is `next` in lower case."""

    def __init__(self, text: str) -> None:
        found = list(_TOKEN.finditer(text))
        self._texts = [match[0] for match in found] + [END]
        self._columns = [match.start() + 1 for match in found] + [len(text.rstrip()) + 1]
        self.seek(0)

    def seek(self, position: int) -> None:
        self.position, self.next, self.column = position, self._texts[position], self._columns[position]
        self.word = self.next.lower()

    def peek(self, ahead: int = 1) -> str:
        at = self.position + ahead
        return self._texts[at] if at < len(self._texts) else END

    def since(self, position: int) -> list[str]:
        return self._texts[position : self.position]

    def take(self) -> str:
        if token := self.next:
            self.seek(self.position + 1)
        return token

    def skip(self, *words: str) -> bool:
        """Take the next token if it is one of `words`."""
        if found := self.word in words:
            self.seek(self.position + 1)
        return found

    def expect(self, word: str) -> None:
        if not self.skip(word):
            raise self.unexpected(f"`{word}`")

    def expect_end(self) -> None:
        if self.next != END:
            raise self.unexpected("the end of the line")

    def name(self) -> str:
        """A symbol's name, which may be in quotes."""
        if self.next.startswith('"') and self.next != '""':
            return self.string()
        if not NAME.fullmatch(self.next):
            raise self.unexpected("a name")
        return self.take()

    def string(self) -> str:
        """What stands between quotes, with its escapes as they are."""
        if len(self.next) < 2 or not self.next[0] == self.next[-1] == '"':
            raise self.unexpected("a string in quotes")
        return self.take()[1:-1]

    def choice(self, values: Mapping[str, int], what: str) -> int:
        """The value of the next token, whose name `values` has in upper case."""
        if self.next.upper() not in values:
            raise self.unexpected(what)
        return values[self.take().upper()]

    def unexpected(self, wanted: str) -> AssemblyError:
        found = f"`{self.next:.40}`" if self.next else "the end of the line"
        if not self.next.isascii():
            found = f"the character U+{ord(max(self.next)):04X}"
        return AssemblyError(f"expected {wanted}, but found {found}", self.column)
