"""Sound kernels that synchronise, built in seeded ways, and mutants of them that each lack one step."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import emu
import isa
from isa.classes import class_of
from isa.objects.elf import Elf

SOURCE = (Path(__file__).with_name("kernels") / "sound.cl").read_text("utf-8")
NAMES = re.findall(r"^KERNEL\((\w+)\)", SOURCE, re.MULTILINE)
ARCHES = "gfx1100", "gfx1201"

_KERNEL = re.compile(r"^KERNEL\((\w+)\).*?^}", re.MULTILINE | re.DOTALL)
_NOP = (0xBF800000).to_bytes(4, "little")
_STEPS = {  # by the instruction's class
    "wait": "wait",
    "register_wait": "wait",
    "cache_invalidate": "invalidate",
    "cache_write_back": "write-back",
    "barrier": "barrier",
    "barrier_wait": "barrier",
}
_WEAKENINGS = (
    ("fence", r"FENCE\(\w+, \w+\)", ""),
    ("fence", r"(?<=, )(ACQUIRE|RELEASE|ACQ_REL|SEQ_CST)", "RELAXED"),
    ("fence", r"SYNC", "__builtin_amdgcn_s_barrier()"),
    ("scope", r"DEVICE|SYSTEM", "GROUP"),
)


class Mutant(NamedTuple):
    step: str  # the kind of what it lacks
    place: str
    kernel: isa.Kernel


@dataclass(frozen=True)
class Build:
    """The seed chooses the wave size, the optimisation, the launch and the input."""

    arch: str
    wgp_mode: bool
    seed: int
    source: str = SOURCE

    @cached_property
    def _choices(self) -> tuple[int, str, int, int]:
        choose = random.Random(self.seed).choice
        return (32, 64)[self.seed % 2], choose(["-O1", "-O2", "-O3"]), choose([128, 256]), choose([3, 4, 5])

    @cached_property
    def code(self) -> isa.CodeObject:
        wave, level, block, _ = self._choices
        flags = [level, f"-DWAVE={wave}", f"-DBLOCK={block}"]
        return isa.compile_source(self.source, arch=self.arch, wave_size=wave, wgp_mode=self.wgp_mode, flags=flags)

    def _launch(self) -> tuple[list[Any], int]:
        *_, block, groups = self._choices
        values = np.random.default_rng(self.seed).integers(1, 1000, groups * block, np.uint32)
        out, flags, data = (np.zeros(2 * len(values), np.uint32) for _ in range(3))
        return [out, values, flags, data, np.uint32(groups)], groups

    def is_right(self, name: str) -> bool:
        arguments, groups = self._launch()
        emu.run(self.code.kernel(name), *arguments, grid=groups, timing=False)
        sums = np.cumsum(arguments[1])[-1 if name.startswith("sum") else 0 :]
        return bool(np.array_equal(arguments[0][: len(sums)], sums))

    def check(self, kernel: isa.Kernel) -> emu.Check:
        arguments, groups = self._launch()
        return emu.check(kernel, *arguments, grid=groups, max_instructions=2_000_000)

    def executed(self, name: str) -> list[isa.Instruction]:
        (arguments, groups), kernel = self._launch(), self.code.kernel(name)
        debugger = emu.debug(kernel, *arguments, grid=groups)
        debugger.resume()
        hits = debugger._timeline.executor.hits
        return [each for each, count in zip(kernel.program.instructions, hits, strict=True) if count]

    def only(self, name: str) -> "Build":
        return replace(self, source=_KERNEL.sub(lambda kernel: kernel[0] * (kernel[1] == name), self.source))

    def code_mutants(self, name: str) -> Iterator[Mutant]:
        """Each wait, invalidate, write-back or barrier that the launch executes, in turn."""
        for each in self.executed(name):
            if step := _STEPS.get(class_of(each).name):
                yield Mutant(step, f"{each.address:#x} {each}", without(self.code.kernel(name), each))

    def source_mutants(self, name: str) -> Iterator[Mutant]:
        """Each fence or ordering of the kernel left out, or each scope narrowed, unless the code stays the same."""
        own = self.only(name)
        first, original = own.source.index(f"KERNEL({name})"), _code_of(own.code.kernel())
        for step, pattern, weaker in _WEAKENINGS:
            for found in re.compile(pattern).finditer(own.source, first, own.source.index("\n}", first)):
                source = own.source[: found.start()] + weaker + own.source[found.end() :]
                if _code_of(kernel := replace(own, source=source).code.kernel()) != original:
                    line = own.source[own.source.rindex("\n", 0, found.start()) : own.source.index("\n", found.end())]
                    yield Mutant(step, f"{found[0]} in {line.strip()}", kernel)


def without(kernel: isa.Kernel, instruction: isa.Instruction) -> isa.Kernel:
    text = Elf(kernel.file).named(".text")
    assert text
    at = kernel.file.index(bytes(text.data)) + instruction.address - text.address
    patched = kernel.file[:at] + _NOP * (instruction.size // 4) + kernel.file[at + instruction.size :]
    return isa.load(patched).kernel(kernel.name)


def _code_of(kernel: isa.Kernel) -> bytes:
    return b"".join(each.code for each in kernel.program.instructions)
