"""The types in which bytes can be shown."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from isa import InputError

_NATIVE = {f"{kind}{bits}": np.dtype(f"<{kind}{bits // 8}") for kind in "uif" for bits in (16, 32, 64)}
_NATIVE |= {"u8": np.dtype(np.uint8), "i8": np.dtype(np.int8)}
TYPES = {name: dtype.itemsize for name, dtype in _NATIVE.items()} | {"bf16": 2, "fp8": 1, "bf8": 1}  # and their sizes
C_TYPES = {"half": "f16", "float": "f32", "double": "f64", "char": "i8", "short": "i16", "int": "i32", "long": "i64"}
C_TYPES |= {f"u{name}": f"u{type_[1:]}" for name, type_ in C_TYPES.items() if type_[0] == "i"}


def dtype_of(type_: str) -> np.dtype[Any]:
    return _NATIVE[type_]


def type_of(dtype: np.dtype[Any]) -> str:
    """Or, for one that has no name here, the widest unsigned type that divides it."""
    name = "bf16" if dtype.name == "bfloat16" else f"{dtype.kind}{8 * dtype.itemsize}"
    return name if name in TYPES else f"u{8 * min(dtype.itemsize & -dtype.itemsize, 8)}"


def decoded(data: NDArray[np.uint8], type_: str) -> NDArray[Any]:
    """Along the last axis."""
    data = np.ascontiguousarray(data)
    if type_ == "bf16":
        return np.asarray(data.view("<u2").astype(np.uint32) << 16).view(np.float32)
    if type_ == "bf8":
        return np.asarray(data.astype(np.uint16) << 8).view(np.float16)
    if type_ == "fp8":  # as the top of a half with another bias, but for its one NaN
        halves = np.asarray((data.astype(np.uint16) & 0x80) << 8 | (data.astype(np.uint16) & 0x7F) << 7).view(
            np.float16
        )
        return np.where(data & 0x7F == 0x7F, np.float16("nan"), halves * np.float16(256))
    return data.view(_NATIVE[type_])


def encoded(numbers: NDArray[Any], type_: str) -> NDArray[np.uint8]:
    """Along the last axis. Integers wrap, and floats round to the nearest."""
    if type_ in ("fp8", "bf8"):
        raise InputError(f"give an {type_} as its bits, in a u8")
    if type_ == "bf16":
        bits = np.asarray(numbers, np.float32).view(np.uint32)
        numbers, type_ = np.where(np.isnan(numbers), 0x7FC0, bits + 0x7FFF + (bits >> 16 & 1) >> 16), "u16"
    with np.errstate(all="ignore"):
        return np.ascontiguousarray(numbers.astype(_NATIVE[type_])).view(np.uint8)


def formatted(numbers: NDArray[Any], letters: str) -> tuple[NDArray[Any], str]:
    """The numbers as gdb's format letter or a type has them, and the base for `number_text`."""
    if letters in TYPES:
        return decoded(encoded(numbers[..., None], letters), letters)[..., 0], "d"
    if letters in ("", "x", "t"):
        return numbers, letters or "d"
    kind = {"d": "i", "u": "u", "f": "f"}.get(letters)
    if kind is None:
        raise InputError(f"a format is x, t, d, u, f or one of {', '.join(TYPES)}, and not {letters!r:.20}")
    return numbers.view(_NATIVE.get(f"{kind}{8 * numbers.itemsize}", numbers.dtype)), "d"


def number_text(numbers: NDArray[Any], base: str = "d") -> str:
    """As gdb writes them. `base` is d, x or t (binary)."""
    if numbers.ndim:
        return f"{{{', '.join(number_text(np.asarray(each), base) for each in numbers)}}}"
    if base == "d":
        return str(numbers.astype(np.uint8) if numbers.dtype.kind == "b" else numbers[()])
    bits = int(numbers.view(f"u{numbers.itemsize}"))
    return f"{bits:#x}" if base == "x" else f"{bits:0{8 * numbers.itemsize}b}"
