"""Finding a clang that knows the target."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from _rdnasim.cache import cached, digest
from _rdnasim.errors import InputError
from isa.targets import Target

TRIPLE = "amdgcn-amd-amdhsa"
OPENCL_FLAGS = ("-cl-std=CL2.0", "-cl-no-stdinc")


@dataclass(frozen=True, slots=True)
class Clang:
    command: tuple[str, ...]

    @property
    def identity(self) -> str:
        """Changes when the program is replaced."""
        status = Path(self.command[0]).stat()
        return f"{self.command} {status.st_size} {status.st_mtime_ns}"

    def can_build(self, target: Target, header: bytes) -> bool:
        """Whether it knows the target, and the built-ins of the OpenCL `header`, which an old one does not."""

        def ask() -> bytes:
            command = [*self.command, "-target", TRIPLE, f"-mcpu={target.name}", "-nogpulib", *OPENCL_FLAGS]
            command += ["-x", "cl", "-S", "-o-", "-"]
            done = subprocess.run(command, input=header, capture_output=True, check=False, timeout=60)
            return b"yes" if done.returncode == 0 and target.name.encode() in done.stdout else b"no"

        try:
            return cached("clang", digest(self.identity, target.name, header), ask) == b"yes"
        except (OSError, subprocess.TimeoutExpired):
            return False


def find_clang(target: Target, header: bytes = b"") -> Clang:
    if chosen := os.environ.get("RDNASIM_CLANG"):
        clang = Clang((shutil.which(chosen) or chosen,))
        if not clang.can_build(target, header):
            raise InputError(
                f"RDNASIM_CLANG is {chosen}, which is no clang, or too old to build this for {target.name}"
            )
        return clang
    found = next((clang for clang in _on_path() if clang.can_build(target, header)), None) or bundled_clang()
    if found is None:
        raise InputError(
            f"this needs a recent clang that knows {target.name}, and there is none on PATH; "
            "`pip install 'rdnasim[clang]'` installs one"
        )
    return found


def bundled_clang() -> Clang | None:
    """That of the `ziglang` wheel, which the `clang` extra installs."""
    package = find_spec("ziglang")
    zig = shutil.which("zig", path=str(Path(package.origin).parent)) if package and package.origin else None
    return Clang((zig, "clang")) if zig else None


def _on_path() -> Iterator[Clang]:
    if plain := shutil.which("clang"):
        yield Clang((plain,))
    found = (path for folder in os.get_exec_path() if folder for path in Path(folder).glob("clang-[0-9]*"))
    versions = {int(match[1]): path for path in found if (match := re.fullmatch(r"clang-(\d+)", path.stem))}
    yield from (Clang((str(versions[version]),)) for version in sorted(versions, reverse=True))
