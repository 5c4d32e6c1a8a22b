"""Finding two dispatches that touch the same bytes with no barrier between them."""

from collections.abc import Iterator
from typing import NamedTuple

from emu.tools.check.footprint import Footprint


class MissingBarrier(NamedTuple):
    hazard: str  # what the later dispatch does, and to whose bytes
    address: int

    def __str__(self) -> str:
        return (
            f"missing-barrier: it {self.hazard} at address {self.address:#x}, "
            "and on a card the two may run at once\n    fix: put a vkCmdPipelineBarrier between the two"
        )


class Overlap:
    """The dispatches that a card might still be running, with those of one shader taken together."""

    def __init__(self) -> None:
        self._footprints: dict[str, Footprint] = {}

    def add(self, name: str, later: Footprint) -> list[MissingBarrier]:
        found = [each for other in self._footprints for each in self._conflicts(other, later)]
        so_far = self._footprints.get(name, Footprint())
        self._footprints[name] = Footprint(so_far.reads | later.reads, so_far.writes | later.writes)
        return found

    def _conflicts(self, other: str, later: Footprint) -> Iterator[MissingBarrier]:
        """The worst one, if any."""
        earlier = self._footprints[other]
        for hazard, first, second in (
            ("reads what {} wrote", earlier.writes, later.reads),
            ("overwrites what {} wrote", earlier.writes, later.writes),
            ("overwrites what {} read", earlier.reads, later.writes),
        ):
            if (address := first.first_shared(second)) is not None:
                yield MissingBarrier(hazard.format(other), address)
                return
