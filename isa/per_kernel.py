"""Keeping what was worked out for a kernel, for as long as the kernel lives."""

import weakref
from collections.abc import Callable, Hashable
from functools import wraps
from typing import TypeVar, TypeVarTuple

from isa.kernel import Kernel

Rest = TypeVarTuple("Rest")
Result = TypeVar("Result")


def once_per_kernel(function: Callable[[Kernel, *Rest], Result]) -> Callable[[Kernel, *Rest], Result]:
    """A result must not refer to its kernel, or neither is ever freed."""
    results: dict[Hashable, Result] = {}

    @wraps(function)
    def remembering(kernel: Kernel, *rest: *Rest) -> Result:
        key = id(kernel), rest  # hashing a kernel would read all of its code
        if key not in results:
            results[key] = function(kernel, *rest)
            weakref.finalize(kernel, results.pop, key, None)
        return results[key]

    return remembering
