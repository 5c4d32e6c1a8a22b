"""A number of the model, with how it is known."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

import numpy as np

Value = TypeVar("Value")


@dataclass(frozen=True)
class Parameter(Generic[Value]):
    value: Value
    evidence: Literal["measured", "documented", "guessed"]
    source: str  # what it means, and where it shows


def measured(value: Value, source: str) -> Parameter[Value]:
    """Read from captures of real cards."""
    return Parameter(value, "measured", source)


def documented(value: Value, source: str) -> Parameter[Value]:
    return Parameter(value, "documented", source)


def guessed(value: Value, source: str) -> Parameter[Value]:
    return Parameter(value, "guessed", source)


def values_of(parameters: Mapping[str, Parameter[int]]) -> dict[str, int]:
    return {name: parameter.value for name, parameter in parameters.items()}


def as_record(values: Mapping[str, int]) -> np.recarray[Any, Any]:
    """An array of one record, through which compiled code reads the values by name."""
    return np.array([tuple(values.values())], [(name, np.int64) for name in values]).view(np.recarray)
