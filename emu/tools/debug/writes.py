"""The answer to "who wrote this?", and to the same question about its sources."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from emu.engine.dispatch import Triple
from emu.tools.debug.code import Site
from emu.tools.debug.display import Display, Displayed, Table
from emu.tools.debug.numbers import number_text
from emu.tools.debug.places import Place

_NUMBERS_SHOWN = 8


@dataclass(frozen=True)
class Source:
    place: Place
    value: NDArray[Any]
    is_address: bool = False


@dataclass(repr=False)
class Write(Displayed):
    """The last write to a place. `site` and `wave` are None if the launch has made none."""

    place: Place
    value: NDArray[Any]
    site: Site | None = None
    time: int = 0  # just before it
    workgroup: Triple | None = None
    wave: int | None = None
    lane: int | None = None  # None for a scalar instruction
    sources: list[Source] = field(default_factory=list)
    causes: list["Write"] = field(default_factory=list)  # the writes of those sources that have been followed

    @property
    def pc(self) -> int | None:
        return self.site.instruction.address if self.site else None

    def display(self) -> Display:
        if not self.site:
            return Display(f"{_equation(self.place, self.value)}, as at the start: the launch has not written it")
        heading = f"{_equation(self.place, self.value)}, written by {self._writer}, at time {self.time}"
        if self.causes:
            return Display(
                heading, Table(("value", "time", "written at", "by", ""), list(self._rows(0, self)), "<><<<")
            )
        sources = (
            f"{'address' if each.is_address else 'from'} {_equation(each.place, each.value)}" for each in self.sources
        )
        return Display(f"{heading}, at {self.site.listing()}", *(f"   {source}" for source in sources))

    @property
    def _writer(self) -> str:
        return f"workgroup {self.workgroup}, wave {self.wave}" + f", lane {self.lane}" * (self.lane is not None)

    def _rows(self, depth: int, parent: "Write") -> Iterator[tuple[str, ...]]:
        value = "  " * depth + _equation(self.place, self.value)
        if not self.site:
            yield value, "", "the start", "", ""
            return
        is_same = (self.workgroup, self.wave) == (parent.workgroup, parent.wave) and self.lane in (None, parent.lane)
        writer = self._writer.removeprefix(f"workgroup {parent.workgroup}, ")
        yield value, str(self.time), str(self.site), str(self.site.instruction), "" if is_same else writer
        for cause in self.causes:
            yield from cause._rows(depth + 1, self)
        if left := [each for each in self.sources if not each.is_address][len(self.causes) :]:
            yield "  " * (depth + 1) + f"... {', '.join(each.place.name for each in left)}", "", "", "", ""


def _equation(place: Place, value: NDArray[Any]) -> str:
    if value.size > _NUMBERS_SHOWN:
        return f"{place.name} = {number_text(value[:_NUMBERS_SHOWN])[:-1]}, ...}}"
    return f"{place.name} = {number_text(value, 'x' if place.type == 'u64' else 'd')}"
