"""Captures and comparisons, for people to read."""

from _rdnasim.display import as_html, as_text
from _rdnasim.tables import dimensions, html_table, text_table
from sqtt.capture import Capture
from sqtt.comparison import Comparison

_OPCODES_SHOWN = 10


@as_html.register
def capture_html(capture: Capture) -> str:
    rows = [
        ("kernel", capture.kernel_name),
        ("source", f"{capture.origin}, {capture.arch}"),
        ("launch", f"{dimensions(capture.grid)} workgroups of {dimensions(capture.block)}, wave{capture.wave_size}"),
        ("cycles", capture.cycles),
        ("waves", f"{capture.wave_count:,}, of which {len(capture.traced_table):,} traced"),
        ("issues", int(capture.traced_table["count"].sum())),
        *(("warning", problem) for problem in capture.problems),
    ]
    return html_table((), rows, "<<")


@as_text.register
def comparison_text(comparison: Comparison) -> str:
    rows = [
        ("traced waves", "{:,} and {:,}".format(*comparison.waves), ""),
        ("cycles", "{:,} and {:,}".format(*comparison.cycles), ""),
        ("tokens", comparison.tokens, f"of {comparison.issues:,} issues have the same token and op"),
        ("exact", comparison.exact, "of the gaps between issues are equal, waits aside"),
        ("stalls", comparison.stalls, "of those longer than a cycle are"),
        ("lifetime error", comparison.lifetime_error, "for the median wave"),
    ]
    parts = [text_table((), rows, "<><")]
    if found := comparison.divergence:
        place = f"\n  {found.pc:#x}  {found.instruction}" if found.pc is not None else ""
        parts.append(
            f"First divergence: wave {found.wave}, issue {found.issue:,}, {found.cycle:,} cycles after the wave's start"
            f"{place}\n  {found.kind}: {found.first} in the first, {found.second} in the second"
        )
    else:
        parts.append(
            "Every token of the first capture, and every gap between two issues, is the same in the second."
            if comparison.issues
            else "No issues to compare."
        )
    if comparison.opcodes:
        total = sum(each.error for each in comparison.opcodes)
        errors = (
            (
                each.opcode,
                each.gaps,
                each.wrong,
                each.error,
                each.error / total,
                f"{each.bias:+,}",
                f"{each.worst_pc:#x}",
            )
            for each in comparison.opcodes[:_OPCODES_SHOWN]
        )
        parts.append(
            text_table(("gaps before", "count", "wrong", "error", "share", "bias", "worst"), errors, "<>>>>>>")
        )
    return "\n\n".join(parts)
