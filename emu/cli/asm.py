"""`rdnasim asm`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from _rdnasim.files import write_file
from emu.cli._outputs import check_output
from isa import load


def asm(
    source: Annotated[Path, Argument(help="Assembly in LLVM's syntax.")],
    out: Annotated[Path, Option("--out", "-o", help="The code object to write.")],
    arch: Annotated[str | None, Option(help="The target, unless the file names it. [default: gfx1100]")] = None,
    wave_size: Annotated[int | None, Option(help="32 or 64, unless the file says. [default: 32]")] = None,
    wgp_mode: Annotated[bool | None, Option("--wgp-mode/--cu-mode", help="The mode, unless the file says.")] = None,
    lds: Annotated[int | None, Option(help="Bytes of LDS for bare instructions.")] = None,
) -> None:
    """Assemble a file into a code object."""
    check_output(out, source)
    code = load(source, arch=arch, wave_size=wave_size, wgp_mode=wgp_mode, lds_bytes=lds)
    write_file(out, code.file)
