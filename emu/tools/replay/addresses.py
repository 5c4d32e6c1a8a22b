"""The addresses of a capture's accesses, which no trace holds: they are learnt by executing its kernel.

The arguments are not known either, so each buffer is one of zeros and each value is zero. An execution counts only if
it takes the very path that the trace shows.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emu.device.arguments import Value, explicit_arguments
from emu.device.options import LaunchOptions
from emu.device.state import DeviceState
from emu.engine.dispatch import Dispatch
from emu.engine.executor import Executor
from emu.engine.launch import Launch
from emu.paths import HAS_DIGEST, IN_LDS
from emu.timing.replay.recorded import RecordedPath
from isa.kernel import Kernel

_BUFFER_BYTES, _ALL_BUFFERS_BYTES = 256 << 20, 1 << 30  # pages that nobody writes take no memory
_POINTER_BYTES = 8


@contextmanager
def stand_in_launch(dispatch: Dispatch, groups: int, longest_path: int) -> Iterator[Launch]:
    """Of the first `groups` workgroups. One that runs far longer than any traced wave raises `GuestFault`."""
    kernel, limit = dispatch.kernel, 4 * groups * dispatch.waves_per_group * longest_path
    options = LaunchOptions(dispatch.grid, dispatch.block, dispatch.lds_bytes - kernel.descriptor.lds_bytes, limit)
    device = DeviceState.for_kernel(kernel)
    with device.launching(kernel, _zeros_for(kernel), options) as launch:
        yield replace(launch, host=launch.host.on(launch.space), sample=np.arange(groups))


def _zeros_for(kernel: Kernel) -> list[Value]:
    """Without metadata, the arguments are taken to be pointers, as tinygrad's are."""
    arguments, segment_bytes = explicit_arguments(kernel)
    count = segment_bytes // _POINTER_BYTES if kernel.arguments is None else len(arguments)
    size = min(_BUFFER_BYTES, _ALL_BUFFERS_BYTES // max(count, 1))
    if kernel.arguments is None:
        return [np.zeros(size, np.uint8) for _ in range(count)]
    return [np.zeros(size, np.uint8) if each.kind == "global_buffer" else 0 for each in arguments]


def executed_along(launch: Launch, number: int, members: Mapping[int, RecordedPath]) -> dict[int, RecordedPath] | None:
    """The traced members of a workgroup with their LDS digests, or None if one takes another path."""
    executor = Executor(replace(launch, sample=np.array([number])))
    paths = executor.open(1, in_time=False)
    learnt = {member: path._replace(steps=path.steps.copy()) for member, path in members.items()}
    executor.start_groups()
    while any(paths.taken[0, member] < len(path.steps) for member, path in learnt.items()):
        if (paths.taken == paths.written).all():
            return None
        for member, path in learnt.items():
            places = np.arange(paths.taken[0, member], min(paths.written[0, member], len(path.steps)))
            if not _adopt(path.steps, places, paths.steps[0, member, places % paths.steps.shape[2]]):
                return None
        paths.taken[...] = paths.written
        executor.refill(0)
    return learnt


def _adopt(steps: NDArray[Any], places: NDArray[Any], executed: NDArray[Any]) -> bool:
    if (steps["instruction"][places] != executed["instruction"]).any():
        return False
    in_lds = executed["flags"] & IN_LDS != 0
    steps["flags"][places[in_lds]] |= HAS_DIGEST | IN_LDS
    for name in ("passes", "conflicts"):
        steps[name][places[in_lds]] = executed[name][in_lds]
    return True
