"""Timing a capture's waves again."""

from contextlib import suppress
from dataclasses import replace
from typing import Literal, get_args

from _rdnasim.errors import InputError
from emu.engine.executor import Executor
from emu.errors import GuestFault
from emu.timing.replay.cast import Cast
from emu.timing.replay.recorded import RecordedPath
from emu.tools.replay.addresses import executed_along, stand_in_launch
from sqtt.capture import Capture

Memory = Literal["captured", "model"]


def replay(capture: Capture, *, memory: Memory = "captured", gpu: str | None = None) -> Capture:
    """The trace that the model gives for a capture's code, launch, and waves: their places and their paths.

    With `memory="model"` no time is taken from the capture: the whole dispatch is predicted from a cold start, with
    the untraced waves following the traced ones' paths. With `memory="captured"` only the traced SIMDs run, and the
    capture gives the cycles of what happens outside them: wave starts, first issues, the end of each wait for scalar
    or vector memory, barrier releases, and the neighbouring SIMD's memory instructions.

    The result's `notes["addresses"]` says whether those were learnt by executing the kernel, or guessed.
    """
    if memory not in get_args(Memory):
        raise InputError(f"memory is {memory!r}; it must be 'captured' or 'model'")
    cast = Cast(capture, gpu, anchored=memory == "captured")
    executed = _with_addresses(cast) if cast.needs_addresses else None
    replayed = executed or cast.time_along(cast.paths)
    addresses = "executed" if executed else "guessed" if cast.needs_addresses else "not needed"
    return replace(
        replayed,
        streams={engine: replayed.streams[engine] for engine in capture.streams},
        notes={**replayed.notes, "replay": memory, "addresses": addresses},
        **{name: getattr(capture, name) for name in ("kernel_name", "code_object", "grid", "abi", "name", "code_hash")},
    )


def _with_addresses(cast: Cast) -> Capture | None:
    """None if the kernel cannot be executed, or if it leaves the captured path."""
    if cast.capture.grid is None or len(cast.groups) > cast.dispatch.groups:
        return None
    longest = max(len(path.steps) for path in cast.paths.values())
    learnt: dict[int, RecordedPath] = {}
    with suppress(GuestFault, InputError), stand_in_launch(cast.dispatch, len(cast.groups), longest) as launch:
        for number, rows in enumerate(cast.groups):
            if traced := {member: cast.paths[row] for member, row in enumerate(rows) if row in cast.paths}:
                if (executed := executed_along(launch, number, traced)) is None:
                    return None
                learnt |= {rows[member]: path for member, path in executed.items()}
        if cast.anchored:
            return cast.time_along(learnt)
        if all(len(rows) == cast.dispatch.waves_per_group for rows in cast.groups):
            return cast.time(Executor(launch), cast.groups)
    return None
