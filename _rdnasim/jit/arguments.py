"""How compiled code reads the words that `entry._flatten` made of its arguments."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_getattr_generic, models, register_model

_ARRAY_WORDS = 5  # of numba's array struct, besides the shape and the strides
_numbers = count()


class Bundle(types.Type):  # type: ignore[misc]
    """A named tuple, left where it lies. numba would copy all of its arrays at each call, and compile that slowly."""

    def __init__(self, name: str, members: dict[str, Any]) -> None:
        self.members = members
        super().__init__(f"{name}{next(_numbers)}")


def type_of(layout: Any, known: dict[Any, Any]) -> Any:
    match layout:
        case _ if layout in known:
            return known[layout]
        case ("array", dtype, dimensions):
            return types.Array(numba.from_dtype(np.dtype((np.void, dtype)) if dtype.names else dtype), dimensions, "C")
        case ("tuple", _, items, ()):
            return types.Tuple([type_of(item, known) for item in items])
        case ("tuple", name, items, fields):
            members = {field: type_of(item, known) for field, item in zip(fields, items, strict=True)}
            return known.setdefault(layout, Bundle(name, members))
    return types.float64 if layout == ("float",) else types.int64


def _words(type_: Any) -> int:
    if isinstance(type_, types.Array):
        return int(_ARRAY_WORDS + 2 * type_.ndim)
    if isinstance(type_, Bundle | types.BaseTuple):
        return sum(map(_words, type_.members.values() if isinstance(type_, Bundle) else type_))
    return 1


def _members(builder: Any, pointer: Any, members: Any) -> Iterator[tuple[Any, Any]]:
    offset = 0
    for member in members:
        yield member, builder.gep(pointer, [ir.IntType(64)(offset)], inbounds=True)
        offset += _words(member)


def read(context: Any, builder: Any, type_: Any, pointer: Any) -> Any:
    if isinstance(type_, Bundle):
        return pointer
    if isinstance(type_, types.BaseTuple):
        items = [read(context, builder, *member) for member in _members(builder, pointer, type_)]
        return context.make_tuple(builder, type_, items)
    value = builder.load(builder.bitcast(pointer, context.get_value_type(type_).as_pointer()))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@register_model(Bundle)
class _BundleModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, type_: Bundle) -> None:
        super().__init__(manager, type_, ir.IntType(64).as_pointer())


@infer_getattr
class _BundleAttributes(AttributeTemplate):  # type: ignore[misc]
    key = Bundle

    def generic_resolve(self, bundle: Bundle, name: str) -> Any:
        return bundle.members.get(name)


@lower_getattr_generic(Bundle)  # type: ignore[untyped-decorator]
def _get_member(context: Any, builder: Any, bundle: Bundle, pointer: Any, name: str) -> Any:
    earlier = list(bundle.members.values())[: list(bundle.members).index(name)]
    address = builder.gep(pointer, [ir.IntType(64)(sum(map(_words, earlier)))], inbounds=True)
    return read(context, builder, bundle.members[name], address)
