"""Each measure gives the rows of a table, the heading first."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from pathlib import Path
from statistics import geometric_mean
from timeit import timeit

import emu
import sqtt
from benchmarks import cases
from benchmarks.cases import CASES, LONG_CASES
from benchmarks.contestants import best_time, on_host, on_rdnasim, peer_time, release_time
from benchmarks.real_cases import real_cases

Rows = Iterator[list[str]]

# A small process in between, since a child's peak starts at its parent's. macOS counts in bytes and Linux in KiB.
_WITH_PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "emu.cli", *sys.argv[1:]], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""
_TINYGRAD_DECODER = """
import sys, time
from tinygrad.renderer.amd.sqtt import decode
data, began = sys.stdin.buffer.read(), time.process_time()
print(sum(1 for _ in decode(data)) / (time.process_time() - began))
"""


@dataclass(frozen=True)
class Peers:
    tinygrad: Path | None
    remu: Path | None
    release: Path | None


def _figure(number: float | None) -> str:
    return "-" if number is None else f"{number:,.0f}" if number >= 100 else f"{number:#.3g}".rstrip(".")


def _ratio(ours: float | None, theirs: float | None) -> float | None:
    return ours and theirs and ours / theirs


def _shortest(work: Callable[[], object], repeats: int, clock: Callable[[], float]) -> float:
    times = []
    for _ in range(repeats):
        began = clock()
        work()
        times.append(clock() - began)
    return min(times)


def rates(peers: Peers) -> Rows:
    """Millions of wave-instructions a CPU-second, and ratios"""
    ratios = "Untimed / release", "Timed / release", "Untimed / tinygrad", "Untimed / remu", "Host C / untimed"
    yield ["Case", "Millions", "Untimed", "Timed, traced", *ratios]
    table = []
    for case, short in zip_longest([*LONG_CASES, *real_cases()], CASES):
        millions = _millions(case)
        seconds = [best_time(case, on_rdnasim(case, timing=timing), 3) for timing in (False, True)]
        untimed, timed = (millions / each for each in seconds)
        gains = [
            _ratio(peers.release and release_time(case, peers.release, 3, timing=timing), ours)
            for timing, ours in zip((False, True), seconds, strict=True)
        ]
        for name, path in (("tinygrad", peers.tinygrad), ("remu", peers.remu)):  # too slow for the long cases
            theirs = path and short and _ratio(_millions(short), peer_time(short, name, path, 2))
            gains.append(_ratio(untimed, theirs))
        table.append([untimed, timed, *gains, short and seconds[0] / best_time(case, on_host(case), 3)])
        yield [case.name, *map(_figure, (millions, *table[-1]))]
    columns = [[each for each in column if each] for column in zip(*table, strict=True)]
    yield ["Geometric mean", "", *(_figure(geometric_mean(column) if column else None) for column in columns)]


def _millions(case: cases.Case) -> float:
    return on_rdnasim(case, timing=False)(*case.arguments()).instructions / 1e6


def codec(peers: Peers) -> Rows:
    """Millions of SQTT tokens a CPU-second, on the synthetic trace of one wave of `alu`"""
    case, theirs = cases.alu(1, 40_000), None
    capture = on_rdnasim(case)(*case.arguments()).capture
    assert capture is not None
    tokens = sqtt.decode(stream := capture.streams[0])
    if tokens.encode() != stream:
        raise SystemExit("the stream does not encode back to its bytes")
    if peers.tinygrad:
        child = subprocess.run(
            [sys.executable, "-c", _TINYGRAD_DECODER],
            input=stream,
            cwd=peers.tinygrad,
            stdout=subprocess.PIPE,
            check=True,
        )
        theirs = float(child.stdout) / 1e6
    yield ["Direction", "rdnasim", "tinygrad's decoder", "Ratio"]
    for name, work in (("decode", lambda: sqtt.decode(stream)), ("encode", tokens.encode)):
        ours = len(tokens) / 1e6 / _shortest(work, 10, time.process_time)
        yield [name, _figure(ours), _figure(theirs), _figure(_ratio(ours, theirs))]


def _command(case: cases.Case, folder: str, *options: str) -> list[str]:
    (file := Path(folder, "kernel.hsaco")).write_bytes(case.kernel.file)
    specs = [
        f"zeros:{each.dtype.kind}32:{each.size}" if each.ndim else f"{each.dtype.kind}32:{each}"
        for each in case.arguments()
    ]
    return ["run", str(file), "--grid", str(case.grid[0]), *(f"--arg={spec}" for spec in specs), *options]


def startup(peers: Peers) -> Rows:
    """Seconds from command to answer, for four workgroups of `saxpy`"""
    case, rdnasim = cases.saxpy(4), Path(sys.executable).with_name("rdnasim")

    def cold_and_warm(work: Callable[[str], object]) -> list[str]:
        with tempfile.TemporaryDirectory() as cache:
            return [_figure(_shortest(lambda: work(cache), repeats, time.perf_counter)) for repeats in (1, 7)]

    def ours(*options: str) -> Callable[[str], object]:
        return lambda cache: subprocess.run(
            [rdnasim, *_command(case, cache, *options)],
            env=os.environ | {"RDNASIM_CACHE": cache},
            check=True,
            capture_output=True,
        )

    _ = case.kernel, case.expected  # now, so that making them is not timed
    yield ["Command", "Empty caches", "Warm caches"]
    yield ["rdnasim run --no-timing", *cold_and_warm(ours("--no-timing"))]
    yield ["rdnasim run", *cold_and_warm(ours())]
    if checkout := peers.tinygrad:
        yield [
            "tinygrad's emulator",
            *cold_and_warm(lambda cache: peer_time(case, "tinygrad", checkout, 1, XDG_CACHE_HOME=cache)),
        ]


def launches(_: Peers) -> Rows:
    """Milliseconds for one launch of one workgroup of `saxpy`"""
    case, device = cases.saxpy(1), emu.Device()
    lent = case.arguments()
    kept = [device.array(each) if each.ndim else each for each in lent]
    yield ["Call", "Untimed", "Timed", "Timed, traced"]
    for name, run, arguments in (("Device.run", device.run, kept), ("emu.run", emu.run, lent)):
        row = []
        for options in ({"timing": False}, {"trace": False}, {}):
            launch = partial(run, case.kernel, *arguments, grid=1, **options)
            row.append(_shortest(partial(timeit, launch, number=200), 7, time.process_time) * 1000 / 200)
        yield [name, *map(_figure, row)]


def threads(_: Peers) -> Rows:
    """Wall-clock milliseconds on one thread, and the speed-up with two"""
    yield ["Case", "Untimed", "Speed-up", "Timed, traced", "Speed-up"]
    gains: dict[bool, list[float]] = {False: [], True: []}
    for case in (each for each in LONG_CASES if each.grid != (1, 1, 1)):
        row = []
        for timing, repeats in ((False, 7), (True, 2)):
            one, two = (
                best_time(case, on_rdnasim(case, timing=timing, threads=count), repeats, time.perf_counter)
                for count in (1, 2)
            )
            gains[timing].append(one / two)
            row += [one * 1000, one / two]
        yield [case.name, *map(_figure, row)]
    yield ["Geometric mean", *(cell for each in gains.values() for cell in ("", _figure(geometric_mean(each))))]


def scaling(_: Peers) -> Rows:
    """Time and peak memory of the whole command, for `alu` at two sizes"""
    yield ["Waves", "Options", "Instructions, millions", "Seconds executing", "Peak MB", "Output MB"]
    for waves, steps in ((1, 500_000), (5120, 100)):
        for options in (["--no-timing"], [], ["--out"]):
            for factor in (1, 10):
                with tempfile.TemporaryDirectory() as folder:
                    command = _command(
                        cases.alu(waves, steps * factor),
                        folder,
                        "--json",
                        *options,
                        *[f"{folder}/trace"] * ("--out" in options),
                    )
                    child = subprocess.run(
                        [sys.executable, "-c", _WITH_PEAK_MEMORY, *command], stdout=subprocess.PIPE, check=True
                    )
                    output = sum(file.stat().st_size for file in Path(folder).glob("trace/*"))
                run, peak = map(json.loads, child.stdout.splitlines())
                yield [
                    str(waves),
                    " ".join(options),
                    *map(_figure, (run["instructions"] / 1e6, run["seconds"], peak / 1e6, output / 1e6 or None)),
                ]


MEASURES = {measure.__name__: measure for measure in (rates, codec, startup, launches, threads, scaling)}
