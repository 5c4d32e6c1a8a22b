"""How a result shows itself without importing its display: the display registers here, and its package imports both."""

from functools import singledispatch


@singledispatch
def as_text(result: object) -> str:
    """For `__str__`."""
    raise NotImplementedError(f"no text display is registered for {type(result).__name__}")


@singledispatch
def as_html(result: object) -> str:
    """For Jupyter's `_repr_html_`."""
    raise NotImplementedError(f"no HTML display is registered for {type(result).__name__}")
