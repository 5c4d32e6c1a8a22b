"""Checking a launch."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from emu.codegen.state import Status
from emu.device.arguments import Value
from emu.device.kernels import KernelSource, kernel_of
from emu.device.options import LaunchOptions, Shape
from emu.device.state import DeviceState
from emu.engine.executor import Progress
from emu.engine.launch import Launch
from emu.engine.machine import Stop
from emu.errors import GuestFault
from emu.timing.core.dispatcher import require_room
from emu.tools.check import history
from emu.tools.check.automaton import Automaton
from emu.tools.check.deallocation import Deallocation, may_deallocate
from emu.tools.check.encodings import check_encodings, check_vgprs
from emu.tools.check.events import Events
from emu.tools.check.executor import CheckingExecutor
from emu.tools.check.expert import ExpertMode, may_be_expert
from emu.tools.check.findings import FindingKind, Findings, Witness, validate_mute
from emu.tools.check.footprint import Footprint
from emu.tools.check.hazards import Hazards
from emu.tools.check.result import Check
from emu.tools.check.shadow import Shadow
from emu.tools.check.waits import Waits
from isa import InputError, Kernel
from isa.analysis.places import place_of
from isa.instruction import VGPR0
from isa.kernel import Descriptor
from isa.objects.bare import made_up_descriptor
from isa.sources import VGPR_COUNT

MAX_SAMPLE = 1 << 20


def check(
    kernel: KernelSource,
    *arguments: Value,
    grid: Shape = 1,
    block: Shape | None = None,
    lds_bytes: int = 0,
    sample: int | None = None,
    mute: Collection[str] = (),
    max_instructions: int | None = None,
    progress: Progress | None = None,
) -> Check:
    """Run a kernel, and find what would go wrong on a card. Raises `InputError`; a guest's fault is a finding.

    The launch is given as to `run`, but the arrays are left as they are. `sample` checks only that many workgroups,
    spread evenly from the first to the last. `mute` names kinds of finding or hint, or hazards, to leave out.
    """
    kernel = kernel_of(kernel)
    with DeviceState.for_kernel(kernel).launching(
        kernel, arguments, LaunchOptions(grid, block, lds_bytes, max_instructions)
    ) as launch:
        return check_launch(launch, sample, progress, mute=mute)


def check_launch(
    launch: Launch,
    sample: int | None = None,
    progress: Progress | None = None,
    *,
    mute: Collection[str] = (),
    footprint: Footprint | None = None,
) -> Check:
    """Leaves the launch's memory as it is. What it reads and writes there is added to `footprint`."""
    if sample is not None and not 1 <= sample <= MAX_SAMPLE:
        raise InputError(f"a sample has from 1 to {MAX_SAMPLE:,} workgroups, and this has {sample}")
    if not launch.dispatch.kernel.program.instructions:
        raise InputError(f"kernel {launch.dispatch.kernel.name} has no instructions")
    mute = validate_mute(mute)
    require_room(launch.dispatch)
    launch = with_all_it_names(launch)
    kernel, executor = launch.dispatch.kernel, CheckingExecutor(launch, sample)
    findings = Findings(kernel)
    waits, events = Waits(kernel, findings), Events(executor.launch, executor.plans.table, findings)
    automata, fault, is_done = _automata(kernel, waits, findings), None, False
    while not is_done:
        try:
            is_done = executor.proceed()
        except GuestFault as stopped:
            fault, is_done = stopped, True
        _read_logs(executor.shadow, events, automata)
        if footprint and (is_done or history.is_full(executor.shadow.history)):
            footprint.add(history.lines_of(executor.shadow.history))
        if history.is_full(executor.shadow.history):
            history.forget(executor.shadow.history, executor.shadow.watches)
        if progress:
            progress(executor.finished, executor.executed)
    events.add_findings()
    executed = [kernel.program.instructions[index] for index in np.flatnonzero(executor.hits)]
    check_vgprs(kernel, executed, findings)
    check_encodings(kernel, executed, findings)
    if fault:
        _add_fault(executor, fault, findings)
    events.add_bank_conflicts()
    if not findings.has_faults:  # or the waits have not been seen doing all that they are for
        waits.add_hints(findings)
    return Check(kernel, *findings.report(mute), executor.executed, executor.finished, launch.dispatch.groups)


def _automata(kernel: Kernel, waits: Waits, findings: Findings) -> list[Automaton[Any]]:
    rules: list[Any] = [waits, Hazards(kernel, findings)]
    if may_be_expert(kernel):
        rules.append(ExpertMode(kernel, findings))
    if may_deallocate(kernel):
        rules.append(Deallocation(kernel, findings))
    return [Automaton(rule.start, rule.step) for rule in rules]


def _read_logs(shadow: Shadow, events: Events, automata: list[Automaton[Any]]) -> None:
    cursor = shadow.cursor[0]
    events.take(shadow.events[: cursor.events])
    waves, stretches = shadow.stretches[:, : cursor.stretches].tolist()
    cursor.events = cursor.stretches = 0
    for automaton in automata:
        automaton.follow(waves, stretches)


def with_all_it_names(launch: Launch) -> Launch:
    """Bare code gets only the VGPRs that it writes. That it reads another is no fault of the made-up descriptor."""
    kernel = launch.dispatch.kernel
    given = kernel.descriptor

    def made_up(vgprs: int) -> Descriptor:
        needs = given.wave_size, given.wgp_mode, min(vgprs, VGPR_COUNT), given.lds_bytes, given.scratch_bytes
        return replace(made_up_descriptor(kernel.target, *needs), entry_offset=given.entry_offset)

    if kernel.arguments is not None or given != made_up(given.vgprs):
        return launch
    read = max(max(each.reads, default=0) for each in kernel.program.instructions) - VGPR0 + 1
    if read <= given.vgprs:
        return launch
    return replace(launch, dispatch=replace(launch.dispatch, kernel=replace(kernel, descriptor=made_up(read))))


def _add_fault(executor: CheckingExecutor, fault: GuestFault, findings: Findings) -> None:
    kernel, stop = executor.launch.dispatch.kernel, executor.last_stop
    index = kernel.program.entry if fault.pc is None else kernel.program.index_at[fault.pc]
    if stop is Stop.UNLINKED and check_vgprs(kernel, [kernel.program.instructions[index]], findings):
        return
    kind: FindingKind
    if stop is Stop.FAULT and executor.machine.control[0].status in (Status.BAD_ADDRESS, Status.BAD_SCRATCH_ADDRESS):
        kind, fix = "out-of-bounds", "correct the address, mask the lane off, or give the kernel a larger buffer"
    elif stop is Stop.DEADLOCK:
        kind, fix = "deadlock", "have every wave signal each barrier that any wave waits for"
    elif stop is Stop.PAUSED and executor.executed <= executor.limit:
        kind, fix = "deadlock", "write what the loop waits for from a wave that is not itself waiting"
    elif stop is Stop.PAUSED:
        kind, fix = "fault", "make the loop end, or raise --max-instructions"
    else:
        kind, fix = "fault", "change this instruction or what leads to it; the check could not go on"
    instruction = kernel.program.instructions[index]
    who, _, problem = str(fault).partition(f", at {place_of(kernel, instruction.address)} `{instruction}`: ")
    message = f"{problem} ({who.removeprefix(f'kernel {kernel.demangled}, ')})" if problem else who
    witness = Witness(fault.wave.workgroup, fault.wave.number, fault.wave.executed) if fault.wave else None
    findings.add(kind, instruction, None, message, fix, witness=witness)
