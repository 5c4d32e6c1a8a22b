"""Running an entry as Python, on arrays that behave as they do in compiled code.

There, a record's fields are attributes, narrow integers widen when they are read, and wrap when they are stored.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np


def interpreted(function: Callable[..., int], arguments: tuple[object, ...]) -> Callable[[], int]:
    return partial(np.errstate(over="ignore")(function), *_as_argument(arguments))


def _as_argument(value: Any) -> Any:
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_as_argument, value))
    if isinstance(value, np.ndarray):  # a recarray's own ways to its fields are slow
        return _Array(value.view((np.void, value.dtype) if value.dtype.names else value.dtype, np.ndarray))
    return _as_read(value)


def _as_read(value: Any) -> Any:
    convert = _CONVERSIONS.get(type(value))
    return convert(value) if convert else value


def _store(container: Any, key: Any, value: Any) -> None:
    try:
        container[key] = value._data if isinstance(value, (_Array, _Record)) else value
    except OverflowError:
        container[key] = np.uint64(int(value) % (1 << 64)).astype(container[key].dtype)


class _Array:
    def __init__(self, data: np.ndarray[Any, Any]) -> None:
        self._data = data

    def __getattr__(self, name: str) -> Any:
        return getattr(self._data, name)

    def __len__(self) -> int:
        return len(self._data)

    def __iter__(self) -> Iterator[Any]:
        return map(_as_read, self._data)

    def __getitem__(self, index: Any) -> Any:
        return _as_read(self._data[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        _store(self._data, index, value)

    def __repr__(self) -> str:
        return repr(self._data)


class _Record:
    __slots__ = ("_data",)

    def __init__(self, data: np.void) -> None:
        self._data = data

    def __getitem__(self, name: str) -> Any:
        return _as_read(self._data[name])

    def __setitem__(self, name: str, value: Any) -> None:
        _store(self._data, name, value)

    def __repr__(self) -> str:
        return repr({name: self[name] for name in self._data.dtype.names or ()})


@cache
def _record_type(names: tuple[str, ...]) -> type[_Record]:
    def field(name: str) -> property:
        return property(lambda own: _as_read(own._data[name]), lambda own, value: _store(own._data, name, value))

    return type("Record", (_Record,), {"__slots__": ()} | {name: field(name) for name in names})


_CONVERSIONS: dict[type, Callable[[Any], Any]] = {
    np.ndarray: _Array,
    np.void: lambda data: _record_type(data.dtype.names)(data),
    **dict.fromkeys((np.int8, np.int16, np.int32, np.uint8, np.uint16, np.uint32), np.int64),
}
