"""Finding a clang that can do the job."""

import os
import re
import shutil
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from _rdnasim.errors import InputError
from isa.clang.recipe import Clang, Recipe
from isa.targets import Target


def target_flags(target: Target) -> tuple[str, ...]:
    return "-target", "amdgcn-amd-amdhsa", f"-mcpu={target.name}", "-nogpulib"


def find_clang(target: Target, probe: bytes = b"", flags: tuple[str, ...] = ("-x", "c")) -> Clang:
    """The first that knows the target and builds `probe`, which an old one does not."""

    def serves(clang: Clang) -> bool:
        return Recipe(clang, (*target_flags(target), *flags)).can_build(probe)

    if chosen := chosen_clang():
        if not serves(chosen):
            raise InputError(
                f"RDNASIM_CLANG is {os.environ['RDNASIM_CLANG']}, which is no clang, "
                f"or too old to build this for {target.name}"
            )
        return chosen
    found = next(filter(serves, clangs_on_path()), None) or bundled_clang()
    if found is None:
        raise InputError(
            f"this needs a recent clang that knows {target.name}, and there is none on PATH; "
            '`pip install ".[clang]"` in a clone of rdnasim installs one'
        )
    return found


def chosen_clang() -> Clang | None:
    chosen = os.environ.get("RDNASIM_CLANG")
    return Clang((shutil.which(chosen) or chosen,)) if chosen else None


def bundled_clang() -> Clang | None:
    """That of the `ziglang` wheel, which the `clang` extra installs."""
    folder = package_folder("ziglang")
    zig = folder and shutil.which("zig", path=str(folder))
    return Clang((zig, "clang")) if zig else None


def clangs_on_path() -> Iterator[Clang]:
    if plain := shutil.which("clang"):
        yield Clang((plain,))
    found = (path for folder in os.get_exec_path() if folder for path in Path(folder).glob("clang-[0-9]*"))
    versions = {int(match[1]): path for path in found if (match := re.fullmatch(r"clang-(\d+)", path.stem))}
    yield from (Clang((str(versions[version]),)) for version in sorted(versions, reverse=True))


def package_folder(name: str) -> Path | None:
    """Where an installed package lies. It is not imported."""
    package = find_spec(name)
    return next(map(Path, package.submodule_search_locations or ()), None) if package else None
