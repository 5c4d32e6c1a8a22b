"""How to run clang for one language, and running it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from _rdnasim import cache
from _rdnasim.errors import InputError
from _rdnasim.files import read_file
from _rdnasim.processes import running
from _rdnasim.temporary import scratch_folder

MAX_SECONDS = 300
SUPPORT = "<support>"  # in a flag, the folder of the recipe's own files

_MAX_MESSAGE_LINES = 20
_PREFIX, _PRECOMPILED = "prelude.h", "prelude.pch"


class Clang(NamedTuple):
    command: tuple[str, ...]


class Built(NamedTuple):
    output: bytes
    messages: str


@dataclass(frozen=True, slots=True)
class Recipe:
    clang: Clang
    flags: tuple[str, ...]
    action: tuple[str, ...] = ("-c",)  # what to write
    prefix: bytes = b""  # a header that goes before the source
    support: Callable[[], Mapping[str, bytes]] = dict  # more files, which the rest of the recipe determines
    parts: tuple[Path, ...] = ()  # files of other packages, whose change changes the result
    is_stable: bool = False  # whether the prefix reads nothing but what `parts` stand for, so it can be precompiled
    max_bytes: int | None = None  # of memory

    @property
    def identity(self) -> str:
        statuses = (path.stat() for path in (Path(self.clang.command[0]), *self.parts))
        stamps = [(status.st_size, status.st_mtime_ns) for status in statuses]
        return cache.digest(*self.clang.command, *self.flags, *self.action, self.prefix, str(stamps))

    def with_flags(self, *flags: str) -> "Recipe":
        return replace(self, flags=self.flags + flags)

    def precompiled(self) -> "Recipe":
        """With the prefix parsed once for all sources. Flags that are added later do not reach it."""

        def precompile() -> bytes:
            action = "-S", "-Xclang", "-emit-pch", "-Xclang", "-fmodules-embed-all-files"
            return replace(self, action=action, prefix=b"").run(self.prefix, _PREFIX).output

        def support() -> dict[str, bytes]:
            return {**self.support(), _PRECOMPILED: cache.cached("clang", identity, precompile)}

        identity = self.identity
        use = "-Xclang", "-include-pch", "-Xclang", f"{SUPPORT}/{_PRECOMPILED}", "-Xclang", "-fno-validate-pch"
        return replace(self, flags=self.flags + use, prefix=b"", support=support)

    def can_build(self, source: bytes) -> bool:
        def ask() -> bytes:
            try:
                return b"no" if "not a recognized processor" in self.run(source, "probe").messages else b"yes"
            except InputError:
                return b"no"

        try:
            return cache.cached("clang", cache.digest(self.identity, source), ask) == b"yes"
        except OSError:
            return False

    def run(self, source: bytes, origin: str) -> Built:
        """`origin` names the source in messages. clang gets a copy, since it reads only UTF-8."""
        with scratch_folder() as scratch:
            support, output = scratch / "support", scratch / "output"
            copy = Path(scratch, "source", Path(origin).name.strip("<>"))
            files = {support / name: data for name, data in {**self.support(), _PREFIX: self.prefix}.items()}
            _write(files | {copy: source}, origin)
            command = [*self.clang.command, "-fno-color-diagnostics"]
            command += ["-include", str(support / _PREFIX)] * bool(self.prefix)
            command += [flag.replace(SUPPORT, str(support)) for flag in self.flags + self.action]
            command += [f"-ffile-prefix-map={folder}/=" for folder in (copy.parent, support)]
            succeeded, messages = _messages([*command, str(copy), "-o", str(output)], origin, self.max_bytes)
            messages = messages.replace(str(copy), origin).replace(f"{support}/", "")
            if not succeeded:
                raise InputError(f"clang cannot build {origin}:\n{messages}")
            if not output.exists():
                raise InputError(f"{origin}: with these flags, clang writes no object")
            data = read_file(output)
            return Built(data.replace(bytes(scratch), b"") if "-E" in self.action else data, messages)


def _write(files: Mapping[Path, bytes], origin: str) -> None:
    try:
        for path, data in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
    except OSError as error:
        raise InputError(f"{origin}: cannot write a copy for clang: {error.strerror}") from error


def _messages(command: list[str], origin: str, max_bytes: int | None) -> tuple[bool, str]:
    """All warnings, or the start of the errors. The assembler has no limit on those, so it is stopped there."""
    lines: list[str] = []
    first_error = None
    try:
        with running(command, MAX_SECONDS, max_bytes) as process:
            assert process.stdout
            for line in process.stdout:
                if first_error is None and re.search(rb"(?i)(^|: )(fatal |llvm )?error:", line):
                    first_error = len(lines)
                if max_bytes and re.match(rb"LLVM ERROR: out of memory|.*std::bad_alloc", line):
                    limit = f"the limit of {max_bytes >> 20:,} MiB"
                    raise InputError(f"{origin}: its macros and repeats take clang past {limit}; does one never end?")
                lines.append(line.decode(errors="replace").rstrip()[:500])
                if first_error is not None and len(lines) >= first_error + _MAX_MESSAGE_LINES:
                    return False, "\n".join(lines[first_error:])
            succeeded = process.wait() == 0
    except TimeoutError:
        raise InputError(f"{origin}: clang took more than the limit of {MAX_SECONDS} seconds") from None
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(f"{origin}: cannot run {command[0]}: {error}") from error
    return succeeded, "\n".join(lines if succeeded else lines[first_error:][:_MAX_MESSAGE_LINES])
