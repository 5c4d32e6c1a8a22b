"""The speed of `check` on the benchmark cases: python -m benchmarks.checking"""

import time

import emu
from benchmarks.cases import CASES, Case


def rate(case: Case) -> float:
    """Wave-instructions a CPU-second."""
    arguments, start = case.arguments(), time.process_time()
    result = emu.check(case.kernel, *arguments, grid=case.grid, block=case.block)
    return result.instructions / (time.process_time() - start)


if __name__ == "__main__":
    for case in CASES:
        print(f"{case.name:18}{max(rate(case) for _ in range(5)) / 1e6:5.1f} million instructions a second")
