"""The JSON trace event format, which Perfetto opens."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _rdnasim.files import PathLike, write_parts
from isa.classes import class_of
from sqtt.capture import Capture
from sqtt.layout import Kind
from sqtt.scan import NONE
from sqtt.stretches import Stretches

_BATCH = 1 << 13


class Span(NamedTuple):
    """Something that a program did, such as a dispatch or a copy."""

    track: str
    name: str
    start_ns: float
    duration_ns: float
    details: Mapping[str, object]  # JSON values, shown when it is clicked


def write_timeline(path: PathLike, spans: Iterable[tuple[str, str, float, float, Mapping[str, object]]]) -> None:
    """Write a whole program's `Span`s. Those that overlap on a track get rows of their own, since slices must nest."""
    _write(path, {"source": "synthetic"}, _span_events([Span(*each) for each in spans]))


def write(capture: Capture, path: Path) -> None:
    """A cycle is written as a microsecond, so that times stay whole."""
    about = {"kernel": capture.kernel_name, "arch": capture.arch, "source": capture.origin, "microsecond": "one cycle"}
    _write(path, about, _events(capture))


def _write(path: PathLike, about: Mapping[str, str], events: Iterator[str]) -> None:
    def parts() -> Iterator[bytes]:
        yield f'{{"metadata":{json.dumps(about)},"traceEvents":[\n{next(events, "")}'.encode()
        while batch := list(islice(events, _BATCH)):
            yield ",\n".join(["", *batch]).encode()
        yield b"]}\n"

    write_parts(path, parts())


def _json(**entries: object) -> str:
    return json.dumps(entries, separators=(",", ":"))


def _span_events(spans: list[Span]) -> Iterator[str]:
    rows: dict[str, list[int]] = {span.track: [] for span in spans}
    busy_until: list[int] = []
    yield _json(ph="M", name="process_name", pid=1, args={"name": "rdnasim (modelled time)"})
    for span in sorted(spans, key=lambda span: span.start_ns):
        start, end = round(span.start_ns), round(span.start_ns + span.duration_ns)
        row = next((row for row in rows[span.track] if busy_until[row] <= start), len(busy_until))
        if row == len(busy_until):
            rows[span.track].append(row)
            busy_until.append(end)
            yield _json(ph="M", name="thread_name", pid=1, tid=row + 2, args={"name": span.track})
        busy_until[row] = end
        times = {"ts": start / 1000, "dur": (end - start) / 1000}
        yield _json(ph="X", name=span.name, pid=1, tid=row + 2, **times, args=dict(span.details))


def _events(capture: Capture) -> Iterator[str]:
    """A process for each shader engine, and a thread for each wave slot. Ids count from 1: 0 means idle there."""
    for engine in capture.streams:
        name = f"SE {engine}: {capture.kernel_name} ({capture.origin})"
        yield _json(ph="M", name="process_name", pid=engine + 1, args={"name": name})
        origin = capture.first_cycle(engine)
        for cycle, count in zip(*capture.resident_waves(engine), strict=True):
            yield f'{{"ph":"C","name":"resident","pid":{engine + 1},"ts":{cycle - origin},"args":{{"waves":{count}}}}}'
    waves = capture.traced_table[["engine", "slot", "start", "end"]]
    for engine, slot in np.unique(waves[["engine", "slot"]]).tolist():
        yield _json(
            ph="M", name="thread_name", pid=engine + 1, tid=_thread(engine, slot), args={"name": f"slot {slot}"}
        )
    described = [
        _json(name=each.opcode.name, cat=class_of(each).unit.name, args={"pc": hex(each.address), "text": str(each)})[
            1:
        ]
        for each in (capture.program.instructions if capture.program else ())
    ]
    stretches = Stretches()
    for piece in capture.follow():
        origin = capture.first_cycle(piece.engine)
        for number, moves in stretches.of(piece.moves):
            engine, slot, start, end = waves[number].tolist()
            track = f'{{"ph":"X","pid":{engine + 1},"tid":{_thread(engine, slot)}'
            if moves["number"][0] == 0:
                yield f'{track},"ts":{start - origin},"dur":{end - start},"name":"wave {number}","cat":"wave"}}'
            yield from _issue_events(track, moves, described, origin)


def _thread(engine: int, slot: int) -> int:
    return (engine + 1) * 1000 + slot


def _issue_events(track: str, stretch: NDArray[Any], described: list[str], origin: int) -> Iterator[str]:
    """Slices on a track must nest: the wave's holds one for each issue, and one for each stall between them."""
    issues, lengths = stretch[:-1], np.minimum(np.diff(stretch["cycle"]), 1)
    columns = (issues["since"] + 1 - origin, issues["cycle"] - origin, lengths, issues["instruction"], issues["kind"])
    for free, cycle, length, index, kind in zip(*(column.tolist() for column in columns), strict=True):
        if cycle > free:
            yield f'{track},"ts":{free},"dur":{cycle - free},"name":"stall","cat":"stall"}}'
        what = _json(name=Kind(kind).name, cat="unknown")[1:] if index == NONE else described[index]
        yield f'{track},"ts":{cycle},"dur":{length},{what}'
