"""From a form to the machine code of its handler, `status = handler(wave, op)`."""

import threading
from functools import cache
from pathlib import Path

import llvmlite.binding as llvm

import emu.codegen
import emu.semantics
from _rdnasim.cache import cached, digest
from _rdnasim.forks import no_fork
from _rdnasim.jit.host import host_identity, load_function, log, target_machine
from emu.codegen.floats import Rounding
from emu.codegen.form import Form
from emu.codegen.ir import writing
from emu.codegen.operands import Op
from emu.codegen.state import MAX_OPERANDS
from emu.codegen.values import U64, Value
from emu.semantics import semantics_of
from isa.syntax import names

_PARAMETERS = "(i64 %wave, i64 %op)"
_C_ROUNDING = {Rounding.TOWARD_ZERO: 0, Rounding.UP: 2, Rounding.DOWN: 3}  # as `llvm.set.rounding` numbers them

_lock = threading.Lock()


def handler_ir(form: Form, symbol: str) -> str:
    with writing() as function:
        halves = [Op(form), *([Op(form.dual, MAX_OPERANDS // 2)] if form.dual else [])]
        for op in halves:
            semantics = semantics_of(op.form.name)
            assert semantics is not None
            assert semantics.emit is not None
            semantics.emit(op)
        for op in halves:  # only now, so that a VOPD reads all before it writes
            op.commit()
        status = halves[0].status
        function.do(f"ret {status.to(U64) if isinstance(status, Value) else f'i64 {status:d}'}")
    rounding = max(op.rounding for op in halves)
    if rounding is Rounding.NEAREST:
        return function.text(f"i64 @{symbol}{_PARAMETERS} nounwind")
    # The body is a function of its own so that none of its arithmetic can move past a change of mode.
    return f"""{function.text(f"internal i64 @body{_PARAMETERS} nounwind noinline")}
        declare i32 @llvm.get.rounding()
        declare void @llvm.set.rounding(i32)
        define i64 @{symbol}{_PARAMETERS} nounwind {{
            %before = call i32 @llvm.get.rounding()
            call void @llvm.set.rounding(i32 {_C_ROUNDING[rounding]})
            %status = call i64 @body{_PARAMETERS}
            call void @llvm.set.rounding(i32 %before)
            ret i64 %status
        }}"""


@cache
def _sources() -> str:
    folders = [Path(package.__file__ or "").parent for package in (emu.codegen, emu.semantics)]
    files = [Path(__file__), Path(names.__file__)]  # the buffer formats are read from their names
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
    symbol = f"{form.name}_{key}"

    def build() -> bytes:
        module = llvm.parse_assembly(handler_ir(form, symbol))
        module.verify()
        return bytes(_machine().emit_object(module))

    with no_fork(), _lock:
        return load_function(cached("handlers", key, build), symbol)
