"""The folder of JSON that AMD's ROCprof Compute Viewer opens, and rocprofv3's statistics CSV."""

import csv
import io
import json
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from _rdnasim.errors import InputError
from _rdnasim.files import destination_of
from _rdnasim.temporary import temporary_beside
from isa.analysis.lines import source_lines
from sqtt.capture import Capture
from sqtt.exporters.rocprof_waves import WaveFiles, cu_of, more_items
from sqtt.scan import NONE

_VERSION = "3.1.0"  # of the schema; the viewer wants a 3
_CODE_OBJECT_ID = _KERNEL_ID = 1
_OWN_FILE = re.compile(r"(filenames|code|occupancy|se\d+_sm\d+_sl\d+_wv\d+)\.json|stats\.csv")
_GENERATOR = "rdnasim"
_BATCH = 1 << 13


def write(capture: Capture, path: Path) -> None:
    try:
        destination = destination_of(path)
        if destination.exists() and not _is_replaceable(destination):
            raise InputError(f"cannot export to {path}: it is not empty and not an earlier export; name a new folder")
        _replace(destination, capture)
    except OSError as error:
        raise InputError(f"cannot export to {path}: {error.strerror}") from error


def _replace(destination: Path, capture: Capture) -> None:
    staged, earlier = (temporary_beside(destination.parent / "export") for _ in range(2))
    try:
        staged.mkdir(parents=True)
        waves = WaveFiles(capture, staged)
        waves.write()
        for name, parts in _summaries(capture, waves):
            with (staged / name).open("w", encoding="utf-8", errors="replace", newline="") as file:
                file.writelines(parts)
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


def _summaries(capture: Capture, waves: WaveFiles) -> Iterator[tuple[str, Iterable[str]]]:
    index = {"global_begin_time": 0, "gfxv": "navi", "gfxip": capture.target.generation, "version": _VERSION}
    index |= {
        "counter_names": [],
        "wave_filenames": waves.names,
        "generator": _GENERATOR,
        "synthetic": capture.synthetic,
    }
    yield "filenames.json", [json.dumps(index)]
    yield "occupancy.json", _occupancy(capture)
    lines = source_lines(capture.kernel)
    listing = [(f"; {capture.kernel_name}", "", capture.kernel.entry_address, [0] * 4)] + [
        (str(each), f"{line.file}:{line.line}" if line else "", each.address, counts)
        for each, line, counts in zip(capture.kernel.program.instructions, lines, waves.totals.tolist(), strict=True)
    ]
    code = [
        [text, 0, at, source, _CODE_OBJECT_ID, pc, *counts] for at, (text, source, pc, counts) in enumerate(listing)
    ]
    header = "ISA, _, LineNumber, Source, Codeobj, Vaddr, Hit, Latency, Stall, Idle"
    yield "code.json", [json.dumps({"code": code, "header": header, "version": _VERSION})]
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(("CodeObj", "Vaddr", "Instruction", "Hitcount", "Latency", "Stall", "Idle", "Source"))
    writer.writerows(
        (_CODE_OBJECT_ID, pc, _inert(text), *counts, _inert(source)) for text, source, pc, counts in listing
    )
    yield "stats.csv", [table.getvalue()]


def _inert(cell: str) -> str:
    """Text that a spreadsheet will not take for a formula, even one that splits cells at semicolons."""
    return re.sub(r"(^|;)(\s*)(?=[=+\-@])", r"\1\2'", cell)


def _occupancy(capture: Capture) -> Iterator[str]:
    about = {
        "occupancy_fields": ["time", "cu", "simd", "wave_id", "start", "kernel_id"],
        "dispatches": {"0": "0 / 0x0", str(_KERNEL_ID): capture.kernel_name},
        "version": _VERSION,
    }
    yield json.dumps(about).removesuffix("}")
    for engine in (engine for engine in sorted(capture.streams) if len(capture.waves_of(engine))):
        table = capture.waves_of(engine)
        times = np.column_stack([table["start"], table["end"]]).ravel()
        order = np.argsort(times, kind="stable")[np.count_nonzero(times == NONE) :]
        yield f', "{engine}": ['
        for first in range(0, len(order), _BATCH):
            edges = order[first : first + _BATCH]
            waves = table[edges // 2]
            columns = times[edges], cu_of(waves["sa"], waves["wgp"]), waves["simd"], waves["slot"], 1 - edges % 2
            yield more_items(np.column_stack(np.broadcast_arrays(*columns, _KERNEL_ID)), first)
        yield "]"
    yield "}"
