"""The whole card's time for a launch, from a sample of its workgroups."""

from emu.device.arguments import Value
from emu.device.kernels import KernelSource, kernel_of
from emu.device.options import LaunchOptions, Shape
from emu.device.state import DeviceState
from emu.engine.executor import Progress
from emu.engine.in_time import watchers_of
from emu.engine.launch import Launch
from emu.errors import GuestFault
from emu.timing.constants import SIMDS_PER_WGP
from emu.timing.core.dispatcher import occupancy_of, require_room, resident_groups
from emu.tools.estimate.arithmetic import f32_rate, matrix_rate
from emu.tools.estimate.in_order import in_order
from emu.tools.estimate.limits import bound_of, loads_of
from emu.tools.estimate.problem import Problem
from emu.tools.estimate.result import Estimate
from emu.tools.estimate.sampled import from_samples
from emu.tools.estimate.steering import waits_for_others
from emu.tools.estimate.survey import survey
from emu.tools.estimate.trial import Outcome
from emu.tools.estimate.unproven import unproven_parts
from isa import InputError

__all__ = ["DEFAULT_BUDGET", "Estimate", "estimate", "estimate_launch"]

DEFAULT_BUDGET = 16_000_000
_LEAST_BUDGET = 10_000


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
    require_room(launch.dispatch, device.gpu)
    problem = Problem(launch, device, cold, budget, progress)
    return _describe(problem, _outcome_of(problem))


def _outcome_of(problem: Problem) -> Outcome:
    kernel = problem.dispatch.kernel
    if waits_for_others(kernel):
        return in_order(problem)
    try:
        found = survey(problem)
    except GuestFault:
        if not watchers_of(kernel):
            raise
        return in_order(problem)  # it may need its order all the same; if not, the fault comes again
    return from_samples(problem, found)


def _describe(problem: Problem, outcome: Outcome) -> Estimate:
    dispatch, card, simulation, hits = problem.dispatch, problem.card, outcome.simulation, outcome.hits
    cycles, instructions, timed = round(outcome.cycles), round(float(hits.sum())), simulation.instructions
    loads = loads_of(simulation, card, cycles, outcome.owed / timed, instructions / timed)
    waits, resident = simulation.stalls(), resident_groups(dispatch, card)
    stalls = {cause: waited / sum(waits.values()) for cause, waited in waits.items()}
    waves_per_simd = min(dispatch.groups, resident) * dispatch.waves_per_group / (card.wgps * SIMDS_PER_WGP)
    f32, matrix = (rate(dispatch.kernel, hits, card, cycles) for rate in (f32_rate, matrix_rate))
    return Estimate(
        kernel=dispatch.kernel.name,
        gpu=card.name,
        clock_mhz=card.clock_mhz,
        cycles=cycles,
        cycles_range=(round(outcome.low), round(outcome.high)),
        dispatch_milliseconds=card.dispatch_milliseconds(cycles),
        bound=bound_of(loads, waves_per_simd),
        units={name: load.share for name, load in loads.items()},
        stalls={cause.label: share for cause, share in stalls.items()},
        f32_tflops=f32.achieved,
        f32_peak_tflops=f32.peak,
        matrix_tflops=matrix.achieved,
        matrix_peak_tflops=matrix.peak,
        waves_per_simd=waves_per_simd,
        occupancy_limiter="the grid" if dispatch.groups < resident else occupancy_of(dispatch, card).limiter,
        instructions=instructions,
        timed_instructions=timed,
        warnings=(*outcome.doubts, *unproven_parts(dispatch.kernel, hits, card, loads, stalls)),
    )
