"""Reading one register or constant, with the `-` and `|...|` around it."""

import re
from dataclasses import dataclass

from isa.instruction import NULL
from isa.sources import NAMED_REGISTERS, REGISTER_FILES, SPECIALS
from isa.syntax.expressions import Scope, Value, expression, integer, term
from isa.syntax.tokens import AssemblyError, Tokens

_NUMBERED = re.compile(r"(v|s|ttmp)(\d{1,9})(\.[lh])?")
_NAMED = NAMED_REGISTERS | {"null": (NULL, 0)}
_NAMED |= {alias: (code, 0) for code, name in SPECIALS.items() for alias in (name, name.removeprefix("src_"))}
_PLAIN = _NAMED | {
    f"{file}{n}": (first + n, 1) for file, (first, count) in REGISTER_FILES.items() for n in range(count)
}


@dataclass(slots=True)
class Written:
    """An operand as the text has it."""

    column: int
    code: int | None = None  # of a register
    dwords: int = 0  # zero fits any size
    half: str = ""  # ".l" or ".h"
    value: Value = 0  # of a constant
    is_literal: bool = False  # even if an inline constant would do
    has_minus: bool = False  # LLVM then takes a label for its address, not for its distance
    neg: bool = False
    abs: bool = False


def starts_register(tokens: Tokens, ahead: int = 0) -> bool:
    word = tokens.peek(ahead).lower()
    return bool(word in _NAMED or _NUMBERED.fullmatch(word)) or "[" in (
        word,
        word in REGISTER_FILES and tokens.peek(ahead + 1),
    )


def parse_source(tokens: Tokens, scope: Scope, *, in_bars: bool = False) -> Written:
    column, word = tokens.column, tokens.word
    if word in _PLAIN:
        tokens.take()
        return Written(column, *_PLAIN[word])
    if word == "-" and (starts_register(tokens, 1) or tokens.peek().lower() in ("|", "abs")):
        tokens.take()
        written = parse_source(tokens, scope)
    elif word == "|" and not in_bars:
        tokens.take()
        written = parse_source(tokens, scope, in_bars=True)
        tokens.expect("|")
    elif word in ("neg", "abs", "lit") and tokens.peek() == "(":
        tokens.seek(tokens.position + 2)
        written = parse_source(tokens, scope)
        tokens.expect(")")
    elif starts_register(tokens):
        return parse_register(tokens, scope)
    else:
        start, value = tokens.position, (term if in_bars else expression)(tokens, scope)
        return Written(column, value=value, has_minus="-" in tokens.since(start))
    if written.neg:
        raise AssemblyError("a negation must be the outermost modifier, as in -|v0|", column)
    written.column = column
    written.neg = word in ("-", "neg")
    written.abs |= word in ("|", "abs")
    written.is_literal |= word == "lit"
    return written


def parse_registers(tokens: Tokens, scope: Scope) -> list[Written]:
    """`[v0, v[4:6]]`, or one register or range."""
    if not tokens.skip("["):
        return [parse_register(tokens, scope)]
    parts = [parse_register(tokens, scope)]
    while tokens.skip(","):
        parts.append(parse_register(tokens, scope))
    tokens.expect("]")
    return parts


def parse_register(tokens: Tokens, scope: Scope) -> Written:
    column, word = tokens.column, tokens.word
    if word == "[":
        first, *rest = parse_registers(tokens, scope)
        for part in rest:
            if not first.dwords or part.code != (first.code or 0) + first.dwords:
                raise AssemblyError("the registers of a list must follow each other", part.column)
            first.dwords += part.dwords
        return first
    if not starts_register(tokens):
        raise tokens.unexpected("a register")
    tokens.take()
    if word in _NAMED:
        return Written(column, *_NAMED[word])
    if match := _NUMBERED.fullmatch(word):
        word, low, high, half = match[1], int(match[2]), int(match[2]), match[3] or ""
    else:
        tokens.expect("[")
        low = integer(tokens, scope)
        high = integer(tokens, scope) if tokens.skip(":") else low
        tokens.expect("]")
        half = tokens.take().lower() if tokens.word in (".l", ".h") else ""
    first_code, count = REGISTER_FILES[word]
    if not 0 <= low <= high < count:
        raise AssemblyError(f"there is no such register: they run from {word}0 up to {word}{count - 1}", column)
    return Written(column, first_code + low, high - low + 1, half)
