"""`--arg` and `--symbol`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from emu.cli._arrays import checked_size, load_array, pieces
from emu.device.arguments import Indirect, Value, struct_bytes
from emu.device.modules import LoadedModule

_TYPES: dict[str, np.dtype[Any]] = {
    f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}")
    for kind in "uif"
    for bits in (8, 16, 32, 64)
    if kind + str(bits) != "f8"
}
_BFLOAT = "bf16"  # NumPy has none, so these are held as their bits
_FILLS = ("zeros", "ones", "arange", "rand", "empty")
_VECTOR = re.compile(r"(?P<element>u?(?:char|short|int|long|longlong)|half|float|double|dim)(?P<count>[1-4]|8|16)")
_ELEMENTS = {"char": "i8", "short": "i16", "int": "i32", "long": "i64", "longlong": "i64"}
_ELEMENTS |= {f"u{name}": f"u{type_[1:]}" for name, type_ in _ELEMENTS.items()}
_ELEMENTS |= {"half": "f16", "float": "f32", "double": "f64", "dim": "u32"}
_BRACKETS: dict[str, type[tuple[Value, ...]]] = {"{}": tuple, "[]": Indirect}
_DEEPEST = 16  # of structs within structs
FORMS = (
    "FILE.npy, zeros:f32:256x256 (or ones, arange, rand, empty), a scalar such as u32:5 or f32:2.5, a vector such as "
    "uint3:1,2,3, a struct '{SPEC,...}', a pointer to one '[SPEC,...]', lds:BYTES, or null"
)


def parse_argument(spec: str, index: int) -> Value:
    with _reporting(f"--arg {spec}"):
        return _parse(spec, [index])


def set_symbol(module: LoadedModule, spec: str) -> None:
    name, _, text = spec.partition("=")
    if not text:
        raise InputError(f"--symbol {spec}: write it as NAME=SPEC, as in scale=f32:2")
    symbol = module.symbol(name)
    with _reporting(f"--symbol {spec}"):
        value = _parse(text, [0])
        data = value.tobytes() if isinstance(value, np.ndarray) else bytes(struct_bytes(name, (value,), _no_pointer))
        if len(data) > len(symbol) or (len(data) < len(symbol) and not isinstance(value, np.ndarray | tuple)):
            raise ValueError(f"that is {len(data):,} bytes, and {name} has {len(symbol):,}")
    symbol[: len(data)] = np.frombuffer(data, np.uint8)


def _no_pointer(*_: object) -> int:
    raise ValueError("a global cannot be given a pointer from the command line; emu.Device can")


@contextmanager
def _reporting(option: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, OverflowError, OSError) as error:
        raise InputError(f"{option}: {getattr(error, 'strerror', None) or error}") from error


def _parse(spec: str, path: list[int]) -> Value:
    """`path` is the argument's index, and then that of each member on the way."""
    head, *rest = spec.split(":")
    if spec == "null":
        return None
    if spec.lower().endswith(".npy") or (not rest and Path(spec).is_file()):
        return load_array(spec)
    if struct := _BRACKETS.get(spec[:1] + spec[-1:]):
        if len(path) > _DEEPEST:
            raise ValueError(f"structs may lie {_DEEPEST} deep")
        return struct(_parse(member, [*path, index]) for index, member in enumerate(_members(spec[1:-1])))
    if head in _FILLS and len(rest) == 2:
        return _filled(head, _known(rest[0]), _shape(rest[1]), path)
    if head == "lds" and len(rest) == 1:
        return _whole(rest[0])
    if (vector := _VECTOR.fullmatch(head)) and len(rest) == 1:
        return _vector(_ELEMENTS[vector["element"]], int(vector["count"]), rest[0].split(","))
    if len(rest) == 1 and head not in _FILLS:
        return _scalar(_known(head), rest[0])
    raise ValueError(f"an argument is {FORMS}")


def _members(text: str) -> list[str]:
    """Commas part them, but for those within brackets and those between a vector's or a shape's numbers."""
    members: list[str] = []
    depth = 0
    for piece in map(str.strip, text.split(",")):
        is_number = not re.search(r"[:{}\[\]]|^null$|\.npy$", piece, re.IGNORECASE)
        if members and (depth or is_number):
            members[-1] += f",{piece}"
        else:
            members.append(piece)
        depth += sum(map(piece.count, "{[")) - sum(map(piece.count, "}]"))
    if depth:
        raise ValueError("its brackets do not match")
    return members


def _vector(type_: str, count: int, texts: list[str]) -> Value:
    """One of three is aligned as its elements are, and any other to its whole size."""
    if len(texts) != count:
        raise ValueError(f"that vector has {count} elements, and was given {len(texts)}")
    elements = [_scalar(type_, text.strip()) for text in texts]
    return tuple(elements) if count == 3 else np.array(elements).tobytes()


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


def _filled(fill: str, type_: str, shape: tuple[int, ...], seed: list[int]) -> NDArray[Any]:
    """Random floats lie in [0, 1), and random integers anywhere. The argument's place is the seed."""
    dtype = _TYPES.get(type_, _TYPES["u16"])
    checked_size(shape, dtype)
    array = np.zeros(shape, dtype)
    if fill == "rand":
        generator = np.random.default_rng(seed)
        for _, piece in pieces(array):
            piece[:] = _random(generator, type_, len(piece))
    elif fill == "empty":
        from emu.tools.check.unwritten import mark_unwritten

        mark_unwritten(array)
    elif fill != "zeros":
        for start, piece in pieces(array):
            piece[:] = _cast(np.ones(1) if fill == "ones" else np.arange(start, start + len(piece)), type_)
    return array


def _random(generator: "np.random.Generator", type_: str, count: int) -> NDArray[Any]:
    if type_[0] in "ui":
        limits = np.iinfo(_TYPES[type_])
        return generator.integers(limits.min, limits.max, count, _TYPES[type_], endpoint=True)
    numbers, one = _cast(generator.random(count, _TYPES["f64" if type_ == "f64" else "f32"]), type_), np.ones(1)
    numbers[numbers == _cast(one, type_)] = 0  # the narrow types round the largest up
    return numbers
