"""From a form to the machine code of its handler, `status = handler(wave, op)`; and likewise for a stretch."""

import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path

import llvmlite.binding as llvm

import emu.codegen
import emu.semantics
from _rdnasim.cache import cached, digest, fetch
from _rdnasim.forks import no_fork
from _rdnasim.jit.host import host_identity, load_function, log, target_machine
from emu.codegen.floats import Rounding
from emu.codegen.flow import leave
from emu.codegen.form import Form, halves_of
from emu.codegen.ir import writing
from emu.codegen.operands import Op
from emu.codegen.registers import PARAMETERS
from emu.engine.stretches import Stretch, stretch_ir
from emu.semantics import emit
from isa.syntax import names

_C_ROUNDING = {Rounding.TOWARD_ZERO: 0, Rounding.UP: 2, Rounding.DOWN: 3}  # as `llvm.set.rounding` numbers them

_lock = threading.Lock()


def handler_ir(form: Form, symbol: str) -> str:
    with writing() as function:
        halves = [Op(*half) for half in halves_of(form)]
        leave(emit(halves))
        function.do("unreachable")
    rounding = max(op.rounding for op in halves)
    if rounding is Rounding.NEAREST:
        return function.text(f"i64 @{symbol}{PARAMETERS} nounwind")
    # The body is a function of its own so that none of its arithmetic can move past a change of mode.
    return f"""{function.text(f"internal i64 @body{PARAMETERS} nounwind noinline")}
        declare i32 @llvm.get.rounding()
        declare void @llvm.set.rounding(i32)
        define i64 @{symbol}{PARAMETERS} nounwind {{
            %before = call i32 @llvm.get.rounding()
            call void @llvm.set.rounding(i32 {_C_ROUNDING[rounding]})
            %status = call i64 @body{PARAMETERS}
            call void @llvm.set.rounding(i32 %before)
            ret i64 %status
        }}"""


@cache
def _sources() -> str:
    """`names` is among them because the buffer formats are read from their names."""
    """`names` is among them because the buffer formats are read from their names."""
    folders = [Path(package.__file__ or "").parent for package in (emu.codegen, emu.semantics)]
    files = [
        Path(__file__),
        Path(__file__).with_name("stretches.py"),
        Path(names.__file__),
    ]  # buffer formats go by name
    files += (file for folder in folders for file in sorted(folder.glob("*.py")))
    return digest(host_identity(), *(file.read_bytes() for file in files))


@cache
def _machine() -> llvm.TargetMachine:
    log.info("compiling the instructions that are new to this machine")
    return target_machine(1)  # O1 with no passes over the IR gave the best code for the time


@cache
def handler_for(form: Form) -> int:
    """The handler's address. Raises `Unsupported`."""
    key = digest(_sources(), repr(form))
    return _load(key, symbol := f"{form.name}_{key}", lambda: handler_ir(form, symbol))


def code_for(stretch: Stretch, *, may_compile: bool) -> int | None:
    """Its address."""
    key = digest(_sources(), repr(stretch))
    if not may_compile and fetch("handlers", key) is None:
        return None
    return _load(key, symbol := f"stretch_{key}", lambda: stretch_ir(stretch, symbol))


def _load(key: str, symbol: str, write: Callable[[], str]) -> int:
    def build() -> bytes:
        module = llvm.parse_assembly(write())
        module.verify()
        return bytes(_machine().emit_object(module))

    with no_fork(), _lock:
        return load_function(cached("handlers", key, build), symbol)
