"""Draws docs/published-times.svg from docs/published-times.csv, and sums that up: python -m scripts.chart_times"""

import csv
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

import matplotlib.pyplot as plt

TABLE = Path(__file__).parents[1] / "docs/published-times.csv"
_NEAR = 25  # per cent
_MARKS = {
    False: {"label": "nothing was fitted to it", "color": "#1565a8"},
    True: {"label": "a parameter or a rule was fitted to it", "color": "#b45309", "facecolors": "none"},
}


class Case(NamedTuple):
    name: str
    error: float  # in time, in per cent: negative if the model is too fast
    is_fitted: bool


def read_cases() -> list[Case]:
    cases = []
    for row in csv.DictReader(TABLE.read_text().splitlines()):
        ratio = float(row["model"]) / float(row["published"])
        error = 100 * ((1 / ratio if "/" in row["unit"] else ratio) - 1)
        cases.append(Case(row["case"], error, row["fitted"] == "yes"))
    return cases


def summary(cases: list[Case]) -> str:
    """As the end of a row in docs/accuracy.md."""
    errors = [abs(case.error) for case in cases]
    near = fmean(error <= _NEAR for error in errors)
    return f"| {len(cases)} | {median(errors):.1f}% | {near:.0%} | {max(errors):.0f}% |"


def groups_of(cases: list[Case]) -> dict[str, list[Case]]:
    ladder = [case for case in cases if case.name.startswith("hgemm")]
    small = [case for case in cases if case not in ladder]
    return {
        "Microbenchmarks and textbook kernels": small,
        "Those to which nothing was fitted": [case for case in small if not case.is_fitted],
        "The f16 GEMM ladder, 4096³, on a 7900 GRE": ladder,
    }


def _draw(axes: Any, cases: list[Case]) -> None:
    axes.axvspan(-_NEAR, _NEAR, color="#e8eef4", label=f"within {_NEAR}%")
    axes.axvline(0, color="#555", linewidth=0.8)
    for is_fitted, mark in _MARKS.items():
        rows = [row for row, case in enumerate(cases) if case.is_fitted == is_fitted]
        axes.scatter([cases[row].error for row in rows], rows, s=24, zorder=3, **mark)
    axes.set_yticks(range(len(cases)), [case.name for case in cases])
    axes.set(xlim=(-60, 40), ylim=(len(cases), -1), xlabel="model's time against the card's, %")
    axes.grid(axis="y", color="#d5d5d5", linewidth=0.4)


def main() -> None:
    cases = read_cases()
    plt.rcParams.update({"font.size": 8, "svg.fonttype": "none", "svg.hashsalt": TABLE.stem})
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 5.6), layout="constrained")
    _draw(left, cases[: len(cases) // 2])
    _draw(right, cases[len(cases) // 2 :])
    figure.legend(*left.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(TABLE.with_suffix(".svg"), metadata={"Date": None, "Creator": None})
    for title, group in groups_of(cases).items():
        print(f"| {title} {summary(group)}")


if __name__ == "__main__":
    main()
