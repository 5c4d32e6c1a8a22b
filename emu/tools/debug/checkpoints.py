"""Moments from which a run can start again. They lie close together in the recent past, and further apart before."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emu.engine.machine import ENDED, Machine
from emu.tools.debug.loop import Harness
from emu.tools.debug.memory import Memory, Undo, merged

_MOST, _FEWEST = 64, 8
_BYTES = 256 << 20  # for all of them, beyond one copy of what the launch can write

Copies = tuple[NDArray[Any], ...]


@dataclass
class Checkpoint:
    time: int
    schedule: Copies
    groups: NDArray[np.int64]  # [slot]
    slots: dict[int, Copies]  # of those that have been used; one that has not run shares the last checkpoint's
    undo: Undo  # back to the checkpoint before
    size: int = 0  # in bytes, without what it shares with that one

    def waves(self, slot: int) -> NDArray[Any]:
        return self.slots[slot][0]


class Checkpoints:
    def __init__(self, machine: Machine, harness: Harness, memory: Memory) -> None:
        self._machine, self._harness, self._memory = machine, harness, memory
        paths = machine.paths
        self._schedule = machine.control, machine.access, machine.groups, machine.tickets, harness.turn, paths.group
        self._by_slot: Copies = machine.waves, machine.vgprs, machine.lds, machine.scratch
        self._budget = _BYTES + sum(each.size for each in memory.now if each.data.flags.writeable)
        self.all: list[Checkpoint] = []

    def take(self, time: int) -> None:
        slots = dict(self.all[-1].slots) if self.all else {}
        for slot in self._slots_that_ran():
            slots[slot] = tuple(array[slot].copy() for array in self._by_slot)
        schedule = tuple(array.copy() for array in self._schedule)
        self.all.append(Checkpoint(time, schedule, self._harness.groups.copy(), slots, self._memory.save()))
        self._measure(len(self.all) - 1)
        while len(self.all) > _MOST or (len(self.all) > _FEWEST and sum(each.size for each in self.all) > self._budget):
            self._thin()

    def restore(self, time: int) -> None:
        """The last one that is no later. Those after it are dropped."""
        latest, undos = self.all[-1], []
        while self.all[-1].time > time:
            undos.append(self.all.pop().undo)
        self._memory.restore(undos)
        target = self.all[-1]
        for array, copy in zip(self._schedule, target.schedule, strict=True):
            array[...] = copy
        self._harness.groups[...] = target.groups
        changed = {slot for slot, copies in latest.slots.items() if copies is not target.slots.get(slot)}
        for slot in changed.union(self._slots_that_ran()):
            if slot in target.slots:
                for array, copy in zip(self._by_slot, target.slots[slot], strict=True):
                    array[slot] = copy
            else:
                self._machine.waves["state"][slot], self._machine.vgprs[slot], self._machine.scratch[slot] = ENDED, 0, 0

    def _slots_that_ran(self) -> list[int]:
        slots = np.flatnonzero(self._harness.has_run).tolist()
        self._harness.has_run.fill(False)
        return list(slots)

    def _measure(self, index: int) -> None:
        own, shared = self.all[index], self.all[index - 1].slots if index else {}
        arrays = [array for slot, copies in own.slots.items() if copies is not shared.get(slot) for array in copies]
        own.size = sum(array.nbytes for array in (*arrays, *(pages.contents for pages in own.undo)))

    def _thin(self) -> None:
        """Drop the one that leaves the smallest gap for its age."""
        times = [each.time for each in self.all]
        index = min(
            range(1, len(times) - 1), key=lambda n: (times[n + 1] - times[n - 1]) / (times[-1] - times[n - 1]) ** 0.5
        )
        dropped = self.all.pop(index)
        self.all[index].undo = merged(dropped.undo, self.all[index].undo)
        self._measure(index)
