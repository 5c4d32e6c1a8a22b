"""The arrays that the dispatch loop runs on."""

from enum import IntEnum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emu.codegen.state import ACCESS, GROUP, WAVE, record
from emu.engine.digest import WORKSPACE
from emu.engine.launch import Launch
from emu.paths import FREE, STEP, Paths
from isa.kernel import allocated_vgprs

RUNNING, AT_BARRIER, ENDED = 0, 1, 2  # a wave's state
ALL_SLOTS = -1  # in place of a slot to refill: run the whole dispatch, and record no paths
NEW_GROUPS = -2  # likewise: start workgroups in the free slots, and refill those

_ALIGNMENT = 64


class Stop(IntEnum):
    """Why the loop returned."""

    DONE = 0
    PAUSED = auto()  # the rest concern one wave
    UNLINKED = auto()
    FAULT = auto()
    DEADLOCK = auto()


CONTROL = record(
    ("request", np.int64),
    ("executed", np.int64),
    ("pause_at", np.int64),
    ("tickets", np.int64),  # the address of the count of batches taken, which threads share
    ("batch", np.int64),  # neighbouring workgroups that a thread takes at once
    ("next_group", np.int64),  # of its batch
    ("resident", np.int64),  # workgroups started and not ended
    ("finished", np.int64),
    ("slot", np.int64),  # the one being run
    ("wave", np.int64),  # the wave of it that stopped...
    ("status", np.int64),  # ...with this fault
    ("open_slots", np.int64),
    ("finished_before_pass", np.int64),
)


class Start(NamedTuple):
    """What a workgroup starts from."""

    sgprs: NDArray[np.uint32]
    group_id_sgprs: NDArray[np.int64]
    thread_ids: NDArray[np.uint32]
    active: NDArray[np.uint32]
    grid: tuple[int, int, int]
    sample: NDArray[np.int64]
    entry: int
    mode: int
    vgprs: int  # that the descriptor declares, and which are cleared


class Machine(NamedTuple):
    control: NDArray[Any]  # one CONTROL
    access: NDArray[Any]  # one ACCESS
    ops: NDArray[Any]
    code_addresses: NDArray[np.int64]  # of the instructions, ascending
    groups: NDArray[Any]  # [slot]
    waves: NDArray[Any]  # [slot, wave]
    vgprs: NDArray[np.uint32]  # [slot, wave, register * lane]
    lds: NDArray[np.uint8]  # [slot, byte]
    scratch: NDArray[np.uint8]  # [slot, wave, lane * byte]
    regions: NDArray[Any]
    paths: Paths
    start: Start
    workspace: NDArray[np.int64]
    generation: int
    tickets: NDArray[np.int64]
    sample_instructions: NDArray[np.int64]  # of each workgroup of the sample, once it has ended


def _zeros(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    block = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -block.ctypes.data % _ALIGNMENT
    return np.asarray(block[start : start + size].view(dtype).reshape(shape))


def _addresses(array: NDArray[Any], axes: int) -> NDArray[np.int64]:
    """Of each element along the first `axes` axes, as [slot, wave] or [slot, 1]."""
    numbers = np.arange(np.prod(array.shape[:axes])).reshape(len(array), -1)
    return np.asarray(array.ctypes.data + numbers * (array.nbytes // numbers.size), np.int64)


def bytes_per_group(launch: Launch) -> int:
    kernel = launch.dispatch.kernel
    per_lane = 4 * allocated_vgprs(kernel) + launch.scratch_bytes
    return launch.lds_bytes + launch.dispatch.waves_per_group * (WAVE.itemsize + per_lane * kernel.descriptor.wave_size)


def build_machine(launch: Launch, ops: NDArray[Any], tickets: NDArray[np.int64], slots: int, ring: int) -> Machine:
    dispatch, kernel = launch.dispatch, launch.dispatch.kernel
    shape, lanes, vgpr_count = (slots, dispatch.waves_per_group), kernel.descriptor.wave_size, allocated_vgprs(kernel)
    control, access, groups, waves = (
        _zeros((1,), CONTROL),
        _zeros((1,), ACCESS),
        _zeros((slots,), GROUP),
        _zeros(shape, WAVE),
    )
    vgprs, lds = _zeros((*shape, vgpr_count * lanes), np.uint32), _zeros((slots, launch.lds_bytes), np.uint8)
    scratch, regions = _zeros((*shape, launch.scratch_bytes * lanes), np.uint8), launch.space.regions()
    control["tickets"], control["batch"], control["open_slots"] = tickets.ctypes.data, 1, 1
    for name, value in {
        "state": ENDED,
        "vgprs": _addresses(vgprs, 2),
        "vgpr_count": vgpr_count,
        "number": np.arange(waves.size).reshape(shape),
        "group_waves": dispatch.waves_per_group,
        "group": _addresses(groups, 1),
        "access": access.ctypes.data,
        "regions": regions.ctypes.data,
        "last_region": len(regions) - 1,
        "lds": _addresses(lds, 1),
        "lds_bytes": launch.lds_bytes,
        "scratch": _addresses(scratch, 2),
        "scratch_bytes": launch.scratch_bytes,
    }.items():
        waves[name] = value
    written, taken = np.zeros((2, *shape), np.int64)
    paths = Paths(
        np.zeros((*shape, ring), np.dtype((np.record, STEP))),
        written,
        taken,
        np.full(slots, FREE, np.int64),
        np.full(slots, shape[1]),
    )
    declared = min(kernel.descriptor.vgprs, vgpr_count)
    start = Start(
        launch.sgprs,
        launch.group_id_sgprs,
        launch.thread_ids,
        launch.active * np.uint32(0xFFFFFFFF),
        dispatch.grid,
        launch.sample,
        kernel.program.entry,
        launch.mode,
        declared,
    )
    addresses = np.array([dispatch.load_base + each.address for each in kernel.program.instructions], np.int64)
    return Machine(
        control,
        access,
        ops,
        addresses,
        groups,
        waves,
        vgprs,
        lds,
        scratch,
        regions,
        paths,
        start,
        np.zeros(WORKSPACE, np.int64),
        kernel.target.generation,
        tickets,
        np.zeros_like(launch.sample),
    )
