"""`--arg` and `--save`."""

import io
import re
from collections.abc import Iterator
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from _rdnasim.files import write_file
from emu.device.arguments import Value
from emu.engine.memory import MAX_BUFFER_BYTES

_TYPES: dict[str, np.dtype[Any]] = {
    f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}")
    for kind in "uif"
    for bits in (8, 16, 32, 64)
    if kind + str(bits) != "f8"
}
_BFLOAT = "bf16"  # NumPy has none, so these are held as their bits
_FILLS = ("zeros", "ones", "arange", "rand")
_PIECE = 1 << 20  # elements that are filled or read at a time, between which Ctrl-C is heard
FORMS = "FILE.npy, zeros:f32:256x256 (or ones, arange, rand), a scalar such as u32:5 or f32:2.5, lds:BYTES, or null"


def parse_argument(spec: str, index: int) -> Value:
    head, *rest = spec.split(":")
    try:
        if spec == "null":
            return None
        if spec.lower().endswith(".npy") or (not rest and Path(spec).is_file()):
            return _load(spec)
        if head in _FILLS and len(rest) == 2:
            return _filled(head, _known(rest[0]), _shape(rest[1]), index)
        if head == "lds" and len(rest) == 1:
            return _whole(rest[0])
        if len(rest) == 1 and head not in _FILLS:
            return _scalar(_known(head), rest[0])
    except InputError:
        raise
    except (ValueError, OverflowError, OSError) as error:
        raise InputError(f"--arg {spec}: {getattr(error, 'strerror', None) or error}") from error
    raise InputError(f"--arg {spec}: an argument is {FORMS}")


def _known(name: str) -> str:
    if name not in (*_TYPES, _BFLOAT):
        raise ValueError(f"{name} is none of the types {', '.join(_TYPES)} and {_BFLOAT}")
    return name


def _cast(numbers: NDArray[Any], type_: str) -> NDArray[Any]:
    if type_ != _BFLOAT:
        with np.errstate(over="ignore"):
            return numbers.astype(_TYPES[type_], copy=False)
    bits = numbers.astype(np.float32).view(np.uint32)
    return np.asarray(bits + 0x7FFF + (bits >> 16 & 1) >> 16, np.uint16)


def _shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[0-9]+([x,][0-9]+)*", text):
        raise ValueError("write the shape as 1024 or 256x256, with no negative size")
    return tuple(map(int, re.split("[x,]", text)))


def _whole(text: str) -> int:
    try:
        return int(text, 0 if text.lstrip("+-")[1:2].isalpha() else 10)
    except ValueError:
        raise ValueError(f"{text!r} is not a whole number") from None


def _scalar(type_: str, text: str) -> np.generic:
    if type_[0] in "ui":
        number, limits = _whole(text), np.iinfo(_TYPES[type_])
        if not limits.min <= number <= limits.max:
            raise ValueError(f"{type_} holds {limits.min:,} to {limits.max:,}")
        return _TYPES[type_].type(number)  # type: ignore[no-any-return]
    try:
        return _cast(np.array([float(text)]), type_)[0]  # type: ignore[no-any-return]
    except ValueError:
        raise ValueError(f"{text!r} is not a number such as 2.5 or 1e-3") from None


def _check_size(shape: tuple[int, ...], dtype: np.dtype[Any]) -> int:
    if (size := prod(shape) * dtype.itemsize) > MAX_BUFFER_BYTES:
        raise ValueError(f"that is {size:,} bytes, and a buffer's limit is {MAX_BUFFER_BYTES:,}")
    return size


def _pieces(array: NDArray[Any]) -> Iterator[tuple[int, NDArray[Any]]]:
    flat = array.reshape(-1)
    return ((start, flat[start : start + _PIECE]) for start in range(0, len(flat), _PIECE))


def _filled(fill: str, type_: str, shape: tuple[int, ...], seed: int) -> NDArray[Any]:
    """Random floats lie in [0, 1), and random integers anywhere. The argument's index is the seed."""
    dtype = _TYPES.get(type_, _TYPES["u16"])
    _check_size(shape, dtype)
    array = np.zeros(shape, dtype)
    if fill == "rand":
        generator = np.random.default_rng(seed)
        for _, piece in _pieces(array):
            piece[:] = _random(generator, type_, len(piece))
    elif fill != "zeros":
        for start, piece in _pieces(array):
            piece[:] = _cast(np.ones(1) if fill == "ones" else np.arange(start, start + len(piece)), type_)
    return array


def _random(generator: "np.random.Generator", type_: str, count: int) -> NDArray[Any]:
    if type_[0] in "ui":
        limits = np.iinfo(_TYPES[type_])
        return generator.integers(limits.min, limits.max, count, _TYPES[type_], endpoint=True)
    numbers, one = _cast(generator.random(count, _TYPES["f64" if type_ == "f64" else "f32"]), type_), np.ones(1)
    numbers[numbers == _cast(one, type_)] = 0  # the narrow types round the largest up
    return numbers


def _load(path: str) -> NDArray[Any]:
    if Path(path).exists() and not Path(path).is_file():
        raise ValueError("it is not a file")
    with Path(path).open("rb") as file:
        shape, is_fortran, dtype = _header(file)
        size, present = _check_size(shape, dtype), Path(path).stat().st_size - file.tell()
        if present < size:
            raise ValueError(f"it is cut short: it has {present:,} of its {size:,} bytes of data")
        array = np.zeros(shape[::-1] if is_fortran else shape, dtype)
        for _, piece in _pieces(array):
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


def buffer_at(index: str | int, values: list[Value], option: str) -> NDArray[Any]:
    if not str(index).isdecimal() or int(index) >= len(values):
        raise InputError(f"{option}: there is no argument {index}; there are {len(values)}, counted from 0")
    if not isinstance(value := values[int(index)], np.ndarray):
        raise InputError(f"{option}: argument {index} is not a buffer")
    return value


def parse_save(spec: str, values: list[Value]) -> tuple[NDArray[Any], Path]:
    index, _, path = spec.partition("=")
    if not path:
        raise InputError(f"--save {spec}: write it as INDEX=FILE.npy")
    return buffer_at(index, values, f"--save {spec}"), Path(path).expanduser()  # no shell does, after a =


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
