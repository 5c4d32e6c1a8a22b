"""The entries of `capture.json`. A folder of any format up to `FORMAT` opens; one with no number is format 1."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from _rdnasim.errors import InputError
from isa.targets import target_named
from sqtt.errors import ForeignCapture

FORMAT = 1
MAX_ADDRESS = 2**62


class _Entry(NamedTuple):
    field: str  # of `Capture`
    default: Any
    expected: str
    accepts: Callable[[Any], bool]


def _is_whole(value: Any, low: int, high: int) -> bool:
    return type(value) is int and low <= value <= high


def _is_size(value: Any) -> bool:
    return isinstance(value, list) and 1 <= len(value) <= 3 and all(_is_whole(part, 0, 2**32 - 1) for part in value)


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


_ENTRIES = {
    "arch": _Entry("arch", None, "a target such as gfx1100", _is_text),
    "kernel": _Entry("kernel_name", "kernel", "text", _is_text),
    "code": _Entry("code_hash", "", "text", _is_text),
    "abi": _Entry("abi", "hsa", "text", _is_text),
    "grid": _Entry("grid", None, "one to three whole numbers", lambda value: value is None or _is_size(value)),
    "block": _Entry("block", None, "one to three whole numbers", _is_size),
    "wave_size": _Entry("wave_size", 32, "32 or 64", lambda value: type(value) is int and value in (32, 64)),
    "load_base": _Entry(
        "load_base", None, "an address", lambda value: value is None or _is_whole(value, 0, MAX_ADDRESS)
    ),
    "synthetic": _Entry("synthetic", False, "true or false", lambda value: isinstance(value, bool | None)),
}


def known_arch(arch: str, place: object) -> str:
    try:
        return target_named(arch).name
    except InputError as error:
        raise ForeignCapture(f"{place}: {error}") from None


def printable(name: str) -> str:
    """A name from a file, without what a terminal would act on or UTF-8 cannot hold."""
    return "".join(character if character.isprintable() else "\ufffd" for character in name)


def fields_of(manifest: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """`Capture`'s fields, checked."""
    if not _is_whole(version := manifest.get("format", 1), 1, FORMAT):
        raise InputError(f"{path}: format {version!r:.40} is not one that this rdnasim reads (1 to {FORMAT})")
    fields: dict[str, Any] = {}
    for key, entry in _ENTRIES.items():
        if not entry.accepts(value := manifest.get(key, entry.default)):
            found = f"is {value!r:.60}" if key in manifest else "is missing"
            raise InputError(f'{path}: "{key}" {found}; expected {entry.expected}')
        fields[entry.field] = (*value, 1, 1)[:3] if isinstance(value, list) else value
    fields["arch"], fields["kernel_name"] = (
        known_arch(printable(fields["arch"]), path),
        printable(fields["kernel_name"]),
    )
    return fields | {"notes": {key: value for key, value in manifest.items() if key not in (*_ENTRIES, "format")}}
