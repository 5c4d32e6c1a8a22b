"""Runs one launch on a peer, in a process of its own that imports nothing of this checkout.

python peer.py tinygrad CHECKOUT|remu LIBRARY|release CHECKOUT REPEATS < launch.pickle > result.pickle
"""

import copy
import ctypes
import pickle
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any


def tinygrad(checkout: str, rsrc2: int) -> Callable[..., int]:
    sys.path.insert(0, checkout)
    from test.mockgpu.amd.emu import run_asm

    return lambda *launch: run_asm(*launch, rsrc2)


def remu(library: str, rsrc2: int) -> Callable[..., int]:
    run_asm = ctypes.CDLL(library).run_asm
    run_asm.argtypes = ctypes.c_void_p, *[ctypes.c_uint32] * 7, ctypes.c_void_p
    return run_asm


def in_memory(data: bytes) -> Any:
    return ctypes.create_string_buffer(data, len(data))


def on_release(checkout: str, repeats: int, launch: Any) -> tuple[float, list[bytes]]:
    sys.path.insert(0, checkout)
    import emu
    import isa

    file, arguments, options = launch
    kernel, seconds = isa.load(file).kernel(), []
    for _ in range(repeats):
        copies = copy.deepcopy(arguments)
        began = time.process_time()
        emu.run(kernel, *copies, **options)
        seconds.append(time.process_time() - began)
    return min(seconds), [each.tobytes() for each in copies]


def on_emulator(peer: str, path: str, repeats: int, launch: Any) -> tuple[float, list[bytes]]:
    code, grid, block, rsrc2, buffers, scalars = launch
    run_asm, program, seconds = {"tinygrad": tinygrad, "remu": remu}[peer](path, rsrc2), in_memory(code), []
    for _ in range(repeats):
        copies = [in_memory(buffer) for buffer in buffers]
        segment = in_memory(
            b"".join(ctypes.addressof(each).to_bytes(8, "little") for each in copies) + scalars + bytes(64)
        )
        began = time.process_time()
        if run_asm(ctypes.addressof(program), len(code), *grid, *block, ctypes.addressof(segment)):
            raise SystemExit(f"{peer} failed")
        seconds.append(time.process_time() - began)
    return min(seconds), [each.raw for each in copies]


def main(peer: str, path: str, repeats: str) -> None:
    results, sys.stdout = sys.stdout.buffer, sys.stderr
    measure = on_release if peer == "release" else partial(on_emulator, peer)
    pickle.dump(measure(path, int(repeats), pickle.load(sys.stdin.buffer)), results)


if __name__ == "__main__":
    main(*sys.argv[1:])
