"""Writing DWARF 5 that gives the line of each instruction, with the text of its files."""

import struct
from collections.abc import Iterable, Mapping
from functools import lru_cache

Row = tuple[int, str, int]  # an address, and the file and the line of the code from there on

_COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE = b"\x01", b"\x02", b"\x03", b"\x04"
_SET_ADDRESS, _END_SEQUENCE = b"\0\x09\x02", b"\0\x01\x01"
# Instruction size, operations in one, is_stmt, line base, line range, opcode base, and each opcode's operands.
_PARAMETERS = bytes((1, 1, 1, 0, 1, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1))
_FOLDERS = b"\x01\x01\x08" + b"\x01.\0"  # a path as a string; one, which is "."
_FILE_FORMAT = b"\x03\x01\x08\x02\x0b\x81\x40\x08"  # the path, the folder's number, and DW_LNCT_LLVM_source
_ABBREVIATIONS = b"\x01\x11\0\x10\x17\x11\x01\x12\x07\0\0\0"  # a unit with stmt_list, low_pc and high_pc


def debug_sections(rows: Iterable[Row], code: range, texts: Mapping[str, str]) -> dict[str, bytes]:
    """`rows` rise through `code`, and `texts` has each of their files."""
    numbers = {name: number for number, name in enumerate(texts)}
    steps = [_SET_ADDRESS, code.start.to_bytes(8, "little")]
    address, file, line = code.start, None, 1
    for next_address, next_file, next_line in rows:
        if next_file != file:
            steps.append(_SET_FILE + _number(numbers[next_file]))
        steps.append(_step(next_address - address, next_line - line))
        address, file, line = next_address, next_file, next_line
    steps += _ADVANCE_PC, _number(code.stop - address), _END_SEQUENCE
    files = b"".join(_string(name) + b"\0" + _string(text) for name, text in texts.items())
    header = _PARAMETERS + _FOLDERS + _FILE_FORMAT + _number(len(texts)) + files
    return {
        ".debug_abbrev": _ABBREVIATIONS,
        ".debug_info": _sized(struct.pack("<HBBIBIQQ", 5, 1, 8, 0, 1, 0, code.start, len(code))),
        ".debug_line": _sized(struct.pack("<HBB", 5, 8, 0) + _sized(header) + b"".join(steps)),
    }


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
