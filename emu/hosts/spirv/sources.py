"""A shader's file, as SPIR-V."""

import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from _rdnasim.errors import InputError
from _rdnasim.files import decode_text, normalized, read_file
from _rdnasim.processes import running
from _rdnasim.temporary import scratch_folder
from isa.loader import SPIRV_MAGIC

MAX_SHADER_BYTES = 64 << 20
MAX_SECONDS = 300  # for each compiler

_BINARY_SUFFIXES, _GLSL_SUFFIXES = (".spv", ".spirv"), (".comp", ".glsl")
_GLSLANG = "glslang", "glslangValidator"  # its name since version 13, and before


class ShaderOptions(NamedTuple):
    entry: str | None = None
    arch: str | None = None
    gpu: str | None = None
    subgroup_size: int | None = None
    flags: str = ""  # for glslang
    constants: Sequence[str] = ()  # each is ID=VALUE or NAME=VALUE
    sampler: str | None = None  # a filter, an address mode, or both


def is_shader(path: Path) -> bool:
    if path.suffix.lower() in _BINARY_SUFFIXES + _GLSL_SUFFIXES:
        return True
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(SPIRV_MAGIC)) == SPIRV_MAGIC
    return False


def spirv_of(path: Path, flags: str) -> bytes:
    """`flags` are for glslang."""
    data = read_file(path, MAX_SHADER_BYTES)
    if path.suffix.lower() in _GLSL_SUFFIXES:
        return _compiled(normalized(decode_text(data)), path, flags)
    if flags:
        raise InputError(f"{path} is compiled already, so it takes no --flags")
    return data


def _compiled(text: str, path: Path, flags: str) -> bytes:
    if not (glslang := next(filter(None, map(shutil.which, _GLSLANG)), None)):
        raise InputError(f"{path}: GLSL needs glslang, from the package glslang-tools; or compile it to a .spv file")
    try:
        options = shlex.split(flags)
    except ValueError as error:
        raise InputError(f"--flags {flags}: {error}") from error
    if "--target-env" not in options:
        options += "--target-env", "vulkan1.3"
    with scratch_folder() as folder:
        source, binary = folder / "shader.comp", folder / "shader.spv"
        source.write_text(text, "utf-8")
        command = [glslang, "--quiet", "-V", f"-I{path.absolute().parent}", *options, str(source), "-o", str(binary)]
        status, output = run_tool(command, "glslang")
        if status or not binary.exists():
            lines = [
                line for line in output.replace(str(source), str(path)).splitlines() if line not in ("", str(path))
            ]
            raise InputError("\n".join([f"{path}: glslang cannot compile it", *lines]))
        return binary.read_bytes()


def run_tool(command: list[str], name: str) -> tuple[int, str]:
    """Its exit status and all that it printed."""
    try:
        with running(command, MAX_SECONDS) as process:
            assert process.stdout
            output = process.stdout.read()
            return process.wait(), output.decode(errors="replace")
    except TimeoutError:
        raise InputError(f"{name} has not finished after {MAX_SECONDS} seconds") from None
