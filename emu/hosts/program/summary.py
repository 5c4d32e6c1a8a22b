"""What a program's kernels took, as a table and as JSON."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from _rdnasim.tables import text_table
from emu.hosts.program.journal import Entry, Output, Trouble, Work

_LONGEST_NAME, _MOST_ROWS = 60, 40


@dataclass
class _Tally:
    calls: int = 0
    timed_calls: int = 0
    nanoseconds: float = 0
    instructions: int = 0
    vgprs: int | None = None
    occupancy: int | None = None  # the lowest
    bounds: Counter[str] = field(default_factory=Counter)  # nanoseconds

    def add(self, work: Work) -> None:
        details = work.details
        self.calls, self.instructions = self.calls + 1, self.instructions + details.get("instructions", 0)
        if work.duration_ns is not None:
            self.timed_calls, self.nanoseconds = self.timed_calls + 1, self.nanoseconds + work.duration_ns
            if bound := details.get("bound"):
                self.bounds[bound] += round(work.duration_ns)
        if "vgprs" in details:
            self.vgprs = max(details["vgprs"], self.vgprs or 0)
            self.occupancy = min(details["occupancy"], self.occupancy or details["occupancy"])


class Summary:
    """With `is_timed` the shares are of the time, and otherwise of the instructions."""

    def __init__(self, entries: Iterable[Entry], gpu: str, *, is_timed: bool) -> None:
        self._gpu, self._is_timed = gpu, is_timed
        self._tallies: dict[tuple[str, str], _Tally] = {}
        self.troubles: list[Trouble] = []
        self.outputs: list[Output] = []
        for entry in entries:
            if isinstance(entry, Work):
                self._tallies.setdefault((entry.track, entry.name), _Tally()).add(entry)
            elif isinstance(entry, Trouble):
                self.troubles.append(entry)
            else:
                self.outputs.append(entry)

    def _rows(self, track: str) -> list[dict[str, Any]]:
        def weight(tally: _Tally) -> float:
            return tally.nanoseconds if self._is_timed else tally.instructions

        total = sum(weight(tally) for (kind, _), tally in self._tallies.items() if kind != "copies")
        return [
            {
                "name": name,
                "calls": tally.calls,
                "milliseconds": tally.nanoseconds / 1e6 if tally.timed_calls == tally.calls else None,
                "instructions": tally.instructions,
                "share": weight(tally) / (total or 1),
                "bound": max(tally.bounds, key=tally.bounds.__getitem__, default=None),
                "vgprs": tally.vgprs,
                "occupancy": tally.occupancy,
            }
            for (kind, name), tally in sorted(self._tallies.items(), key=lambda item: -weight(item[1]))
            if kind == track
        ]

    def to_dict(self) -> dict[str, Any]:
        """What `--summary` writes."""
        return {
            "gpu": self._gpu,
            "timed": self._is_timed,
            "kernels": self._rows("kernels"),
            "runtime_kernels": self._rows("runtime"),
            "copies": [{key: row[key] for key in ("name", "calls", "milliseconds")} for row in self._rows("copies")],
            "faults": [{"kernel": each.kernel, **each.details} for each in self.troubles if each.is_fault],
            "findings": [{"kernel": each.kernel, **each.details} for each in self.troubles if not each.is_fault],
            "outputs": [each.path for each in self.outputs if not each.problem],
        }

    def __str__(self) -> str:
        kernels = self._rows("kernels")
        rows = kernels[:_MOST_ROWS] + [row | {"name": f"runtime: {row['name']}"} for row in self._rows("runtime")]
        faults = sum(each.is_fault for each in self.troubles)
        counts = {"launch": sum(row["calls"] for row in kernels), "fault": faults}
        counts["finding"] = len(self.troubles) - faults
        heading = ", ".join(_counted(count, noun) for noun, count in counts.items() if count or noun == "launch")
        lines = [
            f"rdnasim: {heading} on an emulated {self._gpu}"
            + "; --time models their time" * (bool(rows) and not self._is_timed)
        ]
        if rows:
            header = "kernel", "calls", "time (ms)", "instructions", "share", "bound", "VGPRs", "waves/SIMD"
            lines.append(text_table(header, map(_cells, rows), "<>>>><>>"))
        if len(kernels) > _MOST_ROWS:
            lines.append(f"and {_counted(len(kernels) - _MOST_ROWS, 'more kernel')}, which --summary lists")
        return "\n".join(lines)


def _cells(row: dict[str, Any]) -> list[object]:
    name = row["name"] if len(row["name"]) <= _LONGEST_NAME else f"{row['name'][: _LONGEST_NAME - 3]}..."
    time = None if row["milliseconds"] is None else f"{row['milliseconds']:,.4f}"
    return list((row | {"name": name, "milliseconds": time}).values())


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('ch') else 's'}"
