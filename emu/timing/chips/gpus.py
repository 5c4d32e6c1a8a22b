"""The cards, as their data sheets and drivers describe them, and the card that a user means."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from _rdnasim.errors import InputError, located
from _rdnasim.files import PathLike
from _rdnasim.jit.records import Array
from emu.timing.chips.card_files import checked_number, read_card_file
from emu.timing.chips.evidence import Parameter, values_of
from emu.timing.chips.families import CAPTURING_HOSTS, INTEGRATED, NAVI3, NAVI4, FamilyParameters
from isa.targets import Target, target_named

MIB, GIB = 1 << 20, 1 << 30
CHANNEL_BITS = 16


class Level(IntEnum):
    """An access starts at one of the first two, and a miss there goes on to L1."""

    SCALAR = 0
    L0 = 1
    L1 = 2
    L2 = 3
    INFINITY_CACHE = 4
    DRAM = 5

    @property
    def label(self) -> str:
        return {Level.SCALAR: "scalar cache", Level.INFINITY_CACHE: "Infinity Cache"}.get(self, self.name)


class Share(NamedTuple):
    """How much of a level is left to a few WGPs that stand in for the whole card."""

    bandwidth: float = 1.0  # L1's is that of its link to L2
    capacity: float = 1.0
    reached: float = 1.0  # the part of their accesses that would not find what other WGPs left in the level before


@dataclass(frozen=True)
class Gpu:
    name: str
    arch: str
    engines: int  # of two shader arrays each
    wgps_per_engine: int
    clock_mhz: int  # boost
    l2_mib: float
    infinity_cache_mib: float
    memory_gib: float  # of an integrated GPU, a usual share of the host's
    memory_bus_bits: int
    memory_gb_per_second: float  # the pins' rate
    pci_id: int
    pci_revision: int
    product: str  # the name that drivers give
    parameters: Mapping[str, Parameter[int]] = field(repr=False, hash=False)
    shares: Mapping[Level, Share] = field(default_factory=dict, repr=False, hash=False)

    @cached_property
    def family(self) -> Array[FamilyParameters]:
        """The parameters, as compiled code reads them."""
        return FamilyParameters.of(**values_of(self.parameters))

    @property
    def integrated(self) -> bool:
        """Whether its memory is the host's LPDDR5, and not GDDR6."""
        return self.parameters == INTEGRATED

    @property
    def target(self) -> Target:
        return target_named(self.arch)

    @property
    def wgps(self) -> int:
        return self.engines * self.wgps_per_engine

    @property
    def compute_units(self) -> int:
        return 2 * self.wgps

    @property
    def channels(self) -> int:
        return self.memory_bus_bits // CHANNEL_BITS

    @property
    def memory_bytes(self) -> int:
        return int(self.memory_gib * GIB)

    def as_captured(self) -> "Gpu":
        """In a host like those on which its target's captures were taken."""
        return replace(self, parameters={**self.parameters, **CAPTURING_HOSTS.get(self.arch, {})})

    def dispatch_milliseconds(self, cycles: int) -> float:
        """What a profiler shows of a launch whose waves take so long."""
        return (cycles / self.clock_mhz + self.parameters["dispatch_ns"].value / 1000) / 1000

    def cache_bytes(self, level: Level) -> int:
        """Of one cache of the level: a WGP's scalar cache, a CU's L0, a shader array's L1, or the card's."""
        if level < Level.L2:
            return self.parameters[f"{level.name.lower()}_bytes"].value
        return int(MIB * {Level.L2: self.l2_mib, Level.INFINITY_CACHE: self.infinity_cache_mib}.get(level, 0))


# The first card of each target is its default. The 7900 GRE's 40 WGPs lie unevenly in six engines; here they fill five.
GPUS = {
    gpu.name: gpu
    for gpu in (
        Gpu("7900xtx", "gfx1100", 6, 8, 2500, 6, 96, 24, 384, 960, 0x744C, 0xC8, "AMD Radeon RX 7900 XTX", NAVI3),
        Gpu("7900xt", "gfx1100", 6, 7, 2400, 6, 80, 20, 320, 800, 0x744C, 0xCC, "AMD Radeon RX 7900 XT", NAVI3),
        Gpu("7900gre", "gfx1100", 5, 8, 2245, 6, 64, 16, 256, 576, 0x744C, 0xCE, "AMD Radeon RX 7900 GRE", NAVI3),
        Gpu("w7900", "gfx1100", 6, 8, 2495, 6, 96, 48, 384, 864, 0x7448, 0x00, "AMD Radeon Pro W7900", NAVI3),
        Gpu("7800xt", "gfx1101", 3, 10, 2430, 4, 64, 16, 256, 624, 0x747E, 0xC8, "AMD Radeon RX 7800 XT", NAVI3),
        Gpu("7700xt", "gfx1101", 3, 9, 2544, 4, 48, 12, 192, 432, 0x747E, 0xFF, "AMD Radeon RX 7700 XT", NAVI3),
        Gpu("7600", "gfx1102", 2, 8, 2655, 2, 32, 8, 128, 288, 0x7480, 0xCF, "AMD Radeon RX 7600", NAVI3),
        Gpu("780m", "gfx1103", 1, 6, 2700, 2, 0, 16, 128, 102.4, 0x15BF, 0xC1, "AMD Radeon 780M", INTEGRATED),
        Gpu("890m", "gfx1150", 1, 8, 2900, 2, 0, 16, 128, 120, 0x150E, 0xC1, "AMD Radeon 890M", INTEGRATED),
        Gpu("8060s", "gfx1151", 2, 10, 2900, 2, 32, 96, 256, 256, 0x1586, 0xC1, "AMD Radeon 8060S", INTEGRATED),
        Gpu("860m", "gfx1152", 1, 4, 3000, 1, 0, 16, 128, 120, 0x1114, 0xC2, "AMD Radeon 860M", INTEGRATED),
        Gpu("820m", "gfx1153", 1, 1, 2800, 1, 0, 8, 128, 120, 0x1902, 0xC0, "AMD Radeon 820M", INTEGRATED),
        Gpu("9060xt", "gfx1200", 2, 8, 3130, 4, 32, 16, 128, 320, 0x7590, 0xC0, "AMD Radeon RX 9060 XT", NAVI4),
        Gpu("9070xt", "gfx1201", 4, 8, 2970, 8, 64, 16, 256, 640, 0x7550, 0xC0, "AMD Radeon RX 9070 XT", NAVI4),
        Gpu("9070", "gfx1201", 4, 7, 2520, 8, 64, 16, 256, 640, 0x7550, 0xC3, "AMD Radeon RX 9070", NAVI4),
        Gpu("r9700", "gfx1201", 4, 8, 2920, 8, 64, 32, 256, 640, 0x7551, 0xC0, "AMD Radeon AI PRO R9700", NAVI4),
    )
}

GpuSource = Gpu | PathLike  # a card's name or a TOML file, either of which may end in @MHZ


def gpu_named(source: GpuSource) -> Gpu:
    """Such as "9070xt", "9070xt@2600" or "mine.toml"."""
    if isinstance(source, Gpu):
        return source
    text = os.fspath(source)
    if text.lower().endswith(".toml"):
        return _described(Path(text))
    if "@" not in text:
        return _listed(text)
    card, _, clock = text.rpartition("@")
    with located(text):
        megahertz = checked_number("clock_mhz", int(clock) if re.fullmatch("[0-9]{1,9}", clock) else clock)
    return replace(gpu_named(card), clock_mhz=int(megahertz))


def gpu_for(target: Target, source: GpuSource | None = None) -> Gpu:
    """The card that is asked for, which must be of the target's generation; or else the target's own."""
    if source is None:
        return next(gpu for gpu in GPUS.values() if gpu.arch == target.name)
    card = gpu_named(source)
    if card.target.generation != target.generation:
        names = ", ".join(gpu.name for gpu in GPUS.values() if gpu.target.generation == target.generation)
        raise InputError(f"the {card.name} cannot run {target.name} code; those that can are {names}")
    return card


def _listed(name: str) -> Gpu:
    """A target's name stands for its first card."""
    for gpu in GPUS.values():
        if name.lower() in (gpu.name, gpu.arch):
            return gpu
    raise InputError(f"{name} is not a known GPU; the known ones are {', '.join(GPUS)}")


def _described(path: Path) -> Gpu:
    fields = read_card_file(path)
    with located(str(path)):
        base = _listed(fields.pop("base"))
    name = fields.pop("name", path.stem)
    return replace(base, **{"name": name, "product": name} | fields)
