"""Short kernels that each show one thing about the pipeline. Every one takes a buffer, which most ignore."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import emu
import isa
from emu.card.discovery.probes import ENDING
from isa.targets import target_named

OBSERVATIONS = Path(__file__).parents[1] / "tests/emu/timing/observations.jsonl"
LENGTH = 12  # of a chain, and of a run of independent instructions
PADDING = ["s_nop 15"] * 32  # so that the slowest queue drains while the wave is still there


@dataclass(frozen=True)
class Microbenchmark:
    name: str
    lines: Callable[[int], list[str]]  # for a generation, 11 or 12
    tolerance: float = 0  # of the time from the first issue to the last; at 0, every token must fall on its cycle
    block: int = 32

    def kernel(self, arch):
        generation = target_named(arch).generation
        return isa.assemble("\n".join([*self.lines(generation), *ENDING]), arch=arch).kernel()

    def predict(self, kernel, simd=0):
        return emu.run(kernel, np.zeros(1024, np.uint32), block=self.block, traced_simd=(0, 0, simd)).capture


def vgprs(first, count):
    return f"v[{first}:{first + count - 1}]"


def wmma(result, source, generation):
    inputs = 8 if generation == 11 else 4
    return f"v_wmma_f32_16x16x16_f16 {vgprs(result, 8)}, {vgprs(0, inputs)}, {vgprs(8, inputs)}, {vgprs(source, 8)}"


# An instruction of each unit that writes the registers from d on, and reads those from s on.
ALU_UNITS = {
    "valu": lambda d, s, _: f"v_add_f32 v{d}, 1.0, v{s}",
    "valu-three-sources": lambda d, s, _: f"v_fma_f32 v{d}, v{s}, v1, v2",
    "valu-one-bank": lambda d, s, _: f"v_fma_f32 v{d}, v{s}, v4, v8",
    "vopd": lambda d, s, _: f"v_dual_add_f32 v{d}, v{s}, v2 :: v_dual_mul_f32 v{d + 1}, v{s + 1}, v3",
    "packed": lambda d, s, _: f"v_pk_fma_f16 v{d}, v{s}, v1, v2",
    "shift-64": lambda d, s, _: f"v_lshlrev_b64 {vgprs(d, 2)}, 1, {vgprs(s, 2)}",
    "integer-multiply": lambda d, s, _: f"v_mul_lo_u32 v{d}, v{s}, v1",
    "transcendental": lambda d, s, _: f"v_rcp_f32 v{d}, v{s}",
    "f64": lambda d, s, _: f"v_add_f64 {vgprs(d, 2)}, 1.0, {vgprs(s, 2)}",
    "wmma": wmma,
    "salu": lambda d, s, _: f"s_add_u32 s{d // 8}, s{s // 8}, 1",
    "salu-multiply": lambda d, s, _: f"s_mul_i32 s{d // 8}, s{s // 8}, 3",
}
# These load zeros, which can be the next one's address. Their time depends on more than the SIMD.
MEMORY_UNITS = {
    "lds": (lambda d, s: f"ds_load_b32 v{d}, v{s}", 0.1),
    "scalar-load": (lambda d, s: f"s_load_b32 s{d // 8}, s[0:1], s{s // 8}", 0.25),
    "global-load": (lambda d, s: f"global_load_b32 v{d}, v{s}, s[0:1]", 0.25),
}
MEMORY_SETUP = ["s_load_b64 s[0:1], s[0:1], 0", "s_mov_b32 s2, 0", "v_mov_b32 v16, 0", "ds_store_b32 v16, v16"]
WAIT = "s_waitcnt 0"
CHAIN = [(24 + 8 * step, 16 + 8 * step) for step in range(LENGTH)]
INDEPENDENT = [(result, 16) for result, _ in CHAIN]


def observed_programs():
    for line in OBSERVATIONS.read_text().splitlines():
        observation = json.loads(line)
        lines = observation["program"] + ["s_nop 0"] * observation["pad_nops"]
        yield Microbenchmark(f"observed-{observation['id']}", lambda _, lines=lines: lines)


def alu_unit(name, instruction, registers):
    return Microbenchmark(name, lambda generation: [*(instruction(d, s, generation) for d, s in registers), *PADDING])


def units():
    for name, instruction in ALU_UNITS.items():
        yield alu_unit(f"latency-{name}", instruction, CHAIN)
        yield alu_unit(f"rate-{name}", instruction, INDEPENDENT)
    for name, (load, tolerance) in MEMORY_UNITS.items():
        chain = [line for d, s in CHAIN for line in (load(d, s), WAIT)]
        burst = [*(load(d, s) for d, s in INDEPENDENT), WAIT]
        for kind, body in (("latency", chain), ("rate", burst)):
            yield Microbenchmark(f"{kind}-{name}", lambda _, body=body: [*MEMORY_SETUP, WAIT, *body], tolerance)
    for name, branch in (("taken", "s_cbranch_execnz 0"), ("not-taken", "s_cbranch_execz 0")):
        yield Microbenchmark(f"branch-{name}", lambda _, branch=branch: [branch] * LENGTH)


def barrier_rounds(generation):
    barrier = ["s_barrier"] if generation == 11 else ["s_barrier_signal -1", "s_barrier_wait -1"]
    return [line for work in (0, 1, 4, 16) for line in [*barrier, *["v_add_f32 v1, 1.0, v1"] * work, "s_nop 0"]]


def random_lines(seed, generation):
    generator, lines = random.Random(seed), []
    for _ in range(80):
        d, s = (generator.randrange(16, 64, 8) for _ in range(2))
        alu = generator.choices(list(ALU_UNITS.values()), [8, 4, 2, 2, 1, 1, 1, 2, 0.2, 0.2, 4, 1])[0]
        lines += generator.choices(
            [
                [alu(d, s, generation)],
                [f"s_delay_alu {generator.randrange(1, 5)}", alu(d, s, generation)],
                [f"v_cmp_lt_f32 vcc_lo, v{s}, v1", f"v_cndmask_b32 v{d}, v2, v{s}, vcc_lo"],
                [f"s_nop {generator.randrange(8)}"],
            ],
            [12, 3, 1, 1],
        )[0]
    return lines


MICROBENCHMARKS = [
    *observed_programs(),
    *units(),
    *(Microbenchmark(f"barrier-{waves}-waves", barrier_rounds, 0.1, 32 * waves) for waves in (2, 4, 8, 16)),
    *(Microbenchmark(f"random-{n}", lambda generation, n=n: random_lines(n, generation), 0.1) for n in range(32)),
]
