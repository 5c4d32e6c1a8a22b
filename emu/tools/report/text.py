"""A report as tables, for the terminal and for notebooks."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby, repeat
from typing import NamedTuple

from _rdnasim.display import as_html, as_text
from _rdnasim.tables import dimensions, html_table, text_table
from emu.tools.report.result import Line, Report
from isa.symbols import demangle

_ROWS_SHOWN = 12
_LISTED = 300  # a longer listing is cut down to its costliest instructions


class _Section(NamedTuple):
    title: str
    header: Sequence[str]
    align: str
    rows: Sequence[Sequence[object]]


def facts(report: Report) -> str:
    launch = f"{dimensions(report.grid)} workgroups of {dimensions(report.block)}, wave{report.wave_size}"
    counts = f"{report.waves:,} waves, {report.traced_waves:,} traced with {report.instructions:,} instructions"
    return f"{report.source}, {report.arch}; {report.cycles:,} cycles; {launch}; {counts}"


@as_text.register(Report)
def report_text(report: Report, *, everything: bool = False) -> str:
    tables = (
        f"{title}\n" + "\n".join(f"  {line}" for line in text_table(header, rows, align).splitlines())
        for title, header, align, rows in _sections(report, everything)
        if rows
    )
    headline = f"{report.bottleneck}\n{report.explanation}".rstrip()
    return "\n\n".join([f"{demangle(report.kernel)}: {facts(report)}", headline, *tables])


@as_html.register
def notebook_html(report: Report) -> str:
    tables = (
        f"<details{' open' * (number < 2)}><summary>{escape(title)}</summary>"
        f"{html_table(header, rows, align)}</details>"
        for number, (title, header, align, rows) in enumerate(_sections(report, everything=False))
        if rows
    )
    paragraphs = (
        f"<p>{escape(text)}</p>" for text in (report.bottleneck, report.explanation, *report.warnings) if text
    )
    return f"<p><b>{escape(demangle(report.kernel))}</b>: {escape(facts(report))}</p>{''.join([*paragraphs, *tables])}"


def _address(pc: int | None) -> str | None:
    return None if pc is None else f"{pc:#06x}"


def _sections(report: Report, everything: bool) -> Iterator[_Section]:
    limit, total = None if everything else _ROWS_SHOWN, max(report.wave_cycles, 1)
    inferred = " (inferred by replay)" if report.inferred else ""
    issuing = report.wave_cycles - sum(each.cycles for each in report.causes)
    causes = [(each.cause, each.cycles, each.share, _address(each.pc), each.description) for each in report.causes]
    yield _Section(
        f"Wave time by stall cause{inferred}",
        ("cause", "cycles", "share", "worst at", ""),
        "<>>><",
        [*causes[:limit], ("issuing", issuing, issuing / total, None, "")] if report.wave_cycles else [],
    )
    units = [(each.unit, each.instructions, each.busy, each.utilisation, each.backlog) for each in report.units]
    yield _Section("Units", ("unit", "instructions", "busy", "utilisation", "backlog"), "<>>>>", units)
    occupancy = f"{report.occupancy} The traced SIMD held {report.waves_per_simd:.1f} on average."
    yield _Section("Occupancy", (), "<", [(occupancy,)] * bool(report.occupancy))
    mix = [(each.opcode, each.unit, each.count, each.count / report.instructions) for each in report.mix[:limit]]
    yield _Section("Instruction mix", ("opcode", "unit", "count", "share"), "<<>>", mix)
    lines = {line.pc: line for line in report.listing}
    loops = [
        (
            f"{'  ' * (each.depth - 1)}{_address(each.pc)} to {_address(each.last_pc)}",
            *(
                f"{count / per:,.1f}"
                for count, per in (
                    (each.trips, each.entries),
                    (each.instructions, each.trips),
                    (each.cycles, each.trips),
                )
            ),
            each.share,
            lines[each.pc].place,
        )
        for each in report.loops
    ]
    yield _Section("Loops", ("loop", "trips", "instructions a trip", "cycles a trip", "share", ""), "<>>>><", loops)
    if chain := report.chain:
        links: list[Sequence[object]] = [(_address(link.pc), link.latency, lines[link.pc].text) for link in chain.links]
        if limit and len(links) > limit + 1:
            rest = sum(link.latency for link in chain.links[limit:])
            links[limit:] = [("...", rest, f"{len(links) - limit:,} more instructions")]
        title = (
            f"Critical dependency chain: {chain.cycles:,} cycles of latency in {chain.scope}, which took {chain.span:,}"
        )
        yield _Section(title, ("address", "latency", "instruction"), "<><", links)
    yield _Section(
        "Imbalance", (), "<", [(text,) for text in report.imbalance.findings or ["None found."] * bool(report.waves)]
    )
    sources = [
        (each.source, each.hits, each.cycles, each.cycles / total, each.cause, each.text or "")
        for each in report.source_lines[:limit]
    ]
    yield _Section("Source lines", ("line", "hits", "cycles", "share", "stall cause", ""), "<>>><<", sources)
    yield _listing(report.listing, total, inferred, everything)


def _listing(listing: list[Line], total: int, inferred: str, everything: bool) -> _Section:
    title, shown = "Listing", listing
    if not everything and (executed := sum(bool(line.hits) for line in listing)) > _LISTED:
        costliest = sorted(listing, key=lambda line: -line.cycles)[: _LISTED // 5]
        kept = {line.pc for line in costliest if line.cycles}
        shown = [line for line in listing if line.pc in kept or (line.access and line.access.work > line.access.fewest)]
        share = sum(line.cycles for line in shown) / total
        title += f": the {len(shown)} costliest or most wasteful of {executed:,}, {share:.0%} of the time (see --all)"
    rows: list[Sequence[object]] = []
    for ran, group in groupby(shown, key=lambda line: bool(line.hits)):
        lines = list(group)
        if ran or everything or len(lines) == 1:
            rows += map(_listing_row, lines, repeat(total))
        else:
            rows.append((_address(lines[0].pc), 0, "", "", "", "", f"... {len(lines):,} not executed"))
    header = (
        "address",
        "hits",
        "cycles",
        "share",
        f"stall cause{inferred}",
        "access" * any(line.access for line in shown),
        "instruction",
    )
    return _Section(title, header, "<>>><<<", rows)


def _listing_row(line: Line, total: int) -> Sequence[object]:
    return (
        _address(line.pc),
        line.hits,
        *((line.cycles, line.cycles / total) if line.cycles else ("", "")),
        (line.cause or "") + ("" if line.waits_for is None else f" at {_address(line.waits_for)}"),
        str(line.access or ""),
        "| " * line.loop_depth + line.text + (f"  ; {line.place}" if line.place else ""),
    )
