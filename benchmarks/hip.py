"""What `rdnasim exec` costs a HIP program: python -m benchmarks.hip HIPCC"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_LAUNCHES, _REPEATS = 10_000, 3
_CASES = {  # exec's options, and the program's
    "Queued": ((), ()),
    "Each waited for": ((), ("wait",)),
    "Queued, `--time`": (("--time",), ()),
}


def _clocks() -> tuple[float, float]:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), usage.ru_utime + usage.ru_stime


def _seconds(*arguments: object) -> list[float]:
    """By the wall clock, and the CPU time of all processes: the least of each."""
    command, runs = [sys.executable, "-m", "emu.cli", "exec", *map(str, arguments)], []
    for _ in range(_REPEATS):
        before = _clocks()
        subprocess.run(command, check=True, capture_output=True)
        runs.append([end - start for start, end in zip(before, _clocks(), strict=True)])
    return [min(clock) for clock in zip(*runs, strict=True)]


def main(hipcc: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "launches")
        subprocess.run([hipcc, Path(__file__).with_name("kernels") / "launches.hip", "-o", program], check=True)
        print("Wall-clock time, and CPU time in brackets\n")
        print(f"| Launches | A program of one, s | Of {_LAUNCHES:,}, s | Each further one, ms |\n|---|--:|--:|--:|")
        for name, (options, arguments) in _CASES.items():
            one, many = (_seconds(*options, "--", program, count, *arguments) for count in (1, _LAUNCHES))
            each = [1000 * (total - start) / (_LAUNCHES - 1) for start, total in zip(one, many, strict=True)]
            print(f"| {name} |", *(f"{wall:.2f} ({cpu:.2f}) |" for wall, cpu in (one, many, each)), flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
