"""Clang's offload bundles, plain and compressed, alone or inside a HIP host binary."""

import struct
import zlib
from collections.abc import Iterator

from _rdnasim.compression import unzstd
from _rdnasim.errors import InputError, some_of
from isa.objects.elf import Elf
from isa.targets import GENERIC_TARGETS, TARGETS, Target

MAX_BUNDLE_BYTES = 2 << 30  # decompressed

_PLAIN, _COMPRESSED = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
_HOST_SECTION = ".hip_fatbin"
# After the magic, the version and the method: the size with this header, the size decompressed, and a hash.
_COMPRESSED_HEADERS = {1: struct.Struct("<8x0sI8x"), 2: struct.Struct("<8xII8x"), 3: struct.Struct("<8xQQ8x")}
_ENTRY = struct.Struct("<QQQ")
_ZLIB, _ZSTD = 0, 1
_MAX_ENTRIES = 4096


def is_bundle(data: bytes) -> bool:
    return data.startswith((_PLAIN, _COMPRESSED))


def bundles_of_host(file: Elf) -> bytes | None:
    section = file.named(_HOST_SECTION)
    return bytes(section.data) if section else None


def code_objects(data: bytes, asked: Target | None) -> list[bytes]:
    """The code for one target, from each bundle in `data`. A host binary has a bundle for each source file."""
    usable: dict[str, list[bytes]] = {}
    seen: dict[str, None] = {}
    for identifier, code in _entries(data):
        processor = _processor(identifier)
        if code and not identifier.startswith("host-"):
            seen[processor] = None
            if processor in TARGETS or processor in GENERIC_TARGETS:
                usable.setdefault(processor, []).append(bytes(code))
    if asked is None:
        choices = list(usable)
    else:
        generic = (name for name, (_, target) in GENERIC_TARGETS.items() if target.generation == asked.generation)
        choices = [name for name in (asked.name, *generic) if name in usable][:1]
    if len(choices) > 1:
        raise InputError(f"it has code for {some_of(choices)}; choose one with --arch")
    if not choices:
        wanted = asked.name if asked else "RDNA3 or RDNA4"
        raise InputError(f"it has no code for {wanted}" + f", only for {some_of(list(seen))}" * bool(seen))
    return usable[choices[0]]


def processors_of(data: bytes) -> list[str]:
    """Those that any bundle in `data` has code for."""
    return list({_processor(name): None for name, code in _entries(data) if code and not name.startswith("host-")})


def _processor(identifier: str) -> str:
    """`hipv4-amdgcn-amd-amdhsa--gfx1100:xnack-` is for gfx1100."""
    _, prefix, rest = identifier.partition("gfx")
    return (prefix + rest.partition(":")[0] or identifier)[:80]


def _entries(data: bytes) -> Iterator[tuple[str, memoryview]]:
    start, budget = 0, MAX_BUNDLE_BYTES
    while start >= 0:
        bundle, size = memoryview(data)[start:], None
        if data.startswith(_COMPRESSED, start):
            bundle, size = _decompressed(bundle, budget)
            budget -= len(bundle)
        entries, end = _plain_entries(bundle)
        yield from entries
        following = (
            data.find(magic, start + (size or end), start + (size or end) + 8192) for magic in (_PLAIN, _COMPRESSED)
        )
        start = min((found for found in following if found >= 0), default=-1)


def _plain_entries(bundle: memoryview) -> tuple[list[tuple[str, memoryview]], int]:
    """The entries, and where the last one ends."""
    if bundle[: len(_PLAIN)] != _PLAIN:
        raise InputError("the offload bundle is damaged: it lacks its signature")
    position = len(_PLAIN) + 8
    count, entries, end = int.from_bytes(_part(bundle, len(_PLAIN), 8), "little"), [], position
    if count > _MAX_ENTRIES:
        raise InputError(f"the offload bundle is damaged: it claims {count:,} entries")
    for _ in range(count):
        offset, size, name_size = _ENTRY.unpack(_part(bundle, position, _ENTRY.size))
        name = bytes(_part(bundle, position + _ENTRY.size, name_size)).decode(errors="replace")
        position += _ENTRY.size + name_size
        entries.append((name, _part(bundle, offset, size)))
        end = max(end, position, offset + size)
    if sum(len(code) for _, code in entries) > end:
        raise InputError("the offload bundle is damaged: its entries overlap")
    return entries, end


def _decompressed(data: memoryview, budget: int) -> tuple[memoryview, int]:
    """The bundle inside, and the size of the compressed one."""
    version, method = struct.unpack("<HH", _part(data, len(_COMPRESSED), 4))
    header = _COMPRESSED_HEADERS.get(version)
    if header is None or method not in (_ZLIB, _ZSTD):
        raise InputError(f"the compressed bundle has version {version} and method {method}, which are not known")
    total, size = header.unpack(_part(data, 0, header.size))
    if size > budget:
        raise InputError(f"it decompresses to more than the limit of {MAX_BUNDLE_BYTES:,} bytes")
    total = max(total or len(data), header.size)
    packed = _part(data, header.size, total - header.size)
    try:
        bundle = zlib.decompressobj().decompress(packed, size + 1) if method == _ZLIB else unzstd(packed, size + 1)
    except (zlib.error, ValueError) as error:
        raise InputError("the compressed bundle is damaged") from error
    if len(bundle) != size:
        raise InputError("the compressed bundle is cut short or damaged")
    return memoryview(bundle), total


def _part(data: memoryview, offset: int, size: int) -> memoryview:
    if offset + size > len(data):
        raise InputError(f"the offload bundle is cut short: it has {len(data):,} bytes, and needs {offset + size:,}")
    return data[offset : offset + size]
