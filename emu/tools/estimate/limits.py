"""How busy each unit of the card is, and which of them bounds the kernel."""

from typing import Literal, NamedTuple

from emu.timing.chips.gpus import Gpu, Level
from emu.timing.chips.residency import WAVE_SLOTS
from emu.timing.constants import SIMDS_PER_WGP
from emu.timing.memory.caches import busy_cycles
from emu.timing.simulation import Simulation
from isa.classes import Unit

Bound = Literal["VALU", "WMMA", "SALU", "LDS", "memory bandwidth", "launch rate", "latency", "occupancy"]

_SATURATED = 0.6  # a unit that is busy for more of the time than this bounds the kernel
_FEW_WAVES = WAVE_SLOTS / 2
_UNITS: dict[Unit, tuple[str, Bound, int]] = {  # and how many a WGP has
    Unit.VALU: ("VALU", "VALU", SIMDS_PER_WGP),
    Unit.TRANSCENDENTAL: ("transcendental", "VALU", SIMDS_PER_WGP),
    Unit.F64: ("f64", "VALU", SIMDS_PER_WGP),
    Unit.WMMA: ("WMMA", "WMMA", SIMDS_PER_WGP),
    Unit.SALU: ("SALU", "SALU", SIMDS_PER_WGP),
    Unit.LDS: ("LDS", "LDS", 2),
    Unit.VMEM: ("memory path", "memory bandwidth", 2),
}
_ONE_PIPE = (Unit.VALU, Unit.F64, Unit.WMMA)  # these hold each other up


class Load(NamedTuple):
    bound: Bound  # were this the unit that limits the kernel
    share: float  # of the time, for which it is busy


def loads_of(simulation: Simulation, card: Gpu, cycles: int, to_share: float, to_launch: float) -> dict[str, Load]:
    """By unit, busiest first. The factors scale what was timed up to the simulated WGPs' work, and to the card's."""
    work, dispatch, values = simulation.busy(), simulation.dispatch, card.parameters
    loads = {
        name: Load(bound, float(work[unit] * to_launch / (count * card.wgps * cycles)))
        for unit, (name, bound, count) in _UNITS.items()
    }
    if dispatch.kernel.descriptor.wgp_mode:  # in which far accesses keep its two halves from working side by side
        loads["LDS"] = Load("LDS", min(2 * loads["LDS"].share, 1.0))
    for level, busy in busy_cycles(simulation.model.hierarchy.caches).items():
        peak = values["dram_efficiency"].value / 100 if level is Level.DRAM else 1
        loads[level.label] = Load("memory bandwidth", busy * to_share * peak / cycles)
    interval = max(values["group_interval"].value, dispatch.waves_per_group * values["wave_interval"].value)
    loads["dispatcher"] = Load("launch rate", dispatch.groups * interval / card.engines / cycles)
    return {name: load for name, load in sorted(loads.items(), key=lambda item: -item[1].share) if load.share}


def bound_of(loads: dict[str, Load], waves_per_simd: float) -> Bound:
    """With no unit saturated the waves are waiting: either there are too few of them, or the waits are too long."""
    piped = [loads[name] for unit in _ONE_PIPE if (name := _UNITS[unit][0]) in loads]
    together = [Load(max(piped, key=lambda load: load.share).bound, sum(load.share for load in piped))] if piped else []
    busiest = max([*loads.values(), *together], key=lambda load: load.share)
    if busiest.share >= _SATURATED:
        return busiest.bound
    return "occupancy" if waves_per_simd < _FEW_WAVES else "latency"
