"""Which stretches of a kernel get machine code of their own, in runs without timing.

Compiling an instruction takes as long as executing it some 400,000 times would save. So what a process compiles grows
with what it has executed, hottest first. What is on the disk already costs nothing.
"""

import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.forks import no_fork
from _rdnasim.jit.stopwatch import compiling
from emu.engine.handlers import code_for
from emu.engine.linker import Linker, are_linked, has_no_effect, linker_of
from emu.engine.stretches import is_last, may_be_fused, stretch_of, writes_vgprs
from isa.kernel import Kernel
from isa.per_kernel import once_per_kernel

FIRST_LOOK = 1 << 21  # instructions of a kernel, over all its launches. The next looks come at each doubling
HOT = 1 << 14  # executions of a stretch
_SELDOM = 0.1  # of them with idle lanes, for which it is then not compiled
_LONGEST = 96  # instructions
_PRICE = 400_000  # instructions to be executed, for each that is compiled


class Fuser:
    credit = 160 * _PRICE  # of the process: about half a second of compiling to start with

    def __init__(self, linker: Linker) -> None:
        self._linker, self._instructions = linker, linker.program.instructions
        self._executed = self._looked_at = self.count = 0
        self._lock = threading.Lock()

    def note(self, executed: int) -> bool:
        """Of some more instructions. Returns whether it is time for a `look`."""
        Fuser.credit += executed
        self._executed += executed
        return self._executed >= max(FIRST_LOOK, 2 * self._looked_at)

    def look(self, ops: NDArray[Any], hits: NDArray[np.int64], mode: int) -> None:
        """One executor's records and hits stand for all that the kernel has done. Other threads go on meanwhile."""
        self._looked_at = self._executed
        with no_fork(), self._lock, compiling:
            is_hot = hits * (self._executed / hits.sum()) >= HOT
            for first, end in sorted(self._spans(ops, is_hot, mode), key=lambda span: -hits[span[0]]):
                if not ops["span"][first]:
                    writers = [index for index in range(first, end) if writes_vgprs(self._instructions[index])]
                    partial = ops["partial_hits"][writers].max(initial=0)
                    self._fuse(ops, first, end, mode, has_all_lanes=bool(partial < _SELDOM * hits[first]))

    def _spans(self, ops: NDArray[Any], is_hot: NDArray[np.bool_], mode: int) -> Iterator[tuple[int, int]]:
        """One starts wherever a wave often comes from elsewhere."""
        is_linked = are_linked(ops[:-1], mode)
        targets, first, end = set(ops["target"][:-1][is_hot & is_linked].tolist()), 0, 0
        for index in np.flatnonzero(is_hot).tolist():
            instruction = self._instructions[index]
            if may_be_fused(instruction) and (is_linked[index] or has_no_effect(instruction)):
                goes_on = first < end == index < min(first + _LONGEST, ops["end"][first])
                if not goes_on or index in targets or is_last(self._instructions[index - 1]):
                    yield from [(first, end)] * (first < end)
                    first = index
                end = index + 1
        yield from [(first, end)] * (first < end)

    def _fuse(self, ops: NDArray[Any], first: int, end: int, mode: int, has_all_lanes: bool) -> None:
        stretch = stretch_of(self._instructions[first:end], list(ops[first:end]), mode, has_all_lanes)
        if stretch.inlined < 2:
            return
        address, price = code_for(stretch, may_compile=False), stretch.inlined * _PRICE
        if address is None and price <= Fuser.credit:
            address, Fuser.credit = code_for(stretch, may_compile=True), Fuser.credit - price
        if address is not None:
            self._linker.add_stretch(first, end - first, address)
            self.count += 1


@once_per_kernel
def fuser_of(kernel: Kernel) -> Fuser:
    return Fuser(linker_of(kernel))
