"""A digest of a function together with everything that compiling it would freeze into machine code."""

import sys
from collections.abc import Callable, Iterator
from enum import Enum
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from _rdnasim.cache import digest
from _rdnasim.jit.functions import COMPILABLE, NEVER_FROM_THE_END


def fingerprint(function: Callable[..., Any]) -> str:
    return digest(sys.implementation.cache_tag, str(function in NEVER_FROM_THE_END), *_describe(function, (), set()))


def layout_text(layout: object) -> str:
    """The same for equal layouts. NumPy prints equal dtypes differently, by the class of their records."""
    if isinstance(layout, tuple):
        return f"({','.join(map(layout_text, layout))})"
    return repr(layout.descr if isinstance(layout, np.dtype) else layout)


def _describe(value: object, names: tuple[str, ...], seen: set[object]) -> Iterator[bytes | str]:
    """`names` are those that the referring code uses, so any of them may be an attribute of `value`."""
    if isinstance(value, FunctionType):
        yield value.__qualname__
        if value in COMPILABLE and value not in seen:
            seen.add(value)
            yield from _describe(value.__defaults__, (), seen)
            yield from _describe_code(value.__code__, value.__globals__, seen)
    elif isinstance(value, ModuleType):
        for name in names if value is not np else ():
            if name in vars(value) and not isinstance(vars(value)[name], ModuleType):
                yield from _describe(vars(value)[name], names, seen)
    elif isinstance(value, np.ndarray):
        yield from (repr((value.dtype, value.shape)), value.tobytes())
    elif isinstance(value, tuple):
        yield repr(getattr(value, "_fields", len(value)))
        for item in value:
            yield from _describe(item, names, seen)
    elif isinstance(value, type):
        yield repr(list(value) if issubclass(value, Enum) else getattr(value, "_fields", value))
    elif isinstance(value, frozenset):
        yield repr(sorted(value))
    else:
        yield repr(value)


def _describe_code(code: CodeType, scope: dict[str, Any], seen: set[object]) -> Iterator[bytes | str]:
    yield from (code.co_code, repr((code.co_names, code.co_varnames[: code.co_argcount])))
    for constant in code.co_consts:
        nested = isinstance(constant, CodeType)
        yield from _describe_code(constant, scope, seen) if nested else _describe(constant, (), seen)
    for name in code.co_names:
        if name in scope:
            yield from _describe(scope[name], code.co_names, seen)
