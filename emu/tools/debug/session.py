"""All that a debugger can be asked, on top of moving."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from operator import index
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emu.device.cases import Case
from emu.device.options import Shape
from emu.tools.debug import places
from emu.tools.debug.breakpoints import WATCHES, Breakpoint
from emu.tools.debug.buffers import Buffers
from emu.tools.debug.expressions import Evaluator
from emu.tools.debug.fragments import ROLES, matrix_of, operand_of
from emu.tools.debug.navigation import Navigator, Pause
from emu.tools.debug.places import REGISTER_SPACES, Place
from emu.tools.debug.provenance import Provenance
from emu.tools.debug.triggers import ANY, Space, Trigger
from emu.tools.debug.waves import Wave
from emu.tools.debug.writes import Write
from isa import InputError

if TYPE_CHECKING:
    from emu.tools.check.result import Check

WRITES_FOLLOWED = 20


class Session(Navigator):
    def __init__(self, case: Case) -> None:
        self.kernel = case.launch.dispatch.kernel
        if not self.kernel.program.instructions:
            raise InputError(f"kernel {self.kernel.name} has no instructions")
        super().__init__(case.launch, Buffers(case.launch, case.buffers))
        self._provenance = Provenance(self._timeline, self._code, self._buffers)
        self._lane: int | None = None
        self._check: Check | None = None

    @property
    def waves(self) -> list[Wave]:
        """Those of the workgroups that have started and not ended."""
        return [self._wave(each) for each in self._timeline.resident]

    @property
    def lane(self) -> int | None:
        """The one for which `v1` stands, or None for all."""
        return self._lane

    @lane.setter
    def lane(self, lane: int | None) -> None:
        if lane is not None and not 0 <= index(lane) < (lanes := self._timeline.machine.start.lanes):
            raise InputError(f"a wave has lanes 0 to {lanes - 1}, and no lane {lane}")
        self._lane = lane

    def select(self, wave: int = 0, workgroup: Shape | None = None) -> Pause:
        """Choose a wave, by default in the same workgroup. If that is not running, go to when the wave starts."""
        chosen = self._timeline.wave_id(self.wave.workgroup if workgroup is None else workgroup, wave)

        def move() -> Pause:
            self._chosen = chosen
            return self._first_step() if self._timeline.slot_of(chosen.group) is None else Pause("step")

        paused_in, time = self._paused_in, self.time
        pause = self._move(move)
        self._paused_in = paused_in if self.time == time else self._paused_in
        return pause

    def break_at(
        self,
        location: str | int,
        condition: str | None = None,
        *,
        workgroup: Shape | None = None,
        wave: int | None = None,
        temporary: bool = False,
    ) -> Breakpoint:
        """Before an address, a label or "FILE:LINE". A `wave` without a `workgroup` is one of the chosen workgroup."""
        indices = self._code.locate(location, places.index_of(self._timeline, self._chosen))
        trigger, what = Trigger(indices), " and ".join(str(self._code.site(each)) for each in indices)
        if workgroup is not None or wave is not None:
            one = self._timeline.wave_id(self.wave.workgroup if workgroup is None else workgroup, wave or 0)
            trigger = trigger._replace(group=one.group, wave=ANY if wave is None else one.wave)
            what += f", in workgroup {self._wave(one).workgroup}" + f", wave {wave}" * (wave is not None)
        return self.breakpoints.add(Breakpoint(what, trigger, is_temporary=temporary), condition, self._chosen)

    def watch(self, expression: str, condition: str | None = None, *, on: str = "write") -> Breakpoint:
        """Stop after a write that changes a register or memory; for memory, also on any "read" or "access"."""
        place = self._place(expression)
        if on not in WATCHES or (on != "write" and place.space in REGISTER_SPACES):
            raise InputError(f"memory can be watched on {', '.join(WATCHES)}, and a register on write")
        owner = "" if place.space is Space.GLOBAL else f" in workgroup {self.wave.workgroup}"
        owner += f", wave {self.wave.number}" * (place.space not in (Space.GLOBAL, Space.LDS))
        point = Breakpoint(
            f"{on} of {place.name}{owner}", places.trigger_for(self._timeline, place, WATCHES[on]), place, on
        )
        return self.breakpoints.add(point, condition, self._chosen)

    def delete(self, point: Breakpoint | int) -> None:
        self.breakpoints.remove(point.number if isinstance(point, Breakpoint) else point)

    def __getitem__(self, expression: str) -> NDArray[Any]:
        """A copy of its value, such as that of "f32(v3)", "out[2, 5]" or "lds[0:64]"."""
        value = self._value(expression)
        return places.read(self._timeline, value) if isinstance(value, Place) else value

    def __setitem__(self, expression: str, value: ArrayLike) -> None:
        """Going back past this moment undoes the change, and coming by again repeats it."""
        places.write(self._timeline, self._place(expression), np.asarray(value))

    def matrix(self, role: str, registers: str | None = None) -> NDArray[Any]:
        """A, B, C or D of the wave's next or last WMMA; or that role's fragment in, say, "bf16(v[0:7])"."""
        role, high = role.lower(), False
        if role not in ROLES:
            raise InputError(f"a WMMA has the matrices a, b, c and d, and no {role!r:.20}")
        if registers:
            place = self._evaluator.place(registers)
        else:
            place, high = operand_of(self._timeline, self._chosen, role)
        if place.space is not Space.VGPR or not place.has_lanes:
            raise InputError(f"a fragment lies in all lanes of some VGPRs, and {place.name} does not")
        data = places.read_bytes(self._timeline, place)
        return matrix_of(data, role, place.type, self.kernel.target.generation, high=high)

    def who(self, expression: str) -> Write:
        """Go back to just before the last write to a register or memory, and choose its wave and lane."""
        write = self.why(expression, 0)
        if write.wave is not None:
            self.go_to(write.time)
            self._lane = self._lane if write.lane is None else write.lane
        return write

    def why(self, expression: str, writes: int = WRITES_FOLLOWED) -> Write:
        """The last write, with so many of the writes that its sources came from. The debugger stays where it is."""
        place = self._place(expression)
        if place.has_lanes:
            lane = int(np.argmax(places.active_lanes(self._timeline, self._chosen)))
            place = replace(place, lane=lane, name=f"{place.name}[{lane}]")
        value = places.read(self._timeline, place)
        with self._returning(), self._interruptible():
            write = self._provenance.last_write(place, value, self.time)
            self._provenance.follow(write, writes)
        return write

    def check(self) -> "Check":
        """What `emu.check` finds in the launch. `go_to` takes each of its findings and hints."""
        from emu.tools.check.run import check_launch

        if self._check is None:
            with self._returning():
                self._timeline.seek(0)
                self._check = check_launch(self._timeline.executor.launch)
        return self._check

    @property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self._timeline, self._buffers, self._chosen)

    def _value(self, expression: str) -> Place | NDArray[Any]:
        return Evaluator(self._timeline, self._buffers, self._chosen, self._lane).value(expression)

    def _place(self, expression: str) -> Place:
        return Evaluator(self._timeline, self._buffers, self._chosen, self._lane).place(expression)

    @contextmanager
    def _returning(self) -> Iterator[None]:
        time = self.time
        try:
            yield
        finally:
            self._timeline.seek(time)
