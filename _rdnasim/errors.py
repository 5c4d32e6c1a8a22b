"""The error that all three packages raise for input they cannot use."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input. The message is complete: it names the cause and the place."""


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place` before the message of an InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def some_of(names: Sequence[str], limit: int = 12) -> str:
    """A list for a message."""
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")
