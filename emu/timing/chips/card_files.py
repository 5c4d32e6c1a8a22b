"""A card that a user describes in TOML: a known one as its base, and the figures that differ."""

import math
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from _rdnasim.errors import InputError, located
from _rdnasim.files import decode_text, normalized, read_file

_MOST_BYTES = 64 << 10
_LONGEST_TEXT = 63  # as in HSA's names


class _Range(NamedTuple):
    lowest: float
    highest: float
    multiple_of: int | None = 1  # with None, fractions are allowed


_NUMBERS = {
    "engines": _Range(1, 8),
    "wgps_per_engine": _Range(1, 16),
    "clock_mhz": _Range(100, 10_000),
    "l2_mib": _Range(0.125, 64, None),
    "infinity_cache_mib": _Range(0, 512, None),
    "memory_gib": _Range(0.25, 1024, None),
    "memory_bus_bits": _Range(32, 1024, 16),
    "memory_gb_per_second": _Range(1, 20_000, None),
    "pci_id": _Range(0, 0xFFFF),
    "pci_revision": _Range(0, 0xFF),
}
_TEXTS = ("base", "name", "product")


def read_card_file(path: Path) -> dict[str, Any]:
    """Fields of a `Gpu`, and "base"."""
    text = decode_text(read_file(path, _MOST_BYTES))
    with located(str(path)):
        try:
            table = tomllib.loads(normalized(text))
        except (ValueError, RecursionError) as error:
            raise InputError(f"it is not valid TOML: {error}") from error
        fields = {key: _checked(key, value) for key, value in table.items()}
        if "base" not in fields:
            raise InputError('it must name the card that it starts from, as in base = "7900xtx"')
    return fields


def checked_number(key: str, value: object) -> float:
    lowest, highest, step = _NUMBERS[key]
    number = value if isinstance(value, int | float) and not isinstance(value, bool) else math.nan
    if lowest <= number <= highest and not (step and number % step):
        return int(number) if step else number
    kind = "a number" if step is None else "a whole number" if step == 1 else f"a multiple of {step}"
    raise InputError(f"{key} must be {kind} from {lowest:,} to {highest:,}")


def _checked(key: str, value: object) -> object:
    if key in _NUMBERS:
        return checked_number(key, value)
    if key not in _TEXTS:
        raise InputError(f"{key!r:.40} is not a property of a card; those are {', '.join((*_TEXTS, *_NUMBERS))}")
    if not (isinstance(value, str) and value.isprintable() and 0 < len(value.encode()) <= _LONGEST_TEXT):
        raise InputError(f"{key} must be one line of 1 to {_LONGEST_TEXT} bytes, in quotes")
    return value
