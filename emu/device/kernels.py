"""The kernel that a caller means."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from _rdnasim.files import PathLike
from emu.timing.chips.gpus import GpuSource, gpu_for, gpu_named
from isa import CodeObject, InputError, Kernel, load

SAVED_SUFFIX = ".launch"

KernelSource = Kernel | CodeObject | PathLike | bytes


def is_saved_launch(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == SAVED_SUFFIX


def kernel_of(source: KernelSource, gpu: GpuSource | None = None) -> Kernel:
    """Raises `InputError` unless the card, if one is named, can run it."""
    if not isinstance(source, Kernel | CodeObject):
        source = load_for(gpu, partial(load, source))
    kernel = source if isinstance(source, Kernel) else source.kernel()
    gpu_for(kernel.target, gpu)
    return kernel


def load_for(gpu: GpuSource | None, load: Callable[..., CodeObject]) -> CodeObject:
    """Input that leaves the target open, such as source code or a bundle, gets the card's."""
    if gpu is not None:
        arch = gpu_named(gpu).arch
        with suppress(InputError):
            return load(arch=arch)
    return load()
