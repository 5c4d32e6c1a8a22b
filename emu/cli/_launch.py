"""The options that every command which launches a kernel has."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import isa
from emu.cli._arguments import FORMS, parse_argument, set_symbol
from emu.device.arguments import Value
from emu.device.cases import Case, case_of, saved_case
from emu.device.kernels import is_saved_launch, load_for
from emu.device.modules import LoadedModule
from emu.device.options import LaunchOptions
from emu.device.state import DeviceState
from emu.hosts.spirv.sources import ShaderOptions, is_shader
from emu.timing.chips.gpus import gpu_for
from isa import CodeObject, InputError, Kernel

KernelFile = Annotated[
    Path,
    Argument(
        metavar="KERNEL",
        help="A code object, bundle or HIP binary; HIP, OpenCL C, LLVM IR or assembly; a .spv or .comp; a .launch.",
    ),
]
Constants = Annotated[
    list[str] | None,
    Option("--constant", metavar="ID=VALUE", help="Set a shader's specialization constant, by its id or name."),
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]


@dataclass(frozen=True)
class LaunchFlags:
    name: Annotated[str | None, Option("--kernel", metavar="NAME", help="Which kernel, if the file has several.")] = (
        None
    )
    arch: Annotated[str | None, Option(help="The target, where the input names none.  [default: gfx1100]")] = None
    gpu: Annotated[
        str | None, Option(help="The card: a name such as 9070xt, NAME@MHZ or FILE.toml.  [default: by the target]")
    ] = None
    grid: Annotated[str | None, Option(metavar="X[,Y,Z]", help="Workgroups.  [default: 1]")] = None
    block: Annotated[
        str | None, Option(metavar="X[,Y,Z]", help="Threads.  [default: what the kernel requires, or one wave]")
    ] = None
    specs: Annotated[list[str] | None, Option("--arg", metavar="SPEC", help=f"In the kernel's order: {FORMS}.")] = None
    symbols: Annotated[
        list[str] | None, Option("--symbol", metavar="NAME=SPEC", help="Set a global, such as a __constant__.")
    ] = None
    lds: Annotated[int | None, Option(metavar="BYTES", help="Dynamic LDS, beyond the kernel's own.")] = None
    wave_size: Annotated[
        int | None,
        Option(
            "--wave-size",
            "--subgroup-size",
            help="32 or 64, for source, bare code and shaders.  [default: 32; a shader's is RADV's choice]",
        ),
    ] = None
    wgp_mode: Annotated[bool | None, Option("--wgp-mode/--cu-mode", help="For source and bare code.")] = None
    flags: Annotated[
        list[str] | None, Option(metavar="TEXT", help="More options for clang or glslang, such as '-DN=64 -g'.")
    ] = None
    constants: Constants = None
    sampler: Annotated[
        str | None,
        Option(
            metavar="FILTER,MODE",
            help="A shader's: nearest or linear; clamp, repeat, mirror or border.  [default: nearest,clamp]",
        ),
    ] = None
    max_instructions: Annotated[
        int | None, Option(help="Stop a runaway kernel here.  [default: 200 million, and 2 million for each wave]")
    ] = None

    @contextmanager
    def open(self, file: Path, values: list[Value] | None = None) -> Iterator[Case]:
        """The launch that these flags describe. `values` are the parsed `--arg`s, where two launches share them."""
        if is_saved_launch(file):
            yield self._saved(file)
            return
        if is_shader(file):
            from emu.hosts.spirv.launch import shader_case

            yield shader_case(file, self.values() if values is None else values, self.options(), self._for_shader())
            return
        code = self.code(file)
        device = DeviceState.for_target(code.target, self.gpu)
        module = LoadedModule(code, device.images)
        kernel = module.kernel(self.name)
        built = kernel.descriptor
        if self.wave_size not in (None, built.wave_size) or self.wgp_mode not in (None, built.wgp_mode):
            mode = "WGP" if built.wgp_mode else "CU"
            warnings.warn(f"{file} was built for wave{built.wave_size} in {mode} mode, and runs so", stacklevel=1)
        for spec in self.symbols or ():
            set_symbol(module, spec)
        with case_of(device, kernel, self.values() if values is None else values, self.options()) as case:
            yield case

    def kernel(self, file: Path) -> Kernel:
        """For a command that does not run it."""
        if is_saved_launch(file):
            return self._saved(file).launch.dispatch.kernel
        if is_shader(file):
            from emu.hosts.spirv.launch import shader_case

            return shader_case(file, None, self.options(), self._for_shader()).launch.dispatch.kernel
        return self.code(file).kernel(self.name)

    def code(self, file: Path) -> CodeObject:
        if self.constants or self.sampler:
            raise InputError(f"--constant and --sampler are for Vulkan shaders, and {file} is not one")
        load = partial(
            isa.load, file, wave_size=self.wave_size, wgp_mode=self.wgp_mode, flags=" ".join(self.flags or ())
        )
        code = load(arch=self.arch) if self.arch else load_for(self.gpu, load)
        gpu_for(code.target, self.gpu)
        return code

    def values(self) -> list[Value]:
        return [parse_argument(spec, index) for index, spec in enumerate(self.specs or ())]

    def options(self, defaults: LaunchOptions = LaunchOptions()) -> LaunchOptions:  # noqa: B008
        return LaunchOptions(
            defaults.grid if self.grid is None else parse_sizes("--grid", self.grid),
            defaults.block if self.block is None else parse_sizes("--block", self.block),
            defaults.lds_bytes if self.lds is None else self.lds,
            self.max_instructions,
        )

    def _for_shader(self) -> ShaderOptions:
        if self.symbols or self.lds is not None or self.wgp_mode is not None:
            raise InputError(
                "a shader takes no --symbol, --lds or --wgp-mode: it has no globals, and RADV settles the rest"
            )
        flags = " ".join(self.flags or ())
        return ShaderOptions(self.name, self.arch, self.gpu, self.wave_size, flags, self.constants or (), self.sampler)

    def _saved(self, file: Path) -> Case:
        from emu.device.saved import open_launch

        if replace(self, gpu=None, max_instructions=None) != LaunchFlags():
            raise InputError(
                f"{file} is a whole launch, so it takes no launch options but --gpu and --max-instructions"
            )
        device, launch = open_launch(file, self.gpu)
        return saved_case(device, replace(launch, max_instructions=self.max_instructions))


def parse_sizes(option: str, text: str) -> tuple[int, ...]:
    try:
        return tuple(int(size) for size in text.replace("x", ",").split(","))
    except ValueError:
        raise InputError(f"{option} {text}: write it as X, X,Y or X,Y,Z, in whole numbers") from None


def with_launch_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Spread the command's parameter `flags` into the fields of `LaunchFlags`. Typer has no groups of options."""
    options, own = inspect.signature(LaunchFlags).parameters, inspect.signature(command).parameters

    @wraps(command)
    def spread(**given: Any) -> None:
        command(flags=LaunchFlags(**{name: given.pop(name) for name in options}), **given)

    parameters = [each for name in own for each in (options.values() if name == "flags" else [own[name]])]
    vars(spread)["__signature__"] = inspect.Signature(parameters)
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return spread
