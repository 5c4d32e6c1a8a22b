"""What can be wrong with a trace."""

import warnings

from _rdnasim.errors import InputError


class ForeignCapture(InputError):
    """A trace of another GPU family."""


class TraceWarning(UserWarning):
    """A trace is damaged or incomplete. What can be read of it is still given."""


def warn(message: str) -> None:
    warnings.warn(message, TraceWarning, stacklevel=2)
