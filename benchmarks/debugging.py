"""The debugger's speed and memory, in runs of 100 million instructions: python -m benchmarks.debugging"""

import multiprocessing
import resource
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import emu
import isa
from _rdnasim.tables import text_table
from benchmarks.cases import KERNELS

# The source, the arguments, the grid and the block. The GEMM and the stream go over their buffers many times.
CASES: dict[str, tuple[str, Callable[[], list[Any]], tuple[int, ...], tuple[int, ...]]] = {
    "one long wave": ("alu", lambda: [np.zeros(32, "u4"), np.zeros(32, "f4"), np.uint32(8_000_000)], (1,), (32,)),
    "GEMM in LDS": ("gemm", lambda: [np.ones((256, 256), "f4") for _ in range(3)], (16, 16, 56), (16, 16)),
    "stream of 32 MiB": ("saxpy", lambda: [*np.ones((2, 1 << 22), "f4"), np.float32(2)], (16384, 40), (256,)),
}


def seconds(action: Callable[[], object]) -> float:
    start = time.process_time()
    action()
    return time.process_time() - start


def measure(name: str) -> tuple[str, ...]:
    source, arguments, grid, block = CASES[name]
    kernel = isa.load(KERNELS / f"{source}.cl", arch="gfx1100", flags="-w").kernel()
    end = next(each.address for each in kernel.program.instructions if each.opcode.name == "s_endpgm")
    launch: dict[str, Any] = {"grid": grid, "block": block}
    emu.debug(kernel, *arguments(), **launch).step(1000)  # compiles
    emu.run(kernel, *arguments(), **launch | {"grid": 1}, timing=False)
    given, runs = arguments(), []
    untimed = seconds(lambda: runs.append(emu.run(kernel, *given, **launch, timing=False)))
    before = _peak_mib()
    debugger = emu.debug(kernel, *given, **launch)
    debugger.break_at(end, workgroup=int(np.prod(grid)) - 1, wave=0)
    forwards = seconds(debugger.resume)
    assert debugger.pause.reason == "breakpoint" and debugger.time > 0.999 * runs[0].instructions
    back = max(seconds(lambda: debugger.step(-1)) for _ in range(5))
    who = seconds(lambda: debugger.why("v1"))
    jump = seconds(lambda: debugger.go_to(debugger.time // 2))
    back = max(back, seconds(lambda: debugger.step(-1)))
    times = f"{untimed:.2f} s", f"{forwards / untimed:.2f}", f"{back:.3f} s", f"{jump:.2f} s", f"{who:.2f} s"
    return name, f"{runs[0].instructions / 1e6:.0f} M", *times, f"{_peak_mib() - before:.0f} MiB"


def _peak_mib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    header = "", "instructions", "untimed run", "breakpoint, in runs", "step back", "to the middle", "why", "memory"
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        print(text_table(header, pool.map(measure, CASES, 1), "<" + ">" * 7))
