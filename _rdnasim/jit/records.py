"""Records that compiled code shares with Python, declared as classes so that mypy sees every field.

    class Port(Record):
        free_at: int
        depth: Int32
        arrivals: Annotated[Ints, 4]

    ports = Port.array(8)
    ports[0].free_at = 5

No instance is ever made: a class describes the elements of a NumPy array.
"""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Protocol, Self, TypeVar, cast, get_args, get_origin, overload

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Int8 = Annotated[int, np.int8]
UInt8 = Annotated[int, np.uint8]
Int16 = Annotated[int, np.int16]
UInt16 = Annotated[int, np.uint16]
Int32 = Annotated[int, np.int32]
UInt32 = Annotated[int, np.uint32]

_PLAIN = {int: np.int64, float: np.float64, bool: np.bool_}

Element = TypeVar("Element")


class Array(Protocol[Element]):
    """A NumPy array of records, or of arrays of them. A field's name gives its column."""

    @overload
    def __getitem__(self, index: int | np.integer[Any], /) -> Element: ...
    @overload
    def __getitem__(self, field: str, /) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, part: slice | NDArray[Any], /) -> Self: ...
    @overload
    def __setitem__(self, index: int | np.integer[Any], element: Element, /) -> None: ...
    @overload
    def __setitem__(self, part: str | slice | NDArray[Any], values: object, /) -> None: ...
    def __iter__(self) -> Iterator[Element]: ...
    def __len__(self) -> int: ...
    def copy(self) -> Self: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def ctypes(self) -> Any: ...


class _Element(np.void):  # type: ignore[misc]
    """One record in Python. NumPy's own `record` does the same, several times slower."""

    def __getattr__(self, name: str) -> Any:
        if name not in (self.dtype.fields or ()):
            raise AttributeError(name)
        value = self[name]
        return value.view((_Element, value.dtype)) if value.dtype.fields else value

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


class Record:
    """`int` has 64 bits. A field may be another record, or `Annotated[NDArray[type] or Array[record], *shape]`."""

    dtype: ClassVar[np.dtype[Any]]

    def __init_subclass__(cls) -> None:
        cls.dtype = np.dtype((_Element, _dtype_of(cls)))
        if hidden := [name for name in cls.__annotations__ if hasattr(np.void, name)]:
            raise TypeError(f"NumPy's own attributes would hide these fields of {cls.__name__}: {', '.join(hidden)}")

    @classmethod
    def array(cls, length: int) -> Array[Self]:
        """Filled with zeros."""
        return cast(Array[Self], np.zeros(length, cls.dtype))

    @classmethod
    def of(cls, **fields: object) -> Array[Self]:
        """An array of one, since compiled code takes only arrays. Fields that are not named are zero."""
        one = cls.array(1)
        element: Any = one[0]
        for name, value in fields.items():
            element[name] = value
        return one

    @classmethod
    def copy_of(cls, records: Array[Self]) -> Array[Self]:
        """NumPy's own copy goes field by field, which is far slower."""
        return cast(Array[Self], np.asarray(records).view(np.uint8).copy().view(cls.dtype))

    @classmethod
    def offset_of(cls, field: str) -> int:
        assert cls.dtype.fields
        return int(cls.dtype.fields[field][1])

    @classmethod
    def table(cls, rows: int, columns: int) -> Array[Array[Self]]:
        return cast(Array[Array[Self]], np.zeros((rows, columns), cls.dtype))


def _dtype_of(annotation: Any) -> Any:
    if annotation in _PLAIN:
        return np.dtype(_PLAIN[annotation])
    if get_origin(annotation) is not Annotated:
        return np.dtype([(name, _dtype_of(field)) for name, field in annotation.__annotations__.items()], align=True)
    kind, *details = get_args(annotation)
    if kind is int:
        return np.dtype(details[0])
    element = get_args(kind)[-1]
    if get_origin(kind) is Array:
        element = _dtype_of(element)
    elif get_origin(element) is np.dtype:  # before NumPy 2.5, NDArray[T] is ndarray[shape, dtype[T]]
        element = get_args(element)[0]
    return np.dtype((element, tuple(details)))
