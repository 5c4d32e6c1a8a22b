"""The report as one page that needs nothing else. Its markup, style and scripts are in `page/`."""

import base64
import json
import zlib
from html import escape
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emu.timing.accounting.stalls import Cause
from emu.tools.report.account import CAUSE_DESCRIPTIONS, CAUSE_LABELS, Account, account_of
from emu.tools.report.result import Report
from emu.tools.report.text import facts
from emu.tools.report.timeline import FIRST_CAUSE_PAINT, ROWS, Track, track_of
from emu.tools.report.units import UNIT_LABELS
from isa.classes import Unit
from sqtt import Capture, compare
from sqtt.comparison import paired_waves

_PAGE = Path(__file__).with_name("page")
_SCRIPTS = ("data", "timeline", "listing", "summary", "controls")
_OVERVIEW_SAMPLES = 1024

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


def page(capture: Capture, account: Account, report: Report, second: Capture | None) -> str:
    tracks = [track_of(capture, account)]
    data: dict[str, Any] = {"report": report.to_dict(), "rows": ROWS, "resident": _resident(capture), "second": None}
    data["accesses"] = [str(line.access or "") for line in report.listing]
    # The page counts instructions as the listing does, which leaves some out. The last entry is for unknown ones.
    listed = [capture.program.index_at[line.pc] for line in report.listing] if capture.program else []
    line_of = np.full(len(capture.program.instructions) + 1 if capture.program else 1, -1)
    line_of[listed] = range(len(listed))
    if second:
        comparison, its_account = compare(capture, second), account_of(second)
        tracks.append(track_of(second, its_account))
        numbers = {wave: number for number, wave in enumerate(second.waves)}
        for strip, (_, other) in zip(tracks[0].strips, paired_waves(capture, second), strict=False):
            if other:
                tracks[1].strips[numbers[other]]["beside"] = {key: strip[key] for key in ("engine", "row", "start")}
        cycles = its_account.cycles_by_instruction(len(second.program.instructions) if second.program else 0)
        data["second"] = {
            "label": tracks[1].label,
            "comparison": comparison.to_dict(),
            "cycles": cycles[listed].tolist(),
        }
    data |= {"tracks": [_packed(track, line_of) for track in tracks], "palette": _palette(tracks)}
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


def _packed(track: Track, line_of: NDArray[np.int64]) -> dict[str, Any]:
    def pack(values: NDArray[Any], dtype: str) -> str:
        return base64.b64encode(zlib.compress(values.astype(dtype).tobytes(), 4)).decode()

    return track._asdict() | {
        "lengths": pack(track.lengths.clip(0, 2**32 - 1), "<u4"),
        "paints": pack(track.paints, "u1"),
        "instructions": pack(line_of[track.instructions], "<i4"),
    }


def _palette(tracks: list[Track]) -> list[dict[str, Any]]:
    """In the order of the paints of `emu.tools.report.timeline`."""
    units = [(UNIT_LABELS[unit], _UNIT_COLOURS[unit], "") for unit in Unit]
    causes = zip(
        CAUSE_LABELS, [*(_CAUSE_COLOURS.get(cause, _GREY) for cause in Cause), _GREY], CAUSE_DESCRIPTIONS, strict=True
    )
    used = set(np.concatenate([np.flatnonzero(np.bincount(track.paints)) for track in tracks]).tolist()) - {0}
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
