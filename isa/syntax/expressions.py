"""Expressions as LLVM's assembler reads them: 64-bit integers, floats, symbols and addresses."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, reduce

from isa.objects.elf import align
from isa.syntax.tokens import NAME, AssemblyError, Tokens


@dataclass(eq=False)
class Segment:
    """The bytes of one section of the output."""

    name: str
    data: bytearray = field(default_factory=bytearray)
    alignment: int = 4
    address: int | None = None  # known once all the sizes are


@dataclass(frozen=True, slots=True)
class Address:
    segment: Segment
    offset: int

    @property
    def absolute(self) -> int:
        assert self.segment.address is not None
        return self.segment.address + self.offset


Known = int | float | Address
Later = Callable[[], Known]  # a value that is known only at the end, as that of a label further down
Value = Known | Later


def _divide(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_Binary = Callable[[int, int], int]
_LEVELS: list[dict[str, _Binary]] = [  # the loosest first; unlike C, `|` binds tighter than `+`
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {  # true is all ones
        "==": lambda a, b: -(a == b),
        "!=": lambda a, b: -(a != b),
        "<": lambda a, b: -(a < b),
        "<=": lambda a, b: -(a <= b),
        ">": lambda a, b: -(a > b),
        ">=": lambda a, b: -(a >= b),
    },
    {"+": operator.add, "-": operator.sub},
    {"|": operator.or_, "^": operator.xor, "&": operator.and_},
    {
        "*": operator.mul,
        "/": _divide,
        "%": lambda a, b: a - b * _divide(a, b),
        "<<": lambda a, b: a << b % 64,
        ">>": lambda a, b: a % (1 << 64) >> b % 64,
    },
]
_BINARY = {symbol: (level, function) for level, table in enumerate(_LEVELS) for symbol, function in table.items()}
_UNARY: dict[str, Callable[[int], int]] = {"-": operator.neg, "+": operator.pos, "~": operator.inv, "!": operator.not_}
# What compilers write into descriptors. RDNA has no accumulation registers, and of the extra SGPRs only VCC.
_FUNCTIONS: dict[str, Callable[..., int]] = {
    "max": lambda *values: max(values),
    "or": lambda *values: reduce(operator.or_, values),
    "alignto": align,
    "totalnumvgprs": max,
    "extrasgprs": lambda vcc, *_: 2 * bool(vcc),
}
_INTEGER = re.compile(r"(0x[\da-f]+|0b[01]+|0[0-7]*|[1-9]\d*)u?l{0,2}")
_FLOAT = re.compile(r"(\d++\.?\d*+|\.\d+)(e[-+]?\d+)?")
_LOCAL_LABEL = re.compile(r"(\d+)([bf])")


class Scope:
    """The symbols of an assembly, and the place at which it stands."""

    def __init__(self) -> None:
        self.symbols: dict[str, Value] = {}
        self.segment = Segment(".text")
        self.offset_table = Segment(".got", alignment=8)
        self.slots: dict[str, int] = {}  # where the offset table holds each symbol's address
        self.lookups = 0  # how often a symbol was asked for
        self._local_labels: dict[str, int] = {}

    @property
    def here(self) -> Address:
        return Address(self.segment, len(self.segment.data))

    def define_local_label(self, number: str) -> None:
        self._local_labels[number] = self._local_labels.get(number, 0) + 1
        self.symbols[f".L {number} {self._local_labels[number]}"] = self.here

    def lookup(self, name: str, column: int) -> Value:
        key = name
        self.lookups += 1
        if local := _LOCAL_LABEL.fullmatch(name):
            key = f".L {local[1]} {self._local_labels.get(local[1], 0) + (local[2] == 'f')}"

        def later() -> Known:
            if key not in self.symbols:
                raise AssemblyError(f"`{name:.60}` is not defined", column)
            return resolve(self.symbols[key])

        return self.here if name == "." else self.symbols.get(key, later)

    def slot(self, name: str) -> Address:
        if name not in self.slots:
            self.slots[name] = len(self.offset_table.data)
            self.offset_table.data += bytes(8)
        return Address(self.offset_table, self.slots[name])


def resolve(value: Value) -> Known:
    return value() if callable(value) else value


def as_integer(value: Value, column: int, allowed: range | None = None) -> int:
    if not isinstance(value, int):
        if callable(value):
            raise AssemblyError("this needs a value that is known here, but a name in it is not defined yet", column)
        raise AssemblyError(
            f"expected an integer, not {'a float' if isinstance(value, float) else 'an address'}", column
        )
    if allowed is not None and value not in allowed:
        raise AssemblyError(f"{value} is outside the range of {allowed[0]} to {allowed[-1]}", column)
    return value


def integer(tokens: Tokens, scope: Scope, allowed: range | None = None) -> int:
    column = tokens.column
    return as_integer(expression(tokens, scope), column, allowed)


def expression(tokens: Tokens, scope: Scope, loosest: int = 0) -> Value:
    value = term(tokens, scope)
    while tokens.next in _BINARY and _BINARY[tokens.next][0] >= loosest and not isinstance(value, float):
        column, (level, function) = tokens.column, _BINARY[tokens.take()]
        value = _apply(function, column, value, expression(tokens, scope, level + 1))
    return value


def term(tokens: Tokens, scope: Scope) -> Value:
    column, word = tokens.column, tokens.word
    if tokens.skip("("):
        value = expression(tokens, scope)
        tokens.expect(")")
        return value
    if tokens.skip(*_UNARY):
        value = term(tokens, scope)
        return -value if word == "-" and isinstance(value, float) else _apply(_UNARY[word], column, value)
    if (number := _number(word, column)) is not None:
        tokens.take()
        return number
    if word in _FUNCTIONS and tokens.peek() == "(":
        tokens.seek(tokens.position + 2)
        arguments = [expression(tokens, scope)]
        while tokens.skip(","):
            arguments.append(expression(tokens, scope))
        tokens.expect(")")
        return _apply(_FUNCTIONS[word], column, *arguments)
    if len(word) == 3 and word[0] == "'":
        return ord(tokens.take()[1])
    if not (NAME.fullmatch(word) or _LOCAL_LABEL.fullmatch(word) or word.startswith('"')):
        raise tokens.unexpected("a value")
    name = tokens.take() if word[0].isdigit() else tokens.name()
    return _relocated(tokens, scope, name, column) if tokens.next == "@" else scope.lookup(name, column)


def _number(word: str, column: int) -> int | float | None:
    if len(word) < 100 and (match := _INTEGER.fullmatch(word)):
        digits = match[1]
        value = int(digits, 8) if digits.isdigit() and digits[0] == "0" else int(digits, 0)
        if value >> 64:
            raise AssemblyError("this number does not fit 64 bits", column)
        return _wrapped(value)
    return float(word) if _FLOAT.fullmatch(word) else None


def _relocated(tokens: Tokens, scope: Scope, name: str, column: int) -> Later:
    """`name@rel32@lo+4` and its kin, which stand only in the literal that follows an instruction's first word."""
    tokens.expect("@")
    kind = tokens.choice({"REL32": 0, "GOTPCREL32": 1, "ABS32": 2}, "rel32, gotpcrel32 or abs32")
    tokens.expect("@")
    shift = tokens.choice({"LO": 0, "HI": 32}, "lo or hi")
    addend = expression(tokens, scope) if tokens.next in ("+", "-") else 0
    value = _apply(operator.add, column, scope.slot(name) if kind == 1 else scope.lookup(name, column), addend)
    if kind != 2:
        value = _apply(operator.sub, column, value, Address(scope.segment, scope.here.offset + 4))
    return lambda: as_integer(resolve(value), column) >> shift & 0xFFFFFFFF


def _apply(function: Callable[..., int], column: int, *values: Value) -> Value:
    segments = {value.segment for value in values if isinstance(value, Address)}
    if any(map(callable, values)) or (len(segments) > 1 and any(segment.address is None for segment in segments)):
        return cache(lambda: resolve(_apply(function, column, *map(resolve, values))))
    match values:
        case (Address() as a, Address() as b) if function is operator.sub:
            return a.offset - b.offset if a.segment is b.segment else a.absolute - b.absolute
        case (Address() as a, int(n)) if function in (operator.add, operator.sub):
            return Address(a.segment, _wrapped(function(a.offset, n)))
        case (int(n), Address() as a) if function is operator.add:
            return Address(a.segment, _wrapped(a.offset + n))
    integers = [as_integer(value, column) for value in values]
    try:
        return _wrapped(function(*integers))
    except ZeroDivisionError:
        raise AssemblyError("division by zero", column) from None
    except TypeError:
        raise AssemblyError("wrong number of arguments", column) from None


def _wrapped(value: int) -> int:
    return (value + (1 << 63)) % (1 << 64) - (1 << 63)
