"""What the debugger shows, on a terminal and in a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from _rdnasim.tables import html_table, text_table

_STYLE = ".rdnasim-debug td, .rdnasim-debug th {font-family: monospace; white-space: pre; padding: 0 0.6em}"


@dataclass(frozen=True, repr=False)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str


class Display:
    """Lines of text and tables."""

    def __init__(self, *parts: "str | Table | Display") -> None:
        self._parts: list[str | Table] = []
        for part in filter(None, parts):
            self._parts += part._parts if isinstance(part, Display) else [part]

    def __repr__(self) -> str:
        return "\n".join(
            part if isinstance(part, str) else text_table(part.header, part.rows, part.align) for part in self._parts
        )

    def _repr_html_(self) -> str:
        tables = (
            f"<pre>{escape(part)}</pre>" if isinstance(part, str) else html_table(part.header, part.rows, part.align)
            for part in self._parts
        )
        return f'<style>{_STYLE}</style><div class="rdnasim-debug">{"".join(tables)}</div>'


class Displayed:
    """Something that looks like its `display`."""

    def display(self) -> Display:
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self.display())

    def _repr_html_(self) -> str:
        return self.display()._repr_html_()
