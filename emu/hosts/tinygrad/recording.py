"""Getting hold of the kernels that tinygrad launches."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from emu import Run
    from isa import Kernel


@dataclass(frozen=True, eq=False)
class KernelLaunch:
    """One launch. `emu.run(kernel, *arguments, grid=grid, block=block)` repeats it."""

    kernel: "Kernel" = field(repr=False)
    arguments: tuple[NDArray[Any] | np.generic, ...] = field(repr=False)  # copies, from before the kernel ran
    grid: tuple[int, ...]
    block: tuple[int, ...]
    run: "Run" = field(repr=False)

    def __repr__(self) -> str:
        return f"<KernelLaunch {self.kernel.name} ({self.kernel.target.name}), grid {self.grid}, block {self.block}>"


@dataclass(frozen=True)
class Recording:
    timing: bool
    gpu: str | None
    cold: bool
    launches: list[KernelLaunch] = field(default_factory=list)


recordings: ContextVar[tuple[Recording, ...]] = ContextVar("recordings", default=())  # the innermost is the last


@contextmanager
def record(*, timing: bool = True, gpu: str | None = None, cold: bool = False) -> Iterator[list[KernelLaunch]]:
    """Collect the kernels that run inside the `with` block. The options are those of `emu.run`.

    tinygrad is lazy: a tensor's kernels run when it is realized, not where it is defined.
    """
    recording = Recording(timing, gpu, cold)
    token = recordings.set((*recordings.get(), recording))
    try:
        yield recording.launches
    finally:
        recordings.reset(token)
