"""What a trace says: SQTT tokens and captures."""

from sqtt import display  # noqa: F401 - it tells captures and comparisons how to show themselves
from sqtt.capture import Capture, find_captures
from sqtt.comparison import Comparison, compare
from sqtt.errors import TraceWarning
from sqtt.exporters import export
from sqtt.layout import Kind
from sqtt.tokens import Token, Tokens, decode
from sqtt.waves import Wave

__all__ = [
    "Capture",
    "Comparison",
    "Kind",
    "Token",
    "Tokens",
    "TraceWarning",
    "Wave",
    "compare",
    "decode",
    "export",
    "find_captures",
]
