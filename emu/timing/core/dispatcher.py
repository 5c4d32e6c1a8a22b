"""Puts workgroups on WGPs. Each shader engine takes its share of them in order, as fast as room comes free."""

from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from _rdnasim.jit import jit
from emu.engine.dispatch import Dispatch
from emu.timing.chips.evidence import as_record
from emu.timing.chips.gpus import Gpu
from emu.timing.chips.residency import Occupancy
from emu.timing.core.lifetime import free_slot, open_group, start_wave
from emu.timing.machine import NEVER, NOBODY, SIMDS_PER_WGP, SLOTS, Machine, Record, Records, Request, cu_of, records

# A wave's place according to a capture. `simd` counts over the whole GPU; `start` is NOBODY if the model decides it.
PLACEMENT = np.dtype([(name, np.int64) for name in ("simd", "slot", "threads", "start")])
_ENGINE = np.dtype([(name, np.int64) for name in ("group", "free", "pool")])


class Script(NamedTuple):
    """Where a capture's workgroups ran, in the order in which the path source gives them."""

    first: NDArray[np.int64]  # each workgroup's first placement, and then the number of placements
    placements: Records


NO_SCRIPT = Script(np.zeros(0, np.int64), records(0, PLACEMENT))


class Dispatcher(NamedTuple):
    launch: Records
    engines: Records
    slot_of: NDArray[np.int64]  # a ring: by workgroup number, its slot in the paths
    pools: NDArray[np.int64]  # [engine, turn]: the SIMDs of a WGP in WGP mode, else of a CU
    placed: NDArray[np.int64]  # [engine, turn]: workgroups so far
    cu_free: NDArray[np.int64]
    script: Script
    following: NDArray[np.int64]  # by scripted workgroup, its engine's next


def occupancy_of(dispatch: Dispatch) -> Occupancy:
    descriptor, threads = dispatch.kernel.descriptor, prod(dispatch.block)
    needs = descriptor.vgprs, dispatch.lds_bytes, threads, descriptor.wave_size, descriptor.wgp_mode
    return Occupancy(dispatch.kernel.target, *needs)


def require_room(dispatch: Dispatch) -> None:
    descriptor = dispatch.kernel.descriptor
    if occupancy_of(dispatch).workgroups == 0:
        raise InputError(
            f"a workgroup of {dispatch.waves_per_group} waves with {descriptor.vgprs} VGPRs and "
            f"{dispatch.lds_bytes:,} bytes of LDS does not fit a {'WGP' if descriptor.wgp_mode else 'CU'}"
        )


def resident_groups(dispatch: Dispatch, gpu: Gpu) -> int:
    pools = gpu.wgps * (1 if dispatch.kernel.descriptor.wgp_mode else 2)
    return pools * occupancy_of(dispatch).workgroups


def new_dispatcher(
    dispatch: Dispatch, gpu: Gpu, groups: int, slots: int, first_simd: int, script: Script
) -> Dispatcher:
    """The first wave goes to `first_simd`, of engine 0."""
    occupancy = occupancy_of(dispatch)
    engines, following = records(gpu.engines, _ENGINE), np.zeros(max(len(script.first) - 1, 0), np.int64)
    engines.group = np.arange(gpu.engines)
    if len(following):
        engine_of = script.placements.simd[script.first[:-1]] // (SIMDS_PER_WGP * gpu.wgps_per_engine)
        for engine in range(gpu.engines):
            own = np.append(np.flatnonzero(engine_of == engine), groups)
            engines.group[engine], following[own[:-1]] = own[0], own[1:]
    launch = {
        "groups": groups,
        "available": 0,  # workgroups that the source has started
        "waves": dispatch.waves_per_group,
        "threads": prod(dispatch.block),
        "wave_size": dispatch.kernel.descriptor.wave_size,
        "waves_per_simd": occupancy.waves_per_simd,
        "groups_per_pool": occupancy.workgroups,
        "slots": slots,
        **{name: gpu.parameters[name].value for name in ("group_interval", "wave_interval", "cu_interval")},
    }
    slot_of = np.zeros(groups if len(following) else min(groups, slots * gpu.engines), np.int64)
    pools = _pools(gpu, first_simd, dispatch.kernel.descriptor.wgp_mode)
    placed, cu_free = np.zeros(pools.shape[:2], np.int64), np.zeros(2 * gpu.wgps, np.int64)
    return Dispatcher(as_record(launch), engines, slot_of, pools, placed, cu_free, script, following)


def _pools(gpu: Gpu, first_simd: int, wgp_mode: bool) -> NDArray[np.int64]:
    """An engine goes through one shader array's WGPs and then the other's; in CU mode, then their second CUs."""
    first_wgp, first_number = divmod(first_simd, SIMDS_PER_WGP)
    order = [*range(0, gpu.wgps_per_engine, 2), *range(1, gpu.wgps_per_engine, 2)]
    wgps = np.roll(order, -order.index(first_wgp))
    numbers = np.array([[0, 2, 1, 3]] if wgp_mode else [[0, 2], [1, 3]]) ^ first_number
    one_engine = np.concatenate([wgps[:, None] * SIMDS_PER_WGP + simds for simds in numbers])
    return np.asarray(np.add.outer(np.arange(gpu.engines) * gpu.wgps_per_engine * SIMDS_PER_WGP, one_engine))


@jit
def launch_groups(m: Machine, d: Dispatcher, now: int, horizon: int) -> int:
    """Start what can start before `horizon`. Returns the next cycle at which more could, were no wave to end."""
    launch, control, soonest = d.launch[0], m.control[0], NEVER
    for index in range(len(d.engines)):
        engine = d.engines[index]
        while engine.group < launch.groups:
            if engine.group >= launch.available:
                if launch.available - control.groups_ended < launch.slots:
                    control.requests |= Request.START_GROUPS.value
                break
            start = max(now, engine.free)
            if len(d.following):
                start = max(start, d.script.placements[d.script.first[engine.group]].start)
            if start >= horizon:
                soonest = min(soonest, start)
                break
            if control.requests & Request.FLUSH.value:
                return now
            if not (_follow_script(m, d, engine, start) if len(d.following) else _place(m, d, index, start)):
                break
    return soonest


@jit
def _admit(d: Dispatcher, engine: Record, simd: int, waves: int, start: int) -> int:
    """When the first wave of a workgroup starts, on `simd`."""
    launch, cu = d.launch[0], cu_of(simd)
    start = max(start, d.cu_free[cu])
    d.cu_free[cu] = start + max(launch.cu_interval, waves * launch.wave_interval)
    engine.free = start + max(launch.group_interval, waves * launch.wave_interval)
    return start


@jit
def _place(m: Machine, d: Dispatcher, index: int, start: int) -> bool:
    """Go round the engine's pools to the first with room. Each wave goes to the emptiest SIMD there."""
    launch, engine, pools = d.launch[0], d.engines[index], d.pools[index]
    for attempt in range(len(pools)):
        turn = (engine.pool + attempt) % len(pools)
        simds, room, resident = pools[turn], 0, d.placed[index, turn]
        for simd in simds:
            room += launch.waves_per_simd - m.simds[simd].waves
            resident -= m.simds[simd].groups_ended
        if room < launch.waves or resident >= launch.groups_per_pool:
            continue
        slot, start = d.slot_of[engine.group % len(d.slot_of)], _admit(d, engine, simds[0], launch.waves, start)
        open_group(m, slot, launch.waves)
        for member in range(launch.waves):
            emptiest = simds[0]
            for simd in simds:
                if m.simds[simd].waves < m.simds[emptiest].waves:
                    emptiest = simd
            threads = min(launch.wave_size, launch.threads - member * launch.wave_size)
            cycle = start + member * launch.wave_interval
            start_wave(m, slot, member, emptiest, free_slot(m, emptiest, NOBODY), threads, cycle)
        d.placed[index, turn] += 1
        engine.group, engine.pool = engine.group + len(d.engines), turn + 1
        return True
    return False


@jit
def _follow_script(m: Machine, d: Dispatcher, engine: Record, start: int) -> bool:
    launch, placements = d.launch[0], d.script.placements
    first, end = d.script.first[engine.group], d.script.first[engine.group + 1]
    timed = placements[first].start != NOBODY
    for index in range(first, end):
        wanted = 0
        for other in range(first, end):
            wanted += placements[other].simd == placements[index].simd
        if m.simds[placements[index].simd].waves + wanted > max(wanted, SLOTS if timed else launch.waves_per_simd):
            return False
    slot = d.slot_of[engine.group]
    open_group(m, slot, end - first)
    cycle = start if timed else _admit(d, engine, placements[first].simd, end - first, start) - launch.wave_interval
    for member in range(end - first):
        wave = placements[first + member]
        cycle = max(cycle, wave.start) if timed else cycle + launch.wave_interval
        start_wave(m, slot, member, wave.simd, free_slot(m, wave.simd, wave.slot), wave.threads, cycle)
    engine.free = max(engine.free, cycle)
    engine.group = d.following[engine.group]
    return True
