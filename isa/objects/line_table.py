"""Writing DWARF 5 that gives the line of each instruction, with the text of its files."""

import struct
from collections.abc import Iterable, Sequence
from functools import lru_cache

Row = tuple[int, int]  # an offset into the code, and the line of the code from there on

_COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE = b"\x01", b"\x02", b"\x03", b"\x04"
_SET_ADDRESS, _END_SEQUENCE = b"\0\x09\x02", b"\0\x01\x01"
# Instruction size, operations in one, is_stmt, line base, line range, opcode base, and each opcode's operands.
_PARAMETERS = bytes((1, 1, 1, 0, 1, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1))
_FOLDERS = b"\x01\x01\x08" + b"\x01.\0"  # a path as a string; one, which is "."
_FILE_FORMAT = b"\x03\x01\x08\x02\x0b\x81\x40\x08"  # the path, the folder's number, and DW_LNCT_LLVM_source
_ABBREVIATIONS = b"\x01\x11\0\x10\x17\x11\x01\x12\x07\0\0\0"  # a unit with stmt_list, low_pc and high_pc


def debug_sections(rows: Iterable[Row], code: range, name: str, text: str) -> dict[str, bytes]:
    """`rows` rise through `code`, and are lines of one file."""
    steps = [_SET_ADDRESS, code.start.to_bytes(8, "little"), _SET_FILE, b"\0"]
    offset, line = 0, 1
    for next_offset, next_line in rows:
        steps.append(_step(next_offset - offset, next_line - line))
        offset, line = next_offset, next_line
    steps += _ADVANCE_PC, _number(len(code) - offset), _END_SEQUENCE
    return {
        ".debug_abbrev": _ABBREVIATIONS,
        ".debug_info": _sized(struct.pack("<HBBIBIQQ", 5, 1, 8, 0, 1, 0, code.start, len(code))),
        ".debug_line": _table(_PARAMETERS, [(name, text)], b"".join(steps)),
    }


def with_files(table: bytes, files: Sequence[tuple[str, str]]) -> bytes:
    """A `.debug_line` of one unit, with these names and texts for its files."""
    header = table[12 : 12 + int.from_bytes(table[8:12], "little")]
    return _table(header[: 5 + header[5]], files, table[12 + len(header) :])


def _table(parameters: bytes, files: Sequence[tuple[str, str]], steps: bytes) -> bytes:
    entries = b"".join(_string(name) + b"\0" + _string(text) for name, text in files)
    header = parameters + _FOLDERS + _FILE_FORMAT + _number(len(files)) + entries
    return _sized(struct.pack("<HBB", 5, 8, 0) + _sized(header) + steps)


@lru_cache(maxsize=1024)
def _step(distance: int, lines: int) -> bytes:
    return _ADVANCE_PC + _number(distance) + _ADVANCE_LINE + _number(lines) + _COPY


def _number(value: int) -> bytes:
    """Signed LEB128, which for a value that is not negative also reads as unsigned."""
    low, rest = value & 127, value >> 7
    return bytes([low]) if rest == -(low >> 6) else bytes([low | 128]) + _number(rest)


def _string(text: str) -> bytes:
    return text.replace("\0", " ").encode(errors="replace") + b"\0"


def _sized(data: bytes) -> bytes:
    return len(data).to_bytes(4, "little") + data
