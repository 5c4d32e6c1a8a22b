"""Radeon GPU Profiler files, in both containers: the chunks of Mesa's `ac_rgp.c` and PAL, and AMD's newer RDF."""

import hashlib
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from _rdnasim.compression import unzstd
from _rdnasim.errors import InputError
from _rdnasim.files import MAX_FILE_BYTES
from sqtt.errors import warn
from sqtt.folder import MAX_ENGINES
from sqtt.importers.dispatches import Load, Loads, captures_in
from sqtt.stored import StoredCapture

_CHUNKED_MAGIC, _RDF_MAGIC = b"B00P", b"AMD_RDF "
MAGIC_NUMBERS = (_CHUNKED_MAGIC, _RDF_MAGIC)

_SQTT_DESC, _SQTT_DATA, _CODE_OBJECTS, _LOADER_EVENTS = 1, 2, 9, 10
_CHUNK_HEADER = struct.Struct("<B7xi4x")  # type, size
_RDF_ENTRY = struct.Struct("<16sB7xQQQQQ")  # name, compression, header's offset and size, data's, size unpacked
_LOAD_EVENT = struct.Struct("<IIQQ16x")  # two words of which the container chooses one as the type; base, hash
_PIPELINE_HASH = re.compile(rb"\.internal_pipeline_hash\x92\xcf(.{8})", re.DOTALL)  # in PAL's MessagePack metadata
_ADDRESS_MASK = (1 << 48) - 1


@dataclass
class _Contents:
    streams: dict[int, bytes] = field(default_factory=dict)
    objects: list[tuple[int, bytes]] = field(default_factory=list)  # hash, code object
    loads: list[tuple[int, int]] = field(default_factory=list)  # hash, base address

    def add_stream(self, engine: int, stream: bytes) -> None:
        if not 0 <= engine < MAX_ENGINES or engine in self.streams:
            raise ValueError(f"a stream names shader engine {engine}, which is out of range or has one already")
        self.streams[engine] = stream

    def add_loads(self, records: bytes, stride: int, type_word: int) -> None:
        for offset in range(0, len(records) - _LOAD_EVENT.size + 1, max(stride, _LOAD_EVENT.size)):
            *words, base, code_hash = _LOAD_EVENT.unpack_from(records, offset)
            if words[type_word] == 0:  # else an unload
                self.loads.append((code_hash, base & _ADDRESS_MASK))


def read_rgp(data: bytes, path: Path, arch: str | None) -> list[StoredCapture]:
    contents = _Contents()
    try:
        (_read_rdf if data.startswith(_RDF_MAGIC) else _read_chunks)(data, contents)
    except ValueError as error:
        if not contents.streams:
            raise InputError(f"{path}: {error}") from error
        warn(f"{path}: {error}; what comes before is used")
    if not contents.streams:
        raise InputError(f"{path}: the file holds no SQTT stream")
    by_hash = dict(contents.objects)
    in_step = len(contents.objects) == len(contents.loads)  # drivers write both lists in the same order
    loads = [
        Load(base, by_hash.get(code_hash, contents.objects[index][1] if in_step else b""))
        for index, (code_hash, base) in enumerate(contents.loads)
    ]
    return captures_in(contents.streams, Loads(loads), path, arch)


def _fields(layout: str | struct.Struct, data: bytes, offset: int) -> tuple[Any, ...]:
    layout = struct.Struct(layout) if isinstance(layout, str) else layout
    if offset + layout.size > len(data):
        raise ValueError("the file is cut short or damaged: a record runs past its end")
    return layout.unpack_from(data, offset)


def _read_chunks(data: bytes, contents: _Contents) -> None:
    (offset,) = _fields("<16xI", data, 0)
    engine = 0
    while offset < len(data):
        kind, size = _fields(_CHUNK_HEADER, data, offset)
        if size < _CHUNK_HEADER.size:
            raise ValueError(f"the chunk at byte {offset:,} has a size of {size}")
        body = data[offset + _CHUNK_HEADER.size : offset + size]
        if kind == _SQTT_DESC:
            (engine,) = _fields("<i", body, 0)
        elif kind == _SQTT_DATA:
            start, length = _fields("<II", body, 0)
            contents.add_stream(engine, data[start : start + min(length, size)])
        elif kind == _CODE_OBJECTS:
            contents.objects += ((_hash_of(code), code) for code in _code_objects(body))
        elif kind == _LOADER_EVENTS:
            stride, count = _fields("<8xII", body, 0)
            contents.add_loads(body[16 : 16 + stride * count], stride, type_word=0)
        if offset + size > len(data):
            raise ValueError(f"the file is cut short inside the chunk at byte {offset:,}")
        offset += size


def _code_objects(body: bytes) -> Iterator[bytes]:
    (count,), offset = _fields("<12xI", body, 0), 16
    for _ in range(count):
        (size,) = _fields("<I", body, offset)
        yield body[offset + 4 : offset + 4 + size]
        offset += 4 + size


def _hash_of(code: bytes) -> int:
    """What loader events call a code object: its pipeline's hash or, in tinygrad's files, the start of its MD5."""
    if match := _PIPELINE_HASH.search(code):
        return int.from_bytes(match[1], "big")
    return int.from_bytes(hashlib.md5(code, usedforsecurity=False).digest()[:8], "little")


def _read_rdf(data: bytes, contents: _Contents) -> None:
    index_offset, index_size = _fields("<16xQQ", data, 0)
    room = MAX_FILE_BYTES
    for offset in range(index_offset, index_offset + index_size, _RDF_ENTRY.size):
        name, compressed, header_at, header_size, start, size, unpacked_size = _fields(_RDF_ENTRY, data, offset)
        if (name := name.rstrip(b"\0")) not in (b"SqttData", b"CodeObject", b"COLoadEvent"):
            continue
        if (room := room - max(size, unpacked_size)) < 0:
            raise ValueError(f"its chunks unpack to more than the limit of {MAX_FILE_BYTES:,} bytes")
        header, body = data[header_at : header_at + min(header_size, 64)], data[start : start + size]
        body = _unpacked(body, unpacked_size, offset) if compressed else body
        if name == b"SqttData":
            contents.add_stream(_fields("<4xI", header, 0)[0], body)
        elif name == b"CodeObject":
            contents.objects.append((_fields("<8xQ", header, 0)[0], body))
        else:
            contents.add_loads(body, _LOAD_EVENT.size, type_word=1)


def _unpacked(packed: bytes, size: int, offset: int) -> bytes:
    try:
        return bytes(unzstd(packed, size))
    except ValueError as error:
        raise ValueError(f"the chunk indexed at byte {offset:,} does not decompress: {error}") from error
