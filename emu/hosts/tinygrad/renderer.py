"""tinygrad's own AMD code generator, with a compiler that needs nothing from the system."""

import re
from typing import Any

from tinygrad.codegen.opt import tc
from tinygrad.device import CompileError, Compiler
from tinygrad.helpers import Target
from tinygrad.renderer.llvmir import AMDLLVMRenderer, LLVMRenderer, render_wmma_amd
from tinygrad.uop.ops import Ops, PatternMatcher, UPat

import isa
from emu.hosts.tinygrad.llvm import compile_ir, compiler_identity
from isa.targets import target_named

_LLVM_IR = re.compile(r"^\s*(define\s|declare\s|@[\w.]+ = )", re.MULTILINE)
_HIP_C = re.compile(r'extern\s+"C"|__global__')


class RDNACompiler(Compiler):  # type: ignore[misc]
    def __init__(self, arch: str) -> None:
        super().__init__(f"rdnasim_{arch}_{compiler_identity()}")
        self.arch = arch

    def compile(self, src: str) -> bytes:
        """LLVM IR from the renderer; or HIP C or assembly from a custom kernel."""
        try:
            if _LLVM_IR.search(src):
                return compile_ir(src, self.arch)
            if _HIP_C.search(src):
                return isa.compile_source(src, language="hip", arch=self.arch, wgp_mode=False).file
            return isa.assemble(src, arch=self.arch).file
        except isa.InputError as error:
            raise CompileError(str(error)) from None

    def disassemble(self, lib: bytes) -> None:
        print("\n".join(isa.load(lib, arch=self.arch).disassemble(labels=True)))


class RDNALLVMRenderer(AMDLLVMRenderer):  # type: ignore[misc]
    def __init__(self, target: Target) -> None:
        LLVMRenderer.__init__(self, target)  # not the parent's, which loads the system's LLVM
        chip = target_named(target.arch)
        is_rdna4 = chip.generation == 12

        def render_wmma(ctx: Any, wmma: Any, rdna4: bool = is_rdna4) -> Any:  # a pattern's function has no closure
            return render_wmma_amd(ctx, wmma, rdna4=rdna4)

        self.compiler = RDNACompiler(chip.name)
        self.suffix = chip.name  # BEAM keeps its results under this
        self.tensor_cores = tc.get_amd(chip.name)
        self.string_rewrite += PatternMatcher([(UPat(Ops.WMMA, name="wmma"), render_wmma)])
        self.extra_matcher += tc.pm_validate_wmma_rdna4 if is_rdna4 else tc.pm_validate_wmma_rdna3
