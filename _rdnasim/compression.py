"""Reading zstd, whose output may be far larger than its input."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

_STEP_BYTES = 16 << 20  # a limit is often a size that the input states, so it is not allocated at once
_MAX_WINDOW_BYTES = 2 << 30


@contextmanager
def zstd_reader(packed: bytes | memoryview) -> Iterator[BinaryIO]:
    """The first frame as a file. Raises `ValueError` if it is damaged."""
    import zstandard

    try:
        with zstandard.ZstdDecompressor(max_window_size=_MAX_WINDOW_BYTES).stream_reader(packed) as reader:
            yield reader
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from error


def read_at_most(reader: BinaryIO, limit: int) -> bytearray:
    data = bytearray()
    while len(data) < limit and (part := reader.read(min(limit - len(data), _STEP_BYTES))):
        data += part
    return data


def unzstd(packed: bytes | memoryview, limit: int) -> bytearray:
    """At most `limit` bytes of the first frame. Raises `ValueError` if it is damaged."""
    with zstd_reader(packed) as reader:
        return read_at_most(reader, limit)
