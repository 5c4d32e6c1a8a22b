"""The CPU time that a case takes in each of the things compared. Every result is checked."""

import ctypes
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

import emu
from benchmarks.cases import KERNELS, Case


def best_time(
    case: Case, run: Callable[..., object], repeats: int, clock: Callable[[], float] = time.process_time
) -> float:
    """The shortest of some runs, after one that fills the caches."""
    times = []
    for _ in range(repeats + 1):
        arguments = case.arguments()
        began = clock()
        run(*arguments)
        times.append(clock() - began)
        if not case.is_right(arguments):
            raise SystemExit(f"{case.name}: the result is wrong")
    return min(times[1:])


def on_rdnasim(case: Case, **options: Any) -> Callable[..., emu.Run]:
    return partial(emu.run, case.kernel, grid=case.grid, block=case.block, lds_bytes=case.lds_bytes, **options)


@cache
def _host_library(side: int) -> ctypes.CDLL:
    compiler = ["cc"] if shutil.which("cc") else [sys.executable, "-m", "ziglang", "cc"]
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O3", "-march=native", "-ffp-contract=off", "-shared", "-fPIC", f"-DN={side}"]
        subprocess.run([*compiler, *flags, KERNELS / "host.c", "-o", f"{folder}/host.so", "-lm"], check=True)
        return ctypes.CDLL(f"{folder}/host.so")


def on_host(case: Case) -> Callable[..., None]:
    def run(*arguments: Any) -> None:
        given = [each.ctypes if each.ndim else np.ctypeslib.as_ctypes_type(each.dtype)(each) for each in arguments]
        _host_library(case.side)[case.source](prod(case.grid) * prod(case.block), *given)

    return run


def release_time(case: Case, checkout: Path, repeats: int, **options: Any) -> float | None:
    """As `peer_time`, for an earlier rdnasim."""
    options |= {"grid": case.grid, "block": case.block, "lds_bytes": case.lds_bytes}
    return _time_in_child(case, (case.kernel.file, case.arguments(), options), "release", checkout, repeats + 1)


def peer_time(case: Case, peer: str, path: Path, repeats: int, **environment: str) -> float | None:
    """None if the peer fails or gives a wrong result."""
    kernel, arguments = case.kernel, case.arguments()
    rsrc2 = kernel.descriptor.rsrc2 | -(-kernel.descriptor.lds_bytes // 512) << 15
    buffers = [each.tobytes() for each in arguments if each.ndim]
    scalars = b"".join(each.tobytes() for each in arguments if not each.ndim)
    launch = (
        kernel.image[kernel.entry_address : kernel.code_ranges[-1].stop],
        case.grid,
        case.block,
        rsrc2,
        buffers,
        scalars,
    )
    return _time_in_child(case, launch, peer, path, repeats, **environment)


def _time_in_child(case: Case, launch: object, peer: str, path: Path, repeats: int, **environment: str) -> float | None:
    command = [sys.executable, "-P", Path(__file__).with_name("peer.py"), peer, path.resolve(), str(repeats)]
    child = subprocess.run(command, input=pickle.dumps(launch), capture_output=True, env=os.environ | environment)
    if child.returncode:
        print(f"{peer} fails on {case.name}: {child.stderr.decode().strip().splitlines()[-1:]}", file=sys.stderr)
        return None
    seconds, found = pickle.loads(child.stdout)
    return float(seconds) if case.is_right(found) else None
