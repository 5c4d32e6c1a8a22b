"""The report as one page that needs nothing else. Its markup, style and scripts are in `page/`."""

import base64
import json
import zlib
from dataclasses import replace
from html import escape
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emu.timing.accounting.stalls import Cause
from emu.timing.replay.replay import MOST_REPLAYED_BYTES
from emu.tools.report.account import CAUSE_DESCRIPTIONS, CAUSE_LABELS, Account, labelled
from emu.tools.report.result import Report
from emu.tools.report.text import facts
from emu.tools.report.timeline import FIRST_CAUSE_PAINT, ROWS, Track
from emu.tools.report.totals import Totals
from emu.tools.report.units import UNIT_LABELS
from isa.classes import Unit
from sqtt import Capture, compare
from sqtt.comparison import counterparts

_PAGE = Path(__file__).with_name("page")
_SCRIPTS = ("data", "timeline", "listing", "summary", "controls")
_OVERVIEW_SAMPLES = 1024
_PACKED_AT_ONCE = 1 << 18

# Issues are strong colours. A stall is a pale one, of the hue of the unit that it waits for.
_UNIT_COLOURS = {
    Unit.VALU: "#1a8f4c",
    Unit.TRANSCENDENTAL: "#6f8f00",
    Unit.F64: "#0b6b5c",
    Unit.WMMA: "#0793a6",
    Unit.SALU: "#2563d9",
    Unit.SMEM: "#7444d4",
    Unit.LDS: "#b88400",
    Unit.VMEM: "#d9452b",
    Unit.EXPORT: "#8a5a36",
    Unit.BRANCH: "#36409a",
    Unit.MESSAGE: "#c22f8b",
    Unit.SEQUENCER: "#68727f",
}
_CAUSE_COLOURS = {
    Cause.FETCH: "#a9b1dc",
    Cause.BRANCH: "#c3c9ee",
    Cause.SEQUENCER: "#b9c1cb",
    Cause.ARBITRATION: "#d0d6dd",
    Cause.DELAY: "#a5dcb5",
    Cause.VALU_RESULT: "#86cba6",
    Cause.SALU_RESULT: "#9dc0f7",
    Cause.MEMORY_SOURCES: "#e0b99a",
    Cause.VALU_DEPENDENCY: "#c0e6b4",
    Cause.VGPR_BANKS: "#97cf7f",
    Cause.VALU_BUSY: "#7cc4b0",
    Cause.TRANSCENDENTAL_BUSY: "#cddd8a",
    Cause.WMMA_BUSY: "#93dbe5",
    Cause.SALU_BUSY: "#bcd8fa",
    Cause.MEMORY_BUSY: "#f3b477",
    Cause.MESSAGE_BUSY: "#dba3c6",
    Cause.SCALAR_MEMORY: "#cbb7f3",
    Cause.VECTOR_LOAD: "#f5a99b",
    Cause.UNCOALESCED: "#e8806f",
    Cause.VECTOR_STORE: "#facdc4",
    Cause.LDS: "#f3dc8e",
    Cause.LDS_CONFLICTS: "#e9c24a",
    Cause.BARRIER: "#f5b8de",
    Cause.SLEEP: "#c9c2b4",
}
_GREY = "#9aa1aa"  # for what is unknown or unexplained


def page(account: Account, report: Report, second: Account | None) -> str:
    capture = account.capture
    data: dict[str, Any] = {"report": report.to_dict(), "rows": ROWS, "resident": _resident(capture), "second": None}
    data["accesses"] = [str(line.access or "") for line in report.listing]
    # The page counts instructions as the listing does, which leaves some out. The last entry is for unknown ones.
    listed = [capture.program.index_at[line.pc] for line in report.listing] if capture.program else []
    line_of = np.full(len(account.instructions) + 1, -1)
    line_of[listed] = range(len(listed))
    if second:
        data["second"] = _beside(capture, second, listed)
    data["tracks"] = [_packed(each, line_of) for each in (account, second) if each]
    data["palette"] = _palette({paint for track in data["tracks"] for paint in track["used"]})
    return Template(_read("page.html")).substitute(
        title=escape(f"{report.kernel}: rdnasim report"),
        kernel=escape(report.kernel),
        facts=escape(facts(report)),
        bottleneck=escape(report.bottleneck),
        style=_read("page.css"),
        script="\n".join(_read(f"{name}.js") for name in _SCRIPTS),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),  # so that no text can close the element
    )


def _read(name: str) -> str:
    return (_PAGE / name).read_text(encoding="utf-8")


def _beside(capture: Capture, second: Account, listed: list[int]) -> dict[str, Any]:
    """What the page shows of a second capture, beyond its timeline."""
    head = capture.head(MOST_REPLAYED_BYTES)
    comparison = compare(head, second.capture.head(2 * MOST_REPLAYED_BYTES))
    if head is not capture and comparison.divergence and comparison.divergence.first == "nothing":
        comparison = replace(comparison, divergence=None)  # it is only where the head ends
    totals = Totals(second)
    for engine in second.capture.traced_engines:
        for entries in second.entries(engine):
            totals.add(entries)
    return {
        "comparison": replace(comparison, cycles=(capture.cycles, second.capture.cycles)).to_dict(),
        "compared_all": head is capture,
        "counterparts": counterparts(capture, second.capture),
        "cycles": totals.cycles[listed].tolist(),
        "causes": [labelled(totals.causes[index]) for index in listed],
    }


def _packed(account: Account, line_of: NDArray[np.int64]) -> dict[str, Any]:
    """A strip is `count` segments from number `first` of three arrays, which are compressed as they come."""
    track, strips, first, used = Track(account), [], 0, set[int]()
    packers = {name: (zlib.compressobj(4), bytearray()) for name in ("lengths", "paints", "instructions")}
    for engine, row, wave, segments in track.strips():
        starts, painted = segments["start"], segments[:-1]
        strips.append({"engine": engine, "row": row, "wave": wave, "start": int(starts[0])})
        strips[-1] |= {"first": first, "count": len(painted)}
        first += len(painted)
        for at in range(0, len(painted), _PACKED_AT_ONCE):
            part, lengths = painted[at : at + _PACKED_AT_ONCE], np.diff(starts[at : at + _PACKED_AT_ONCE + 1])
            used.update(np.flatnonzero(np.bincount(part["paint"])).tolist())
            columns = (
                lengths.clip(0, 2**32 - 1).astype("<u4"),
                part["paint"],
                line_of[part["instruction"]].astype("<i4"),
            )
            for (packer, packed), column in zip(packers.values(), columns, strict=True):
                packed += packer.compress(column.tobytes())
    return {
        "name": account.capture.label,
        "origin": account.capture.origin,
        "replay": account.capture.notes.get("replay") in ("captured", "model"),
        "inferred": account.stalls.inferred,
        "shown_until": track.shown_until,
        "strips": strips,
        "used": sorted(used - {0}),
        **{name: base64.b64encode(packed + packer.flush()).decode() for name, (packer, packed) in packers.items()},
    }


def _palette(used: set[int]) -> list[dict[str, Any]]:
    """In the order of the paints of `emu.tools.report.timeline`."""
    units = [(UNIT_LABELS[unit], _UNIT_COLOURS[unit], "") for unit in Unit]
    causes = zip(
        CAUSE_LABELS, [*(_CAUSE_COLOURS.get(cause, _GREY) for cause in Cause), _GREY], CAUSE_DESCRIPTIONS, strict=True
    )
    return [
        {
            "label": label,
            "colour": colour,
            "description": about,
            "stall": paint >= FIRST_CAUSE_PAINT,
            "used": paint in used,
        }
        for paint, (label, colour, about) in enumerate([("", _GREY, ""), *units, ("unknown", _GREY, ""), *causes])
    ]


def _resident(capture: Capture) -> list[int]:
    """The number of waves in all shader engines, at evenly spaced times."""
    times = (np.arange(_OVERVIEW_SAMPLES) + 0.5) * capture.cycles / _OVERVIEW_SAMPLES
    total = np.zeros(_OVERVIEW_SAMPLES, np.int64)
    for engine in capture.streams:
        cycles, counts = capture.resident_waves(engine)
        total += np.append(0, counts)[np.searchsorted(cycles - capture.first_cycle(engine), times, "right")]
    return total.tolist()
