"""Moving through a run in both directions. Time is the count of instructions that all waves have executed."""

from collections.abc import Callable, Sequence
from operator import index
from time import thread_time
from typing import NamedTuple

import numpy as np

from emu.device.options import Shape
from emu.engine.launch import Launch
from emu.engine.machine import ENDED
from emu.tools.debug.checkpoints import Checkpoints
from emu.tools.debug.executor import DebuggingExecutor
from emu.tools.debug.loop import NOBODY, Outcome
from emu.tools.debug.triggers import Trigger
from isa import InputError

NEVER = 1 << 62

_LEG = 1 << 19  # instructions, after which a checkpoint may be due
_SHORTEST_WAIT, _LONGEST_WAIT = 0.04, 0.25  # seconds of running between checkpoints, which a step back repeats
_WAIT_PER_COST = 10  # between those bounds


class WaveId(NamedTuple):
    group: int  # in the order in which workgroups start
    wave: int


class Hit(NamedTuple):
    time: int  # just before the instruction
    triggers: int  # a bit for each that fired
    wave: WaveId
    lane: int
    instruction: int  # its index


class Timeline:
    """A change that the user makes belongs to its moment: going back undoes it, and coming by again repeats it."""

    def __init__(self, launch: Launch) -> None:
        self.executor = DebuggingExecutor(launch)
        self.machine, self._harness = self.executor.machine, self.executor.harness
        self.dispatch, self.instructions = launch.dispatch, launch.dispatch.kernel.program.instructions
        self._goal = self._harness.goal[0]
        self._checkpoints = Checkpoints(self.machine, self._harness, self.executor.memory)
        self._changes: dict[int, list[Callable[[], None]]] = {}
        self._goal.passed_at = self._goal.group = NOBODY
        self.executor.reach_goal()
        self._take_checkpoint()

    @property
    def time(self) -> int:
        return self.executor.executed

    @property
    def next_wave(self) -> WaveId | None:
        """The one that has the turn, unless all have ended."""
        control = self.machine.control[0]
        return WaveId(int(self._harness.groups[control.slot]), int(control.wave)) if control.resident else None

    @property
    def last_wave(self) -> WaveId:
        """One whose registers are still there."""
        return WaveId(int(self._harness.groups.max()), 0)

    def wave_id(self, workgroup: Shape, wave: int) -> WaveId:
        """One number counts through the whole grid. Raises `InputError` unless the launch has that wave."""
        dispatch, ids = self.dispatch, [*map(index, np.atleast_1d(np.asarray(workgroup, object)))]
        if len(ids) == 1:
            group, exists = ids[0], 0 <= ids[0] < dispatch.groups
        else:
            own = [each - first for each, first in zip([*ids, dispatch.origin[2]], dispatch.origin, strict=False)]
            exists = len(ids) in (2, 3) and all(0 <= each < size for each, size in zip(own, dispatch.grid, strict=True))
            group = own[0] + dispatch.grid[0] * (own[1] + dispatch.grid[1] * own[2]) if exists else 0
        if not exists:
            raise InputError(f"the grid is {dispatch.grid}, and has no workgroup {', '.join(map(str, ids))}")
        if not 0 <= index(wave) < (count := self._waves_in(group)):
            raise InputError(f"that workgroup has waves 0 to {count - 1}, and no wave {wave}")
        return WaveId(group, index(wave))

    def _waves_in(self, group: int) -> int:
        """The last workgroups of a grid may be partial."""
        dispatch, counts = self.dispatch, self.machine.start.wave_counts
        axes = zip(dispatch.group_id(group), dispatch.origin, dispatch.grid, strict=True)
        shape = sum((own - first == size - 1) << axis for axis, (own, first, size) in enumerate(axes))
        return int(counts[shape % len(counts)])

    @property
    def resident(self) -> list[WaveId]:
        paths = self.machine.paths
        slots = np.flatnonzero(paths.group >= 0)
        return sorted(
            WaveId(int(paths.group[slot]), n) for slot in slots for n in range(self.machine.waves[slot, 0].group_waves)
        )

    def slot_of(self, group: int) -> int | None:
        """Where its registers are. They outlast it until another workgroup takes its place."""
        slots = np.flatnonzero(self._harness.groups == group)
        return int(slots[0]) if len(slots) else None

    def has_started(self, group: int) -> bool:
        return bool(group < self.machine.tickets[0])

    def steps_of(self, wave: WaveId) -> int | None:
        """The instructions that it has executed, if it has started and not ended."""
        slot = self.slot_of(wave.group)
        if slot is None or self.machine.waves[slot, wave.wave].state == ENDED:
            return None
        return int(self.machine.waves[slot, wave.wave].executed)

    @property
    def last_hit(self) -> Hit:
        return self._hit(self._goal.hits - 1)

    def arm(self, triggers: Sequence[Trigger], *, skips_first: bool = False) -> None:
        """With `skips_first`, the instruction that is next does not stop before it executes."""
        self.executor.arm(triggers)
        self._goal.passed_at = self.time if skips_first else NOBODY

    def run(self, until: int = NEVER, wave: WaveId | None = None, step: int = NEVER, *, stops: bool = True) -> Outcome:
        """Forwards, to a time, a hit, or where a wave has executed `step` instructions and has the turn."""
        goal = self._goal
        goal.group, goal.wave = wave or (NOBODY, NOBODY)
        goal.step, goal.stops_at_hits = min(step, NEVER), stops
        while True:
            began, clock = self.time, thread_time()
            due = began - began % _LEG + _LEG
            goal.time = min(until, due, *(time for time in self._changes if time > began))
            outcome = self.executor.reach_goal()
            if self.time > began:
                self._repeat_changes()
            self._seconds_run += thread_time() - clock
            if self.time >= due and self._seconds_run >= self._wait:
                self._take_checkpoint()
            if outcome is not Outcome.AT_TIME or self.time >= until:
                return outcome

    def seek(self, time: int) -> None:
        """To a time that has been reached before."""
        if time < self.time:
            self._restore(time)
        self.arm(())
        if time > self.time + _LEG:  # the next question is likely to lead a little further back
            self.run(time - _LEG // 4)
            self._take_checkpoint()
        if time > self.time:
            self.run(time)

    def seek_step(self, wave: WaveId, step: int) -> Outcome:
        """To where the wave is about to execute its instruction of that number, counted from 0; or to its end."""
        steps = self.steps_of(wave)
        if self.has_started(wave.group) and (steps is None or steps > step):
            self._restore(max((time for time, steps in self._progress(wave) if steps <= step), default=0))
        self.arm(())
        return self.run(wave=wave, step=step)

    def search_back(self, triggers: Sequence[Trigger], before: int, accepts: Callable[[Hit], bool]) -> Hit | None:
        """Go to the last hit before that time which is accepted; failing that, to any earlier time.

        `accepts` is called at the hit's time, and may execute the instruction.
        """
        while before > 0:
            start = max(each.time for each in self._checkpoints.all if each.time < before)
            self.seek(start)
            self.arm(triggers)
            self._goal.hits = 0
            self.run(before, stops=False)
            count, room = int(self._goal.hits), len(self._harness.hits)
            hits = self._harness.hits[np.arange(max(count - room, 0), count) % room].tolist()
            before, batch = start if count <= room else hits[0][0] + 1, 1
            while hits:  # a step back costs a replay, so it takes ever more at a time, and goes forwards through them
                accepted = [hit for hit in map(_hit_of, hits[-batch:]) if self._is_accepted(hit, accepts)]
                if accepted:
                    self.seek(accepted[-1].time)
                    return accepted[-1]
                hits, batch = hits[:-batch], 16 * batch
            if self._began_after(triggers, start):
                break
        return None

    def change(self, action: Callable[[], None]) -> None:
        """Make a change now. What came after it is forgotten, later changes included."""
        action()
        self._changes = {time: actions for time, actions in self._changes.items() if time <= self.time}
        self._changes.setdefault(self.time, []).append(action)
        self.executor.forget_future()

    def mark_changed(self, slot: int) -> None:
        self._harness.has_run[slot] = True

    def _take_checkpoint(self) -> None:
        if self._checkpoints.all and self._checkpoints.all[-1].time == self.time:
            return
        clock = thread_time()
        self.executor.take_pages()
        self._checkpoints.take(self.time)
        self._wait = min(max(_WAIT_PER_COST * (thread_time() - clock), _SHORTEST_WAIT), _LONGEST_WAIT)
        self._seconds_run = 0.0

    def _is_accepted(self, hit: Hit, accepts: Callable[[Hit], bool]) -> bool:
        self.seek(hit.time)
        return accepts(hit)

    def _began_after(self, triggers: Sequence[Trigger], time: int) -> bool:
        """Whether they all concern workgroups that had not started then."""
        checkpoint = max((each for each in self._checkpoints.all if each.time <= time), key=lambda each: each.time)
        return all(trigger.group > checkpoint.groups.max() for trigger in triggers)

    def _progress(self, wave: WaveId) -> list[tuple[int, int]]:
        """For each checkpoint: its time, and the instructions that the wave had executed, or NEVER if it had ended."""
        progress = []
        for each in self._checkpoints.all:
            steps = NEVER if wave.group <= each.groups.max() else 0
            for slot in np.flatnonzero(each.groups == wave.group).tolist():
                state = each.waves(slot)[wave.wave]
                steps = NEVER if state.state == ENDED else int(state.executed)
            progress.append((each.time, steps))
        return progress

    def _restore(self, time: int) -> None:
        self.executor.take_pages()
        self._checkpoints.restore(time)
        self._seconds_run = 0.0
        self._repeat_changes()

    def _repeat_changes(self) -> None:
        for action in self._changes.get(self.time, ()):
            action()

    def _hit(self, number: int) -> Hit:
        return _hit_of(self._harness.hits[number % len(self._harness.hits)].tolist())


def _hit_of(row: tuple[int, ...]) -> Hit:
    time, triggers, group, wave, lane, instruction = row
    return Hit(time, triggers, WaveId(group, wave), lane, instruction)
