"""Branches, loops and host memory in a handler. An address is a `U64` value."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from emu.codegen.ir import current
from emu.codegen.values import BOOL, U64, Type, Value, constant, llvm_type, trailing_zeros


@contextmanager
def when(condition: Value, *, rare: bool = False) -> Iterator[None]:
    function = current()
    then, done = function.fresh("then"), function.fresh("done")
    function.branch(condition.name, then, done, rare=rare)
    function.enter(then)
    yield
    function.do(f"br label %{done}")
    function.enter(done)


@contextmanager
def cases() -> Iterator[Callable[[Value], AbstractContextManager[None]]]:
    """Only the first `with case(condition)` whose condition holds is run; if none does, what follows them is."""
    function = current()
    done = function.fresh("done")

    @contextmanager
    def case(condition: Value) -> Iterator[None]:
        then, otherwise = function.fresh("then"), function.fresh("otherwise")
        function.branch(condition.name, then, otherwise, rare=False)
        function.enter(then)
        yield
        function.do(f"br label %{done}")
        function.enter(otherwise)

    yield case
    function.do(f"br label %{done}")
    function.enter(done)


def rarely(condition: Value, compute: Callable[[], Value], otherwise: Value) -> Value:
    """`compute()` if the wave-wide condition holds, at no cost if it does not."""
    function = current()
    before = function.block
    if function.give_up:
        with when(condition, rare=True):
            function.give_up()
        return otherwise
    with when(condition, rare=True):
        value = compute()
        inside = function.block
    return value.like(f"phi {value.llvm} [{otherwise.name}, %{before}], [{value.name}, %{inside}]")


def call(address: Value, *arguments: Value) -> Value:
    """A function of 64-bit integers."""
    callee = _pointer(address).removeprefix("ptr ")
    return Value(current().compute(f"call i64 {callee}({', '.join(map(str, arguments))})"), U64)


def leave(status: Value | int) -> None:
    """Return from the handler here."""
    function = current()
    function.do(f"ret {status.to(U64) if isinstance(status, Value) else constant(status, U64)}")
    function.enter(function.fresh("unreachable"))


def _iterate(first: Value, step: Callable[[Value], tuple[Value, Value]]) -> Iterator[Value]:
    """A loop that runs at least once. `step` gives the next value, and whether to go round again."""
    function = current()
    before, top, bottom, done = function.block, *(function.fresh(name) for name in ("top", "bottom", "done"))
    following = function.fresh("%v")
    function.do(f"br label %{top}")
    function.enter(top)
    value = first.like(f"phi {first.llvm} [{first.name}, %{before}], [{following}, %{bottom}]")
    yield value
    stepped, again = step(value)
    function.do(f"br label %{bottom}")
    function.enter(bottom)
    function.do(f"{following} = freeze {stepped}")
    function.branch(again.name, top, done, rare=False)
    function.enter(done)


def loop(stop: int, unroll: int = 1) -> Iterator[Value]:
    """`range(stop)` when the kernel runs. The Python body runs `unroll` times, to write the loop's."""
    for index in _iterate(constant(0, U64), lambda index: (index + unroll, index + unroll != stop)):
        for extra in range(unroll):
            yield index + extra


def set_bits(mask: Value) -> Iterator[Value]:
    """A loop over the numbers of the set bits, lowest first."""
    with when(mask != 0):
        for left in _iterate(mask.to(U64), lambda left: (left & (left - 1), (left & (left - 1)) != 0)):
            yield trailing_zeros(left)


def _pointer(address: Value) -> str:
    return "ptr " + current().compute(f"inttoptr {address} to ptr")


def load(address: Value, type_: Type, lanes: int = 0) -> Value:
    return Value(current().compute(f"load {llvm_type(type_, lanes)}, {_pointer(address)}, align 1"), type_, lanes)


def store(address: Value, value: Value) -> None:
    current().do(f"store {value}, {_pointer(address)}, align 1")


def copy_bytes(destination: Value, source: Value, size: Value) -> None:
    callee = "void @llvm.memcpy.p0.p0.i64"
    current().globals[f"declare {callee}(ptr, ptr, i64, i1)"] = None
    current().do(f"call {callee}({_pointer(destination)}, {_pointer(source)}, {size.to(U64)}, i1 false)")


def update_atomically(address: Value, type_: Type, change: Callable[[Value], Value], old_to: Value) -> None:
    """Replace the aligned integer at `address` by `change` of it, safely among threads, and store what it was."""

    def swap(old: Value) -> tuple[Value, Value]:
        store(old_to, old)
        function = current()
        pair = function.compute(f"cmpxchg {_pointer(address)}, {old}, {change(old)} seq_cst seq_cst")
        seen, swapped = (f"extractvalue {{{type_.llvm}, i1}} {pair}, {index}" for index in range(2))
        return old.like(seen), ~old.like(swapped, BOOL)

    for _ in _iterate(load(address, type_), swap):
        pass


def temporary(size: int) -> Value:
    """The address of `size` bytes that last as long as the handler."""
    return Value(current().compute(f"ptrtoint ptr {current().allocate(size)} to i64"), U64)


def spill(*values: Value) -> Value:
    """The address of a temporary copy of these vectors, end to end, which can be indexed when the kernel runs."""
    size = values[0].lanes * values[0].type.bits // 8
    address = temporary(size * len(values))
    for index, value in enumerate(values):
        store(address + index * size, value)
    return address


def table(data: bytes) -> Value:
    """The address of constant data."""
    name, escaped = current().fresh("@table"), "".join(f"\\{byte:02x}" for byte in data)
    current().globals[f'{name} = private constant [{len(data)} x i8] c"{escaped}"'] = None
    return Value(current().compute(f"ptrtoint ptr {name} to i64"), U64)


def gather(base: Value, indices: Value, type_: Type) -> Value:
    """Each lane's element of the array at `base`. The indices must lie within it."""
    size = type_.bits // 8
    if not indices.lanes:
        return load(base + indices.to(U64) * size, type_)
    spilled, result = spill(indices), temporary(size * indices.lanes)
    for lane in loop(indices.lanes, unroll=4):
        index = load(spilled + lane * (indices.type.bits // 8), indices.type)
        store(result + lane * size, gather(base, index, type_))
    return load(result, type_, indices.lanes)
