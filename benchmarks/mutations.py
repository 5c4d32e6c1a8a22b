"""What `check` says of sound kernels, and of each with one step left out: python -m benchmarks.mutations [SEEDS]"""

import sys
from collections import Counter
from itertools import product

from _rdnasim.tables import text_table
from benchmarks.corpus import ARCHES, NAMES, Build
from isa import Kernel

_VERDICTS = "finding", "hint", "nothing"


def verdict(build: Build, kernel: Kernel) -> str:
    result = build.check(kernel)
    has_hint = any(hint.kind == "possible-race" for hint in result.hints)
    return "finding" if result.findings else "hint" if has_hint else "nothing"


def check_sound_kernels(seeds: int) -> None:
    verdicts = Counter[str]()
    for build in (Build(*choice) for choice in product(ARCHES, (True, False), range(seeds))):
        for name in NAMES:
            said = verdict(build, build.code.kernel(name)) if build.is_right(name) else "wrong result"
            verdicts[said] += 1
            if said != "nothing":
                print(f"{said}: {name}, {build.arch}, WGP mode {build.wgp_mode}, seed {build.seed}")
    print(f"{verdicts.total()} sound launches: {dict(verdicts)}\n")


def check_mutants() -> None:
    """In WGP mode, which needs the most steps. Those that give no finding are listed."""
    verdicts = Counter[tuple[str, str]]()
    for arch, name in product(ARCHES, NAMES):
        build = Build(arch, True, 0).only(name)
        for mutant in (*build.code_mutants(name), *build.source_mutants(name)):
            verdicts[mutant.step, said := verdict(build, mutant.kernel)] += 1
            if said != "finding":
                print(f"{said}: {arch} {name}, {mutant.step}: {mutant.place}", flush=True)
    steps = dict.fromkeys(step for step, _ in verdicts)
    rows = [(step, *(verdicts[step, said] for said in _VERDICTS)) for step in steps]
    print("\n" + text_table(("left out", *_VERDICTS), rows, "<>>>"))


if __name__ == "__main__":
    check_sound_kernels(int(sys.argv[1]) if sys.argv[1:] else 4)
    check_mutants()
