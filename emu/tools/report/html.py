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

from emu.tools.replay.stalls import MOST_REPLAYED_BYTES
from emu.tools.report.account import Account, labelled
from emu.tools.report.palette import palette
from emu.tools.report.result import Report
from emu.tools.report.text import facts
from emu.tools.report.timeline import ROWS, Track
from emu.tools.report.totals import Totals
from isa.analysis.lines import source_texts
from isa.symbols import demangle
from sqtt import Capture, compare
from sqtt.comparison import counterparts
from sqtt.manifest import printable

_PAGE = Path(__file__).with_name("page")
_SCRIPTS = "data lane timeline list selection listing source tooltips summary panes address controls"
_OVERVIEW_SAMPLES = 1024


def page(account: Account, report: Report, second: Account | None) -> str:
    capture = account.capture
    data: dict[str, Any] = {"report": report.to_dict(), "rows": ROWS, "resident": _resident(capture), "second": None}
    data["accesses"] = [str(line.access or "") for line in report.listing]
    data["sources"] = _sources(capture, report)
    # The page counts instructions as the listing does, which leaves some out. The last entry is for unknown ones.
    listed = [capture.program.index_at[line.pc] for line in report.listing] if capture.program else []
    line_of = np.full(len(account.instructions) + 1, -1)
    line_of[listed] = range(len(listed))
    if second:
        data["second"] = _beside(capture, second, listed)
    data["tracks"] = [_packed(each, line_of) for each in (account, second) if each]
    data["palette"] = palette({paint for track in data["tracks"] for paint in track["used"]})
    return Template(_read("page.html")).substitute(
        title=escape(f"{demangle(report.kernel)}: rdnasim report"),
        kernel=escape(demangle(report.kernel)),
        facts=escape(facts(report)),
        bottleneck=escape(report.bottleneck),
        explanation=escape(report.explanation),
        style=_read("page.css"),
        script="\n".join(_read(f"{name}.js") for name in _SCRIPTS.split()),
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
    for engine, row, wave, pieces in track.strips():
        start, count = int(pieces[0]["start"][0]) - account.capture.first_cycle(engine), sum(map(len, pieces)) - 1
        strips.append({"engine": engine, "row": row, "wave": wave, "start": start, "first": first, "count": count})
        first += count
        for piece, following in zip(pieces, [*pieces[1:], pieces[0][:0]], strict=True):
            lengths = np.diff(np.append(piece["start"], following["start"][:1]))
            part = piece[: len(lengths)]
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


def _sources(capture: Capture, report: Report) -> dict[str, list[str]]:
    """The embedded files from which a listed instruction comes."""
    used = {line.source.rpartition(":")[0] for line in report.listing if line.source}
    return {
        printable(file): [printable(line.expandtabs(4).rstrip()) for line in lines]
        for file, lines in (source_texts(capture.kernel).items() if used else ())
        if printable(file) in used
    }


def _resident(capture: Capture) -> list[int]:
    """The number of waves in all shader engines, at evenly spaced times."""
    times = (np.arange(_OVERVIEW_SAMPLES) + 0.5) * capture.cycles / _OVERVIEW_SAMPLES
    total = np.zeros(_OVERVIEW_SAMPLES, np.int64)
    for engine in capture.streams:
        cycles, counts = capture.resident_waves(engine)
        total += np.append(0, counts)[np.searchsorted(cycles - capture.first_cycle(engine), times, "right")]
    return total.tolist()
