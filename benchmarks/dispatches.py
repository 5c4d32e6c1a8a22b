"""Whole dispatches against captures of real cards: python -m benchmarks.dispatches CAPTURES"""

import sys
import warnings
from collections import defaultdict
from collections.abc import Iterable
from statistics import median
from typing import Any

import numpy as np

import emu
import sqtt
from emu.timing.chips.gpus import gpu_for
from emu.tools.estimate import DEFAULT_BUDGET

_STAND_IN_BYTES = 16 << 20  # a capture holds no buffers


def span(capture: sqtt.Capture) -> int:
    """From the first wave's start to the last one's end, in the slowest engine: their clocks start apart."""
    table = capture.wave_table
    engines = (table[table["engine"] == engine] for engine in np.unique(table["engine"]))
    return max(int(waves["end"].max() - waves["start"].min()) for waves in engines)


def replayed(capture: sqtt.Capture) -> int:
    """With the waves' places and paths from the capture, and their addresses unknown."""
    return span(emu.replay(capture, memory="model"))


def fills_the_card(capture: sqtt.Capture) -> bool:
    return len(np.unique(capture.wave_table[["engine", "sa", "wgp"]])) == gpu_for(capture.target).wgps


def estimated(capture: sqtt.Capture, budget: int = DEFAULT_BUDGET) -> int:
    """From the code and the launch alone. Each argument is taken to be a buffer of zeros."""
    kernel = capture.kernel
    count = sum(argument.kind == "global_buffer" for argument in kernel.arguments or ())
    count = kernel.descriptor.kernarg_bytes // 8 if kernel.arguments is None else count
    buffers = [np.zeros(_STAND_IN_BYTES, np.uint8) for _ in range(count)]
    launch: dict[str, Any] = {
        "grid": capture.grid or 1,
        "block": capture.block,
        "gpu": gpu_for(capture.target).as_captured(),
    }
    return emu.estimate(kernel, *buffers, **launch, cold=True, budget=budget).cycles


def errors_by_target(replays: Iterable[tuple[sqtt.Capture, float]]) -> dict[str, list[float]]:
    """Of the replay, for each kernel: the median over its captures."""
    kernels = defaultdict(list)
    for capture, error in replays:
        kernels[capture.arch, capture.kernel_name, capture.code_hash].append(error)
    targets = defaultdict(list)
    for (arch, *_), errors in kernels.items():
        targets[arch].append(median(map(abs, errors)))
    return dict(targets)


def main(folder: str) -> None:
    warnings.simplefilter("ignore", sqtt.TraceWarning)
    captures = [capture for capture in sqtt.find_captures(folder) if capture.abi == "hsa" and capture.waves]
    replays = [(capture, replayed(capture) / span(capture) - 1) for capture in captures]
    for arch, errors in sorted(errors_by_target(replays).items()):
        print(f"{arch}: {len(errors)} kernels replayed, median error {median(errors):.1%}, worst {max(errors):.1%}")
    print(f"\n{'dispatches that fill the card':40}{'cycles':>10}{'replay':>9}{'estimate':>9}")
    filling = {f"{each.arch} {each.kernel_name}": (each, error) for each, error in replays if fills_the_card(each)}
    for label, (capture, error) in filling.items():
        real = span(capture)
        print(f"{label:40}{real:10,}{error:+9.1%}{estimated(capture) / real - 1:+9.1%}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
