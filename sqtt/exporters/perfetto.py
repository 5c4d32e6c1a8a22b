"""The JSON trace event format, which Perfetto opens. A cycle is written as a microsecond, so that times stay whole."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from _rdnasim.files import write_file
from isa.classes import class_of
from sqtt.capture import Capture
from sqtt.layout import Kind
from sqtt.scan import NONE
from sqtt.waves import Wave


def write(capture: Capture, path: Path) -> None:
    about = {"kernel": capture.kernel_name, "arch": capture.arch, "source": capture.origin, "microsecond": "one cycle"}
    text = bytearray(f'{{"metadata":{json.dumps(about)},"traceEvents":['.encode())
    for number, event in enumerate(_events(capture)):
        text += f"{',' * bool(number)}\n{event}".encode()
    text += b"]}\n"
    write_file(path, memoryview(text))


def _json(**entries: object) -> str:
    return json.dumps(entries, separators=(",", ":"))


def _events(capture: Capture) -> Iterator[str]:
    """A process for each shader engine, and a thread for each wave slot. Ids count from 1: 0 means idle there."""
    for engine in capture.streams:
        name = f"SE {engine}: {capture.kernel_name} ({capture.origin})"
        yield _json(ph="M", name="process_name", pid=engine + 1, args={"name": name})
        origin = capture.first_cycle(engine)
        for cycle, count in zip(*(column.tolist() for column in capture.resident_waves(engine)), strict=True):
            yield _json(ph="C", name="resident", pid=engine + 1, ts=cycle - origin, args={"waves": count})
    for engine, slot in sorted({(wave.engine, wave.slot) for wave in capture.waves}):
        yield _json(
            ph="M", name="thread_name", pid=engine + 1, tid=_thread(engine, slot), args={"name": f"slot {slot}"}
        )
    described = {
        index: _json(
            name=each.opcode.name, cat=class_of(each).unit.name, args={"pc": hex(each.address), "text": str(each)}
        )
        for index, each in enumerate(capture.program.instructions if capture.program else ())
    }
    for number, wave in enumerate(capture.waves):
        yield from _wave_events(number, wave, described, capture.first_cycle(wave.engine))


def _thread(engine: int, slot: int) -> int:
    return (engine + 1) * 1000 + slot


def _wave_events(number: int, wave: Wave, described: dict[int, str], origin: int) -> Iterator[str]:
    """Slices on a track must nest: the wave's holds one for each issue, and one for each stall between them."""
    track = f'{{"ph":"X","pid":{wave.engine + 1},"tid":{_thread(wave.engine, wave.slot)}'
    free, end = wave.start - origin, wave.last_cycle - origin
    yield f'{track},"ts":{free},"dur":{end - free},"name":"wave {number}","cat":"wave"}}'
    cycles = wave.issues["cycle"] - origin
    lengths = np.minimum(np.diff(cycles, append=end), 1)
    columns = (cycles, lengths, wave.issues["instruction"], wave.issues["kind"])
    for cycle, length, index, kind in zip(*(column.tolist() for column in columns), strict=True):
        if cycle > free:
            yield f'{track},"ts":{free},"dur":{cycle - free},"name":"stall","cat":"stall"}}'
        what = _json(name=Kind(kind).name, cat="unknown") if index == NONE else described[index]
        yield f'{track},"ts":{cycle},"dur":{length},{what[1:]}'
        free = cycle + length
