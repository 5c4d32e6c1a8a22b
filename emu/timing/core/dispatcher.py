"""Puts workgroups on WGPs. Each shader engine takes its share of them in order, as fast as room comes free."""

from math import prod
from typing import NamedTuple

import numpy as np

from _rdnasim.errors import InputError
from _rdnasim.jit import jit
from _rdnasim.jit.records import Array, Ints, Record
from emu.engine.dispatch import Dispatch
from emu.timing.chips.gpus import Gpu
from emu.timing.chips.residency import Occupancy
from emu.timing.constants import NEVER, NOBODY, SIMDS_PER_WGP, SLOTS, cu_of
from emu.timing.core.lifetime import free_slot, open_group, start_wave
from emu.timing.core.pools import SimdPools
from emu.timing.memory.lds import groups_in_first_half
from emu.timing.model import Model, Request, needs_flush


class Placement(Record):
    """A wave's place according to a capture."""

    simd: int  # counted over the whole GPU
    slot: int
    threads: int
    start: int  # NOBODY if the model decides it


class Script(NamedTuple):
    """Where a capture's workgroups ran, in the order in which the path source gives them."""

    first: Ints  # each workgroup's first placement, and then the number of placements
    placements: Array[Placement]


NO_SCRIPT = Script(np.zeros(0, np.int64), Placement.array(0))


class _Demand(Record):
    """What there is to place, and how fast that can go."""

    groups: int
    available: int  # workgroups that the source has started
    slots: int  # of the paths
    threads: int  # of a workgroup
    wave_size: int
    waves_per_simd: int
    groups_per_pool: int
    groups_in_first_half: int  # of LDS
    group_interval: int
    wave_interval: int
    cu_interval: int


class _ShaderEngine(Record):
    group: int  # the next that it takes
    free: int
    pool: int  # the next that it tries


class Dispatcher(NamedTuple):
    demand: Array[_Demand]
    engines: Array[_ShaderEngine]
    slot_of: Ints  # a ring: by workgroup number, its slot in the paths
    pools: SimdPools
    placed: Ints  # [engine, turn]: workgroups so far
    cu_free: Ints
    script: Script
    following: Ints  # by scripted workgroup, its engine's next


def occupancy_of(dispatch: Dispatch, gpu: Gpu | None = None) -> Occupancy:
    """With the card's registers, if one is given, whichever chip the kernel was compiled for."""
    descriptor, threads = dispatch.kernel.descriptor, prod(dispatch.block)
    needs = descriptor.vgprs, dispatch.lds_bytes, threads, descriptor.wave_size, descriptor.wgp_mode
    return Occupancy(gpu.target if gpu else dispatch.kernel.target, *needs)


def require_room(dispatch: Dispatch, gpu: Gpu | None = None) -> None:
    descriptor = dispatch.kernel.descriptor
    if occupancy_of(dispatch, gpu).workgroups == 0:
        raise InputError(
            f"a workgroup of {dispatch.waves_per_group} waves with {descriptor.vgprs} VGPRs and "
            f"{dispatch.lds_bytes:,} bytes of LDS does not fit a {'WGP' if descriptor.wgp_mode else 'CU'}"
        )


def resident_groups(dispatch: Dispatch, gpu: Gpu) -> int:
    pools = gpu.wgps * (1 if dispatch.kernel.descriptor.wgp_mode else 2)
    return pools * occupancy_of(dispatch, gpu).workgroups


def new_dispatcher(
    dispatch: Dispatch, gpu: Gpu, groups: int, slots: int, pools: SimdPools, script: Script
) -> Dispatcher:
    occupancy = occupancy_of(dispatch, gpu)
    engines, following = _ShaderEngine.array(len(pools.counts)), np.zeros(max(len(script.first) - 1, 0), np.int64)
    engines["group"] = np.arange(len(engines))
    if len(following):
        engine_of = script.placements["simd"][script.first[:-1]] // (SIMDS_PER_WGP * gpu.wgps_per_engine)
        for engine in range(gpu.engines):
            own = np.append(np.flatnonzero(engine_of == engine), groups)
            engines["group"][engine], following[own[:-1]] = own[0], own[1:]
    demand = _Demand.of(
        groups=groups,
        slots=slots,
        threads=prod(dispatch.block),
        wave_size=dispatch.kernel.descriptor.wave_size,
        waves_per_simd=occupancy.waves_per_simd,
        groups_per_pool=occupancy.workgroups,
        groups_in_first_half=groups_in_first_half(dispatch.lds_bytes),
        **{name: gpu.parameters[name].value for name in ("group_interval", "wave_interval", "cu_interval")},
    )
    slot_of = np.zeros(groups if len(following) else min(groups, slots * gpu.engines), np.int64)
    placed, cu_free = np.zeros(pools.simds.shape[:2], np.int64), np.zeros(2 * gpu.wgps, np.int64)
    return Dispatcher(demand, engines, slot_of, pools, placed, cu_free, script, following)


@jit
def launch_groups(m: Model, d: Dispatcher, now: int, horizon: int) -> int:
    """Start what can start before `horizon`. Returns the next cycle at which more could, were no wave to end."""
    demand, progress, soonest = d.demand[0], m.progress[0], NEVER
    for index in range(len(d.engines)):
        engine = d.engines[index]
        while engine.group < demand.groups:
            if engine.group >= demand.available:
                if demand.available - progress.groups_ended < demand.slots:
                    m.crew.own[0].requests |= Request.START_GROUPS.value
                break
            start = max(now, engine.free)
            if len(d.following):
                start = max(start, d.script.placements[d.script.first[engine.group]].start)
            if start >= horizon:
                soonest = min(soonest, start)
                break
            if needs_flush(m):
                return now
            if not (_follow_script(m, d, engine, start) if len(d.following) else _place(m, d, index, start)):
                break
    return soonest


@jit
def _admit(d: Dispatcher, engine: _ShaderEngine, simd: int, waves: int, start: int) -> int:
    """When the first wave of a workgroup starts, on `simd`."""
    demand, cu = d.demand[0], cu_of(simd)
    start = max(start, d.cu_free[cu])
    d.cu_free[cu] = start + max(demand.cu_interval, waves * demand.wave_interval)
    engine.free = start + max(demand.group_interval, waves * demand.wave_interval)
    return start


@jit
def _place(m: Model, d: Dispatcher, index: int, start: int) -> bool:
    """Go round the engine's pools to the first with room. Each wave goes to the emptiest SIMD there."""
    demand, engine, pools = d.demand[0], d.engines[index], d.pools.simds[index]
    slot = d.slot_of[engine.group % len(d.slot_of)]
    waves = m.paths.wave_counts[slot]
    for attempt in range(d.pools.counts[index]):
        turn = (engine.pool + attempt) % d.pools.counts[index]
        simds, room, resident = pools[turn], 0, d.placed[index, turn]
        for simd in simds:
            room += demand.waves_per_simd - m.simds[simd].contest.waves
            resident -= m.simds[simd].groups_ended
        if room < waves or resident >= demand.groups_per_pool:
            continue
        start = _admit(d, engine, simds[0], waves, start)
        open_group(m, slot, waves)
        m.groups[slot].lds_half = d.placed[index, turn] % demand.groups_per_pool >= demand.groups_in_first_half
        for member in range(waves):
            emptiest = simds[0]
            for simd in simds:
                if m.simds[simd].contest.waves < m.simds[emptiest].contest.waves:
                    emptiest = simd
            threads = min(demand.wave_size, demand.threads - member * demand.wave_size)
            cycle = start + member * demand.wave_interval
            start_wave(m, slot, member, emptiest, free_slot(m, emptiest, NOBODY), threads, cycle)
        d.placed[index, turn] += 1
        engine.group, engine.pool = engine.group + len(d.engines), turn + 1
        return True
    return False


@jit
def _follow_script(m: Model, d: Dispatcher, engine: _ShaderEngine, start: int) -> bool:
    demand, placements = d.demand[0], d.script.placements
    first, end = d.script.first[engine.group], d.script.first[engine.group + 1]
    timed = placements[first].start != NOBODY
    for index in range(first, end):
        wanted = 0
        for other in range(first, end):
            wanted += placements[other].simd == placements[index].simd
        if m.simds[placements[index].simd].contest.waves + wanted > max(
            wanted, SLOTS if timed else demand.waves_per_simd
        ):
            return False
    slot = d.slot_of[engine.group]
    open_group(m, slot, end - first)
    cycle = start if timed else _admit(d, engine, placements[first].simd, end - first, start) - demand.wave_interval
    for member in range(end - first):
        wave = placements[first + member]
        cycle = max(cycle, wave.start) if timed else cycle + demand.wave_interval
        start_wave(m, slot, member, wave.simd, free_slot(m, wave.simd, wave.slot), wave.threads, cycle)
    engine.free = max(engine.free, cycle)
    engine.group = d.following[engine.group]
    return True
