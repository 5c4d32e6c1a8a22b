"""A code object and its kernels."""

import re
from collections.abc import Iterator, Sequence

from _rdnasim.errors import InputError, located, some_of
from isa.kernel import Kernel
from isa.objects.module import Module
from isa.options import Options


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
        """The only kernel, or the one of that name. A C++ kernel also answers to its name in the source."""
        with located(self._origin):
            name = self._choose(name)
            return self._kernels[name].kernel(name)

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
        if name is None:
            if len(names) > 1:
                raise InputError(f"there are {len(names)} kernels, so name one with --kernel: {some_of(names)}")
            return names[0]
        matches = [name] if name in names else [other for other in names if name in _source_names(other)]
        if len(matches) != 1:
            cause = f"{name} may be any of" if matches else f"there is no kernel {name}, only"
            raise InputError(f"{cause} {some_of(matches or names)}")
        return matches[0]


def _source_names(symbol: str) -> Iterator[str]:
    """The namespaces and the function's name in a mangled C++ name."""
    rest = re.sub("^_ZN?L?", "", symbol)
    while rest != symbol and (length := re.match("[0-9]{1,4}", rest)):
        end = length.end() + int(length[0])
        yield rest[length.end() : end]
        rest = rest[end:]
