"""OpenCL C: a prelude of built-ins, over ROCm's device library where that can be had."""

from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

from isa.clang import rocm
from isa.clang.finder import find_clang, target_flags
from isa.clang.recipe import Recipe
from isa.options import Options
from isa.targets import Target

_FLAGS = "-cl-std=CL2.0", "-cl-no-stdinc", "-x", "cl"
_PROBE = b"kernel void k(global float *p) { *p = erf(*p); }"
_TYPES = ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double")
_WIDTHS = ("", "2", "3", "4", "8", "16")
_ATOMICS = ("store", "exchange", *(f"fetch_{name}" for name in ("add", "sub", "and", "or", "xor", "min", "max")))


def recipe_for(target: Target, options: Options, shared: tuple[str, ...]) -> Recipe:
    """`shared` are the flags that all C has."""
    clang = find_clang(target, _prelude(), _FLAGS)
    flags = *target_flags(target), *_FLAGS, "-O3", "-cl-kernel-arg-info", *shared
    plain = Recipe(clang, flags, prefix=_prelude(), is_stable=True)
    exact_sqrt = "-cl-fp32-correctly-rounded-divide-sqrt" in options.flags
    linking = replace(plain, prefix=b"#define RDNASIM_LIBRARY\n" + _prelude())
    choices = (
        rocm.with_library(linking, each, target, options, exact_sqrt=exact_sqrt) for each in rocm.library_folders()
    )
    return next((recipe for recipe in choices if recipe.can_build(_PROBE)), plain)


@cache
def _prelude() -> bytes:
    """`prelude.h`, and the families of macros that its preprocessor could not write."""
    lines = [Path(__file__).with_name("prelude.h").read_text(encoding="ascii")]
    for element, width in product(_TYPES, _WIDTHS):
        type_ = element + width
        converted = f"__builtin_convertvector((x), {type_})" if width else f"(({type_})(x))"
        lines += [f"#define as_{type_}(x) __builtin_astype((x), {type_})", f"#define convert_{type_}(x) {converted}"]
    for name in _ATOMICS:
        lines.append(f"#define atomic_{name}_explicit(...) RDNASIM_EXPLICIT({name}, __VA_ARGS__)")
        lines.append(f"#define atomic_{name}(p, v) RDNASIM_EXPLICIT({name}, p, v, memory_order_seq_cst)")
    return "\n".join((*lines, "")).encode()
