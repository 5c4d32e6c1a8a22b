"""Assembling and linking a kernel of 200,000 instructions: python benchmarks/long_kernel.py [INSTRUCTIONS]

It uses only the public API, so `PYTHONPATH` can point it at another checkout. Times are CPU seconds.
"""

import gc
import random
import sys
import time
from collections.abc import Iterator

import numpy as np

import emu
import isa

# An unrolled loop, as a generator writes it. Each copy draws its registers and constants anew.
_BODY = """global_load_b128 v[{quad}:{quad_end}], v0, s[0:1] offset:{offset}
ds_load_b64 v[{pair}:{pair_end}], v0 offset:{offset}
s_add_u32 s{s}, s{s}, {literal}
s_waitcnt vmcnt(0) lgkmcnt(0)
v_fma_f32 v{v}, v{v}, -v{v}, v{v}
v_fmac_f32 v{v}, v{v}, v{v}
v_mul_f32 v{v}, s{s}, v{v}
v_dual_mul_f32 v{bank0}, v{bank0}, v{bank1} :: v_dual_add_f32 v{bank1}, v{bank1}, v{bank0}
v_add_f32 v{v}, v{v}, v{v}
v_fmac_f32 v{v}, v{v}, v{v}
v_cmp_lt_f32 vcc_lo, v{v}, v{v}
v_cndmask_b32 v{v}, v{v}, v{v}, vcc_lo
v_add_nc_u32 v{v}, {small}, v{v}
v_pk_fma_f16 v{v}, v{v}, v{v}, v{v}
v_max_f32 v{v}, v{v}, v{v}  // a comment
ds_store_b32 v0, v{v} offset:{offset}"""


class _Draws(dict[str, int]):
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)

    def __missing__(self, name: str) -> int:
        choices = {"v": range(4, 256), "s": range(4, 100), "offset": range(0, 4096, 16), "small": range(64)}
        choices |= {"literal": range(1 << 16), "bank0": range(4, 256, 4), "bank1": range(5, 256, 4)}
        drawn = self._random.choice(choices.get(name, choices["bank0"]))
        self["quad_end"], self["pair_end"] = drawn + 3, drawn + 1
        return drawn


def _lines(seed: int) -> Iterator[str]:
    draws = _Draws(seed)
    yield from ("s_load_b64 s[0:1], s[0:1], 0", "s_waitcnt 0", "v_mov_b32 v0, 0")
    while True:
        yield from _BODY.format_map(draws).split("\n")


def measure(count: int) -> str:
    """A first run decodes and links. With timing it also works out how each instruction is timed."""
    lines = [line for line, _ in zip(_lines(count), range(count - 1), strict=False)] + ["s_endpgm"]
    start = time.process_time()
    code = isa.assemble("\n".join(lines)).file
    results = [
        f"{count:,} instructions, {len(set(lines)):,} distinct",
        f"assembling {time.process_time() - start:.2f} s",
    ]
    for name, timing in (("first run", False), ("first timed run", True)):
        gc.collect()
        start = time.process_time()
        emu.run(isa.load(code).kernel(), np.zeros(8192, np.uint8), block=32, timing=timing)
        results.append(f"{name} {time.process_time() - start:.2f} s")
    return "; ".join(results)


if __name__ == "__main__":
    measure(5000)  # loads the compiled code
    print(measure(int(sys.argv[1]) if sys.argv[1:] else 200_000))
