"""LLVM on the host: IR to object code, and object code to addresses."""

import logging
import threading
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from _rdnasim.forks import no_fork

log = logging.getLogger("rdnasim")

ENTRY_NAME = "entry"  # of the one function that bitcode exports

_lock = threading.Lock()


@cache
def _features() -> str:
    try:
        return str(llvm.get_host_cpu_features().flatten())
    except RuntimeError:  # LLVM cannot list them on every system
        return ""


@cache
def host_identity() -> str:
    """All that object code depends on besides its source."""
    return " ".join((llvmlite.__version__, llvm.get_process_triple(), llvm.get_host_cpu_name(), _features()))


def target_machine(optimisation: int) -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    # The relocation models that LLVM's in-memory linker supports on each architecture.
    relocation = "static" if target.name.startswith("x86") else "pic" if target.name.startswith("ppc") else "default"
    return target.create_target_machine(
        llvm.get_host_cpu_name(), _features(), optimisation, relocation, "jitdefault", jit=True
    )


def object_code(bitcode: bytes, name: str) -> bytes:
    """For this CPU, with the entry under that name."""
    with no_fork(), _lock:
        module = llvm.parse_bitcode(bitcode)
        module.get_function(ENTRY_NAME).name = name
        return bytes(target_machine(2).emit_object(module))


@cache
def _linker() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine(0))


_addresses: dict[str, int] = {}


def load_function(object_code: bytes, name: str) -> int:
    """Link an object file into this process for good, and give the address of its function."""
    with no_fork(), _lock:
        if name not in _addresses:
            linker = _linker()
            linker.add_object_file(llvm.ObjectFileRef.from_data(object_code))
            linker.finalize_object()
            _addresses[name] = linker.get_function_address(name)
        return _addresses[name]
