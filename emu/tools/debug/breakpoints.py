"""Breakpoints and watchpoints: the compiled loop finds candidates, and their conditions are settled here."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emu.tools.debug import places
from emu.tools.debug.buffers import Buffers
from emu.tools.debug.expressions import Evaluator
from emu.tools.debug.places import Place
from emu.tools.debug.timeline import Hit, Timeline, WaveId
from emu.tools.debug.triggers import MAX_TRIGGERS, Trigger
from isa import InputError

WATCHES = {
    "write": frozenset({"store", "atomic"}),
    "read": frozenset({"load", "atomic"}),
    "access": frozenset({"load", "store", "atomic"}),
}


@dataclass(eq=False)
class Breakpoint:
    """Or a watchpoint, if it has a `place`."""

    what: str
    trigger: Trigger = field(repr=False)
    place: Place | None = field(default=None, repr=False)
    on: str = field(default="", repr=False)  # one of WATCHES
    condition: str | None = None
    is_temporary: bool = False
    is_enabled: bool = True
    to_ignore: int = 0  # hits, going forwards
    hits: int = 0
    number: int = 0

    @property
    def name(self) -> str:
        return f"{'Watchpoint' if self.place else 'Breakpoint'} {self.number}"


Values = dict[Breakpoint, NDArray[Any] | None]


class Breakpoints:
    def __init__(self, timeline: Timeline, buffers: Buffers) -> None:
        self._timeline, self._buffers = timeline, buffers
        self._all: dict[int, Breakpoint] = {}
        self._numbers = count(1)

    def __iter__(self) -> Iterator[Breakpoint]:
        return iter(list(self._all.values()))

    def __getitem__(self, number: int) -> Breakpoint:
        if number not in self._all:
            raise InputError(f"there is no breakpoint {number}")
        return self._all[number]

    def add(self, point: Breakpoint, condition: str | None, wave: WaveId) -> Breakpoint:
        if len(self._all) == MAX_TRIGGERS:
            raise InputError(f"there can be at most {MAX_TRIGGERS} breakpoints and watchpoints")
        self.set_condition(point, condition, wave)
        point.number = next(self._numbers)
        self._all[point.number] = point
        return point

    def remove(self, number: int) -> None:
        del self._all[self[number].number]

    def set_condition(self, point: Breakpoint, condition: str | None, wave: WaveId) -> None:
        """It is tried in `wave`, so that a slip shows now."""
        evaluator = Evaluator(self._timeline, self._buffers, wave)
        if condition:
            evaluator.numbers(condition)
        terms = evaluator.terms(condition) if condition and not point.place else ()
        point.condition, point.trigger = condition, point.trigger._replace(terms=terms)

    @property
    def enabled(self) -> list[Breakpoint]:
        return [point for point in self if point.is_enabled]

    def values(self) -> Values:
        """What the watched places hold now."""
        return {point: self._value(point.place) for point in self.enabled if point.place}

    def confirmed(self, hit: Hit, before: Values) -> list[Breakpoint]:
        """Those that stop the run. It is just before the instruction for breakpoints, and after it for watchpoints."""
        fired = (point for bit, point in enumerate(self.enabled) if hit.triggers >> bit & 1)
        return [point for point in fired if self._has_changed(point, before) and self._holds(point, hit.wave)]

    def _value(self, place: Place) -> NDArray[Any] | None:
        try:
            return places.read(self._timeline, place)
        except InputError:  # its workgroup is not running
            return None

    def _has_changed(self, point: Breakpoint, before: Values) -> bool:
        if not point.place or point.on != "write":
            return True
        old, new = before[point], places.read(self._timeline, point.place)
        return (np.zeros_like(new) if old is None else old).tobytes() != new.tobytes()

    def _holds(self, point: Breakpoint, wave: WaveId) -> bool:
        """In any active lane."""
        if not point.condition:
            return True
        holds = Evaluator(self._timeline, self._buffers, wave).numbers(point.condition) != 0
        active = places.active_lanes(self._timeline, wave)
        return bool(np.any(holds[active] if holds.shape[:1] == active.shape else holds))
