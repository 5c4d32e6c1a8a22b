"""What compiled code may call."""

import ctypes
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from _rdnasim.forks import no_fork

Function = TypeVar("Function", bound=Callable[..., Any])

COMPILABLE: set[Callable[..., Any]] = set()

NEVER_FROM_THE_END: set[Callable[..., Any]] = set()

_ticket_lock = threading.Lock()
_NativeFunction = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)


def jit(function: Function) -> Function:
    """Let compiled code call this function. Called from Python, it stays Python."""
    COMPILABLE.add(function)
    return function


def never_indexes_from_the_end(function: Function) -> Function:
    """Promise this of an entry and all that it calls. Each index then takes three instructions fewer."""
    NEVER_FROM_THE_END.add(function)
    return function


def call_native(address: int, first: int, second: int) -> int:
    """Call the machine code at `address`, which takes two 64-bit integers and returns one."""
    return int(_NativeFunction(int(address))(int(first), int(second)))


def copy_bytes(destination: int, source: int, size: int) -> int:
    """Between two addresses, as `array.ctypes.data` gives them. numba's own slice assignment may allocate."""
    return int(ctypes.memmove(int(destination), int(source), int(size)) or 0)


def take_ticket(address: int) -> int:
    """Add one to the 64-bit integer at `address`, safely among threads, and give what it was."""
    with no_fork(), _ticket_lock:
        counter = ctypes.c_int64.from_address(int(address))
        counter.value += 1
        return counter.value - 1


def read_shared(address: int) -> int:
    """The 64-bit integer at `address`. What a thread did before it wrote that with `write_shared` is seen too."""
    return ctypes.c_int64.from_address(int(address)).value


def write_shared(address: int, value: int) -> int:
    ctypes.c_int64.from_address(int(address)).value = int(value)
    return value


def prefetch(address: int) -> int:
    """Have the host's caches fetch this address, which need not be valid."""
    return address


def trailing_zeros(bits: int) -> int:
    """The index of the lowest set bit, or 64 if there is none."""
    return (int(bits) & -int(bits)).bit_length() - 1 if bits else 64


def fewer_in_python(steps: int) -> int:
    """`steps` in compiled code. In Python, so many fewer that they take a few milliseconds."""
    return steps >> 14
