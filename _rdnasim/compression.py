"""Reading zstd, whose output may be far larger than its input."""

_STEP_BYTES = 16 << 20  # a limit is often a size that the input states, so it is not allocated at once
_MAX_WINDOW_BYTES = 2 << 30


def unzstd(packed: bytes | memoryview, limit: int) -> bytearray:
    """At most `limit` bytes of the first frame. Raises `ValueError` if it is damaged."""
    import zstandard

    data = bytearray()
    try:
        with zstandard.ZstdDecompressor(max_window_size=_MAX_WINDOW_BYTES).stream_reader(packed) as reader:
            while len(data) < limit and (part := reader.read(min(limit - len(data), _STEP_BYTES))):
                data += part
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from error
    return data
