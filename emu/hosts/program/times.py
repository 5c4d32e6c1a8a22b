"""The modelled time of a program's launches, for as little modelling as will do."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from emu.tools.estimate import Estimate

_MODELLED = 2  # times that the same launch is modelled: the second finds the caches as all later ones will
_REMEMBERED = 4096  # sets of arguments, for one kernel and grid


class Key(NamedTuple):
    arguments: bytes
    cold: bool


class Time(NamedTuple):
    nanoseconds: float
    how: str  # "in full", "estimated" or "repeated"


@dataclass
class History:
    """What is known of one kernel on one grid."""

    launches: int = 0
    instructions: int = 0  # of the latest
    bound: str | None = None
    is_small: bool | None = None
    times: dict[Key, list[float]] = field(default_factory=dict)
    latest: float = 0  # nanoseconds

    def repeated(self, key: Key) -> Time | None:
        earlier = self.times.get(key, [])
        return Time(earlier[-1], "repeated") if len(earlier) >= (1 if key.cold else _MODELLED) else None

    def classify(self, estimate: "Estimate") -> None:
        self.bound, self.is_small = estimate.bound, estimate.timed_instructions == estimate.instructions

    def remember(self, key: Key, milliseconds: float, how: str) -> Time:
        if len(self.times) > _REMEMBERED:
            self.times.clear()
        self.latest = milliseconds * 1e6
        self.times.setdefault(key, []).append(self.latest)
        return Time(self.latest, how)
