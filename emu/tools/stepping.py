"""One SIMD, a cycle at a time."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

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
from emu.timing.constants import HISTORY, NEVER, NOBODY, SLOTS
from emu.timing.core.dispatcher import Placement, Script
from emu.timing.simulation import Setup, Simulation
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
        for stage, slot, instruction, note in (*self._waves(), *self._vector(), *self._queues()):
            held[stage].append(Occupant(int(slot), str(text[instruction]), note))
        return held

    def _waves(self) -> Iterator[tuple[str, int, int, str]]:
        m = self._simulation.model
        contest = m.simds[0].contest
        for slot in contest.order[: contest.waves]:
            wave = m.waves[contest.occupants[slot]]
            head, account = wave.head, wave.head.account
            if wave.started > self.cycle:
                continue
            if head.issues and account.last_issue == self.cycle:
                yield "issue", slot, account.last_instruction, ""
            elif contest.ready[slot] == NEVER:
                yield (
                    "stalled",
                    slot,
                    head.instruction,
                    "barrier" if wave.barrier.waiting else "behind the memory queue",
                )
            elif head.ready > self.cycle:
                yield "stalled", slot, head.instruction, f"{Cause(account.cause).label}, until {head.ready}"
            else:
                yield "stalled", slot, head.instruction, "ready, but its port is taken or its queue is full"

    def _vector(self) -> Iterator[tuple[str, int, int, str]]:
        m, now = self._simulation.model, self.cycle
        for entry in _latest(m.simds[0].valu.entries, m.simds[0].valu.count):
            course = {
                "VALU queue": max(entry.looked_up, entry.collected) - _READ_STAGES,
                "operand read": entry.start,
                "execute": entry.result,
                "forward": entry.result + m.chip[0].valu_drain,
            }
            if entry.issued < now and (stage := next((name for name in course if now < course[name]), None)):
                yield stage, entry.slot, entry.instruction, f"until {course[stage]}"

    def _queues(self) -> Iterator[tuple[str, int, int, str]]:
        simd, now = self._simulation.model.simds[0], self.cycle
        for scalar in _latest(simd.salu.entries, simd.salu.count):
            if scalar.issued < now <= scalar.executed:
                yield "scalar queue", scalar.slot, scalar.instruction, f"executes at {scalar.executed}"
        for access in _latest(simd.memory_queue.entries, simd.memory_queue.count):
            if access.issued < now < access.left:
                yield "memory queue", access.slot, access.instruction, ""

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
    return [ring[number % HISTORY] for number in range(max(count - HISTORY, 0), count)]


def _on_one_simd(dispatch: Dispatch) -> Script:
    waves, size = dispatch.waves_per_group, dispatch.kernel.descriptor.wave_size
    if waves > SLOTS:
        raise InputError(f"a SIMD holds {SLOTS} waves, and the workgroup has {waves}")
    placements = Placement.array(dispatch.groups * waves)
    placements["slot"] = placements["start"] = NOBODY
    placements["threads"] = np.minimum(size, np.prod(dispatch.block) - size * (np.arange(len(placements)) % waves))
    return Script(np.arange(dispatch.groups + 1) * waves, placements)
