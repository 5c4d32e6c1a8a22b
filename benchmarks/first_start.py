"""The CPU seconds of a timed run with an empty compile cache, and with a warm one.

python -m benchmarks.first_start [RDNASIM]    # the command of another installation, such as one from the wheel
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

_KERNEL = Path(__file__).parents[1] / "examples" / "saxpy.s"
_LAUNCH = "--grid 256 --block 64 --arg ones:f32:16384 --arg rand:f32:16384 --arg f32:2"
_REPEATS = 5


def _seconds(rdnasim: str, folder: str) -> float:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [rdnasim, "run", str(_KERNEL), *_LAUNCH.split(), "--out", f"{folder}/trace"]
    before = os.times()
    subprocess.run(command, env=environment | {"RDNASIM_CACHE": folder}, check=True, capture_output=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def main(rdnasim: str = "rdnasim") -> None:
    pairs = []
    for _ in range(_REPEATS):
        with tempfile.TemporaryDirectory() as folder:
            pairs.append((_seconds(rdnasim, folder), _seconds(rdnasim, folder)))
    empty, warm = map(median, zip(*pairs, strict=True))
    print(f"empty cache {empty:.2f} s, warm {warm:.2f} s: {empty / warm:.1f} times")


if __name__ == "__main__":
    main(*sys.argv[1:])
