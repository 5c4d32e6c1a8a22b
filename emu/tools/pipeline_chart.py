"""The pipeline chart: a row for each instruction, and a bar for each stage that it passes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from _rdnasim.errors import InputError

_COLOURS = {
    "stalled": "#d9d9d9",
    "issue": "#222222",
    "VALU queue": "#9ecae1",
    "operand read": "#4292c6",
    "execute": "#08519c",
    "forward": "#fdae6b",
    "scalar queue": "#e377c2",
    "memory queue": "#74c476",
}
_INCHES_PER_ROW = 0.24


class Row(NamedTuple):
    label: str
    cycles: Mapping[str, Sequence[int]]  # by stage


def new_axes() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError:
        raise InputError("a chart needs matplotlib, which the `notebook` extra brings") from None
    return pyplot.subplots(layout="constrained")[1]


def draw(axes: Any, rows: Sequence[Row], *, resize: bool) -> None:
    for stage, colour in _COLOURS.items():
        if spans := [(number, row.cycles[stage]) for number, row in enumerate(rows) if stage in row.cycles]:
            numbers, starts, widths = zip(*((n, cycles[0], len(cycles)) for n, cycles in spans), strict=True)
            axes.barh(numbers, widths, left=starts, height=0.8, color=colour, label=stage)
    axes.set_yticks(range(len(rows)), [row.label for row in rows], family="monospace", parse_math=False)
    axes.set(xlabel="cycle", ylim=(max(len(rows), 1) - 0.5, -0.5))
    if rows:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    if resize:
        axes.figure.set_size_inches(11, max(len(rows) * _INCHES_PER_ROW + 1, 2.5))
