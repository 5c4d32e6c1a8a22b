"""Mnemonics to meanings. Names are written as a shell would expand them: `v_{min,max}_f{16,32}`."""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from emu.codegen.floats import Float
from emu.codegen.form import Form
from emu.codegen.operands import Op
from emu.codegen.state import Status
from emu.codegen.values import I64, Value
from isa.instruction import Opcode

Function = TypeVar("Function", bound=Callable[..., Any])
Result = Value | Float
Inexact = bool | Callable[[Form], bool]


@dataclass(frozen=True, slots=True)
class Semantics:
    emit: Callable[[Op], object] | None  # None if it changes nothing but time
    inexact: Callable[[Form], bool]  # whether the card's bits may differ


_REGISTRY: dict[str, Semantics] = {}
_REFUSED: dict[str, str] = {}
_REFUSED_ENCODINGS = {
    "EXP": "exports are not executed",
    "VINTERP": "interpolation is not executed",
    "LDSDIR": "interpolation is not executed",
}
_SOURCES = ("src0", "src1", "src2", "src3", "simm16", "dst")
_op: ContextVar[Op] = ContextVar("op")


def expand(patterns: str) -> Iterator[str]:
    for pattern in patterns.split():
        head, brace, rest = pattern.partition("{")
        choices, _, tail = rest.partition("}")
        yield from expand(" ".join(head + choice + tail for choice in choices.split(","))) if brace else [pattern]


def _register(names: str, semantics: Semantics) -> None:
    for name in expand(names):
        assert name not in _REGISTRY, f"{name} has two meanings"
        _REGISTRY[name] = semantics


def instruction(
    names: str, *, inexact: Inexact = False, sets: int = 0, clears: int = 0
) -> Callable[[Function], Function]:
    """Register a function of the `Op`, which reads and writes what it needs.

    `sets` and `clears` are the bits of MODE that the instruction takes as given.
    """

    def register(function: Function) -> Function:
        def emit(op: Op) -> None:
            _op.set(op)
            op.mode = op.mode.but(sets=sets, clears=clears)
            function(op)

        _register(names, Semantics(emit, inexact if callable(inexact) else lambda _: inexact))
        return function

    return register


def alu(
    names: str, *, encoded: bool = False, saturates: bool = False, inexact: bool = False, sets: int = 0, clears: int = 0
) -> Callable[[Function], Function]:
    """Register a function from the sources to the result. A packed instruction applies it to each half.

    It gets the `src` operands, then the immediate, the old destination and SCC if the opcode reads them. It may
    return a flag as well, for the scalar destination or SCC; otherwise SCC says whether the result is not zero.
    `encoded`: floats come and go as `Float`. Otherwise they are numbers, and MODE and NaNs are taken care of.
    `saturates`: under `clamp` it computes in 64 bits, and the result is limited to its type.
    """

    def register(function: Function) -> Function:
        instruction(names, inexact=inexact, sets=sets, clears=clears)(partial(_apply, function, encoded, saturates))
        return function

    return register


def without_effect(names: str) -> None:
    """Hints, waits and cache controls: results here are at once, and coherent."""
    _register(names, Semantics(None, lambda _: False))


def refuse(names: str, reason: str) -> None:
    _REFUSED.update(dict.fromkeys(expand(names), reason))


def this_op() -> Op:
    """For the few functions that depend on the mode, a modifier or a type, and are not given the `Op`."""
    return _op.get()


def _compute(function: Callable[..., Any], encoded: bool, saturates: bool, op: Op, half: int) -> tuple[Result, Any]:
    """The result, and the flag or None."""

    def source(role: str) -> Result:
        if encoded and op.is_float(role):
            return op.read_float(role, half)
        return op.read(role, half).to(I64) if saturates and op.modifier("clamp") else op.read(role, half)

    roles = [role for role in _SOURCES if role in op.operands and op.operands[role].read]
    returned = function(*map(source, roles), *[op.scc] * ("reads_scc" in op.form.traits))
    result, flag = returned if isinstance(returned, tuple) else (returned, None)
    if isinstance(result, Value) and result.type.kind == "f":
        result = op.result(result, (op.read_float(role, half) for role in roles if op.is_float(role)))
    return result, flag


def _apply(function: Callable[..., Any], encoded: bool, saturates: bool, op: Op) -> None:
    result, flag = _compute(function, encoded, saturates, op, half=0)
    if "dst" not in op.operands:
        flag = result
    elif op.operands["dst"].type.startswith("pk_"):
        op.write_pair("dst", result, _compute(function, encoded, saturates, op, half=1)[0])
    else:
        op.write("dst", result)
    if "sdst" in op.operands:
        op.write("sdst", flag)
    elif "writes_scc" in op.form.traits:
        assert isinstance(result, Value)
        op.set_scc(result.to(op.element("dst")) != 0 if flag is None else flag)


def semantics_of(name: str) -> Semantics | None:
    return _REGISTRY.get(name)


def emit(halves: Sequence[Op]) -> Status | Value:
    """Write the code of an instruction that has an effect, and give the status that it ends with."""
    for op in halves:
        meaning = _REGISTRY[op.form.name].emit
        assert meaning is not None
        meaning(op)
    for op in halves:  # only now, so that a VOPD reads all before it writes
        op.commit()
    return halves[0].status


def refusal(opcode: Opcode) -> str | None:
    """Why this opcode is not executed, if it is no compute instruction."""
    return _REFUSED.get(opcode.name) or _REFUSED_ENCODINGS.get(opcode.encoding)


def named() -> set[str]:
    return {*_REGISTRY, *_REFUSED}
