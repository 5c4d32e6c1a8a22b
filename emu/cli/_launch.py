"""The options that every command which launches a kernel has."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any, TypedDict

from typer import Argument, Option

import isa
from emu.cli._arguments import FORMS, parse_argument
from emu.device.arguments import Value
from emu.device.kernels import kernel_of, load_for
from isa import InputError, Kernel

KernelFile = Annotated[
    Path, Argument(metavar="KERNEL", help="A code object, bundle or HIP binary; assembly, OpenCL C or LLVM IR.")
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]


class Shapes(TypedDict):
    grid: tuple[int, ...]
    block: tuple[int, ...] | None
    lds_bytes: int


@dataclass(frozen=True)
class LaunchOptions:
    name: Annotated[str | None, Option("--kernel", metavar="NAME", help="Which kernel, if the file has several.")] = (
        None
    )
    arch: Annotated[str | None, Option(help="The target, where the input names none.  [default: gfx1100]")] = None
    gpu: Annotated[str | None, Option(help="The card, such as 7900xtx or 9070xt.  [default: by the target]")] = None
    grid: Annotated[str, Option(metavar="X[,Y,Z]", help="Workgroups.")] = "1"
    block: Annotated[
        str | None, Option(metavar="X[,Y,Z]", help="Threads.  [default: what the kernel requires, or one wave]")
    ] = None
    specs: Annotated[list[str] | None, Option("--arg", metavar="SPEC", help=f"In the kernel's order: {FORMS}.")] = None
    lds: Annotated[int, Option(metavar="BYTES", help="Dynamic LDS, beyond the kernel's own.")] = 0
    wave_size: Annotated[int | None, Option(help="32 or 64, for source and bare code.  [default: 32]")] = None
    wgp_mode: Annotated[bool | None, Option("--wgp-mode/--cu-mode", help="For source and bare code.")] = None
    flags: Annotated[str, Option(help="More options for clang, such as '-DN=64 -g'.")] = ""
    max_instructions: Annotated[
        int | None, Option(help="Stop a runaway kernel here.  [default: 200 million, and 2 million for each wave]")
    ] = None

    def kernel(self, file: Path) -> Kernel:
        load = partial(isa.load, file, wave_size=self.wave_size, wgp_mode=self.wgp_mode, flags=self.flags)
        kernel = (load(arch=self.arch) if self.arch else load_for(self.gpu, load)).kernel(self.name)
        built = kernel.descriptor
        if self.wave_size not in (None, built.wave_size) or self.wgp_mode not in (None, built.wgp_mode):
            mode = "WGP" if built.wgp_mode else "CU"
            warnings.warn(f"{file} was built for wave{built.wave_size} in {mode} mode, and runs so", stacklevel=1)
        return kernel_of(kernel, self.gpu)

    def values(self) -> list[Value]:
        return [parse_argument(spec, index) for index, spec in enumerate(self.specs or ())]

    def shapes(self) -> Shapes:
        block = None if self.block is None else parse_sizes("--block", self.block)
        return {"grid": parse_sizes("--grid", self.grid), "block": block, "lds_bytes": self.lds}


def parse_sizes(option: str, text: str) -> tuple[int, ...]:
    try:
        return tuple(int(size) for size in text.replace("x", ",").split(","))
    except ValueError:
        raise InputError(f"{option} {text}: write it as X, X,Y or X,Y,Z, in whole numbers") from None


def with_launch_options(command: Callable[..., None]) -> Callable[..., None]:
    """Spread the command's parameter `launch` into the fields of `LaunchOptions`. Typer has no groups of options."""
    options, own = inspect.signature(LaunchOptions).parameters, inspect.signature(command).parameters

    @wraps(command)
    def spread(**given: Any) -> None:
        command(launch=LaunchOptions(**{name: given.pop(name) for name in options}), **given)

    parameters = [each for name in own for each in (options.values() if name == "launch" else [own[name]])]
    vars(spread)["__signature__"] = inspect.Signature(parameters)
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return spread
