"""The whole card's time for a launch, from a sample of its workgroups."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from emu.device.arguments import Value
from emu.device.kernels import KernelSource, kernel_of
from emu.device.options import LaunchOptions, Shape
from emu.device.state import DeviceState
from emu.engine.dispatch import Dispatch
from emu.engine.executor import Progress
from emu.engine.launch import Launch
from emu.timing.chips.gpus import Gpu
from emu.timing.constants import SIMDS_PER_WGP
from emu.timing.core.dispatcher import occupancy_of, require_room, resident_groups
from emu.timing.simulation import Setup, Simulation
from emu.tools.estimate.limits import bound_of, f32_peak_share, loads_of, peak_f32_flops
from emu.tools.estimate.plan import make_plan
from emu.tools.estimate.problem import Problem
from emu.tools.estimate.result import Estimate
from emu.tools.estimate.sharing import with_shares
from emu.tools.estimate.survey import fits, survey
from emu.tools.estimate.trial import Trial
from isa import InputError

__all__ = ["DEFAULT_BUDGET", "Estimate", "estimate", "estimate_launch"]

DEFAULT_BUDGET = 16_000_000
_LEAST_BUDGET = 10_000
_OVERRUN = 2  # budgets, after which a sample that could not be made smaller is cut short
_UNEVEN = 3  # budgets, for a launch whose end depends on where its longest workgroups land


def estimate(
    kernel: KernelSource,
    *arguments: Value,
    grid: Shape = 1,
    block: Shape | None = None,
    lds_bytes: int = 0,
    gpu: str | None = None,
    cold: bool = False,
    budget: int = DEFAULT_BUDGET,
    max_instructions: int | None = None,
    progress: Progress | None = None,
) -> Estimate:
    """The time of a launch, and what bounds it. Raises `InputError` or `GuestFault`.

    It takes what `run` takes, but works on copies: the arrays are left as they are. About `budget` wave-instructions
    are timed, so a launch with no more than that is timed in full.
    """
    kernel = kernel_of(kernel, gpu)
    device = DeviceState.for_kernel(kernel, gpu)
    with device.launching(kernel, arguments, LaunchOptions(grid, block, lds_bytes, max_instructions)) as launch:
        return estimate_launch(device, launch, cold, budget, progress)


def estimate_launch(
    device: DeviceState,
    launch: Launch,
    cold: bool = False,
    budget: int = DEFAULT_BUDGET,
    progress: Progress | None = None,
) -> Estimate:
    """Leaves the device as it is."""
    if budget < _LEAST_BUDGET:
        raise InputError(f"the budget must be at least {_LEAST_BUDGET:,} instructions, and is {budget:,}")
    problem, dispatch, card = Problem(launch, device, cold), launch.dispatch, device.gpu
    require_room(dispatch, card)
    if fits(problem, dispatch, budget):
        return _in_full(problem, card, progress)
    return _from_sample(problem, dispatch, card, budget, progress)


def _in_full(problem: Problem, card: Gpu, progress: Progress | None) -> Estimate:
    executor, held = problem.executor(), problem.device.caches
    setup = Setup(gpu=card, caches=held.copy() if held and not problem.cold else problem.warmth, cold=problem.cold)
    simulation = Simulation(executor.launch.dispatch, executor, setup)
    simulation.run(progress=progress)
    hits, cycles = executor.hits, simulation.cycles
    return _describe(simulation, card, cycles, hits, executor.executed, executor.executed)


def _from_sample(problem: Problem, dispatch: Dispatch, card: Gpu, budget: int, progress: Progress | None) -> Estimate:
    found = survey(problem, dispatch, budget)
    allowed = budget if found.is_even else _UNEVEN * budget
    plan = make_plan(dispatch, card, found, allowed)
    if plan.gpu is card and len(plan.sample) == dispatch.groups:
        return _in_full(problem, card, progress)
    gpu = card if plan.gpu is card else with_shares(problem, dispatch, card, plan, found.per_group, budget)
    planned = min(found.per_group * len(plan.sample), _OVERRUN * allowed)

    def report(issued: int) -> None:
        if progress:
            progress(int(dispatch.groups * min(issued / planned, 1)), issued)

    trial = Trial(problem, gpu, plan.sample)
    end, owed = trial.run(_OVERRUN * allowed, report), found.per_group * plan.share
    cycles = end.cycle + round((owed - end.instructions) / trial.steady_rate())
    return _describe(trial.simulation, card, cycles, found.hits, end.instructions, owed)


def _describe(simulation: Simulation, card: Gpu, cycles: int, hits: NDArray[Any], timed: int, owed: float) -> Estimate:
    """`timed` instructions were simulated, of the `owed` that fall to those WGPs, and of the launch's `hits`."""
    dispatch, instructions = simulation.dispatch, round(float(np.sum(hits)))
    loads = loads_of(simulation, card, cycles, owed / timed, instructions / timed)
    stalls, resident = simulation.stalls(), resident_groups(dispatch, card)
    waves_per_simd = min(dispatch.groups, resident) * dispatch.waves_per_group / (card.wgps * SIMDS_PER_WGP)
    peak_tflops = peak_f32_flops(card) * card.clock_mhz / 1e6
    return Estimate(
        kernel=dispatch.kernel.name,
        gpu=card.name,
        clock_mhz=card.clock_mhz,
        cycles=cycles,
        dispatch_milliseconds=card.dispatch_milliseconds(cycles),
        bound=bound_of(loads, waves_per_simd),
        units={name: load.share for name, load in loads.items()},
        stalls={cause.label: waited / sum(stalls.values()) for cause, waited in stalls.items()},
        f32_tflops=peak_tflops * f32_peak_share(dispatch.kernel, hits, card, cycles),
        f32_peak_tflops=peak_tflops,
        waves_per_simd=waves_per_simd,
        occupancy_limiter="the grid" if dispatch.groups < resident else occupancy_of(dispatch, card).limiter,
        instructions=instructions,
        timed_instructions=timed,
    )
