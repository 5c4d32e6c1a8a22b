"""One SIMD, a cycle at a time."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from _rdnasim.jit.records import Array, Element
from _rdnasim.tables import html_table, text_table
from emu.device.arguments import Value
from emu.device.kernels import KernelSource, kernel_of
from emu.device.options import LaunchOptions, Shape
from emu.device.state import DeviceState
from emu.engine.dispatch import Dispatch
from emu.engine.executor import Executor
from emu.timing.accounting.stalls import Cause
from emu.timing.chips.gpus import gpu_for
from emu.timing.constants import NEVER, NOBODY, SLOTS
from emu.timing.core.dispatcher import Placement, Script
from emu.timing.simulation import Setup, Simulation
from emu.tools.pipeline_chart import Row, draw, new_axes
from isa import InputError, Kernel, assemble, load
from isa.objects.bundles import is_bundle
from isa.objects.elf import is_elf
from sqtt import Capture, Kind
from sqtt.layout import Place

STAGES = ("issue", "stalled", "VALU queue", "operand read", "execute", "forward", "scalar queue", "memory queue")
_READ_STAGES = 3
_COLUMNS = ("stage", "wave", "instruction", "")


class Occupant(NamedTuple):
    """An instruction in a stage."""

    wave: int  # its slot
    instruction: str
    note: str = ""


class _Sighting(NamedTuple):
    stage: str
    slot: int
    instruction: int
    issued: int
    note: str = ""


class SQTTState:
    """The pipeline of one SIMD, which can be stepped and looked into.

    `program` is a kernel or a code object; or else assembly text or machine code for `arch`, to which an `s_endpgm` is
    added. Every wave of the launch runs on this SIMD, so `grid=4` gives four waves that compete for it. `exclude`
    leaves kinds of token out of the trace.
    """

    def __init__(
        self,
        program: KernelSource,
        *arguments: Value,
        arch: str = "gfx1100",
        grid: Shape = 1,
        block: Shape | None = None,
        cold: bool = False,
        exclude: Collection[Kind] = (),
    ) -> None:
        self.kernel = program = _kernel_of(program, arch)
        self._loans = ExitStack()
        launching = DeviceState.for_kernel(program).launching(program, arguments, LaunchOptions(grid, block))
        self._launch = self._loans.enter_context(launching)
        dispatch = self._launch.dispatch
        gpu = replace(gpu_for(program.target), engines=1, wgps_per_engine=1)
        setup = Setup(gpu=gpu, cold=cold, traced={0: Place()}, exclude=exclude, script=_on_one_simd(dispatch))
        self._simulation = Simulation(dispatch, Executor(self._launch), setup)
        self._cycle = -1

    @property
    def cycle(self) -> int:
        """The last cycle that has run. The first wave starts in cycle 0."""
        return self._cycle

    @property
    def done(self) -> bool:
        return self._simulation.finished

    def step(self, cycles: int = 1) -> "SQTTState":
        """Run this many cycles, or up to the last wave's end."""
        if cycles < 0:
            raise InputError(f"the model cannot step back, and was asked for {cycles} cycles")
        if not self.done:
            self._cycle = min(self._cycle + cycles, NEVER - 1)
            self._simulation.run(until=self._cycle + 1)
            if self.done:
                self._cycle = self._simulation.cycles
                self._launch.host.finish()
                self._loans.close()
        return self

    def run(self) -> "SQTTState":
        return self.step(NEVER)

    @cached_property
    def capture(self) -> Capture:
        """The trace. Asking for it runs the waves to their end."""
        capture = self.run()._simulation.capture()
        assert capture is not None
        return capture

    def stages(self) -> dict[str, list[Occupant]]:
        """What each stage holds in this cycle, oldest first.

        A result stands in `forward` from when another instruction can use it until it is written back.
        """
        held: dict[str, list[Occupant]] = {stage: [] for stage in STAGES}
        text = self.kernel.program.instructions
        for sighting in self._sightings():
            held[sighting.stage].append(Occupant(int(sighting.slot), str(text[sighting.instruction]), sighting.note))
        return held

    def chart(self, cycles: int = 200, axes: Any = None) -> Any:
        """Step on by up to so many cycles, and draw each instruction's way through the stages. Needs matplotlib.

        Returns the `axes` on which it drew, which are by default those of a new figure.
        """
        drawn_on, text = axes or new_axes(), self.kernel.program.instructions
        rows: dict[tuple[int, int, int], dict[str, list[int]]] = {}  # by cycle of issue, slot and instruction
        stalled: dict[int, list[int]] = {}  # by slot, since the wave's last issue
        for _ in range(cycles):
            if self.step().done:
                break
            for stage, slot, instruction, issued, _note in self._sightings():
                if stage == "stalled":
                    stalled.setdefault(slot, []).append(self.cycle)
                    continue
                row = rows.setdefault((issued, slot, instruction), {})
                row.setdefault(stage, []).append(self.cycle)
                if stage == "issue" and slot in stalled:
                    row["stalled"] = stalled.pop(slot)
            slots = self._simulation.model.simds[0].contest.occupants
            stalled = {slot: since for slot, since in stalled.items() if slots[slot] != NOBODY}
        several = len({slot for _, slot, _ in rows}) > 1
        labels = (f"wave {slot}: " * several + str(text[instruction]) for _, slot, instruction in sorted(rows))
        draw(drawn_on, list(map(Row, labels, (rows[key] for key in sorted(rows)))), resize=axes is None)
        return drawn_on

    def _sightings(self) -> list[_Sighting]:
        return [*self._waves(), *self._vector(), *self._queues()]

    def _waves(self) -> Iterator[_Sighting]:
        m, now = self._simulation.model, self.cycle
        contest = m.simds[0].contest
        for wave in (m.waves[index] for index in contest.ranked[: contest.ranks] if index != NOBODY):
            head, account = wave.head, wave.head.account
            if wave.started > now:
                continue
            if head.issues and account.last_issue == now:
                yield _Sighting("issue", wave.slot, account.last_instruction, now)
                continue
            if wave.parked:
                note = "barrier" if wave.barrier.waiting else "behind the memory queue"
            elif head.ready > now:
                note = f"{Cause(account.cause).label}, until {head.ready}"
            else:
                note = "ready, but its port is taken or its queue is full"
            yield _Sighting("stalled", wave.slot, head.instruction, NEVER, note)

    def _vector(self) -> Iterator[_Sighting]:
        m, now = self._simulation.model, self.cycle
        for entry in _latest(m.simds[0].history.vector, m.simds[0].valu.count):
            course = {
                "VALU queue": max(entry.looked_up, entry.collected) - _READ_STAGES,
                "operand read": entry.start,
                "execute": entry.result,
                "forward": entry.result + m.chip[0].valu_drain,
            }
            if entry.issued < now and (stage := next((name for name in course if now < course[name]), None)):
                yield _Sighting(stage, entry.slot, entry.instruction, entry.issued, f"until {course[stage]}")

    def _queues(self) -> Iterator[_Sighting]:
        m, now = self._simulation.model, self.cycle
        simd = m.simds[0]
        for scalar in _latest(simd.history.scalar, simd.salu.count):
            if scalar.issued < now <= scalar.executed:
                note = f"executes at {scalar.executed}"
                yield _Sighting("scalar queue", scalar.slot, scalar.instruction, scalar.issued, note)
        for access in _latest(simd.memory_queue.entries, simd.memory_queue.count):
            if access.issued < now < access.left:
                yield _Sighting("memory queue", m.waves[access.wave].slot, access.instruction, access.issued)

    def _rows(self) -> list[tuple[object, ...]]:
        return [(stage, *occupant) for stage, occupants in self.stages().items() for occupant in occupants]

    def _title(self) -> str:
        return f"{self.kernel.target.name}, cycle {self.cycle}{', done' if self.done else ''}"

    def __repr__(self) -> str:
        rows = self._rows()
        return f"{self._title()}\n{text_table(_COLUMNS, rows, '<><<')}" if rows else self._title()

    def _repr_html_(self) -> str:
        return f"<p><b>{self._title()}</b></p>{html_table(_COLUMNS, self._rows(), '<><<')}"


def _kernel_of(program: KernelSource, arch: str) -> Kernel:
    if isinstance(program, str):
        return assemble(program if ".amdhsa_kernel" in program else f"{program}\ns_endpgm", arch=arch).kernel()
    if isinstance(program, bytes) and not is_elf(program):  # which names its own target
        ending = b"" if is_bundle(program) else assemble("s_endpgm", arch=arch).kernel().program.instructions[0].code
        return load(program + ending, arch=arch).kernel()
    return kernel_of(program)


def _latest(ring: Array[Element], count: int) -> list[Element]:
    return [ring[number % len(ring)] for number in range(max(count - len(ring), 0), count)]


def _on_one_simd(dispatch: Dispatch) -> Script:
    waves, size = dispatch.waves_per_group, dispatch.kernel.descriptor.wave_size
    if waves > SLOTS:
        raise InputError(f"a SIMD holds {SLOTS} waves, and the workgroup has {waves}")
    placements = Placement.array(dispatch.groups * waves)
    placements["slot"] = placements["start"] = NOBODY
    placements["threads"] = np.minimum(size, np.prod(dispatch.block) - size * (np.arange(len(placements)) % waves))
    return Script(np.arange(dispatch.groups + 1) * waves, placements)
