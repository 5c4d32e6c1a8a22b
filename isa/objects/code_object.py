"""A code object and its kernels."""

from collections.abc import Sequence

from _rdnasim.errors import InputError, located, some_of
from isa.kernel import Kernel, Variable
from isa.objects.module import MANAGED, Module
from isa.options import Options
from isa.symbols import choose_symbol, listed


class CodeObject:
    """GPU code for one target, with any number of kernels. `isa.load` and `isa.assemble` make one."""

    def __init__(self, files: Sequence[bytes], options: Options, origin: str) -> None:
        self._origin, self._options = origin, options
        with located(origin):
            self.modules = [Module(file, options) for file in files]  # a host binary has one for each source file
            self._kernels = {name: module for module in self.modules for name in module.entries}
            if not self._kernels:
                raise InputError("there is no kernel in it")
        self.target = self.modules[0].target

    def __reduce__(self) -> tuple[type["CodeObject"], tuple[list[bytes], Options, str]]:
        """The modules hold views of their files, which cannot be pickled."""
        return CodeObject, ([module.file for module in self.modules], self._options, self._origin)

    def __repr__(self) -> str:
        return f"<CodeObject {self.target.name}: {some_of(self.kernel_names)}>"

    @property
    def file(self) -> bytes:
        """The ELF file. Where there are several, each kernel has its own as `Kernel.file`."""
        if len(self.modules) > 1:
            raise InputError(f"{self._origin}: it has {len(self.modules)} code objects, not one")
        return self.modules[0].file

    @property
    def kernel_names(self) -> tuple[str, ...]:
        return tuple(self._kernels)

    @property
    def entry_addresses(self) -> dict[str, int]:
        return {name: module.entries[name].address for name, module in self._kernels.items()}

    def kernel(self, name: str | None = None) -> Kernel:
        """The only kernel, or the one of that name. C++ kernels answer to `f`, `ns::f<int>` or their signature."""
        with located(self._origin):
            name = self._choose(name)
            return self._kernels[name].kernel(name)

    def variable(self, name: str) -> tuple[Module, Variable]:
        """A global, named as a kernel may be, and the module in whose image it lies."""
        owners = {each: module for module in self.modules for each in module.variables if not each.endswith(MANAGED)}
        with located(self._origin):
            name = choose_symbol(name, owners, "variable")
        return owners[name], owners[name].storage(name)

    def disassemble(self, kernel: str | None = None, *, labels: bool = False) -> list[str]:
        """All the code, or one kernel's, an instruction a line. LLVM assembles the lines to the same bytes."""
        from isa.syntax.listing import listing  # it checks itself with the assembler, which most runs never need

        with located(self._origin):
            if kernel is None:
                return [line for module in self.modules for line in listing(module, module.functions, labels)]
            name = self._choose(kernel)
            module = self._kernels[name]
            return list(listing(module, [part for part in module.functions if part.name == name], labels))

    def _choose(self, name: str | None) -> str:
        names = self.kernel_names
        if name is not None:
            return choose_symbol(name, names, "kernel")
        if len(names) > 1:
            raise InputError(f"there are {len(names)} kernels, so name one with --kernel: {listed(names)}")
        return names[0]
