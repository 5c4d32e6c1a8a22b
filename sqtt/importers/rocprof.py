"""The output of `rocprofv3 --att`: a raw stream for each shader engine and run, beside the process's code objects."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from _rdnasim.files import read_file
from sqtt.folder import MAX_ENGINES
from sqtt.importers.dispatches import Load, Loads, captures_in
from sqtt.launch import USER_DATA
from sqtt.layout import Kind
from sqtt.stored import StoredCapture
from sqtt.tokens import decode_pieces, generation_of, select

_STREAM = re.compile(r"(.*)_shader_engine_([0-9]{1,3})(?:_([0-9]{1,18}))?\.att", re.IGNORECASE)
_CODE_OBJECT = re.compile(r"(.*?)(?:(?:^|_)gfx[0-9a-z-]+)?_?code_object_id_([0-9]{1,20})\.out")

# The markers of AMD's trace_decoder_instrument.h: a header word that names a field, then that field's value.
_ENABLE = int.from_bytes(b"\0ROC", "little")
_CODE_OBJECT_OPCODE = 4
_FIELDS = ("tail", "size_low", "address_low", "address_high", "size_high", "id_low", "id_high")
_FIELD_OF_HEADER = {number << 8 | _CODE_OBJECT_OPCODE: name for number, name in enumerate(_FIELDS)}
_TAIL_UNLOAD, _TAIL_FROM_START, _TAIL_ID_SHIFT = 1, 2, 2


def grouped(paths: Iterable[Path]) -> list[dict[int, Path]]:
    """The files of each run by shader engine, in order of the runs."""
    runs: dict[tuple[str, int], dict[int, Path]] = {}
    for path in paths:
        if (match := _STREAM.fullmatch(path.name)) and int(match[2]) < MAX_ENGINES:
            runs.setdefault((match[1], int(match[3] or 0)), {})[int(match[2])] = path
        else:
            runs[path.name, -1] = {0: path}
    return [dict(sorted(runs[key].items())) for key in sorted(runs)]


def with_other_engines(path: Path) -> dict[int, Path]:
    return next(run for run in grouped([*path.parent.glob("*.att"), path]) if path in run.values())


def read_att(paths: dict[int, Path], arch: str | None) -> list[StoredCapture]:
    first = next(iter(paths.values()))
    streams = {engine: read_file(path) for engine, path in paths.items()}
    files = _code_object_files(first)
    readable = (stream for stream in streams.values() if generation_of(stream))
    markers = next((found for stream in readable if (found := list(_load_markers(stream)))), [])
    loads = [Load(base, files.get(number, b""), cycle) for number, base, cycle in markers]
    return captures_in(streams, Loads(loads), first, arch)


def _code_object_files(stream: Path) -> dict[int, Path]:
    """By id, which starts anew in each run: those with the stream's prefix, or else the only unclaimed ones."""
    by_prefix: dict[str, dict[int, Path]] = {}
    for path in sorted(stream.parent.glob("*.out")):
        if match := _CODE_OBJECT.fullmatch(path.name):
            by_prefix.setdefault(match[1], {})[int(match[2])] = path
    unclaimed = by_prefix.keys() - set(map(_prefix, stream.parent.glob("*.att")))
    return by_prefix.get(_prefix(stream), by_prefix[unclaimed.pop()] if len(unclaimed) == 1 else {})


def _prefix(stream: Path) -> str:
    """What `-o` named, or else the process id. The agent's number follows it."""
    return re.sub(r"(^|_)[0-9]+$", "", match[1]) if (match := _STREAM.fullmatch(stream.name)) else stream.name


def _load_markers(stream: bytes) -> Iterator[tuple[int, int, int]]:
    """Each code object that was loaded: its id, its base address, and the cycle from which it is there."""
    writes = select(decode_pieces(stream), Kind.REG)
    writes = writes.take((writes.field("address") == USER_DATA[0]) & (writes.field("compute") == 0))
    enabled, expected, fields = False, None, dict.fromkeys(_FIELDS, 0)
    for word, cycle in zip(writes.field("data").tolist(), writes.cycle.tolist(), strict=True):
        if not enabled:
            enabled = word == _ENABLE
        elif expected is None:
            expected = _FIELD_OF_HEADER.get(word)
        else:
            fields[expected] = word
            if expected == "tail" and not word & _TAIL_UNLOAD:
                number = word >> _TAIL_ID_SHIFT or fields["id_high"] << 32 | fields["id_low"]
                yield (
                    number,
                    fields["address_high"] << 32 | fields["address_low"],
                    0 if word & _TAIL_FROM_START else cycle,
                )
            expected = None
