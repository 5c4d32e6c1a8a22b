"""HIP's device code, built by an installed ROCm, or else by parts from three wheels."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from _rdnasim.errors import InputError
from _rdnasim.files import read_text
from isa.clang import rocm
from isa.clang.finder import bundled_clang, chosen_clang, clangs_on_path, package_folder
from isa.clang.hip_headers import OWN_HEADERS, WITHOUT_LINES, missing_headers
from isa.clang.recipe import SUPPORT, Clang, Recipe
from isa.options import Options
from isa.targets import Target

_FLAGS = "-O3 -std=c++17 --cuda-device-only --no-gpu-bundle-output -fuse-cuid=none -fhip-kernel-arg-name -x hip"
_OBJECT = "-S", "-Xclang", "-emit-obj"  # with `-c`, the driver would go on to link
_RUNTIME = "#include <hip/hip_runtime.h>\n"
_PROBE = f"{_RUNTIME}__global__ void k(float *p) {{ p[threadIdx.x] = tanhf(*p); }}".encode()
_HEADER_SWITCH = rb"#\s*define\s+(_+HIP|HIP_(EN|DIS)ABLE|HIP_TEMPLATE|NDEBUG)"  # which the runtime's headers read
# Host code is parsed and dropped, so the same headers serve on every machine.
_HOST = "x86_64-linux-gnu"
_ZIG_HEADERS = """libcxx/include libcxxabi/include include libc/include/x86-linux-gnu libc/include/generic-glibc
    libc/include/x86-linux-any libc/include/any-linux-any"""
_ZIG_MACROS = """__GLIBC_MINOR__=36 _LIBCPP_ABI_VERSION=1 _LIBCPP_ABI_NAMESPACE=__1 _LIBCPP_HAS_THREADS=1
    _LIBCPP_HAS_MONOTONIC_CLOCK=1 _LIBCPP_HAS_TERMINAL=1 _LIBCPP_HAS_MUSL_LIBC=0 _LIBCPP_HAS_FILESYSTEM=1
    _LIBCPP_HAS_RANDOM_DEVICE=1 _LIBCPP_HAS_LOCALIZATION=1 _LIBCPP_HAS_UNICODE=1 _LIBCPP_HAS_WIDE_CHARACTERS=1
    _LIBCPP_PSTL_BACKEND_SERIAL _LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE
    _LIBCPP_ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE"""


def recipe_for(source: bytes, target: Target, options: Options, shared: tuple[str, ...]) -> Recipe:
    """`shared` are the flags that all C has."""
    flags = (*_FLAGS.split(), f"--offload-arch={target.name}", *shared)
    needs_headers = bool(re.search(rb"__global__|#\s*include", source))  # tinygrad's kernels declare what they use
    switched = re.search(_HEADER_SWITCH, source)
    runtime = _RUNTIME if needs_headers and not switched else ""
    installed, wheels = list(_installed(flags)), _from_wheels(flags, target, options)
    working = next((recipe for recipe in installed if recipe.can_build(_PROBE)), None)
    if installed and (working or not wheels):  # with nothing else to try, clang says what is wrong with it
        recipe = replace(working or installed[0], prefix=WITHOUT_LINES.format(runtime).encode() * bool(runtime))
        return recipe if needs_headers else recipe.with_flags("-nogpuinc")
    if not wheels:
        raise InputError(
            "HIP source needs ROCm (ROCM_PATH says where it is), "
            'or the parts that `pip install ".[hip]"` installs in a clone of rdnasim'
        )
    wrapper = Path(__file__).with_name("hip.h").read_text(encoding="ascii")
    prefixed = replace(wheels, prefix=WITHOUT_LINES.format(wrapper + runtime).encode(), is_stable=True)
    return prefixed if needs_headers else wheels


def _installed(flags: tuple[str, ...]) -> Iterator[Recipe]:
    """Each ROCm with its own clang, and with the system's, as a Linux distribution or conda has it."""
    for root in rocm.installations():
        if (header := root / "include/hip/hip_version.h").is_file():
            version = ".".join(re.findall(r"#define HIP_VERSION_M(?:AJ|IN)OR (\d+)", read_text(header)))
            places = [f"--rocm-path={root}", f"--hip-version={version}"]
            places += [f"--rocm-device-lib-path={folder}" for folder in rocm.libraries_in(root)]
            own = (Clang((str(root / inner / "clang"),)) for inner in ("llvm/bin", "lib/llvm/bin", "bin"))
            for clang in [chosen] if (chosen := chosen_clang()) else (*own, *clangs_on_path()):
                if Path(clang.command[0]).is_file():
                    yield Recipe(clang, (*flags, *places), _OBJECT, parts=(header,))


def _from_wheels(flags: tuple[str, ...], target: Target, options: Options) -> Recipe | None:
    clang, zig, triton, llvm = bundled_clang(), package_folder("ziglang"), rocm.tritons_folder(), package_folder("rocm")
    if not (clang and zig and triton and llvm and (hiprtc := llvm / "amd_comgr/hiprtc_runtime.h").is_file()):
        return None
    folders = [f"{SUPPORT}/include", triton / "include", *(zig / "lib" / inner for inner in _ZIG_HEADERS.split())]
    flags += f"--target={_HOST}", "-nogpulib", "-nogpuinc", "-nostdinc", "-D__HIP_PLATFORM_AMD__"
    flags += tuple(f"-isystem{folder}" for folder in folders)
    flags += tuple(f"-D{macro}" for macro in _ZIG_MACROS.split())
    parts = hiprtc, Path(__file__).with_name("hip_headers.py"), *OWN_HEADERS
    recipe = Recipe(chosen_clang() or clang, flags, _OBJECT, support=partial(missing_headers, hiprtc), parts=parts)
    exact_sqrt = "-fno-hip-fp32-correctly-rounded-divide-sqrt" not in options.flags
    return rocm.with_library(recipe, triton / "lib", target, options, exact_sqrt=exact_sqrt)
