"""Running clang. We link its object ourselves, so no linker is needed."""

import re
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import msgpack

from _rdnasim import cache
from _rdnasim.errors import InputError, located
from _rdnasim.files import read_file, write_file
from isa.clang.finder import OPENCL_FLAGS, TRIPLE, find_clang
from isa.clang.prelude import prelude
from isa.objects.relink import linked
from isa.options import Options
from isa.targets import DEFAULT_TARGET, Target

MAX_SECONDS = 300

_SOURCE_LINES = ("-gline-tables-only", "-gdwarf-5", "-gembed-source", "-fdebug-compilation-dir=.")
_LANGUAGE_FLAGS = {
    "cl": ("-O3", *OPENCL_FLAGS, "-cl-kernel-arg-info", *_SOURCE_LINES),
    "ir": ("-O3", "-Wno-override-module"),
    "assembler": (),
    "assembler-with-cpp": (),
}
_MAX_MESSAGE_LINES = 20
_FORMAT = "2"  # of a cache entry: change it with what `linked` writes


def build(source: bytes, language: str, target: Target, options: Options, origin: str, folder: Path) -> bytes:
    """`language` is as clang's `-x` has it. `origin` names the source in messages, and `folder` has its includes."""
    header = prelude() if language == "cl" else b""
    with located(origin):
        clang = find_clang(target, header)
    command = [*clang.command, "-target", TRIPLE, f"-mcpu={target.name}", "-nogpulib", "-fno-color-diagnostics"]
    command += ["-mwavefrontsize64"] * (options.wave_size == 64) + ["-mcumode"] * (options.wgp_mode is False)
    command += [*_LANGUAGE_FLAGS[language], "-I", str(folder.resolve()), *options.flags, "-x", language, "-c"]
    key = cache.digest(_FORMAT, clang.identity, str(Path.cwd()) * bool(options.flags), *command, header, origin, source)
    if (stored := cache.fetch("clang", key)) is not None:
        included, code = msgpack.unpackb(stored)
        if _fingerprints(list(included)) == included:
            return bytes(code)
    try:
        code, included = _compile(command, header, source, origin)
    except InputError as error:
        # A kernel that was written for a bare clang may define built-ins of its own.
        if not header or not re.search("redefinition|redeclaration|conflicting|'overloadable'|macro '", str(error)):
            raise
        code, included = _compile([*command, "-DRDNASIM_TYPES_ONLY"], header, source, origin)
    with located(origin):
        code = linked(code, target)
    if not re.search(rb"\.inc(lude|bin)\b", source):  # clang does not say which files the assembler reads
        cache.store("clang", key, msgpack.packb([_fingerprints(included), code]))
    return code


def text_of_bitcode(bitcode: bytes, origin: str) -> bytes:
    """LLVM IR as text, in which its target can be read."""
    with located(origin):
        clang = find_clang(DEFAULT_TARGET)
    command = [*clang.command, "-target", TRIPLE, "-nogpulib", "-fno-color-diagnostics", "-Wno-override-module"]
    command += ["-Xclang", "-disable-llvm-passes", "-x", "ir", "-S", "-emit-llvm"]
    key = cache.digest(clang.identity, *command, bitcode)
    return cache.cached("clang", key, lambda: _compile(command, b"", bitcode, origin)[0])


def _compile(command: list[str], header: bytes, source: bytes, origin: str) -> tuple[bytes, list[str]]:
    """The object, and the files that the source includes. clang gets a copy, since it reads only UTF-8."""
    with tempfile.TemporaryDirectory(prefix="rdnasim-") as scratch:
        copy = Path(scratch, "source", Path(origin).name.strip("<>"))
        output, rule, included = (Path(scratch, name) for name in ("kernel.o", "kernel.d", "prelude.h"))
        write_file(copy, source)
        write_file(included, header)
        command = [
            *command,
            str(copy),
            "-o",
            str(output),
            "-MD",
            "-MF",
            str(rule),
            f"-fdebug-prefix-map={copy.parent}=.",
        ]
        command += ["-include", str(included), f"-fdebug-prefix-map={included}=prelude.h"] * bool(header)
        if errors := _errors(command, origin):
            raise InputError(errors.replace(str(copy), origin).replace(str(included), included.name))
        if not output.exists():
            raise InputError(f"{origin}: with these flags, clang writes no object")
        return read_file(output), [path for path in _prerequisites(rule) if not path.startswith(scratch)]


def _errors(command: list[str], origin: str) -> str | None:
    try:
        done = subprocess.run(command, input=b"", capture_output=True, check=False, timeout=MAX_SECONDS)
    except subprocess.TimeoutExpired:
        return f"{origin}: clang took more than the limit of {MAX_SECONDS} seconds"
    except (OSError, ValueError) as error:
        return f"{origin}: cannot run {command[0]}: {error}"
    if not done.returncode:
        return None
    lines = done.stderr.decode(errors="replace").splitlines()
    first = next((number for number, line in enumerate(lines) if "error:" in line.lower()), 0)
    return "\n".join((f"clang cannot build {origin}:", *(line[:500] for line in lines[first:][:_MAX_MESSAGE_LINES])))


def _prerequisites(rule: Path) -> list[str]:
    """The files in the make rule that `-MD` wrote."""
    if not rule.exists():
        return []
    words = re.findall(r"(?:\\[ #]|\S)+", rule.read_text(errors="replace").replace("\\\n", " "))
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words[1:]]


def _fingerprints(paths: list[str]) -> dict[str, str]:
    found = dict.fromkeys(paths, "")
    for path in paths:
        with suppress(InputError):
            found[path] = cache.digest(read_file(path))
    return found
