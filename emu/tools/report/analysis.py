"""From a capture to its report."""

from bisect import bisect_left
from collections import Counter
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from emu.timing.accounting.stalls import Cause
from emu.timing.chips.residency import WAVE_SLOTS
from emu.tools.occupancy import occupancy
from emu.tools.report.account import CAUSE_DESCRIPTIONS, CAUSE_LABELS, Account, labelled
from emu.tools.report.chain import critical_chain, follow_waits
from emu.tools.report.imbalance import imbalance_of
from emu.tools.report.loops import loop_totals, loops_run, main_loop
from emu.tools.report.result import CauseShare, Line, OpcodeCount, Report, SourceLine
from emu.tools.report.shared_path import SharedPath
from emu.tools.report.totals import Totals
from emu.tools.report.units import UNIT_LABELS, access_of, costs_of, occupied_cycles, unit_use
from emu.tools.report.verdict import explanation, verdict
from isa.analysis import lines as debug
from isa.analysis.liveness import live_vgpr_counts
from isa.analysis.places import place_of
from isa.classes import class_of
from isa.kernel import Kernel, Program
from sqtt import Capture
from sqtt.manifest import printable

_DATA_WAITS = (
    Cause.SCALAR_MEMORY,
    Cause.VECTOR_LOAD,
    Cause.VECTOR_STORE,
    Cause.LDS,
    Cause.LDS_CONFLICTS,
    Cause.UNCOALESCED,
)


def analyse(account: Account) -> Report:
    capture, totals, path = account.capture, Totals(account), SharedPath(account)
    for engine in capture.traced_engines:
        for entries in account.entries(engine):
            totals.add(entries)
            path.add(engine, entries)
    program, traced = capture.program, capture.traced_table
    wave_cycles = int((traced["end"] - traced["start"]).sum())
    barrier = account.stalls.barrier_share or int(totals.causes[:, Cause.BARRIER].sum()) / max(wave_cycles, 1)
    report = Report(
        kernel=capture.kernel_name,
        arch=capture.arch,
        source=capture.origin,
        grid=capture.grid,
        block=capture.block,
        wave_size=capture.wave_size,
        cycles=capture.cycles,
        waves=capture.wave_count,
        traced_waves=len(traced),
        waves_per_simd=wave_cycles / max(occupied_cycles(capture), 1),
        wave_cycles=wave_cycles,
        instructions=int(traced["count"].sum()),
        bottleneck="",
        bound=None,
        hottest_pc=None,
        inferred=account.stalls.inferred,
        causes=_cause_shares(program, totals.causes, wave_cycles),
        units=[],
        mix=[],
        listing=[],
        source_lines=[],
        loops=[],
        chain=None,
        imbalance=imbalance_of(capture, barrier, path),
        warnings=capture.problems + account.warnings,
    )
    if program and len(traced):
        report = _with_code(report, account, program, totals, path)
    bottleneck, bound = verdict(report)
    return replace(report, bottleneck=bottleneck, bound=bound, explanation=explanation(report, bound))


def _with_code(report: Report, account: Account, program: Program, totals: Totals, path: SharedPath) -> Report:
    capture, hits, cycles, causes, busiest = account.capture, totals.hits, totals.cycles, totals.causes, totals.busiest
    count, costs = len(program.instructions), costs_of(capture.kernel, account.stalls)
    loops, depth = loops_run(program, hits), np.zeros(count, np.int64)
    for loop in loops:
        depth[list(loop.instructions)] += 1
    waits = follow_waits(program, busiest)
    awaited = {wait: access for wait, access in waits.awaited.items() if causes[wait].argmax() in _DATA_WAITS}
    sources = _filled_in(debug.source_lines(capture.kernel), awaited)
    listing, mix = [], Counter[tuple[str, str]]()
    shown, live = _entered(capture.kernel, hits), live_vgpr_counts(program)
    for index in shown:
        instruction, source = program.instructions[index], sources[index]
        unit, own = UNIT_LABELS[class_of(instruction).unit], labelled(causes[index])
        mix[instruction.opcode.name, unit] += int(hits[index])
        listing.append(
            Line(
                pc=instruction.address,
                text=str(instruction),
                unit=unit,
                hits=int(hits[index]),
                cycles=int(cycles[index]),
                stall=sum(own.values()),
                cause=next(iter(own), None),
                causes=own,
                waits_for=program.instructions[awaited[index]].address if index in awaited else None,
                access=access_of(account.stalls, index),
                loop_depth=int(depth[index]),
                source=f"{printable(source.file)}:{source.line}" if source else None,
                label=printable(replace(place_of(capture.kernel, instruction.address), source=None).words) or None,
                live_vgprs=live[index],
            )
        )
    chain = critical_chain(program, busiest, costs.latency, waits, main_loop(loops, cycles))
    return replace(
        report,
        instructions=int(hits.sum()),
        hottest_pc=program.instructions[cycles.argmax()].address if cycles.any() else None,
        units=unit_use(capture, totals.executions[:-1], costs, path),
        mix=[OpcodeCount(*key, total) for key, total in mix.most_common() if total],
        listing=listing,
        source_lines=_by_source(listing, [sources[index] for index in shown]),
        loops=loop_totals(program, loops, totals.jumps, hits, cycles),
        chain=chain,
        occupancy=_occupancy(capture),
    )


def _occupancy(capture: Capture) -> str:
    lds_bytes = max(capture.kernel.descriptor.lds_bytes, capture.launch.lds_bytes if capture.launch else 0)
    try:
        found = occupancy(capture.kernel, lds_bytes=lds_bytes, block=capture.block)
    except InputError as error:
        return f"Unknown: {error}."
    return f"Room for {found.waves_per_simd} of {WAVE_SLOTS} waves per SIMD: {found.advice}."


def _entered(kernel: Kernel, hits: NDArray[np.int64]) -> list[int]:
    """The instructions of the kernel and of the functions that ran, without the padding after each."""
    instructions, shown = kernel.program.instructions, list[int]()
    addresses = [each.address for each in instructions]
    for code in kernel.code_ranges:
        first, stop = bisect_left(addresses, code.start), bisect_left(addresses, code.stop)
        while stop - first > 1 and not hits[stop - 1] and instructions[stop - 1].code == instructions[stop - 2].code:
            stop -= 1
        if hits[first:stop].any() or kernel.entry_address in code:
            shown += range(first, stop)
    return shown


def _filled_in(sources: list[debug.SourceLine | None], awaited: dict[int, int]) -> list[debug.SourceLine | None]:
    """Much that a compiler adds has no line. A wait then takes its access's line, and the rest the one before."""
    filled = list(sources)
    for index in range(1, len(filled)):
        filled[index] = filled[index] or filled[index - 1]
    for wait, access in awaited.items():
        filled[wait] = sources[wait] or filled[access]
    return filled


def _cause_shares(program: Program | None, causes: NDArray[np.int64], wave_cycles: int) -> list[CauseShare]:
    shares = []
    for label, cycles in labelled(causes.sum(axis=0)).items():
        known = causes[:-1, CAUSE_LABELS.index(label)]
        pc = program.instructions[known.argmax()].address if program and known.any() else None
        shares.append(
            CauseShare(label, cycles, cycles / wave_cycles, pc, CAUSE_DESCRIPTIONS[CAUSE_LABELS.index(label)])
        )
    return shares


def _by_source(listing: list[Line], sources: list[debug.SourceLine | None]) -> list[SourceLine]:
    groups: dict[debug.SourceLine, list[Line]] = {}
    for line, source in zip(listing, sources, strict=True):
        if source and line.hits:
            groups.setdefault(source, []).append(line)
    found = []
    for source, lines in groups.items():
        causes = sum((Counter(line.causes) for line in lines), Counter[str]())
        hits, cycles = sum(line.hits for line in lines), sum(line.cycles for line in lines)
        pc, cause = max(lines, key=lambda line: line.cycles).pc, max(causes, key=causes.__getitem__, default=None)
        text = source.text and printable(source.text.replace("\t", " ").strip())
        found.append(SourceLine(str(lines[0].source), text, pc, hits, cycles, causes.total(), cause))
    return sorted(found, key=lambda line: -line.cycles)
