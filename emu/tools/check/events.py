"""Putting into words what the compiled checks logged."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from emu.codegen.state import SCC_SLOT
from emu.engine.dispatch import Dispatch
from emu.tools.check.findings import Findings
from emu.tools.check.plans import Access
from emu.tools.check.registers import register_name
from emu.tools.check.shadow import Event
from emu.tools.check.undefined import FROM_INDEXED, FROM_LDS, FROM_PADDING, FROM_SCRATCH, PC_SHIFT
from emu.tools.check.waits import wait_text
from isa.classes import Counter
from isa.instruction import SCC

_MEMORIES = {FROM_LDS: "LDS", FROM_SCRATCH: "scratch", FROM_PADDING: "scratch", FROM_INDEXED: "an indexed register"}
_EFFECTS = {
    Event.UNDEFINED_ADDRESS: "the address",
    Event.UNDEFINED_STORE: "what is stored",
    Event.UNDEFINED_BRANCH: "the branch",
    Event.UNDEFINED_EXEC: "the EXEC mask",
    Event.UNDEFINED_MODE: "the float mode",
}
_BARRIERS = {11: "s_barrier", 12: "s_barrier_signal -1 and s_barrier_wait -1"}


def _is_padding(kind: int, origin: int) -> bool:
    return kind == Event.UNDEFINED_STORE and origin % (1 << PC_SHIFT) == FROM_PADDING


class Events:
    """Keeps the first event for each pair of places; for an undefined value, only the first place that it reaches."""

    def __init__(self, dispatch: Dispatch, plans: NDArray[Any]) -> None:
        self._dispatch, self._plans, self._instructions = dispatch, plans, dispatch.kernel.program.instructions
        self._first: dict[tuple[int, ...], Any] = {}

    def take(self, events: NDArray[Any]) -> None:
        for index, (kind, pc, cause, *_) in enumerate(events.tolist()):
            key = (cause >> PC_SHIFT, _is_padding(kind, cause)) if kind in _EFFECTS else (kind, pc, cause)
            if key not in self._first:
                self._first[key] = events[index].copy()

    def add_findings(self, findings: Findings, hints: Findings) -> None:
        events = [event for event in self._first.values() if not self._is_excused(event)]
        racing = {int(pc) for event in events if event.kind == Event.LDS_RACE for pc in (event.pc, event.cause)}
        for event in events:
            if event.kind == Event.LDS_RACE:
                self._race(findings, event)
            elif event.kind == Event.LDS_OUT_OF_RANGE:
                self._out_of_range(findings, event)
            elif _is_padding(int(event.kind), int(event.cause)):
                load, store = self._instructions[(event.cause >> PC_SHIFT) - 1], self._instructions[event.pc]
                message = "it stores bytes from the stack that nothing has written, beside others that something has"
                hints.add("padding", store, load, message, "unless they are a structure's padding, write them first")
            else:
                self._undefined(findings, event, racing)

    def _is_excused(self, event: Any) -> bool:
        """A race with a read that has since turned out to expect it."""
        return event.kind == Event.LDS_RACE and Access.POLL in self._plans["access"][[event.pc, event.cause]]

    def add_bank_conflicts(self, hints: Findings) -> None:
        """The costliest first."""
        conflicts, passes = self._plans["conflicts"], self._plans["passes"]
        for index in sorted(np.flatnonzero(conflicts), key=lambda index: -conflicts[index]):
            factor = passes[index] / (passes[index] - conflicts[index])
            message = f"its lanes meet in LDS banks: {factor:.3g} times the passes, {conflicts[index]:,} extra in all"
            fix = "pad or swizzle the rows, so that neighbouring lanes fall in different ones of the 32 four-byte banks"
            hints.add("bank-conflict", self._instructions[index], None, message, fix)

    def _group(self, event: Any) -> str:
        z, y, x = np.unravel_index(event.group, self._dispatch.grid[::-1])
        return f"workgroup ({x}, {y}, {z})"

    def _undefined(self, findings: Findings, event: Any, racing: set[int]) -> None:
        reader, what = divmod(int(event.cause) - (1 << PC_SHIFT), 1 << PC_SHIFT)
        if what == FROM_LDS and reader in racing:  # the write came too late, and that is reported
            return
        source, sink = (
            _MEMORIES.get(what) or register_name(SCC if what == SCC_SLOT else what),
            self._instructions[event.pc],
        )
        place = "here" if reader == event.pc else f"at {sink.address:#x}"
        message = (
            f"it reads {source} where nothing has written it, and that decides {_EFFECTS[event.kind]} {place}"
            f" ({self._group(event)}, wave {event.wave})"
        )
        fix = f"write {source} first, in every lane that reads it: on a card it holds what an earlier wave left"
        findings.add("uninitialized", self._instructions[reader], sink, message, fix)

    def _out_of_range(self, findings: Findings, event: Any) -> None:
        message = (
            f"it accesses {event.cause} bytes at LDS address {event.address:#x}, and the workgroup has"
            f" {self._dispatch.lds_bytes:,} bytes ({self._group(event)}, wave {event.wave}, lane {event.lane})"
        )
        fix = "correct the address, or ask for more LDS in the descriptor or with --lds"
        findings.add("out-of-bounds", self._instructions[event.pc], None, message, fix)

    def _race(self, findings: Findings, event: Any) -> None:
        generation, earlier = self._dispatch.kernel.target.generation, self._instructions[event.cause]
        ours, theirs = (
            "writes" if self._plans[pc].access >= Access.WRITE else "reads" for pc in (event.pc, event.cause)
        )
        message = (
            f"wave {event.wave} {ours} LDS address {event.address:#x},"
            f" which wave {event.other_wave} {theirs} at {earlier.address:#x}"
        )
        wait = wait_text(generation, {Counter.LDS: 0})
        if event.barrier < 0:
            message, fix = (
                f"{message}, with no barrier between",
                f"put {wait}, then {_BARRIERS[generation]}, between them",
            )
        else:
            barrier = f"the barrier at {self._instructions[event.barrier].address:#x}"
            message, fix = f"{message} and has not waited for when it reaches {barrier}", f"put {wait} before {barrier}"
        findings.add("lds-race", self._instructions[event.pc], earlier, f"{message} ({self._group(event)})", fix)
