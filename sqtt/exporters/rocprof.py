"""The folder of JSON that AMD's ROCprof Compute Viewer opens, and rocprofv3's statistics CSV."""

import csv
import io
import json
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from _rdnasim.files import destination_of, temporary_beside
from isa.analysis.lines import source_lines
from isa.classes import VECTOR_ALUS, Unit, class_of
from isa.instruction import Instruction
from sqtt.capture import Capture
from sqtt.layout import Kind
from sqtt.ops import BRANCH_NOT_TAKEN, inst_op
from sqtt.scan import NONE
from sqtt.waves import Wave

_VERSION = "3.1.0"  # of the schema; the viewer wants a 3
_CODE_OBJECT_ID = _KERNEL_ID = 1
_OWN_FILE = re.compile(r"(filenames|code|occupancy|se\d+_sm\d+_sl\d+_wv\d+)\.json|stats\.csv")
_GENERATOR = "rdnasim"

_State = IntEnum("_State", "IDLE EXEC WAIT STALL")
_Category = IntEnum("_Category", "SMEM SALU VMEM FLAT LDS VALU JUMP NEXT IMMED CONTEXT MESSAGE")
_CATEGORY_OF = {
    **dict.fromkeys(VECTOR_ALUS, _Category.VALU),
    **dict.fromkeys((Unit.VMEM, Unit.EXPORT), _Category.VMEM),
    Unit.SEQUENCER: _Category.IMMED,
    Unit.SALU: _Category.SALU,
    Unit.SMEM: _Category.SMEM,
    Unit.LDS: _Category.LDS,
    Unit.BRANCH: _Category.JUMP,
    Unit.MESSAGE: _Category.MESSAGE,
}


def write(capture: Capture, path: Path) -> None:
    try:
        destination = destination_of(path)
        if destination.exists() and not _is_replaceable(destination):
            raise InputError(f"cannot export to {path}: it is not empty and not an earlier export; name a new folder")
        _replace(destination, _files(capture))
    except OSError as error:
        raise InputError(f"cannot export to {path}: {error.strerror}") from error


def _replace(destination: Path, files: Iterator[tuple[str, str]]) -> None:
    staged, earlier = (temporary_beside(destination.parent / "export") for _ in range(2))
    try:
        staged.mkdir(parents=True)
        for name, text in files:
            (staged / name).write_text(text, encoding="utf-8", errors="replace", newline="")
        if destination.exists():
            destination.rename(earlier)
        staged.rename(destination)
    finally:
        if earlier.exists() and not destination.exists():
            earlier.rename(destination)
        for leftover in (staged, earlier):
            shutil.rmtree(leftover, ignore_errors=True)


def _is_replaceable(folder: Path) -> bool:
    names = [path.name for path in folder.iterdir()]
    ours = "filenames.json" in names and f'"{_GENERATOR}"'.encode() in (folder / "filenames.json").read_bytes()
    return not names or (ours and all(map(_OWN_FILE.fullmatch, names)))


def _files(capture: Capture) -> Iterator[tuple[str, str]]:
    instructions = capture.kernel.program.instructions
    categories = np.array([_category(instruction) for instruction in instructions])
    totals = np.zeros((len(instructions), 4), np.int64)  # hits, latency, stall, idle
    ready = {engine: capture.tokens(engine).of(Kind.WAVE_READY) for engine in {wave.engine for wave in capture.waves}}
    masks = {engine: tokens.field("mask") for engine, tokens in ready.items()}
    lengths = np.array([inst_op(capture.target.generation, op).cycles for op in range(256)] + [1])  # the last for NONE
    names: dict[int, dict[int, dict[int, dict[int, Any]]]] = {}
    seen: Counter[tuple[int, int]] = Counter()
    for wave in capture.waves:
        number = seen[wave.engine, wave.slot]
        seen[wave.engine, wave.slot] += 1
        name = f"se{wave.engine}_sm{wave.place.simd}_sl{wave.slot}_wv{number}.json"
        slots = names.setdefault(wave.engine, {}).setdefault(wave.place.simd, {})
        slots.setdefault(wave.slot, {})[number] = [name, wave.start, wave.last_cycle]
        attempts = ready[wave.engine].cycle[masks[wave.engine] >> wave.slot & 1 == 1]
        rows, timeline = _wave_rows(wave, attempts, categories, lengths, totals)
        place = {"cu": _cu(wave.place.sa, wave.place.wgp), "id": number, "simd": wave.place.simd, "slot": wave.slot}
        body = {"begin": wave.start, "end": wave.last_cycle, "instructions": rows, "timeline": timeline, "waitcnt": []}
        about = {"name": f"SE{wave.engine}", "duration": wave.last_cycle - wave.start}
        yield (
            name,
            json.dumps({**about, "wave": place | body, "num_stitched": len(rows), "num_insts": len(wave.issues)}),
        )
    index = {"global_begin_time": 0, "gfxv": "navi", "gfxip": capture.target.generation, "version": _VERSION}
    index |= {"counter_names": [], "wave_filenames": names, "generator": _GENERATOR, "synthetic": capture.synthetic}
    yield "filenames.json", json.dumps(index)
    yield "occupancy.json", json.dumps(_occupancy(capture))
    lines = source_lines(capture.kernel)
    listing = [(f"; {capture.kernel_name}", "", capture.kernel.entry_address, [0] * 4)] + [
        (str(each), f"{line.file}:{line.line}" if line else "", each.address, counts)
        for each, line, counts in zip(instructions, lines, totals.tolist(), strict=True)
    ]
    code = [
        [text, 0, at, source, _CODE_OBJECT_ID, pc, *counts] for at, (text, source, pc, counts) in enumerate(listing)
    ]
    header = "ISA, _, LineNumber, Source, Codeobj, Vaddr, Hit, Latency, Stall, Idle"
    yield "code.json", json.dumps({"code": code, "header": header, "version": _VERSION})
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(("CodeObj", "Vaddr", "Instruction", "Hitcount", "Latency", "Stall", "Idle", "Source"))
    writer.writerows(
        (_CODE_OBJECT_ID, pc, _inert(text), *counts, _inert(source)) for text, source, pc, counts in listing
    )
    yield "stats.csv", table.getvalue()


def _inert(cell: str) -> str:
    """Text that a spreadsheet will not take for a formula, even one that splits cells at semicolons."""
    return re.sub(r"(^|;)(\s*)(?=[=+\-@])", r"\1\2'", cell)


def _category(instruction: Instruction) -> _Category:
    return _Category.FLAT if instruction.opcode.encoding == "FLAT" else _CATEGORY_OF[class_of(instruction).unit]


def _cu(sa: int, wgp: int) -> int:
    return sa << 7 | wgp


def _wave_rows(
    wave: Wave, ready: NDArray[np.int64], categories: NDArray[Any], lengths: NDArray[Any], totals: NDArray[np.int64]
) -> tuple[list[list[int]], list[list[int]]]:
    """The viewer's instructions (first attempt, category, stall, duration, line) and its runs of wave states.

    A wait is attempted as soon as the wave is free, and anything else when WAVE_READY says so or else when it issues.
    """
    issues = wave.issues[wave.issues["instruction"] != NONE]
    cycles, waits = issues["cycle"], issues["kind"] == Kind.IMMEDIATE
    free = np.minimum(np.concatenate([[wave.start], cycles + 1])[:-1], cycles)
    announced = np.append(ready, np.iinfo(np.int64).max)[np.searchsorted(ready, free)]
    attempt = np.where(waits, free, np.minimum(announced, cycles))
    stall = cycles - attempt
    duration = stall + lengths[issues["op"]]
    done = np.maximum.accumulate(np.concatenate([[wave.start], attempt + duration]))[:-1]
    counts = np.column_stack([np.ones_like(stall), duration, stall, (attempt - done).clip(0)])
    np.add.at(totals, issues["instruction"], counts)
    category = np.select(
        [waits, issues["op"] == BRANCH_NOT_TAKEN], [_Category.IMMED, _Category.NEXT], categories[issues["instruction"]]
    )
    rows = np.column_stack([attempt, category, stall, duration, issues["instruction"] + 1])
    phases = np.broadcast_arrays(int(_State.IDLE), np.where(waits, _State.WAIT, _State.STALL), int(_State.EXEC))
    edges = np.concatenate([np.column_stack([free, attempt, cycles]).ravel(), [wave.last_cycle]])
    states, starts = (column[np.diff(edges) > 0] for column in (np.column_stack(phases).ravel(), edges[:-1]))
    changes = np.diff(states, prepend=0) != 0
    return rows.tolist(), np.column_stack([states[changes], np.diff(starts[changes], append=wave.last_cycle)]).tolist()


def _occupancy(capture: Capture) -> dict[str, Any]:
    events: dict[str, list[list[int]]] = {}
    columns = ["engine", "sa", "wgp", "simd", "slot", "start", "end"]
    for engine, sa, wgp, simd, slot, start, end in capture.wave_table[columns].tolist():
        edges = [(start, 1)] if end == NONE else [(start, 1), (end, 0)]
        events.setdefault(str(engine), []).extend([at, _cu(sa, wgp), simd, slot, on, _KERNEL_ID] for at, on in edges)
    return {
        "occupancy_fields": ["time", "cu", "simd", "wave_id", "start", "kernel_id"],
        "dispatches": {"0": "0 / 0x0", str(_KERNEL_ID): capture.kernel_name},
        "version": _VERSION,
        **{engine: sorted(rows, key=lambda row: row[0]) for engine, rows in events.items()},
    }
