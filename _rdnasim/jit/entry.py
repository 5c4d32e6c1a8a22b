"""Calling compiled code from Python."""

import ctypes
import os
import pickle
import struct
import sys
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from functools import cache, partial, update_wrapper
from pathlib import Path
from typing import Any, Generic, ParamSpec

import numpy as np

from _rdnasim.cache import cached, digest, fetch
from _rdnasim.forks import no_fork
from _rdnasim.jit.fingerprint import fingerprint, layout_text
from _rdnasim.jit.functions import jit
from _rdnasim.jit.interpreted import interpreted
from _rdnasim.jit.stopwatch import compiling

Arguments = ParamSpec("Arguments")

_Compiled = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p)
_DISABLED = os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")

ENTRIES: list["Entry[...]"] = []


class Entry(Generic[Arguments]):
    """A function that is compiled on its first call, once for each combination of argument types."""

    def __init__(self, function: Callable[Arguments, int]) -> None:
        self.python = jit(function)
        self._compiled: dict[Hashable, Any] = {}
        self._lock = threading.Lock()
        update_wrapper(self, function)
        ENTRIES.append(self)

    def __call__(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> int:
        return self.bind(*arguments, **keywords)()

    def bind(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Callable[[], int]:
        """Fix the arguments. Calling the result again and again costs well under a microsecond.

        A compile that this needs runs in the background until the first call, so that several can run at once.
        """
        if keywords:
            raise TypeError("compiled functions take positional arguments only")
        return self._native(arguments, may_compile=True) or interpreted(self.python, arguments)

    def bind_lazily(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Callable[[], int]:
        """As `bind`, for work that may well be over sooner than a compile. Each call must be short even in Python."""
        return self._native(arguments, may_compile=False) or _Lazy(
            interpreted(self.python, arguments), lambda: self.bind(*arguments, **keywords)
        )

    def fresh_bitcode(self) -> Iterator[tuple[Hashable, bytes]]:
        """For each layout of its arguments that this process had to compile."""
        return (
            (layout, code.bitcode.result()) for layout, code in self._compiled.items() if isinstance(code, _Pending)
        )

    def _native(self, arguments: tuple[object, ...], *, may_compile: bool) -> Callable[[], int] | None:
        if _DISABLED:
            return None
        words: list[int] = []
        layout = _flatten(arguments, words)
        with no_fork(), self._lock:
            if layout not in self._compiled:
                with compiling:
                    if (code := self._load(layout, may_compile)) is None:
                        return None
                self._compiled[layout] = code
        call = partial(self._compiled[layout], struct.pack(f"{len(words)}q", *words))
        vars(call)["keep_alive"] = arguments
        return call

    def _load(self, layout: Hashable, may_compile: bool) -> Any:
        from _rdnasim.jit.host import host_identity, log
        from _rdnasim.jit.shipped import bitcode_of

        key = digest(fingerprint(self.python), layout_text(layout), host_identity(), _compiler_source())
        if code := fetch("entries", key):
            return _link(code, key)
        if bitcode := bitcode_of(self.python, layout):
            return _generate(bitcode, key)
        if not may_compile:
            return None
        log.info("compiling %s.%s, once for this machine", self.python.__module__, self.python.__name__)
        return _Pending(self.python, layout, key)


def _link(code: bytes, key: str) -> Any:
    from _rdnasim.jit.host import load_function

    return _Compiled(load_function(code, f"entry_{key}"))


def _generate(bitcode: bytes, key: str) -> Any:
    from _rdnasim.jit.host import object_code

    return _link(cached("entries", key, lambda: object_code(bitcode, f"entry_{key}")), key)


class _Pending:
    """Compiled code whose bitcode a child process is still making."""

    def __init__(self, function: Callable[..., int], layout: Hashable, key: str) -> None:
        self._key, self._job = key, (function, layout)
        self._native: Any = None
        self._start()

    def _start(self) -> None:
        self.bitcode, self._process = Future[bytes](), os.getpid()
        threading.Thread(target=self._build, args=self._job, daemon=True).start()

    def _build(self, function: Callable[..., int], layout: Hashable) -> None:
        try:
            self.bitcode.set_result(_compile_in_child(function, layout))
        except Exception as error:
            self.bitcode.set_exception(error)

    def wait(self) -> Any:
        if self._native is None:
            if self._process != os.getpid():  # a fork has left the thread behind
                self._start()
            with compiling:
                self._native = _generate(self.bitcode.result(), self._key)
        return self._native

    def __call__(self, words: bytes) -> int:
        return int(self.wait()(words))


class _Lazy:
    """Python until the process has spent its patience on it, and compiled code from the next call on."""

    patience = 1.0  # seconds

    def __init__(self, in_python: Callable[[], int], bind: Callable[[], Callable[[], int]]) -> None:
        self._in_python, self._bind, self._seconds = in_python, bind, 0.0
        self._native: Callable[[], int] | None = None

    def __call__(self) -> int:
        if self._native is None and _Lazy.patience <= 0:
            self._native = self._bind()
            compiling.seconds += self._seconds  # it was only start-up, as it turns out
        if self._native:
            return self._native()
        began = time.perf_counter()
        result = self._in_python()
        spent = time.perf_counter() - began
        self._seconds += spent
        _Lazy.patience -= spent
        return result


def compile_eagerly() -> None:
    """From now on, nothing starts in Python."""
    _Lazy.patience = 0


def entry(function: Callable[Arguments, int]) -> Entry[Arguments]:
    """Compile a module-level function of ints, floats, C-contiguous arrays and (named) tuples of those."""
    return Entry(function)


def native_form(bound: Callable[[], int]) -> tuple[int, int]:
    """An address and an argument with which `call_native` calls what `bind` gave, for as long as that lives."""
    assert isinstance(bound, partial)
    if _DISABLED:
        function, words = vars(bound).setdefault("callback", _Compiled(lambda _: int(bound()))), b""
    else:
        function, words = bound.func.wait() if isinstance(bound.func, _Pending) else bound.func, bound.args[0]
    return ctypes.cast(function, ctypes.c_void_p).value or 0, np.frombuffer(words, np.uint8).ctypes.data


def _flatten(value: object, words: list[int]) -> Hashable:
    """Append `value` to `words`, and return the layout by which the compiled side reads it back."""
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise TypeError("compiled functions take C-contiguous arrays only")
        words += (0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides)  # numba's layout
        return "array", value.dtype, value.ndim
    if isinstance(value, tuple):
        items = tuple([_flatten(item, words) for item in value])
        return "tuple", type(value).__name__, items, getattr(value, "_fields", ())
    if isinstance(value, (int, np.integer, np.bool_)):
        words.append(int(value))
        return ("int",)
    if isinstance(value, float | np.floating):
        words += struct.unpack("q", struct.pack("d", value))
        return ("float",)
    raise TypeError(f"a compiled function cannot take a {type(value).__name__}")


@cache
def _compiler_source() -> bytes:
    names = "compiler.py", "arguments.py", "shortcuts.py", "host.py"
    return b"".join(Path(__file__).with_name(name).read_bytes() for name in names)


def _compile_in_child(function: Callable[..., int], layout: Hashable) -> bytes:
    import subprocess

    # numba would optimise each function, and again in each caller; the child optimises the whole, once.
    environment = {"NUMBA_OPT": "0", "PYTHONPATH": os.pathsep.join(str(Path(folder).resolve()) for folder in sys.path)}
    child = subprocess.run(
        [sys.executable, "-P", "-m", "_rdnasim.jit.compiler"],
        input=pickle.dumps((function.__module__, function.__name__, layout)),
        env=os.environ | environment,
        capture_output=True,
    )
    if child.returncode:
        raise RuntimeError(f"compiling {function.__name__} failed:\n{child.stderr.decode(errors='replace')}")
    return child.stdout
