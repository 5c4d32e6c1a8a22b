"""The ways of moving through a run, with one wave chosen."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from operator import index
from typing import Literal

from emu.engine.launch import Launch
from emu.errors import GuestFault
from emu.tools.check.findings import Finding, Witness
from emu.tools.debug import places
from emu.tools.debug.breakpoints import Breakpoint, Breakpoints, Values
from emu.tools.debug.buffers import Buffers
from emu.tools.debug.code import Code
from emu.tools.debug.display import Display, Displayed
from emu.tools.debug.loop import Outcome
from emu.tools.debug.numbers import number_text
from emu.tools.debug.timeline import NEVER, Hit, Timeline, WaveId
from emu.tools.debug.triggers import Trigger
from emu.tools.debug.waves import Wave
from isa import InputError

Reason = Literal["start", "step", "breakpoint", "watchpoint", "wave ended", "finished", "fault", "finding", "interrupt"]


@dataclass(frozen=True, repr=False)
class Pause(Displayed):
    """Why the debugger stands where it does."""

    reason: Reason
    message: str = ""
    breakpoint: Breakpoint | None = None
    fault: GuestFault | None = None
    place: str = ""  # of the chosen wave

    def display(self) -> Display:
        return Display(self.message, self.place)


_AT_START = Pause("start", "At the start of the launch.")


class Navigator:
    def __init__(self, launch: Launch, buffers: Buffers) -> None:
        self._timeline, self._code, self._buffers = Timeline(launch), Code(launch.dispatch.kernel), buffers
        self.breakpoints = Breakpoints(self._timeline, buffers)
        self._chosen = WaveId(0, 0)
        self._arrive(Pause("start"))

    @property
    def time(self) -> int:
        """The instructions that all waves have executed."""
        return self._timeline.time

    @property
    def wave(self) -> Wave:
        """The chosen one."""
        return self._wave(self._chosen)

    @property
    def whereabouts(self) -> str:
        return f"{self.wave.name.capitalize()}, time {self.time}, at {self.wave.site.listing()}"

    def resume(self) -> Pause:
        """Run to a breakpoint, a watchpoint, a fault or the end."""
        return self._move(self._forwards)

    def reverse(self) -> Pause:
        """Run backwards to a breakpoint, to just before a watched access, or to the start."""
        return self._move(self._backwards)

    def step(self, instructions: int = 1) -> Pause:
        """Of the chosen wave, and backwards if negative. It passes breakpoints, and the other waves keep pace."""
        count = index(instructions)
        return self._move(lambda: self._step_back(-count) if count < 0 else self._step(count))

    def step_line(self, lines: int = 1, *, over: bool = False) -> Pause:
        """To the start of another source line. `over` passes the code of headers and of functions that are called."""
        if not any(self._code.lines):
            return self.step(lines)

        def move() -> Pause:
            pause = Pause("step")
            for _ in range(abs(lines)):
                if (pause := self._line_back(over) if lines < 0 else self._line(over)).reason != "step":
                    break
            return pause

        return self._move(move)

    def go_to(self, where: int | Finding | GuestFault) -> Pause:
        """To a `time`, or to the wave and the instruction of a finding or a fault of the same launch."""
        if isinstance(where, Finding):
            return self._move(lambda: self._visit(where.pc, where.witness, Pause("finding", str(where))))
        if isinstance(where, GuestFault):
            if (wave := where.wave) is None or where.pc is None:
                return self._move(lambda: self._to_time(NEVER))
            pc, witness = where.pc, Witness(wave.workgroup, wave.number, wave.executed)
            return self._move(lambda: self._visit(pc, witness, Pause("fault", f"fault: {where}", fault=where)))
        if index(where) < 0:
            raise InputError(f"time starts at 0, so there is no time {where}")
        return self._move(lambda: self._to_time(min(index(where), NEVER)))

    def _wave(self, wave: WaveId) -> Wave:
        return Wave(self._timeline, self._code, wave)

    def _move(self, move: Callable[[], Pause]) -> Pause:
        try:
            with self._interruptible():
                pause = move()
        except GuestFault as fault:
            pause = Pause("fault", f"fault: {fault}", fault=fault)
            if fault.wave:
                self._chosen = self._timeline.wave_id(fault.wave.workgroup, fault.wave.number)
        except KeyboardInterrupt:
            pause, self._chosen = Pause("interrupt", "Interrupted."), self._timeline.next_wave or self._chosen
        except InputError as error:  # a condition may fail where it had worked
            self._arrive(Pause("breakpoint", str(error)))
            raise
        return self._arrive(pause)

    @contextmanager
    def _interruptible(self) -> Iterator[None]:
        """Ctrl-C waits for a moment at which the checkpoints are whole."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        executor = self._timeline.executor
        executor.is_interrupted = False
        handler = signal.signal(signal.SIGINT, lambda *_: setattr(executor, "is_interrupted", True))
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, handler)
            executor.is_interrupted = False

    def _arrive(self, pause: Pause) -> Pause:
        timeline = self._timeline
        if timeline.slot_of(self._chosen.group) is None:
            self._chosen = timeline.next_wave or timeline.last_wave
        place = "" if pause.reason == "finished" else self.whereabouts
        self.pause = Pause(pause.reason, pause.message, pause.breakpoint, pause.fault, place)
        self._paused_in = self._chosen
        return self.pause

    def _finished(self) -> Pause:
        return Pause("finished", f"The launch has ended, after {self.time:,} instructions.")

    def _to_time(self, time: int) -> Pause:
        self._timeline.seek(time)
        self._chosen = self._timeline.next_wave or self._chosen
        return self._finished() if not self._timeline.next_wave else Pause("step") if time else _AT_START

    def _forwards(self) -> Pause:
        timeline, points = self._timeline, self.breakpoints
        has_seen_this = self.pause.reason not in ("start", "watchpoint") and self._paused_in == timeline.next_wave
        timeline.arm([point.trigger for point in points.enabled], skips_first=has_seen_this)
        before = points.values()
        while timeline.run() is Outcome.HIT:
            hit = timeline.last_hit
            self._chosen = hit.wave
            for point in points.confirmed(hit, before):
                point.hits += 1
                if not point.to_ignore:
                    return self._stopped_by(point, hit, before, points.values())
                point.to_ignore -= 1
            before = points.values()
        return self._finished()

    def _backwards(self) -> Pause:
        timeline, points = self._timeline, self.breakpoints
        found: dict[Hit, tuple[Breakpoint, Values, Values]] = {}

        def stops(hit: Hit) -> bool:
            before = points.values()
            if any(point.place and hit.triggers >> bit & 1 for bit, point in enumerate(points.enabled)):
                timeline.seek(hit.time + 1)
            if confirmed := points.confirmed(hit, before):
                found[hit] = confirmed[0], before, points.values()
            return bool(confirmed)

        triggers = [point.trigger for point in points.enabled]
        if not triggers or (hit := timeline.search_back(triggers, self.time, stops)) is None:
            return self._to_time(0)
        self._chosen, (point, before, after) = hit.wave, found[hit]
        return self._stopped_by(point, hit, before, after)

    def _stopped_by(self, point: Breakpoint, hit: Hit, before: Values, after: Values) -> Pause:
        if point.is_temporary:
            self.breakpoints.remove(point.number)
        if not point.place:
            return Pause("breakpoint", point.name, point)
        old, new = before[point], after[point]
        assert new is not None
        lane = f", in lane {hit.lane}" * (point.place.space not in places.REGISTER_SPACES)
        site = self._code.site(hit.instruction)
        lines = [f"{point.name}: {point.place.name}, by `{site.instruction}` at {site}{lane}"]
        if old is None or old.tobytes() == new.tobytes():
            return Pause("watchpoint", "\n".join([*lines, f"Value = {number_text(new)}"]), point)
        lines += [f"Old value = {number_text(old)}", f"New value = {number_text(new)}"]
        return Pause("watchpoint", "\n".join(lines), point)

    def _running_wave(self) -> WaveId | None:
        """The chosen one, or once that has ended the next."""
        if self._timeline.steps_of(self._chosen) is None:
            self._chosen = self._timeline.next_wave or self._chosen
        return self._chosen if self._timeline.next_wave else None

    def _after(self, outcome: Outcome) -> Pause:
        if outcome is not Outcome.WAVE_ENDED and outcome is not Outcome.FINISHED:
            return Pause("step")
        ended = self.wave.name.capitalize()
        return Pause("wave ended", f"{ended} has ended.") if self._running_wave() else self._finished()

    def _step(self, count: int) -> Pause:
        if (wave := self._running_wave()) is None:
            return self._finished()
        return self._after(self._timeline.seek_step(wave, self.wave.executed + count)) if count else Pause("step")

    def _step_back(self, count: int) -> Pause:
        """From a wave's first instruction, it goes on in the wave that ran before."""
        if not self.wave.executed and self.time:
            self._to_time(self.time - 1)
            count -= 1
        self._timeline.seek_step(self._chosen, max(self.wave.executed - count, 0))
        return Pause("step") if self.time else _AT_START

    def _other_lines(self, over: bool) -> Trigger:
        here, wave = places.index_of(self._timeline, self._chosen), self._chosen
        return Trigger(self._code.other_lines(here, stays=over), group=wave.group, wave=wave.wave)

    def _line(self, over: bool) -> Pause:
        if (wave := self._running_wave()) is None:
            return self._finished()
        self._timeline.arm([self._other_lines(over)])
        return self._after(self._timeline.run(wave=wave))

    def _line_back(self, over: bool) -> Pause:
        """To the start of the line of the instruction before."""
        timeline, own = self._timeline, self._chosen
        lines = Trigger(
            self._code.lines_seen_from(places.index_of(timeline, own), stays=over), group=own.group, wave=own.wave
        )
        if not self.wave.executed:
            self._step_back(1)
        elif not timeline.search_back([lines], self.time, lambda _: True):
            return self._first_step()
        if not timeline.search_back([self._other_lines(over)], self.time, lambda _: True):
            return self._first_step()
        return self._line(over)

    def _first_step(self) -> Pause:
        self._timeline.seek_step(self._chosen, 0)
        return Pause("step") if self.time else _AT_START

    def _visit(self, pc: int, witness: Witness | None, pause: Pause) -> Pause:
        """A witness may stand at a later effect, and a wave that polls takes other counts under another schedule."""
        timeline = self._timeline
        trigger = Trigger(self._code.locate(pc, 0))
        if witness:
            wave = self._chosen = timeline.wave_id(witness.workgroup, witness.wave)
            trigger = trigger._replace(group=wave.group, wave=wave.wave)
            if timeline.seek_step(wave, witness.executed) is Outcome.AT_STEP and self.wave.pc == pc:
                return pause
            if timeline.search_back([trigger], self.time, lambda _: True):
                return pause
        timeline.seek(0)
        timeline.arm([trigger])
        if timeline.run() is not Outcome.HIT:
            return Pause("finished", f"The launch has ended, and that wave never came to {pc:#x}.")
        self._chosen = timeline.last_hit.wave
        return pause
