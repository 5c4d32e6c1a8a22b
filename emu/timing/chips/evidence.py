"""A number of the model, with how it is known."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

import numpy as np

Value = TypeVar("Value")


@dataclass(frozen=True)
class Parameter(Generic[Value]):
    value: Value
    evidence: Literal["measured", "fitted", "documented", "guessed"]
    source: str  # where it comes from


def measured(value: Value, source: str) -> Parameter[Value]:
    """Read straight from a capture or a published measurement, in which nothing else has a part."""
    return Parameter(value, "measured", source)


def fitted(value: Value, source: str) -> Parameter[Value]:
    """Tuned until the model agreed with the captures or figures that `source` names. They are no test of it."""
    return Parameter(value, "fitted", source)


def documented(value: Value, source: str) -> Parameter[Value]:
    return Parameter(value, "documented", source)


def guessed(value: Value, source: str) -> Parameter[Value]:
    return Parameter(value, "guessed", source)


def as_guesses(table: Mapping[str, Parameter[Value]], reason: str) -> dict[str, Parameter[Value]]:
    """For another chip, of which the table's evidence says nothing. What is documented holds there too."""
    return {
        name: each if each.evidence == "documented" else guessed(each.value, reason) for name, each in table.items()
    }


def values_of(parameters: Mapping[str, Parameter[int]]) -> dict[str, int]:
    return {name: parameter.value for name, parameter in parameters.items()}


def as_record(values: Mapping[str, int]) -> np.recarray[Any, Any]:
    """An array of one record, through which compiled code reads the values by name."""
    return np.array([tuple(values.values())], [(name, np.int64) for name in values]).view(np.recarray)
