"""Expressions over registers and memory: Python's syntax, and gdb's `$`, `*`, `&`, `&&`, `||` and `!`."""

import ast
import operator
import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, reduce
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emu.codegen.state import SCC_SLOT
from emu.tools.check.registers import register_name
from emu.tools.debug import places
from emu.tools.debug.buffers import Buffers
from emu.tools.debug.numbers import C_TYPES, TYPES, decoded, encoded
from emu.tools.debug.places import Place, register_place
from emu.tools.debug.timeline import Timeline, WaveId
from emu.tools.debug.triggers import ANY, EQUAL, GREATER, LESS, MAX_TERMS, Space, Term
from isa import InputError
from isa.instruction import EXEC_LO, NULL, SCC, VCC_LO, VGPR0

Numbers = NDArray[Any]

REGISTERS = {register_name(each): each for each in (*range(SCC_SLOT), SCC, *range(VGPR0, VGPR0 + 256)) if each != NULL}
MASKS = {"exec": EXEC_LO, "vcc": VCC_LO}
MEMORIES = {"mem": Space.GLOBAL, "lds": Space.LDS, "scratch": Space.SCRATCH}
MOST_BYTES = 1 << 20  # of one place

_LONGEST = 1000  # characters
_FILES = {"s": 0, "v": VGPR0, "ttmp": REGISTERS["ttmp0"]}
_FUNCTIONS: dict[str, Callable[[Numbers], Any]] = {
    "abs": np.abs,
    "isnan": np.isnan,
    "isinf": np.isinf,
    "any": np.any,
    "all": np.all,
}
NAMES = (*MASKS, *MEMORIES, *TYPES, *_FUNCTIONS, "scc", "pc", "lane", "wave", "workgroup", "time")
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Mod: operator.mod,
    ast.Div: lambda a, b: a / b if "f" in (a.dtype.kind, b.dtype.kind) else a // b, ast.FloorDiv: operator.floordiv,
    ast.LShift: operator.lshift, ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le,
    ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.And: np.logical_and, ast.Or: np.logical_or, ast.Not: np.logical_not,
    ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.invert,
}  # fmt: skip
_OUTCOMES = {
    ast.Eq: EQUAL,
    ast.NotEq: LESS | GREATER,
    ast.Lt: LESS,
    ast.LtE: LESS | EQUAL,
    ast.Gt: GREATER,
    ast.GtE: GREATER | EQUAL,
}


def _cast(found: re.Match[str]) -> str:
    """C's `*(float *)ADDRESS`."""
    name = found[1].replace("unsigned ", "u").replace("unsigned", "uint")
    return f"{C_TYPES[name]}(mem[{found[2]}])" if name in C_TYPES else found[0]


@lru_cache(256)
def parse(text: str) -> ast.expr:
    python = re.sub(r"!(?!=)", " not ", text.replace("$", "").replace("&&", " and ").replace("||", " or ")).strip()
    python = re.sub(r"^(\*?)&(\w+\[[^]]*\])", r"\1address(\2)", python)
    python = re.sub(r"^\*\(([a-z ]+?) ?\*\)(.+)", _cast, python)
    python = re.sub(r"^\*(\w*\(.*\)|\w+(?:\[[^]]*\])?)", r"mem[\1]", python)
    if len(python) > _LONGEST:
        raise InputError(f"an expression has at most {_LONGEST:,} characters")
    try:
        with warnings.catch_warnings(action="error", category=SyntaxWarning):
            return ast.parse(python, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(f"cannot read the expression {text!r:.80}" if python else "an expression is missing") from None


class Evaluator:
    """In one wave. What differs between lanes has a number for each, and `lane` is 0, 1, 2 and so on."""

    def __init__(self, timeline: Timeline, buffers: Buffers, wave: WaveId, lane: int | None = None) -> None:
        self._timeline, self._buffers, self._wave, self._lanes = timeline, buffers, wave, timeline.machine.start.lanes
        self._chosen_lane = lane  # to which a result that has a number for each lane is narrowed

    def value(self, text: str) -> Place | Numbers:
        try:
            with np.errstate(all="ignore"):
                return self._narrowed(self._value(parse(text)))
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            raise (
                error if isinstance(error, InputError) else InputError(f"cannot work out {text!r:.80}: {error}")
            ) from None

    def numbers(self, text: str) -> Numbers:
        return self._read(self.value(text))

    def place(self, text: str) -> Place:
        if not isinstance(place := self.value(text), Place):
            raise InputError(f"{text} is no register or memory; for an address, write mem[ADDRESS] or *ADDRESS")
        places.read_bytes(self._timeline, place)
        return place

    def terms(self, text: str) -> tuple[Term, ...]:
        """The parts of a condition that the compiled loop can test: a register compared with a whole number."""
        whole, terms = parse(text), []
        for part in whole.values if isinstance(whole, ast.BoolOp) and isinstance(whole.op, ast.And) else [whole]:
            match part:
                case ast.Compare(left, [op], [ast.Constant(int(constant))]) if type(op) in _OUTCOMES:
                    place = self._value(left) if _is_plain_register(left) else None
                    if isinstance(place, Place) and place.size == 4:
                        register, lane = place.start // 4 + VGPR0 * (place.space is Space.VGPR), place.lane
                        terms.append(Term(register, ANY if lane is None else lane, _OUTCOMES[type(op)], constant))
        return tuple(terms[:MAX_TERMS])

    def _narrowed(self, value: Place | Numbers) -> Place | Numbers:
        has_lanes = value.has_lanes if isinstance(value, Place) else value.shape[:1] == (self._lanes,)
        return self._lane(value, self._chosen_lane, None) if has_lanes and self._chosen_lane is not None else value

    def _read(self, value: Place | Numbers) -> Numbers:
        return places.read(self._timeline, value) if isinstance(value, Place) else value

    def _operand(self, node: ast.expr) -> Numbers:
        numbers = self._read(self._value(node))
        return numbers.astype(np.float64 if numbers.dtype.kind == "f" else np.int64)

    def _whole(self, node: ast.expr | None) -> int:
        if node is None or (numbers := self._operand(node)).ndim or numbers.dtype.kind == "f":
            raise InputError(f"{ast.unparse(node) if node else 'each end of a range'} must be one whole number")
        return int(numbers)

    def _apply(self, op: ast.AST, *operands: Numbers) -> Numbers:
        if type(op) not in _OPERATORS:
            raise InputError(f"there is no operator {type(op).__name__}")
        return np.asarray(_OPERATORS[type(op)](*operands))

    def _value(self, node: ast.expr) -> Place | Numbers:
        match node:
            case ast.Constant(int(number)):
                return np.asarray(number, np.uint64 if number >> 63 else np.int64)
            case ast.Constant(float(number)):
                return np.asarray(number)
            case ast.Name(name):
                return self._named(name)
            case ast.Attribute(whole, "l" | "h" as half):
                place = self._value(whole)
                if isinstance(place, Place) and place.space in places.REGISTER_SPACES and place.size == 4:
                    return replace(
                        place, start=place.start + 2 * (half == "h"), size=2, type="u16", name=f"{place.name}.{half}"
                    )
            case ast.Subscript(whole, index):
                return self._element(whole, index)
            case ast.Call(ast.Name(name), [argument], []):
                return self._call(name, argument)
            case ast.UnaryOp(op, operand):
                return self._apply(op, self._operand(operand))
            case ast.BinOp(left, op, right):
                return self._apply(op, self._operand(left), self._operand(right))
            case ast.Compare(left, [op], [right]):
                return self._compare(op, self._read(self._value(left)), self._operand(right))
            case ast.BoolOp(op, parts):
                return reduce(lambda a, b: self._apply(op, a, b), map(self._operand, parts))
        raise InputError(f"cannot work out {ast.unparse(node)!r:.80}")

    def _compare(self, op: ast.cmpop, left: Numbers, right: Numbers) -> Numbers:
        """A narrow float equals the decimal that it is printed as."""
        return self._apply(op, left, right.astype(left.dtype) if left.dtype.kind == "f" else right)

    def _named(self, name: str) -> Place | Numbers:
        timeline, wave = self._timeline, self._wave
        if name in REGISTERS:
            return register_place(REGISTERS[name], 1, wave)
        if name in MASKS:
            return replace(register_place(MASKS[name], self._lanes // 32, wave), name=name)
        if name in self._buffers.by_name:
            return self._limited(self._buffers.elements(name, [0], prod(self._buffers.by_name[name].shape), wave))
        if name == "pc":
            return np.asarray(places.address_of(timeline, wave))
        numbers = {"lane": np.arange(self._lanes), "wave": wave.wave, "workgroup": wave.group, "time": timeline.time}
        if name not in numbers:
            buffers = f" ({', '.join(self._buffers.by_name)})" * bool(self._buffers.by_name)
            raise InputError(f"{name!r:.40} is no register, and no buffer{buffers}")
        return np.asarray(numbers[name])

    def _call(self, name: str, argument: ast.expr) -> Place | Numbers:
        value = self._value(argument)
        if name in TYPES:
            if isinstance(value, Place):
                return value.as_type(name)
            return decoded(encoded(value[..., None], name), name)[..., 0]
        if name == "address" and isinstance(value, Place) and value.space not in places.REGISTER_SPACES:
            return np.asarray(value.start, np.uint64)
        if name not in _FUNCTIONS:
            raise InputError(
                f"cannot apply {name!r:.40} to that; the types and functions are {', '.join([*TYPES, *_FUNCTIONS])}"
            )
        return np.asarray(_FUNCTIONS[name](self._read(value)))

    def _element(self, whole: ast.expr, index: ast.expr) -> Place | Numbers:
        name, parts = getattr(whole, "id", ""), index.elts if isinstance(index, ast.Tuple) and index.elts else [index]
        last, count = parts[-1], None
        indices = [*map(self._whole, parts[:-1]), self._whole(last.lower if isinstance(last, ast.Slice) else last)]
        if isinstance(last, ast.Slice):
            count = self._whole(last.upper) - indices[-1]
        if name in self._buffers.by_name and name not in REGISTERS:
            return self._limited(self._buffers.elements(name, indices, count, self._wave))
        if len(indices) > 1:
            raise InputError(f"{ast.unparse(whole)} takes one index")
        if name in MEMORIES:
            start = indices[0] % (1 << 64)
            size, text = (4, f"{start:#x}") if count is None else (count, f"{start:#x}:{start + count:#x}")
            return self._limited(
                Place(MEMORIES[name], start, size, "u8" if size % 4 else "u32", self._wave, None, f"{name}[{text}]")
            )
        if name in _FILES:
            if not all(f"{name}{each}" in REGISTERS for each in (indices[0], indices[0] + (count or 0))):
                raise InputError(f"there are no such registers as {name}[{ast.unparse(index)}]")
            return register_place(_FILES[name] + indices[0], (count or 0) + 1, self._wave)  # the assembler's ranges
        return self._lane(self._value(whole), indices[0], count)

    def _lane(self, value: Place | Numbers, index: int, count: int | None) -> Place | Numbers:
        numbers = self._read(value)
        if not numbers.ndim or not 0 <= index < len(numbers):
            raise InputError(
                f"that has {len(numbers) if numbers.ndim else 'no'} lanes or elements, so none is number {index}"
            )
        if isinstance(value, Place) and value.has_lanes and count is None:
            return replace(value, lane=index, name=f"{value.name}[{index}]")
        return np.asarray(numbers[index] if count is None else numbers[index : index + count])

    @staticmethod
    def _limited(place: Place) -> Place:
        if place.size > MOST_BYTES:
            raise InputError(f"{place.name} has {place.size:,} bytes; take a range of at most {MOST_BYTES:,}")
        return place


def _is_plain_register(node: ast.expr) -> bool:
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        node = node.value
    return isinstance(node, ast.Name) and node.id in REGISTERS
