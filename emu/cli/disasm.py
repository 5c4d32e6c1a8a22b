"""`rdnasim disasm`"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from emu.cli._launch import Constants, LaunchFlags
from emu.device.kernels import is_saved_launch
from emu.hosts.spirv.sources import is_shader
from isa import load


def disasm(
    file: Annotated[Path, Argument(help="A code object, or anything else that `run` takes.")],
    kernel: Annotated[str | None, Option(help="Only this kernel.")] = None,
    arch: Annotated[str | None, Option(help="The target, where the file does not name one.")] = None,
    wave_size: Annotated[int | None, Option(help="32 or 64, where the file does not say.")] = None,
    flags: Annotated[list[str] | None, Option(metavar="TEXT", help="More options for clang or glslang.")] = None,
    constants: Constants = None,
    labels: Annotated[bool, Option("--labels", help="Label functions and branch targets, for editing.")] = False,
) -> None:
    """Print the instructions, one a line, as LLVM assembles them to the same bytes."""
    build = LaunchFlags(kernel, arch, wave_size=wave_size, flags=flags, constants=constants)
    if is_shader(file) or is_saved_launch(file):
        found = build.kernel(file)
        code, kernel = load(found.file, arch=found.target.name), found.name
    else:
        code = build.code(file)
    lines = code.disassemble(kernel, labels=labels)
    sys.stdout.writelines(f"{line}\n" for line in lines)
