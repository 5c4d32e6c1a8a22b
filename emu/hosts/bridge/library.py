"""Building a forwarder, with the system's C compiler or ziglang's."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from _rdnasim.cache import cached, digest
from _rdnasim.errors import InputError
from _rdnasim.temporary import scratch_folder
from isa.clang.finder import bundled_clang

_FLAGS = ("-shared", "-fPIC", "-O2", "-std=gnu11", "-pthread", "-fvisibility=hidden")
_MAX_SECONDS = 300


@dataclass(frozen=True)
class Forwarder:
    name: str  # a word, such as "hsa"
    source: Path  # C that includes "bridge.h"
    service: str  # the `Service` that answers it, as "module:Class"
    flags: tuple[str, ...] = ()
    files: Mapping[str, str] = field(default_factory=dict)  # the texts of others that the source or the flags name

    @property
    def variable(self) -> str:
        """Of the environment: where the forwarder finds `exec`."""
        return f"RDNASIM_{self.name.upper()}_SOCKET"


def build(forwarder: Forwarder) -> bytes:
    """The shared library. Only the first build needs a compiler."""
    paths = (forwarder.source, Path(__file__).with_name("bridge.c"), Path(__file__).with_name("bridge.h"))
    files = {path.name: path.read_text("utf-8") for path in paths} | dict(forwarder.files)
    arguments = [*_FLAGS, f'-DBRIDGE_VARIABLE="{forwarder.variable}"', forwarder.source.name, "bridge.c"]
    arguments += forwarder.flags
    key = digest(os.uname().machine, os.confstr("CS_GNU_LIBC_VERSION") or "", *arguments, *files.values())
    return cached("forwarders", key, lambda: _compile(arguments, files))


def _compilers() -> list[list[str]]:
    system = [[path] for name in ("cc", "gcc", "clang") if (path := shutil.which(name))]
    return system[:1] + ([[zig.command[0], "cc"]] if (zig := bundled_clang()) else [])


def _compile(arguments: list[str], files: Mapping[str, str]) -> bytes:
    problem = 'there is no C compiler; install gcc, or ziglang with `pip install ".[clang]"`'
    with scratch_folder() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text, "utf-8")
        environment = os.environ | dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(folder))
        for compiler in _compilers():  # the system's may lack the C library's headers, which ziglang brings
            command = [*compiler, *arguments, "-o", "forwarder.so"]
            done = subprocess.run(
                command, cwd=folder, env=environment, input=b"", capture_output=True, check=False, timeout=_MAX_SECONDS
            )
            if not done.returncode:
                return Path(folder, "forwarder.so").read_bytes()
            problem = f"{compiler[0]} failed: {done.stderr.decode(errors='replace').strip()}"
    raise InputError(problem)
