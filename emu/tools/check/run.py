"""Checking a launch."""

from collections.abc import Iterable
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
from emu.tools.check.automaton import Automaton
from emu.tools.check.events import Events
from emu.tools.check.executor import CheckingExecutor
from emu.tools.check.findings import Check, Finding, FindingKind, Findings
from emu.tools.check.hazards import Hazards
from emu.tools.check.registers import register_name, registers_of
from emu.tools.check.waits import Waits
from isa import InputError, Kernel
from isa.instruction import VGPR0, operands_of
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
    max_instructions: int | None = None,
    progress: Progress | None = None,
) -> Check:
    """Run a kernel, and find what would go wrong on a card. Raises `InputError`; a guest's fault is a finding.

    The launch is given as to `run`, but the arrays are left as they are. `sample` checks only that many workgroups,
    spread evenly from the first to the last.
    """
    kernel = kernel_of(kernel)
    with DeviceState.for_kernel(kernel).launching(
        kernel, arguments, LaunchOptions(grid, block, lds_bytes, max_instructions)
    ) as launch:
        return check_launch(launch, sample, progress)


def check_launch(launch: Launch, sample: int | None = None, progress: Progress | None = None) -> Check:
    """Leaves the launch's memory as it is."""
    if sample is not None and not 1 <= sample <= MAX_SAMPLE:
        raise InputError(f"a sample has from 1 to {MAX_SAMPLE:,} workgroups, and this has {sample}")
    if not launch.dispatch.kernel.program.instructions:
        raise InputError(f"kernel {launch.dispatch.kernel.name} has no instructions")
    kernel = _with_all_it_names(launch.dispatch.kernel)
    executor = CheckingExecutor(replace(launch, dispatch=replace(launch.dispatch, kernel=kernel)), sample)
    findings, hints = Findings(), Findings()
    waits, hazards = Waits(kernel, findings), Hazards(kernel, findings, hints)
    automata: list[Automaton[Any]] = [Automaton(waits.start, waits.step), Automaton(hazards.start, hazards.step)]
    events, fault, is_done = Events(executor.launch.dispatch, executor.plans.table), None, False
    while not is_done:
        try:
            is_done = executor.proceed()
        except GuestFault as stopped:
            fault, is_done = stopped, True
        cursor = executor.shadow.cursor[0]
        events.take(executor.shadow.events[: cursor.events])
        waves, stretches = executor.shadow.stretches[:, : cursor.stretches].tolist()
        cursor.events = cursor.stretches = 0
        for automaton in automata:
            automaton.follow(waves, stretches)
        if progress:
            progress(executor.finished, executor.executed)
    events.add_findings(findings, hints)
    _check_vgprs(kernel, np.flatnonzero(executor.hits), findings)
    if fault:
        _add_fault(executor, fault, findings)
    events.add_bank_conflicts(hints)
    if not findings:  # or the waits have not been seen doing all that they are for
        waits.add_hints(hints)
    found = _with_lines(kernel, sorted(findings, key=lambda finding: finding.pc)), _with_lines(kernel, list(hints))
    return Check(kernel, *found, executor.executed, executor.finished, executor.launch.dispatch.groups)


def _with_all_it_names(kernel: Kernel) -> Kernel:
    """Bare code gets only the VGPRs that it writes. That it reads another is no fault of the made-up descriptor."""
    given = kernel.descriptor

    def made_up(vgprs: int) -> Descriptor:
        needs = given.wave_size, given.wgp_mode, min(vgprs, VGPR_COUNT), given.lds_bytes, given.scratch_bytes
        return replace(made_up_descriptor(kernel.target, *needs), entry_offset=given.entry_offset)

    if kernel.arguments is not None or given != made_up(given.vgprs):
        return kernel
    read = max(max(each.reads, default=0) for each in kernel.program.instructions) - VGPR0 + 1
    return replace(kernel, descriptor=made_up(read)) if read > given.vgprs else kernel


def _check_vgprs(kernel: Kernel, indices: Iterable[int], findings: Findings) -> bool:
    """Says whether it found any. Each register is reported once."""
    declared, reported = kernel.descriptor.vgprs, set()
    for instruction in (kernel.program.instructions[index] for index in indices):
        highest = max((register for each in operands_of(instruction) for register in registers_of(each)), default=0)
        if highest >= VGPR0 + declared and highest not in reported:
            reported.add(highest)
            message = f"it uses {register_name(highest)}, and the kernel's descriptor asks for {declared} VGPRs"
            fix = f"raise .amdhsa_next_free_vgpr to at least {highest - VGPR0 + 1}"
            findings.add("out-of-bounds", instruction, None, message, fix)
    return bool(reported)


def _add_fault(executor: CheckingExecutor, fault: GuestFault, findings: Findings) -> None:
    kernel, stop = executor.launch.dispatch.kernel, executor.last_stop
    index = kernel.program.entry if fault.pc is None else kernel.program.index_at[fault.pc]
    if stop is Stop.UNLINKED and _check_vgprs(kernel, [index], findings):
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
    who, _, problem = str(fault).partition(f", at {instruction.address:#x} `{instruction}`: ")
    findings.add(kind, instruction, None, f"{problem} ({who.removeprefix(f'kernel {kernel.name}, ')})", fix)


def _with_lines(kernel: Kernel, findings: list[Finding]) -> tuple[Finding, ...]:
    if not findings:
        return ()
    from isa.analysis.lines import source_lines

    lines = source_lines(kernel)
    places = (lines[kernel.program.index_at[finding.pc]] for finding in findings)
    return tuple(
        replace(finding, line=f"{place.file}:{place.line}") if place else finding
        for finding, place in zip(findings, places, strict=True)
    )
