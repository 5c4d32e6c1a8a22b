"""Instructions that differ from an earlier one only in the numbers of their VGPRs, as most of a long kernel's do.

The encoder's rules ask of a number only whether it is below 128, whether its range ends by v255, and in a VOPD for its
bank. Statements that agree in that and in all their other text have the same bits, but for the registers' fields.
"""

import re
from collections.abc import Hashable
from functools import cache
from typing import NamedTuple

from isa.encodings import HIGH_HALF, Field
from isa.sources import VGPR_COUNT
from isa.syntax.encoder import Encoded

_VGPRS = re.compile(r"(?<=[\s,|(-])v([0-9]{1,3}\b|\[[0-9]{1,3}:[0-9]{1,3}\])")
_BANKS = 4
_MAX_PATTERNS = 1 << 16


class Assembled(NamedTuple):
    code: bytes
    vgprs: int  # one more than the highest that it uses
    sgprs: int


class _Pattern(NamedTuple):
    model: Assembled
    bits: int
    vgprs: list[tuple[int, list[int]]]  # each one's number in the model, and the bits of its field for every number


class _Range(NamedTuple):
    first: int
    end: int
    kind: Hashable  # all that the rules can tell of it
    kind_in_vopd: Hashable


class Renumbering:
    def __init__(self) -> None:
        self._patterns: dict[Hashable, _Pattern] = {}

    def find(self, statement: str) -> Assembled | None:
        key, ranges = _parsed(statement)
        if (pattern := self._patterns.get(key)) is None:
            return None
        (code, _, sgprs), bits, vgprs = pattern
        highest = 0
        for (first, end, _, _), (model, placed) in zip(ranges, vgprs, strict=True):
            bits ^= placed[first ^ model]
            if end > highest:
                highest = end
        return Assembled(bits.to_bytes(len(code), "little"), highest, sgprs)

    def remember(self, statement: str, encoded: Encoded, assembled: Assembled) -> None:
        """The statement must be this instruction alone, and use no symbol."""
        key, ranges = _parsed(statement)
        is_plain = "[v" not in "".join(statement.lower().split())  # a list has a rule of its own
        if is_plain and [each.first for each in ranges] == [number for number, _ in encoded.vgprs]:
            if len(self._patterns) > _MAX_PATTERNS:
                self._patterns.clear()
            vgprs = [(number, _placed(field)) for number, field in encoded.vgprs]
            self._patterns[key] = _Pattern(assembled, int.from_bytes(assembled.code, "little"), vgprs)


def _parsed(statement: str) -> tuple[Hashable, list[_Range]]:
    pieces: list[Hashable] = _VGPRS.split(statement.rstrip())
    ranges = list(map(_range, pieces[1::2]))
    pieces[1::2] = [each.kind_in_vopd for each in ranges] if "::" in statement else [each.kind for each in ranges]
    return tuple(pieces), ranges


@cache
def _range(text: str) -> _Range:
    words = text.strip("[]").split(":")
    first, last = int(words[0]), int(words[-1])
    is_odd = last >= VGPR_COUNT or first > last or any(word != str(int(word)) for word in words)  # 010 may be octal
    kind = text if is_odd else f"{len(words)} {last - first} {first >= HIGH_HALF}"
    return _Range(first, last + 1, kind, f"{kind} {first % _BANKS}")


@cache
def _placed(field: Field) -> list[int]:
    return [field.put(0, number) for number in range(VGPR_COUNT)]
