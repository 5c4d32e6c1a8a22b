"""Arrays in `.npy` files and in JSON."""

import io
from collections.abc import Iterator
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.files import write_file
from emu.engine.memory import MAX_BUFFER_BYTES

_PIECE = 1 << 20  # elements that are filled or read at a time, between which Ctrl-C is heard


def checked_size(shape: tuple[int, ...], dtype: np.dtype[Any]) -> int:
    if (size := prod(shape) * dtype.itemsize) > MAX_BUFFER_BYTES:
        raise ValueError(f"that is {size:,} bytes, and a buffer's limit is {MAX_BUFFER_BYTES:,}")
    return size


def pieces(array: NDArray[Any]) -> Iterator[tuple[int, NDArray[Any]]]:
    flat = array.reshape(-1)
    return ((start, flat[start : start + _PIECE]) for start in range(0, len(flat), _PIECE))


def load_array(path: str) -> NDArray[Any]:
    if Path(path).exists() and not Path(path).is_file():
        raise ValueError("it is not a file")
    with Path(path).open("rb") as file:
        shape, is_fortran, dtype = _header(file)
        size, present = checked_size(shape, dtype), Path(path).stat().st_size - file.tell()
        if present < size:
            raise ValueError(f"it is cut short: it has {present:,} of its {size:,} bytes of data")
        array = np.zeros(shape[::-1] if is_fortran else shape, dtype)
        for _, piece in pieces(array):
            file.readinto(piece.view(np.uint8).data)
    return np.asarray(array.T if is_fortran else array, dtype.newbyteorder("<"), order="C")


def _header(file: io.BufferedReader) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    start = file.read(np.lib.format.MAGIC_LEN)
    if not start.startswith(np.lib.format.MAGIC_PREFIX):
        raise ValueError("it is not a .npy file" + ", but an archive of them" * start.startswith(b"PK"))
    read = np.lib.format.read_array_header_1_0 if start.endswith(b"\1\0") else np.lib.format.read_array_header_2_0
    try:
        shape, is_fortran, dtype = read(file)
    except (ValueError, SyntaxError, TypeError, RecursionError, TokenError) as error:
        raise ValueError("its header is damaged or cut short") from error
    if dtype.hasobject:
        raise ValueError("it holds Python objects, not numbers")
    return shape, is_fortran, dtype


def save_array(array: NDArray[Any], path: Path) -> None:
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(array))
    write_file(path, header.getvalue(), array.reshape(-1).view(np.uint8).data)


def json_numbers(array: NDArray[Any]) -> Any:
    """Nested lists, with text for what JSON has no number for, such as "nan"."""
    if array.dtype.kind in "biu":
        return array.tolist()
    if array.dtype.kind != "f":
        return np.vectorize(str, otypes=[object])(array).tolist()
    numbers, odd = array.astype(float).astype(object), ~np.isfinite(array)
    numbers[odd] = array[odd].astype(str)
    return numbers.tolist()
