"""tinygrad's LLVM IR to a code object, with the LLVM in llvmlite."""

import re
from functools import cache
from pathlib import Path

import llvmlite
import llvmlite.binding as llvm

from _rdnasim.cache import digest
from _rdnasim.errors import InputError
from _rdnasim.forks import no_fork
from isa.targets import MAX_LDS_BYTES

_TRIPLE = "amdgcn-amd-amdhsa"
_FEATURES = "+cumode,-real-true16"  # with real-true16, LLVM 22 can drop half of a vector
_GENERIC_ALLOCA = re.compile(r"^ *(%[\w.]+) = alloca (\[.*\])$", re.MULTILINE)
_PRIVATE_ALLOCA = r"""  \1.private = alloca \2, addrspace(5)
  \1 = addrspacecast ptr addrspace(5) \1.private to ptr"""


@cache
def compiler_identity() -> str:
    """All that a code object depends on besides its source and target."""
    return digest(llvmlite.__version__, Path(__file__).read_bytes())


@cache
def _machine(arch: str) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(_TRIPLE).create_target_machine(arch, _FEATURES, 2, "pic", "default")


def compile_ir(source: str, arch: str) -> bytes:
    """With the settings of tinygrad's own LLVM backend: O2, wave32, CU mode. Raises `InputError`."""
    machine = _machine(arch)
    header = f'target datalayout = "{machine.target_data}"\ntarget triple = "{_TRIPLE}"\n'
    # A context of its own, or every type and constant of every kernel would stay in the global one.
    with no_fork(), llvm.create_context() as context:
        try:
            module = llvm.parse_assembly(header + _GENERIC_ALLOCA.sub(_PRIVATE_ALLOCA, source), context)
        except RuntimeError as error:
            raise InputError(f"LLVM cannot read the kernel: {error}") from None
        with module:
            _check(module, machine)
            _optimize(module, machine)
            return bytes(machine.emit_object(module))


def _check(module: llvm.ModuleRef, machine: llvm.TargetMachine) -> None:
    """Code generation ends the process at an error, so find them before it does."""
    try:
        module.verify()
    except RuntimeError as error:
        raise InputError(f"LLVM refuses the kernel: {error}") from None
    lds_bytes = sum(machine.target_data.get_abi_size(each.global_value_type) for each in module.global_variables)
    if lds_bytes > MAX_LDS_BYTES:
        raise InputError(f"the kernel needs {lds_bytes:,} bytes of LDS, and the limit is {MAX_LDS_BYTES:,}")


def _optimize(module: llvm.ModuleRef, machine: llvm.TargetMachine) -> None:
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_unrolling = tuning.loop_vectorization = tuning.slp_vectorization = True
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
