"""The text of the LLVM function being written. Text, since llvmlite's builder spells out each lane of a constant."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count

_current: ContextVar["Function"] = ContextVar("function")

_RARELY = '!prof !{!"branch_weights", i32 1, i32 1000}'


class Function:
    def __init__(self) -> None:
        self.block = "entry"
        self.globals: dict[str, None] = {}  # an ordered set of declarations and constants
        self.give_up: Callable[[], None] | None = None  # if set, it writes the way out that rare cases take
        self._allocations: list[str] = []
        self._lines: list[str] = []
        self._numbers = count()

    def fresh(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    def do(self, statement: str) -> None:
        self._lines.append(statement)

    def compute(self, expression: str) -> str:
        name = self.fresh("%v")
        self.do(f"{name} = {expression}")
        return name

    def allocate(self, size: int) -> str:
        name = self.fresh("%v")
        self._allocations.append(f"{name} = alloca [{size} x i8], align 64")
        return name

    def enter(self, block: str) -> None:
        self.do(f"{block}:")
        self.block = block

    def branch(self, condition: str, taken: str, otherwise: str, *, rare: bool) -> None:
        self.do(f"br i1 {condition}, label %{taken}, label %{otherwise}" + (f", {_RARELY}" if rare else ""))

    def text(self, signature: str) -> str:
        return "\n".join((*self.globals, f"define {signature} {{", "entry:", *self._allocations, *self._lines, "}"))


@contextmanager
def writing() -> Iterator[Function]:
    """Make a new function the one that values are emitted into."""
    function = Function()
    token = _current.set(function)
    try:
        yield function
    finally:
        _current.reset(token)


def current() -> Function:
    return _current.get()
