"""Which parts of the model that have no evidence a kernel's time rests on."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from numpy.typing import NDArray

from emu.timing.accounting.stalls import Cause
from emu.timing.chips.cores import chip_of
from emu.timing.chips.gpus import Gpu, Level
from emu.tools.estimate.limits import Load
from isa import Kernel
from isa.classes import Unit, class_of

_MATTERS = 0.1  # of a kind of work
_BUSY = 0.5  # of the time
_WITH_BARRIERS = ("cache_invalidate", "cache_write_back")  # compilers put these round each, and they move no data
RATES = {  # the parameters that say how busy a unit is
    Level.L1.label: ("l1_bytes_per_cycle",),
    Level.L2.label: ("array_bytes_per_cycle", "slice_bytes_per_cycle"),
    Level.INFINITY_CACHE.label: ("infinity_cache_gb_per_channel",),
    Level.DRAM.label: ("dram_efficiency",),
}
LATENCIES = {Level.INFINITY_CACHE.label: "infinity_cache_ns", Level.DRAM.label: "dram_ns"}


def unproven_parts(
    kernel: Kernel, hits: NDArray[Any], card: Gpu, loads: Mapping[str, Load], stalls: Mapping[Cause, float]
) -> Iterator[str]:
    """`stalls` are shares of the waves' waiting."""
    if classes := _unproven_classes(kernel, hits):
        yield f"no capture of {kernel.target.name} shows the timing of these instructions: {', '.join(classes)}"
    busy = [name for name, load in loads.items() if load.share >= _BUSY]
    used = [parameter for name in busy for parameter in RATES.get(name, ())]
    if not busy and stalls.get(Cause.VECTOR_LOAD, 0) >= _BUSY:
        used = [parameter for name, parameter in LATENCIES.items() if name in loads]
    if guesses := [name for name in used if card.parameters[name].evidence == "guessed"]:
        yield f"the time rests on what is only guessed for the {card.name}: {', '.join(guesses)}"


def _unproven_classes(kernel: Kernel, hits: NDArray[Any]) -> list[str]:
    """A memory instruction is weighed against the others of its unit, since it costs more than arithmetic does."""
    pipes, work, totals = chip_of(kernel.target).pipes, Counter[tuple[str, Unit | None]](), Counter[Unit | None]()
    for instruction, count in zip(kernel.program.instructions, hits.tolist(), strict=True):
        kind = class_of(instruction)
        pipe, among = pipes.get(kind.name), kind.unit if kind.unit in (Unit.VMEM, Unit.LDS) else None
        cycles = count * (pipe.value.busy if pipe else 1)
        totals[among] += cycles
        if (not kind.seen and kind.name not in _WITH_BARRIERS) or (pipe and pipe.evidence == "guessed"):
            work[kind.name, among] += cycles
    return [name.replace("_", " ") for (name, among), cycles in work.most_common() if cycles > _MATTERS * totals[among]]
