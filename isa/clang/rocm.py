"""Finding ROCm, and linking its device library."""

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from _rdnasim import cache
from isa.clang.finder import package_folder, target_flags
from isa.clang.recipe import SUPPORT, Recipe
from isa.options import Options
from isa.targets import Target

_FAST = {"-ffast-math", "-Ofast", "-cl-fast-relaxed-math"}
_FINITE = _FAST | {"-ffinite-math-only", "-cl-finite-math-only"}
_UNSAFE = _FAST | {"-funsafe-math-optimizations", "-cl-unsafe-math-optimizations"}
_LIBRARIES = "ocml.bc", "ockl.bc"
_SETTINGS = "settings.bc"


def installations() -> Iterator[Path]:
    """The folders that may hold ROCm. `ROCM_PATH` names the only one."""
    if chosen := os.environ.get("ROCM_PATH"):
        yield Path(chosen)
        return
    if hipcc := shutil.which("hipcc"):
        yield Path(hipcc).resolve().parents[1]
    yield Path("/opt/rocm")


def tritons_folder() -> Path | None:
    """Triton's wheel has ROCm's device library, and HIP's core headers."""
    folder = package_folder("triton")
    return folder / "backends/amd" if folder else None


def library_folders() -> Iterator[Path]:
    """Those with ROCm's device library."""
    for root in filter(None, (*installations(), tritons_folder())):
        yield from libraries_in(root)


def libraries_in(root: Path) -> list[Path]:
    folders = (root / inner for inner in ("amdgcn/bitcode", "lib/amdgcn/bitcode", "lib"))
    return [folder for folder in folders if all((folder / name).is_file() for name in _LIBRARIES)]


def with_library(recipe: Recipe, folder: Path, target: Target, options: Options, *, exact_sqrt: bool) -> Recipe:
    """Links what clang's driver would from a whole ROCm, which has a small file for each value of each setting."""
    settings = _settings(target, options.wave_size or 32, options.flags, exact_sqrt)
    assembler = Recipe(recipe.clang, (*target_flags(target), "-Wno-override-module", "-x", "ir", "-emit-llvm"))

    def support() -> dict[str, bytes]:
        key = cache.digest(assembler.identity, settings)
        return {**recipe.support(), _SETTINGS: cache.cached("clang", key, lambda: assembler.run(settings, "ir").output)}

    libraries = tuple(folder / name for name in _LIBRARIES)
    files = *map(str, libraries), f"{SUPPORT}/{_SETTINGS}"
    links = (flag for file in files for flag in ("-Xclang", "-mlink-builtin-bitcode", "-Xclang", file))
    return replace(recipe.with_flags(*links), support=support, parts=recipe.parts + libraries)


def _settings(target: Target, wave_size: int, flags: Sequence[str], exact_sqrt: bool) -> bytes:
    major, minor, step = target.generation, int(target.name[-2]), int(target.name[-1])
    switches = {
        "unsafe_math_opt": not _UNSAFE.isdisjoint(flags),
        "finite_only_opt": not _FINITE.isdisjoint(flags),
        "daz_opt": not {"-fgpu-flush-denormals-to-zero", "-cl-denorms-are-zero"}.isdisjoint(flags),
        "correctly_rounded_sqrt32": exact_sqrt,
        "wavefrontsize64": wave_size == 64,
    }
    numbers = {
        "ISA_version": 1000 * major + 100 * minor + step,
        "ABI_version": 400 if "-mcode-object-version=4" in flags else 500,  # version 6 has the arguments of version 5
        "wavefrontsize_log2": wave_size.bit_length() - 1,
    }
    values = {name: f"i8 {value:d}" for name, value in switches.items()} | {
        name: f"i32 {n}" for name, n in numbers.items()
    }
    lines = (f"@__oclc_{name} = weak_odr hidden addrspace(4) constant {value}\n" for name, value in values.items())
    return "".join(lines).encode()
