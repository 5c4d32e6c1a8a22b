"""A diff, for people to read."""

from collections.abc import Iterator, Mapping
from html import escape

from _rdnasim.display import as_html, as_text
from _rdnasim.tables import dimensions, html_table, text_table
from emu.tools.diff.result import BufferDiff, Diff, Element, Version

_ROWS_SHOWN = 12
_ALIGNMENT = "<>>>>"
_FIGURES = {
    "cycles": "cycles",
    "instructions": "instructions",
    "VGPRs": "vgprs",
    "SGPRs": "sgprs",
    "LDS bytes": "lds_bytes",
    "scratch bytes": "scratch_bytes",
    "waves per SIMD": "waves_per_simd",
    "limited by": "limiter",
}

Row = tuple[object, ...]


def _heading(version: Version) -> str:
    launch = f"{dimensions(version.grid)} workgroups of {dimensions(version.block)}"
    origin = "" if version.source == "run" else f"; {version.source} capture, counted over its traced waves"
    return f"{version.kernel} ({version.arch}, wave{version.wave_size}), {launch}{origin}"


def _at(element: Element) -> str:
    return f"at [{', '.join(map(str, element.index))}]: {element.a} in A, {element.b} in B"


def _buffer_lines(buffer: BufferDiff) -> Iterator[str]:
    if buffer.first is None:
        yield f"{buffer.name}: all {buffer.elements:,} elements are identical"
        return
    yield f"{buffer.name}: {buffer.differing:,} of {buffer.elements:,} elements differ"
    yield f"  first {_at(buffer.first)}"
    if buffer.worst:
        error = format(buffer.largest_error, "," if isinstance(buffer.largest_error, int) else ".3g")
        yield f"  largest error {error} {_at(buffer.worst)}"
    if buffer.largest_ulps is not None:
        yield f"  at most {buffer.largest_ulps:,} ULP apart"


def _preface(diff: Diff) -> str:
    buffers = (line for buffer in diff.buffers or () for line in _buffer_lines(buffer))
    return "\n".join([f"A: {_heading(diff.a)}", f"B: {_heading(diff.b)}", *buffers])


def _row(name: str, a: object, b: object) -> Row:
    if not (isinstance(a, int) and isinstance(b, int)) or a == b:
        return name, a, b, "", ""
    return name, a, b, f"{b - a:+,}", f"{(b - a) / a:+.1%}" if a else ""


def _changes(a: Mapping[str, int], b: Mapping[str, int]) -> list[Row]:
    """The largest first."""
    sizes = {name: abs(b.get(name, 0) - a.get(name, 0)) for name in {**a, **b}}
    names = sorted(filter(sizes.__getitem__, sizes), key=lambda name: -sizes[name])
    rows = [_row(name, a.get(name, 0), b.get(name, 0)) for name in names[:_ROWS_SHOWN]]
    if rest := names[_ROWS_SHOWN:]:
        rows.append(_row(f"{len(rest)} more", *(sum(side.get(name, 0) for name in rest) for side in (a, b))))
    return rows


def _tables(diff: Diff) -> list[tuple[tuple[str, ...], list[Row]]]:
    figures = {label: (getattr(diff.a, name), getattr(diff.b, name)) for label, name in _FIGURES.items()}
    tables = {
        "": [_row(label, *pair) for label, pair in figures.items() if pair != (None, None)],
        "stall cause (wave-cycles)": _changes(diff.a.stalls, diff.b.stalls),
        "unit (instructions)": _changes(diff.a.units, diff.b.units),
        "opcode": _changes(diff.a.mix, diff.b.mix),
    }
    return [((title, "A", "B", "change", ""), rows) for title, rows in tables.items() if rows]


@as_text.register
def _text(diff: Diff) -> str:
    tables = (text_table(header, rows, _ALIGNMENT) for header, rows in _tables(diff))
    return "\n\n".join([diff._verdict, _preface(diff), *tables])


@as_html.register
def _html(diff: Diff) -> str:
    tables = "".join(f"<div>{html_table(header, rows, _ALIGNMENT)}</div>" for header, rows in _tables(diff))
    side_by_side = f'<div style="display:flex;flex-wrap:wrap;gap:0 3em">{tables}</div>'
    return f"<p><b>{escape(diff._verdict)}</b></p><pre>{escape(_preface(diff))}</pre>{side_by_side}"
