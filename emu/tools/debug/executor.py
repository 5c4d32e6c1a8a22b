"""An executor that runs the debugger's loop in place of the engine's."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from emu.engine.executor import Executor, resident_groups
from emu.engine.fusing import Fuser
from emu.engine.launch import Launch
from emu.engine.machine import RUNNING
from emu.paths import FREE
from emu.tools.debug import loop
from emu.tools.debug.loop import GOAL, HIT, NOBODY, TRAP, TURN, Harness, Outcome
from emu.tools.debug.memory import HostView, Memory
from emu.tools.debug.triggers import MAX_TRIGGERS, TRIGGER, Space, Trigger
from isa import Instruction
from isa.classes import Unit, class_of

_HITS, _PAGES, _LOGGED_PAGES = 1 << 14, 1 << 16, 1 << 12
_MEMORY_UNITS = Unit.VMEM, Unit.SMEM, Unit.LDS


def writes_memory(instruction: Instruction) -> bool:
    return not instruction.opcode.traits.isdisjoint({"store", "atomic"})


def _distances(marks: NDArray[np.bool_]) -> NDArray[np.int64]:
    """From each place to the first mark there or later, or else to the end."""
    places = np.arange(len(marks))
    return np.asarray(np.minimum.accumulate(np.where(marks, places, len(marks))[::-1])[::-1] - places)


class DebuggingExecutor(Executor):
    """Runs a launch on a fork of its memory."""

    def __init__(self, original: Launch) -> None:
        self.memory = Memory(original.space)
        self.is_interrupted = False  # by Ctrl-C
        self._host_view = HostView(self.memory)
        super().__init__(replace(original, space=self.memory.now, host=original.host.on(self._host_view)))
        self.furthest = 0  # the latest time that has been reached
        self._answers: dict[int, list[tuple[int, NDArray[np.uint8]]]] = {}  # what the host wrote, by time
        self.open(max(resident_groups(self.launch), 1), with_paths=False)
        self._strides = self.machine.ops["stride"].copy()
        self._armed: Sequence[Trigger] | None = None
        self.arm(())

    def _bind(self) -> Callable[[], int]:
        instructions, slots = self.launch.dispatch.kernel.program.instructions, len(self.machine.groups)
        stores = [writes_memory(each) and class_of(each).unit is Unit.VMEM for each in instructions]
        self._accesses = np.array([*(class_of(each).unit in _MEMORY_UNITS for each in instructions), False])
        self.harness = Harness(
            goal=np.zeros(1, GOAL),
            turn=np.zeros(1, TURN),
            groups=np.full(slots, FREE),
            has_run=np.zeros(slots, np.bool_),
            triggers=np.zeros(MAX_TRIGGERS, TRIGGER),
            before=np.zeros(len(instructions) + 1, np.int64),
            after=np.zeros(len(instructions) + 1, np.int64),
            stores=np.array([*stores, False]),
            hits=np.zeros(_HITS, HIT),
            pages=np.zeros(_PAGES, np.int64),
            logged_pages=np.full(_LOGGED_PAGES, NOBODY),
        )
        return loop.advance.bind(self.machine, self.harness)

    def arm(self, triggers: Sequence[Trigger]) -> None:
        if self._armed == list(triggers):
            return
        harness, self._armed = self.harness, list(triggers)
        harness.before.fill(0)
        harness.after.fill(0)
        for index, trigger in enumerate(triggers):
            trigger.fill(harness.triggers[index])
            (harness.before if trigger.space is Space.CODE else harness.after)[list(trigger.instructions)] |= 1 << index
        self._set_traps()

    def reach_goal(self) -> Outcome:
        """Raises `GuestFault` or `KeyboardInterrupt`."""
        goal = self.harness.goal
        self._pause_soon()
        try:
            while not self._proceed_unless_interrupted():
                if goal["pages"][0] > _PAGES // 2:
                    self.take_pages()
        finally:
            self.furthest = max(self.furthest, self.executed)
        return Outcome(goal["outcome"][0])

    def take_pages(self) -> None:
        """Tell `memory` what has been written."""
        goal = self.harness.goal[0]
        if goal.pages:
            self.memory.note(self.harness.pages[: goal.pages])
            self.harness.logged_pages.fill(NOBODY)
            goal.pages = 0

    def forget_future(self) -> None:
        self._answers = {time: answer for time, answer in self._answers.items() if time <= self.executed}
        self.furthest = self.executed
        self.machine.access["changes"] += 1

    def _proceed_unless_interrupted(self) -> bool:
        if self.is_interrupted and self.executed < self.harness.goal["time"][0]:
            raise KeyboardInterrupt
        return self.proceed()

    def _pause_soon(self) -> None:
        self._control["pause_at"] = min(self.executed + (1 << 18), self.limit + 1)

    def check_limit(self, executed: int) -> None:
        if executed < self.harness.goal["time"][0]:
            super().check_limit(executed)

    def _spins_forever(self) -> bool:
        """This loop may pause between waves, so the latest need not be the one that spins."""
        waves, is_news = self.machine.waves, self.executed >= self.furthest
        control = self.machine.control[0]
        if waves["spinning_since"][control.slot].max() != self.machine.access[0].changes:
            return False
        return is_news and bool(np.any(waves["state"] == RUNNING)) and self._all_spin()

    def _set_traps(self) -> None:
        """Nothing may pass over a trap: no stride, and no stretch unless it calls that instruction's handler."""
        harness, ops = self.harness, self.machine.ops
        self._clear_traps()
        is_watched = harness.before | harness.after != 0
        ops["mode"] |= TRAP
        ops["mode_mask"][is_watched | harness.stores] |= TRAP
        ops["stride"] = np.minimum(ops["stride"], np.append(_distances(is_watched)[1:], 0) + 1)
        ops["span"][ops["span"] > _distances(is_watched & ~self._accesses)] = 0

    def _clear_traps(self) -> None:
        ops = self.machine.ops
        ops["mode_mask"] &= ~np.asarray(TRAP, ops["mode_mask"].dtype)
        ops["stride"] = self._strides
        self.linker.link_stretches(ops)

    def _look_for_stretches(self, fuser: Fuser) -> None:
        self._clear_traps()
        super()._look_for_stretches(fuser)
        self._set_traps()

    def _link_stretches(self) -> None:
        self._set_traps()

    def _link(self) -> None:
        self._clear_traps()
        try:
            super()._link()
        finally:
            self._strides = self.machine.ops["stride"].copy()
            self._set_traps()

    def _interrupt(self) -> None:
        if self.executed not in self._answers:
            self._host_view.touched.clear()
            super()._interrupt()
            self._answers[self.executed] = [(address, view.copy()) for address, view in self._host_view.touched]
        self.machine.access["changes"] += 1
        for address, data in self._answers[self.executed]:
            self.memory.write(address, data)
