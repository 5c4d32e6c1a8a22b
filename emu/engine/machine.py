"""The arrays that the dispatch loop runs on."""

from enum import IntEnum, auto
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emu.codegen.state import ACCESS, GROUP, WAVE, record
from emu.engine.digest import WORKSPACE
from emu.engine.launch import MAX_USER_SGPRS, Launch
from emu.engine.linker import Linker
from emu.engine.start import Start, start_of
from emu.paths import FREE, STEP, Paths, SourceCall
from isa.kernel import allocated_vgprs

RUNNING, AT_BARRIER, ENDED = 0, 1, 2  # a wave's state
ALL_SLOTS = -1  # in place of a slot to refill: run the whole dispatch, and record no paths
NEW_GROUPS = -2  # likewise: start workgroups in the free slots, and refill those

_ALIGNMENT = 64
_LINES_PER_STEP = 2  # in the rings of a path


class Stop(IntEnum):
    """Why the loop returned."""

    DONE = 0
    PAUSED = auto()  # the rest concern one wave
    INTERRUPT = auto()
    UNLINKED = auto()
    FAULT = auto()
    DEADLOCK = auto()


CONTROL = record(
    # What differs between two launches that one machine can serve
    ("grid", np.int64, 3),
    ("origin", np.int64, 3),
    ("user_sgprs", np.uint32, MAX_USER_SGPRS),
    ("user_sgpr_count", np.int64),
    ("page_table", np.int64),
    ("load_base", np.int64),
    ("period", np.int64),  # of a `Thinning`, or 0
    ("window", np.int64),
    # How far the launch has got
    ("request", np.int64),
    ("executed", np.int64),
    ("rushed", np.int64),  # those of them that nobody watched
    ("pause_at", np.int64),
    ("tickets", np.int64),  # the address of the count of batches taken, which threads share
    ("batch", np.int64),  # neighbouring workgroups that a thread takes at once
    ("next_group", np.int64),  # of its batch
    ("resident", np.int64),  # workgroups started and not ended
    ("finished", np.int64),
    ("slot", np.int64),  # the one being run
    ("wave", np.int64),  # the wave of it that stopped...
    ("status", np.int64),  # ...with this fault, end or barrier
    ("unseen_stop", np.int64),  # with which a call from the timing model ended, until Python has it
    ("open_slots", np.int64),
    ("finished_before_pass", np.int64),
)


class Thinning(NamedTuple):
    """Of each `period` instructions of a wave, its path has only a `window` from the middle."""

    period: int = 0
    window: int = 0


class Machine(NamedTuple):
    control: NDArray[Any]  # one CONTROL
    access: NDArray[Any]  # one ACCESS
    ops: NDArray[Any]
    code_addresses: NDArray[np.int64]  # of the instructions in their code object, ascending
    in_time: NDArray[np.bool_]  # of each instruction: whether a wave waits there for the timing model
    is_atomic: NDArray[np.bool_]  # likewise
    groups: NDArray[Any]  # [slot]
    waves: NDArray[Any]  # [slot, wave]
    vgprs: NDArray[np.uint32]  # [slot, wave, register * lane]
    lds: NDArray[np.uint8]  # [slot, byte]
    scratch: NDArray[np.uint8]  # [slot, wave, lane * byte]
    paths: Paths
    start: Start
    workspace: NDArray[np.int64]
    generation: int
    tickets: NDArray[np.int64]
    sample: NDArray[np.int64]
    sample_instructions: NDArray[np.int64]  # of each workgroup of the sample, once it has ended


def _zeros(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    size = prod(shape) * np.dtype(dtype).itemsize
    block = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -block.ctypes.data % _ALIGNMENT
    return np.asarray(block[start : start + size].view(dtype).reshape(shape))


def _addresses(array: NDArray[Any], axes: int) -> NDArray[np.int64]:
    """Of each element along the first `axes` axes, as [slot, wave] or [slot, 1]."""
    numbers = np.arange(prod(array.shape[:axes])).reshape(len(array), -1)
    return np.asarray(array.ctypes.data + numbers * (array.nbytes // numbers.size), np.int64)


def bytes_per_group(launch: Launch) -> int:
    kernel = launch.dispatch.kernel
    per_lane = 4 * allocated_vgprs(kernel) + launch.dispatch.scratch_bytes
    return launch.lds_bytes + launch.dispatch.waves_per_group * (WAVE.itemsize + per_lane * kernel.descriptor.wave_size)


def build_machine(launch: Launch, linker: Linker, slots: int, ring: int) -> Machine:
    """With room for `slots` workgroups, and for `ring` steps of each wave's path."""
    dispatch, kernel = launch.dispatch, launch.dispatch.kernel
    shape, lanes, vgpr_count = (slots, dispatch.waves_per_group), kernel.descriptor.wave_size, allocated_vgprs(kernel)
    steps, (written, taken) = np.zeros((*shape, ring), np.dtype((np.record, STEP))), np.zeros((2, *shape), np.int64)
    lines = np.zeros((*shape, _LINES_PER_STEP * ring), np.int64)
    machine = Machine(
        control=_zeros((1,), CONTROL),
        access=_zeros((1,), ACCESS),
        ops=linker.ops(),
        code_addresses=linker.addresses,
        in_time=np.zeros(len(linker.addresses), np.bool_),
        is_atomic=linker.is_atomic,
        groups=_zeros((slots,), GROUP),
        waves=_zeros(shape, WAVE),
        vgprs=_zeros((*shape, vgpr_count * lanes), np.uint32),
        lds=_zeros((slots, launch.lds_bytes), np.uint8),
        scratch=_zeros((*shape, dispatch.scratch_bytes * lanes), np.uint8),
        paths=Paths(
            steps,
            lines,
            written,
            taken,
            np.full(slots, FREE),
            np.full(slots, dispatch.waves_per_group),
            SourceCall.array(1),
        ),
        start=start_of(dispatch),
        workspace=np.zeros(WORKSPACE, np.int64),
        generation=kernel.target.generation,
        tickets=np.zeros(1, np.int64),
        sample=launch.sample,
        sample_instructions=np.zeros_like(launch.sample),
    )
    for name, value in {
        "state": ENDED,
        "reached": -1,
        "vgprs": _addresses(machine.vgprs, 2),
        "vgpr_count": vgpr_count,
        "number": np.arange(machine.waves.size).reshape(shape),
        "group": _addresses(machine.groups, 1),
        "access": machine.access.ctypes.data,
        "lds": _addresses(machine.lds, 1),
        "lds_bytes": launch.lds_bytes,
        "scratch": _addresses(machine.scratch, 2),
        "scratch_bytes": dispatch.scratch_bytes,
    }.items():
        machine.waves[name] = value
    _aim(machine, launch)
    return machine


def reset_machine(machine: Machine, launch: Launch) -> None:
    """Make one whose waves have all ended serve another launch, of the same kernel, block and sizes."""
    for array in (machine.control, machine.access):
        array.view(np.uint8).fill(0)
    for array in (machine.tickets, machine.scratch, machine.ops["more_hits"], machine.ops["partial_hits"]):
        array.fill(0)
    machine.paths.group.fill(FREE)
    _aim(machine, launch)


def _aim(machine: Machine, launch: Launch) -> None:
    control, dispatch = machine.control, launch.dispatch
    control["grid"], control["origin"] = dispatch.grid, dispatch.origin
    control["user_sgpr_count"] = count = len(dispatch.user_sgprs)
    control["user_sgprs"][0, :count] = dispatch.user_sgprs
    control["page_table"], control["load_base"] = launch.space.table.address, np.uint64(dispatch.load_base)
    control["tickets"], control["batch"], control["open_slots"] = machine.tickets.ctypes.data, 1, 1
