"""The data in a pickle, without running any of it.

Even a restricted `pickle.Unpickler` trusts the file's memo indices and hashes its keys, so that a few bytes can take
all memory or overflow the stack. This reader calls nothing, imports nothing, and hashes only text and numbers.
"""

import pickletools
from dataclasses import dataclass
from typing import Any

from _rdnasim.errors import InputError

_LITERALS = frozenset(
    {"BININT", "BININT1", "BININT2", "LONG1", "LONG4", "BINFLOAT", "SHORT_BINUNICODE", "BINUNICODE", "BINUNICODE8"}
    | {"SHORT_BINBYTES", "BINBYTES", "BINBYTES8", "BYTEARRAY8", "NEWTRUE", "NEWFALSE", "NONE"}
)
_CONSTANTS = {"NEWTRUE": True, "NEWFALSE": False}
_SEQUENCE_SIZES = {"EMPTY_TUPLE": 0, "EMPTY_LIST": 0, "EMPTY_SET": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_CALL_ARGUMENTS = {"REDUCE": 1, "NEWOBJ": 1, "NEWOBJ_EX": 2}


@dataclass(eq=False, repr=False, slots=True)
class Instance:
    """Stands for a class, or for an object of it."""

    class_name: str
    state: Any = None


def read_pickle(data: bytes, place: object) -> Any:
    """Tuples and sets come back as lists, dictionaries with their text keys alone, and objects as `Instance`."""
    machine, position = _Machine(), 0
    try:
        for opcode, argument, at in pickletools.genops(data):
            position = at or 0
            machine.step(opcode.name, argument)
        return machine.stack.pop()
    except (ValueError, IndexError, KeyError, OverflowError) as error:
        raise InputError(f"{place}: the pickle is damaged or cut short near byte {position:,}") from error


class _Machine:
    def __init__(self) -> None:
        self.stack: list[Any] = []
        self._below_marks: list[list[Any]] = []
        self._memo: dict[int, Any] = {}

    def step(self, name: str, argument: Any) -> None:
        if name in _LITERALS:
            self.stack.append(_CONSTANTS.get(name, argument))
        elif name in ("MEMOIZE", "BINPUT", "LONG_BINPUT"):
            self._memo[len(self._memo) if argument is None else argument] = self.stack[-1]
        elif name in ("BINGET", "LONG_BINGET"):
            self.stack.append(self._memo[argument])
        elif name == "MARK":
            self._below_marks.append(self.stack)
            self.stack = []
        elif name in _SEQUENCE_SIZES or name in ("TUPLE", "FROZENSET"):
            items = self._pop(_SEQUENCE_SIZES.get(name))
            self.stack.append(items)
        elif name == "EMPTY_DICT":
            self.stack.append({})
        elif name in ("APPEND", "APPENDS", "ADDITEMS"):
            items = self._pop(1 if name == "APPEND" else None)
            if isinstance(self.stack[-1], list):
                self.stack[-1] += items
        elif name in ("SETITEM", "SETITEMS"):
            items = self._pop(2 if name == "SETITEM" else None)
            if isinstance(self.stack[-1], dict):
                pairs = zip(items[::2], items[1::2], strict=True)
                self.stack[-1].update((key, value) for key, value in pairs if isinstance(key, str))
        elif name in ("GLOBAL", "STACK_GLOBAL"):
            class_name = argument.partition(" ")[2] if name == "GLOBAL" else self._pop(2)[1]
            self.stack.append(Instance(class_name if isinstance(class_name, str) else ""))
        elif name in _CALL_ARGUMENTS:
            callee = self._pop(1 + _CALL_ARGUMENTS[name])[0]
            self.stack.append(Instance(callee.class_name if isinstance(callee, Instance) else ""))
        elif name == "BUILD":
            state = self.stack.pop()
            if isinstance(self.stack[-1], Instance):
                self.stack[-1].state = state
        elif name in ("POP", "POP_MARK"):
            self._pop(1 if name == "POP" else None)
        elif name not in ("PROTO", "FRAME", "STOP"):
            raise ValueError(f"{name} is not written by protocols 3 to 5")

    def _pop(self, count: int | None) -> list[Any]:
        """The top `count` items, or all since the last mark."""
        if count is None:
            items, self.stack = self.stack, self._below_marks.pop()
            return items
        return [self.stack.pop() for _ in range(count)][::-1]
