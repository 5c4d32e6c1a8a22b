"""Building source with clang, once. We link its object ourselves, so no linker is needed."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from posixpath import normpath

import msgpack

from _rdnasim import cache
from _rdnasim.errors import InputError, located
from _rdnasim.files import read_text
from isa.analysis.lines import file_names
from isa.clang import hip, opencl
from isa.clang.finder import find_clang, target_flags
from isa.clang.recipe import Built, Recipe
from isa.objects.elf import Elf
from isa.objects.relink import linked
from isa.options import Options
from isa.targets import DEFAULT_TARGET, Target

_SOURCE_LINES = "-gline-tables-only", "-gdwarf-5", "-gembed-source", "-fdebug-compilation-dir=."
_ASSEMBLY_LINES = "-g", "-gdwarf-5", "-fdebug-compilation-dir=.", "-Wa,-L"  # the last keeps local labels
# With this feature, LLVM 22 can lose one half of a vector of 16-bit values.
_NO_TRUE16 = "-Xclang", "-target-feature", "-Xclang", "-real-true16"
_FORMAT = "5"  # of a cache entry: change it with what `linked` writes
_MACRO_BYTES = 512 << 20  # clang has no limit of its own on what macros expand to

_PLAIN_MACRO = re.compile(r"-D(?!_|HIP|NDEBUG|RDNASIM)\w.*")  # one that no prefix reads
_OWN_INCLUDE = {"hip": rb"#\s*include\b(?!\s*<)|__has_include", "ir": b"(?!)"}
_UNREPORTED_INCLUDE = rb"\.inc(lude|bin)\b|#\s*embed\b"
_APPROXIMATED = r"'(\w+)' is deprecated: rdnasim's approximation"


def build(
    source: bytes, language: str, target: Target, options: Options, origin: str, folder: Path, written: str = ""
) -> bytes:
    """`language` is as clang's `-x` has it. `origin` names the source in messages, and `folder` has its includes.

    `written` is the text that assembly had in its file, to be embedded.
    """
    with located(origin):
        base = _recipe(source, language, target, options)
    own_flags = "-iquote" if language == "hip" else "-I", str(folder.resolve()), *options.flags
    recipe = base.with_flags(*own_flags)
    has_plain_flags = all(map(_PLAIN_MACRO.fullmatch, options.flags))
    reads_files = not has_plain_flags or re.search(_OWN_INCLUDE.get(language, rb"#\s*include|__has_include"), source)

    def whole_text() -> bytes:
        """With all that it includes, which only the preprocessor can tell."""
        if not reads_files or language in ("ir", "assembler"):
            return source
        return replace(recipe, action=("-E", "-frewrite-includes")).run(source, origin).output

    text = whole_text()
    key = cache.digest(_FORMAT, recipe.identity, origin, text, written)
    if (stored := cache.fetch("clang", key)) is not None:
        code, messages = msgpack.unpackb(stored)
    else:
        quick = base.precompiled().with_flags(*own_flags) if base.is_stable and has_plain_flags else recipe
        code, messages = _compile(quick, recipe, source, origin, language)
        with located(origin):
            code = linked(code, target, list(_files_of_assembly(code, origin, written)) if written else ())
        if not re.search(_UNREPORTED_INCLUDE, text) and whole_text() == text:  # a header may have been saved meanwhile
            cache.store("clang", key, msgpack.packb([code, messages]))
    if names := sorted(set(re.findall(_APPROXIMATED, messages))):
        warnings.warn(
            f"{origin}: without ROCm's device library, rdnasim approximates {', '.join(names)}, in fewer instructions "
            'and less accurately; `pip install ".[hip]"` in a clone of rdnasim installs the library',
            stacklevel=1,
        )
    return bytes(code)


def text_of_bitcode(bitcode: bytes, origin: str) -> bytes:
    """LLVM IR as text, in which its target can be read."""
    with located(origin):
        clang = find_clang(DEFAULT_TARGET)
    flags = "-target amdgcn-amd-amdhsa -nogpulib -Wno-override-module -Xclang -disable-llvm-passes -x ir"
    recipe = Recipe(clang, tuple(flags.split()), ("-S", "-emit-llvm"))
    return cache.cached("clang", cache.digest(recipe.identity, bitcode), lambda: recipe.run(bitcode, origin).output)


def _recipe(source: bytes, language: str, target: Target, options: Options) -> Recipe:
    modes = ("-mwavefrontsize64",) * (options.wave_size == 64) + ("-mcumode",) * (options.wgp_mode is False)
    generating = modes + _NO_TRUE16 * target.names_halves
    if language == "hip":
        return hip.recipe_for(source, target, options, generating + _SOURCE_LINES)
    if language == "cl":
        return opencl.recipe_for(target, options, generating + _SOURCE_LINES)
    plain = Recipe(find_clang(target), (*target_flags(target), "-x", language))
    if language == "ir":
        return plain.with_flags("-O3", "-Wno-override-module", *generating)
    return replace(plain.with_flags(*modes, *_ASSEMBLY_LINES), max_bytes=_MACRO_BYTES + 32 * len(source))


def _files_of_assembly(code: bytes, origin: str, written: str) -> Iterator[tuple[str, str]]:
    """The names and texts for its line table, which clang's assembler writes without the texts."""
    for path in file_names(Elf(code)):
        if path in (normpath(origin), name := Path(origin).name.strip("<>")):
            yield name, written
        else:
            yield path, read_text(path) if Path(path).is_file() else ""


def _compile(quick: Recipe, recipe: Recipe, source: bytes, origin: str, language: str) -> Built:
    try:
        return quick.run(source, origin)
    except InputError as error:
        # A kernel that was written for a bare clang may define built-ins of its own.
        if language != "cl" or not re.search(
            "redefinition|redeclaration|conflicting|'overloadable'|macro '", str(error)
        ):
            raise
        return recipe.with_flags("-DRDNASIM_TYPES_ONLY").run(source, origin)
