"""Plain Python over NumPy arrays, run as machine code.

numba does the compiling, but in a child process and only once: importing it and reading its own cache takes longer
than most kernels do. What comes back is a self-contained object file, which is cached on disk under a fingerprint of
every function and constant that went into it. With NUMBA_DISABLE_JIT=1 the functions simply run as Python.

Compiled code may not allocate or raise (the compile fails if it does), and it checks no bounds. It runs without
the GIL, and deaf to Ctrl-C, so an entry returns to Python a few times a second.
"""

from _rdnasim.jit.entry import Entry, entry, native_form
from _rdnasim.jit.functions import (
    call_native,
    copy_bytes,
    fewer_in_python,
    jit,
    never_indexes_from_the_end,
    prefetch,
    read_shared,
    take_ticket,
    trailing_zeros,
    write_shared,
)

__all__ = [
    "Entry",
    "call_native",
    "copy_bytes",
    "entry",
    "fewer_in_python",
    "jit",
    "native_form",
    "never_indexes_from_the_end",
    "prefetch",
    "read_shared",
    "take_ticket",
    "trailing_zeros",
    "write_shared",
]
