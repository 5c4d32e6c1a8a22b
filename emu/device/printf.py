"""The text of a kernel's `printf`, from the bytes in which the compiler passes it."""

import ctypes
import re
import struct
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import repeat
from typing import Any

from _rdnasim.errors import InputError

STDOUT, STDERR = 0, 1

_CONVERSION = re.compile(
    rb"%(?P<style>[-+ #0]*(?:\*|[0-9]+)?(?:\.(?:\*|[0-9]*))?)(?:v(?P<elements>2|3|4|8|16))?"
    rb"(?P<length>hh|hl|ll|[hljztL])?(?P<kind>[diouxXfFeEgGaAcspn%])"
)
_FLOAT_CODES = {2: "<e", 4: "<f", 8: "<d"}
_LONGEST = 1 << 16  # bytes of one conversion
_WORD = 8


class _Arguments:
    """Each has the next of `sizes`, or without them eight bytes; a string then lies in place, padded to a word."""

    def __init__(self, data: bytes, sizes: Sequence[int] | None = None) -> None:
        self._data, self._at, self._sizes = data, 0, repeat(0) if sizes is None else iter(sizes)

    def take(self, *, is_string: bool = False) -> bytes:
        size = next(self._sizes, len(self._data) + 1)
        if not size:
            size = ((self._data + b"\0").index(0, self._at) - self._at) // _WORD * _WORD + _WORD if is_string else _WORD
        if self._at + size > len(self._data):
            raise InputError("printf has fewer arguments than its format asks for")
        self._at += size
        taken = self._data[self._at - size : self._at]
        return taken.partition(b"\0")[0] if is_string else taken


def message_text(message: bytes) -> tuple[int, bytes]:
    """The stream and the text of a host call's message: a word that names the stream, the format, its arguments."""
    arguments = _Arguments(message)
    stream = arguments.take()[0] & 1
    return stream, _formatted(arguments.take(is_string=True), arguments)


def buffer_texts(records: bytes, formats: Sequence[str]) -> Iterator[tuple[int, bytes]]:
    """The same of each record in a printf buffer. `formats` is the metadata's table, as LLVM's AMDGPUUsage has it."""
    table, at = dict(map(_table_entry, formats)), 0
    while at + 4 <= len(records) and (head := int.from_bytes(records[at : at + 4], "little")):
        if head in table:  # OpenCL's: the number of a format
            sizes, text = table[head]
            size = 4 + sum(sizes)
            yield STDOUT, _formatted(text, _Arguments(records[at + 4 : at + size], sizes))
        else:  # HIP's, with -mprintf-kind=buffered: the stream, whether a hash stands for the format, and the size
            size = max(head >> 2, 4)
            arguments = _Arguments(records[at + 4 : at + size])
            key = f"{int.from_bytes(arguments.take(), 'little'):x}" if head & 2 else None
            if key is not None and key not in table:
                raise InputError("the printf buffer names a format that the code object lacks")
            yield head & 1, _formatted(table[key][1] if key else arguments.take(is_string=True), arguments)
        at += size


def _table_entry(entry: str) -> tuple[int | str, tuple[list[int], bytes]]:
    try:
        number, count, rest = entry.split(":", 2)
        if number == "0":
            key, _, text = rest.partition(",")
            return key, ([], text.encode())
        *sizes, text = rest.split(":", int(count))
        escaped = re.sub(rb"\\(72|[abfnrv])", _unescaped, text.encode())
        return int(number), ([int(size) for size in sizes], escaped)
    except ValueError:
        raise InputError(f"the metadata is damaged: {entry!r:.60} is no printf format") from None


def _unescaped(match: re.Match[bytes]) -> bytes:
    return match[0].decode("unicode_escape").encode()


def _formatted(text: bytes, arguments: _Arguments) -> bytes:
    def convert(match: re.Match[bytes]) -> bytes:
        kind, elements = match["kind"], int(match["elements"] or 1)
        if kind == b"%":
            return kind
        stars = [struct.unpack_from("<i", arguments.take())[0] for _ in range(match["style"].count(b"*"))]
        data = arguments.take(is_string=kind == b"s")
        if kind == b"n":
            return b""
        length = match["length"] if kind in b"diouxX" and match["length"] not in (None, b"hl") else b""
        size = len(data) // (elements + (elements == 3))
        values = [_c_value(kind, data[number * size :][:size]) for number in range(elements)]
        return b",".join(_c_format(b"%" + match["style"] + length + kind, *stars, value) for value in values)

    return _CONVERSION.sub(convert, text)


def _c_value(kind: bytes, data: bytes) -> object:
    if kind == b"s":
        return data
    if kind in b"fFeEgGaA":
        return ctypes.c_double(struct.unpack(_FLOAT_CODES[len(data)], data)[0] if len(data) in _FLOAT_CODES else 0)
    return ctypes.c_uint64(int.from_bytes(data, "little"))


@cache
def _snprintf() -> Any:
    function = ctypes.CDLL(None).snprintf
    function.argtypes = ctypes.c_char_p, ctypes.c_size_t, ctypes.c_char_p
    return function


def _c_format(conversion: bytes, *values: object) -> bytes:
    """By the C library, as ROCm does it. `conversion` is one that `_CONVERSION` matched, and takes these values."""
    room = ctypes.create_string_buffer(_LONGEST)
    size = _snprintf()(room, _LONGEST, conversion, *values)
    return ctypes.string_at(room, min(max(size, 0), _LONGEST - 1))
