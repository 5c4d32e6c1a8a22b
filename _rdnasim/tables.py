"""Tables, as text and as HTML."""

from collections.abc import Iterable, Sequence
from html import escape


def text_table(header: Sequence[str], rows: Iterable[Sequence[object]], align: str) -> str:
    """`align` has a `<` or a `>` for each column."""
    lines = [list(header)] * bool(header) + [[_cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(line, align, widths, strict=True)).rstrip()
        for line in lines
    )


def html_table(header: Sequence[str], rows: Iterable[Sequence[object]], align: str) -> str:
    def line(tag: str, row: Sequence[object]) -> str:
        sides = ("left" if side == "<" else "right" for side in align)
        cells = (
            f'<{tag} style="text-align:{side}">{escape(_cell(value))}</{tag}>'
            for value, side in zip(row, sides, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    return f"<table>{line('th', header) if header else ''}{''.join(line('td', row) for row in rows)}</table>"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.1%}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def dimensions(size: Sequence[int] | None) -> str:
    return "x".join(map(str, size)) if size else "unknown"
