"""The child process that turns an entry into optimised bitcode: a request on standard input, that on its output."""

import gc
import pickle
import re
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import types
from numba.core import callconv, cgutils, codegen
from numba.core.runtime.context import NRTContext
from numba.extending import intrinsic, lower_builtin, register_jitable, type_callable

from _rdnasim.jit import arguments, functions, shortcuts
from _rdnasim.jit.host import ENTRY_NAME, target_machine

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_KEEP_UNOPTIMISED = re.compile(r" (noinline|optnone)\b")
_RUNTIME_PREFIXES = ("numba", "NRT_", "Py", "_Py")
_WORD = ir.IntType(64)


def _implement(function: Callable[..., int], emit: Callable[..., Any]) -> None:
    """Make a function of 64-bit integers into the IR that `emit(builder, *values)` writes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = zip(values, signature.args, strict=True)
        return emit(builder, *[context.cast(builder, value, type_, types.int64) for value, type_ in given])

    arity = function.__code__.co_argcount
    typers = lambda a: types.int64, lambda a, b: types.int64, lambda a, b, c: types.int64
    type_callable(function)(lambda _context: typers[arity - 1])
    lower_builtin(function, *[types.Integer] * arity)(generate)


def _call(builder: Any, address: Any, *values: Any) -> Any:
    return builder.call(builder.inttoptr(address, ir.FunctionType(_WORD, [_WORD, _WORD]).as_pointer()), values)


def _copy(builder: Any, destination: Any, source: Any, size: Any) -> Any:
    cgutils.raw_memcpy(builder, *(builder.inttoptr(word, cgutils.voidptr_t) for word in (destination, source)), size, 1)
    return destination


def _increment(builder: Any, address: Any) -> Any:
    return builder.atomic_rmw("add", builder.inttoptr(address, _WORD.as_pointer()), _WORD(1), "monotonic")


def _acquire(builder: Any, address: Any) -> Any:
    return builder.load_atomic(builder.inttoptr(address, _WORD.as_pointer()), "acquire", 8)


def _release(builder: Any, address: Any, value: Any) -> Any:
    builder.store_atomic(value, builder.inttoptr(address, _WORD.as_pointer()), "release", 8)
    return value


def _prefetch(builder: Any, address: Any) -> Any:
    """For reading, into every level of the data caches."""
    values = [builder.inttoptr(address, cgutils.voidptr_t), *map(ir.IntType(32), (0, 3, 1))]
    type_ = ir.FunctionType(ir.VoidType(), [value.type for value in values])
    builder.call(cgutils.get_or_insert_function(builder.module, type_, "llvm.prefetch.p0"), values)
    return address


def _only_write_ir() -> list[str]:
    """Have numba hand over each function's IR, in place of optimising, linking and loading it on its own.

    Python owns every array for the length of a call, so there are no references to count either.
    """
    modules: list[str] = []
    library = codegen.JITCodeLibrary
    library.add_ir_module = lambda _, module: modules.append(str(module))
    library.finalize = lambda self: setattr(self, "_finalized", True)
    library.get_pointer_to_function = lambda *_: 0
    codegen.JITCPUCodegen.set_env = NRTContext.incref = NRTContext.decref = lambda *_: None
    return modules


def _without_exceptions() -> None:
    """Callers check no status. A `raise` that survives optimisation shows as a call, and fails the compile."""
    status_of = callconv.CPUCallConv._get_return_status

    def never_failing(*given: Any) -> Any:
        return status_of(*given)._replace(is_ok=cgutils.true_bit, is_error=cgutils.false_bit)

    def raising(_self: Any, builder: Any, *_: Any, **__: Any) -> None:
        builder.call(
            cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.VoidType(), []), "numba_raise"), []
        )
        builder.unreachable()

    callconv.CPUCallConv._get_return_status = never_failing
    callconv.CPUCallConv.return_user_exc = callconv.CPUCallConv.return_dynamic_user_exc = raising


def _to_ir(function: Callable[..., int], layout: Any) -> tuple[list[str], str]:
    modules, argument_types = _only_write_ir(), arguments.type_of(layout, {})
    _without_exceptions()
    shortcuts.divide_powers_of_two_by_shifting()
    if function in functions.NEVER_FROM_THE_END:
        shortcuts.take_no_index_as_negative()
    for compilable in functions.COMPILABLE:
        register_jitable(**_OPTIONS)(compilable)
    _implement(functions.call_native, _call)
    _implement(functions.copy_bytes, _copy)
    _implement(functions.read_shared, _acquire)
    _implement(functions.write_shared, _release)
    _implement(functions.prefetch, _prefetch)
    _implement(functions.take_ticket, _increment)
    _implement(functions.fewer_in_python, lambda _builder, steps: steps)
    _implement(functions.trailing_zeros, lambda builder, word: builder.cttz(word, ir.IntType(1)(0)))

    def read(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return arguments.read(context, builder, argument_types, values[0])

    unpack = intrinsic(lambda _context, words: (argument_types(words), read))
    signature = types.int64(types.CPointer(types.int64))
    compiled = numba.cfunc(signature, error_model="numpy")(lambda words: function(*unpack(words)))
    return modules, compiled.native_name


def _to_bitcode(texts: list[str], entry_name: str) -> bytes:
    module, *callees = (llvm.parse_assembly(_KEEP_UNOPTIMISED.sub(" nounwind", text)) for text in reversed(texts))
    for callee in callees:
        module.link_in(callee)
    for value in (*module.functions, *module.global_variables):
        if value.name == entry_name:
            value.name = ENTRY_NAME
        elif not value.is_declaration:
            value.linkage = "internal"
    machine = target_machine(2)
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = False  # the loops here are short and branchy
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    if needed := [function.name for function in module.functions if function.name.startswith(_RUNTIME_PREFIXES)]:
        raise SystemExit(f"compiled code may not raise or allocate, but this needs {', '.join(needed)}")
    return bytes(module.as_bitcode())


def main() -> None:
    gc.disable()
    module, name, layout = pickle.load(sys.stdin.buffer)
    function = getattr(import_module(module), name).python
    sys.stdout.buffer.write(_to_bitcode(*_to_ir(function, layout)))


if __name__ == "__main__":
    main()
