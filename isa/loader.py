"""From any kind of input to a code object. Compilers and the assembler are imported only for input that needs them."""

import contextlib
import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from _rdnasim.errors import InputError, located
from _rdnasim.files import MAX_TEXT_BYTES, PathLike, decode_text, normalized, read_file
from _rdnasim.forks import no_fork
from isa.objects import bundles, elf
from isa.objects.bare import wrap_machine_code
from isa.objects.code_object import CodeObject
from isa.options import Options
from isa.targets import DEFAULT_TARGET, target_for

SPIRV_MAGIC = b"\x03\x02\x23\x07"

_RAW_SUFFIXES = (".bin", ".raw")
_BINARY_SUFFIXES = (".hsaco", ".co", ".o", ".elf", ".so", ".hipfb")
_LANGUAGES = {".cl": "cl", ".c": "cl", ".ll": "ir"} | dict.fromkeys((".hip", ".cu", ".cpp", ".cc", ".cxx"), "hip")
_CONTROL = re.compile("[\0-\x08]")  # no text has these
_BITCODE = b"BC\xc0\xde"


def load(
    source: PathLike | bytes,
    *,
    arch: str | None = None,
    wave_size: int | None = None,
    wgp_mode: bool | None = None,
    lds_bytes: int | None = None,
    flags: Sequence[str] = (),
) -> CodeObject:
    """Load a code object, a bundle, a HIP binary, raw machine code, assembly, HIP, OpenCL C or LLVM IR.

    `source` is a path, or the bytes of a binary. The options apply where the input does not settle them itself:
    `lds_bytes` is for bare instructions, and `flags`, a list or one string, are passed to clang.
    """
    options = Options(arch, wave_size, wgp_mode, lds_bytes, _words(flags))
    with no_fork():
        if isinstance(source, bytes):
            return _load_binary(source, options, "the code object", is_raw=arch is not None)
        return _load_file(Path(source), read_file(source), options)


def assemble(
    text: str,
    *,
    arch: str | None = None,
    wave_size: int | None = None,
    wgp_mode: bool | None = None,
    lds_bytes: int | None = None,
) -> CodeObject:
    """Assemble LLVM-syntax text: bare instructions, or kernels with their descriptors."""
    with no_fork():
        return _load_text(text, None, Options(arch, wave_size, wgp_mode, lds_bytes), "<assembly>", Path())


def compile_source(
    text: str,
    *,
    language: Literal["cl", "hip", "ir"] = "cl",
    arch: str | None = None,
    wave_size: int | None = None,
    wgp_mode: bool | None = None,
    flags: Sequence[str] = (),
) -> CodeObject:
    """Compile OpenCL C, HIP or LLVM IR with clang."""
    if language not in _LANGUAGES.values():
        raise InputError(f'the language is "cl", "hip" or "ir", not {language!r}')
    with no_fork():
        return _load_text(text, language, Options(arch, wave_size, wgp_mode, None, _words(flags)), "<source>", Path())


def _words(flags: Sequence[str]) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(flags) if isinstance(flags, str) else flags)
    except ValueError as error:
        raise InputError(f"--flags {flags}: {error}") from error


def _load_file(path: Path, data: bytes, options: Options) -> CodeObject:
    origin, suffix = str(path), path.suffix.lower()
    if data.startswith(SPIRV_MAGIC) or suffix in (".comp", ".glsl"):
        raise InputError(f"{origin}: a Vulkan shader needs RADV to set it up, which `rdnasim run` and its kin do")
    if data.startswith(_BITCODE):
        from isa.clang.compiler import text_of_bitcode

        return _built(text_of_bitcode(data, origin), "ir", options, origin, path.parent)
    is_binary = suffix in _RAW_SUFFIXES + _BINARY_SUFFIXES or elf.is_elf(data) or bundles.is_bundle(data)
    if not is_binary and not _CONTROL.search(decode_text(data[:4096])):
        if suffix == ".py":
            raise InputError(f"{origin}: this is a program, not a kernel; `rdnasim exec` runs those")
        if len(data) > MAX_TEXT_BYTES:
            raise InputError(f"{origin}: {len(data):,} bytes of text is more than the limit of {MAX_TEXT_BYTES:,}")
        if not _CONTROL.search(text := decode_text(data)):
            return _load_text(text, _LANGUAGES.get(suffix), options, origin, path.parent)
    if not is_binary and suffix in (".s", ".asm", *_LANGUAGES):
        raise InputError(f"{origin}: this is not text: it has NUL or other control characters")
    if options.arch is None and elf.is_elf(data) and not any(data[16:20]):
        options = replace(options, arch=_arch_of_capture(path.with_name("capture.json")))
    return _load_binary(data, options, origin, is_raw=suffix in _RAW_SUFFIXES)


def _load_binary(data: bytes, options: Options, origin: str, *, is_raw: bool) -> CodeObject:
    with located(origin):
        if bundles.is_bundle(data):
            files = bundles.code_objects(data, options.target)
        elif elf.is_elf(data):
            embedded = bundles.bundles_of_host(elf.Elf(data))
            files = bundles.code_objects(embedded, options.target) if embedded else [data]
        elif not data:
            raise InputError("the file is empty")
        elif not is_raw:
            raise InputError(
                "this is no ELF code object, offload bundle or source text; raw machine code goes in a .bin file"
            )
        elif len(data) % 4:
            raise InputError(f"machine code is made of 4-byte words, but this has {len(data):,} bytes")
        else:
            files = [wrap_machine_code(data, options.target or DEFAULT_TARGET, options)]
    return CodeObject(files, options, origin)


def _load_text(text: str, language: str | None, options: Options, origin: str, folder: Path) -> CodeObject:
    text = normalized(text)
    if language:
        return _built(text.encode(errors="replace"), language, options, origin, folder)
    from isa.syntax.assembler import assemble_source, with_stated_options
    from isa.syntax.macros import clang_dialect, text_for_clang
    from isa.syntax.source import Source

    source = Source.parse(text, origin)
    options = with_stated_options(source, options)
    if dialect := clang_dialect(source):
        spliced = text_for_clang(source, dialect, folder).encode(errors="replace")
        built = _built(spliced, dialect, options, origin, folder, written=text)
        if code := built.modules[0].bare_code:
            return CodeObject([wrap_machine_code(code, built.target, options, elf.Elf(built.file))], options, origin)
        return built
    return CodeObject([assemble_source(source, options)], options, origin)


def _built(source: bytes, language: str, options: Options, origin: str, folder: Path, written: str = "") -> CodeObject:
    from isa.clang.compiler import build

    stated = re.search(rb'"target-cpu"="(gfx[\w-]+)"', source) if language == "ir" else None
    with located(origin):
        target = target_for(0, stated[1].decode(), options.target) if stated else options.target or DEFAULT_TARGET
    return CodeObject([build(source, language, target, options, origin, folder, written)], options, origin)


def _arch_of_capture(manifest: Path) -> str | None:
    """What tinygrad packs names no target, but in a capture's folder the manifest beside it does."""
    with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
        return str(json.loads(decode_text(read_file(manifest)))["arch"])
    return None
