"""Putting into words what the compiled checks logged."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from emu.codegen.state import SCC_SLOT
from emu.engine.launch import Launch
from emu.tools.check.findings import Findings, Hazard
from emu.tools.check.places import address_text, wave_text, witness_of
from emu.tools.check.plans import Access
from emu.tools.check.races import RACES, Races
from emu.tools.check.registers import register_name
from emu.tools.check.shadow import Event
from emu.tools.check.undefined import FROM_GLOBAL, FROM_INDEXED, FROM_LDS, FROM_PADDING, FROM_SCRATCH, PC_SHIFT
from isa.instruction import SCC

_MEMORIES = {FROM_LDS: "LDS", FROM_SCRATCH: "scratch", FROM_PADDING: "scratch", FROM_INDEXED: "an indexed register"}
_EFFECTS = {
    Event.UNDEFINED_ADDRESS: "the address",
    Event.UNDEFINED_STORE: "what is stored",
    Event.UNDEFINED_BRANCH: "the branch",
    Event.UNDEFINED_EXEC: "the EXEC mask",
    Event.UNDEFINED_MODE: "the float mode",
}


def _is_padding(kind: int, origin: int) -> bool:
    return kind == Event.UNDEFINED_STORE and origin % (1 << PC_SHIFT) == FROM_PADDING


class Events:
    """Keeps the first event for each pair of places; for an undefined value, only the first place that it reaches."""

    def __init__(self, launch: Launch, plans: NDArray[Any], findings: Findings) -> None:
        self._launch, self._plans, self._findings = launch, plans, findings
        self._instructions = launch.dispatch.kernel.program.instructions
        self._first: dict[tuple[int, ...], Any] = {}

    def take(self, events: NDArray[Any]) -> None:
        for index, (kind, pc, cause) in enumerate(events[["kind", "pc", "cause"]].tolist()):
            key = (cause >> PC_SHIFT, _is_padding(kind, cause)) if kind in _EFFECTS else (kind, pc, cause)
            if key not in self._first:
                self._first[key] = events[index].copy()

    def add_findings(self) -> None:
        junk_stores = {int(event.pc) for event in self._first.values() if event.kind == Event.UNDEFINED_STORE}
        events = [event for event in self._first.values() if not self._is_excused(event, junk_stores)]
        racing = {int(pc) for event in events if event.kind in RACES for pc in (event.pc, event.cause)}
        races = Races(self._launch, self._plans, self._findings)
        for event in events:
            if event.kind in RACES:
                races.add(event)
            elif event.kind == Event.LDS_OUT_OF_RANGE:
                self._out_of_range(event)
            elif _is_padding(int(event.kind), int(event.cause)):
                load, store = self._instructions[(event.cause >> PC_SHIFT) - 1], self._instructions[event.pc]
                message = "it stores bytes from the stack that nothing has written, beside others that something has"
                fix = "unless they are a structure's padding, write them first"
                self._findings.add("padding", store, load, message, fix, witness=witness_of(self._launch, event))
            elif event.kind in _EFFECTS:
                self._undefined(event, racing)
            else:
                self._broken_rule(event)

    def _is_excused(self, event: Any, junk_stores: set[int]) -> bool:
        """A race with a read that has since turned out to expect it, or of stores that may differ only by junk."""
        if event.kind not in RACES:
            return False
        plans = self._plans[[event.pc, event.cause]]
        if plans["is_guess"].any():
            return True
        if event.kind in (Event.LDS_RACE, Event.POSSIBLE_LDS_RACE):
            return Access.POLL in plans["access"]
        return event.cause in junk_stores and bool(np.all(plans["access"] == Access.WRITE))

    def add_bank_conflicts(self) -> None:
        """The costliest first."""
        conflicts, passes = self._plans["conflicts"], self._plans["passes"]
        for index in sorted(np.flatnonzero(conflicts), key=lambda index: -conflicts[index]):
            factor = passes[index] / (passes[index] - conflicts[index])
            message = f"its lanes meet in LDS banks: {factor:.3g} times the passes, {conflicts[index]:,} extra in all"
            fix = "pad or swizzle the rows, so that neighbouring lanes fall in different ones of the 32 four-byte banks"
            self._findings.add("bank-conflict", self._instructions[index], None, message, fix)

    def _undefined(self, event: Any, racing: set[int]) -> None:
        reader, what = divmod(int(event.cause) - (1 << PC_SHIFT), 1 << PC_SHIFT)
        if what in (FROM_LDS, FROM_GLOBAL) and reader in racing:  # the write came too late, and that is reported
            return
        sink, witness = self._instructions[event.pc], witness_of(self._launch, event)
        if what == FROM_GLOBAL:
            source = address_text(self._launch, int(self._plans[reader].unwritten_at))
            fix = "write or clear that memory first: on a card it holds what its last owner left"
        else:
            source = _MEMORIES.get(what) or register_name(SCC if what == SCC_SLOT else what)
            fix = f"write {source} first, in every lane that reads it: on a card it holds what an earlier wave left"
        place = "here" if reader == event.pc else f"at {sink.address:#x}"
        message = (
            f"it reads {source} where nothing has written it, and that decides {_EFFECTS[event.kind]} {place}"
            f" ({wave_text(witness)})"
        )
        at = self._instructions[reader]
        self._findings.add("uninitialized", at, sink, message, fix, causes=[sink.address], witness=witness)

    def _out_of_range(self, event: Any) -> None:
        witness = witness_of(self._launch, event)
        message = (
            f"it accesses {event.cause} bytes at LDS address {event.address:#x}, and the workgroup has"
            f" {self._launch.dispatch.lds_bytes:,} bytes ({wave_text(witness)}, lane {event.lane})"
        )
        fix = "correct the address, or ask for more LDS in the descriptor or with --lds"
        at = self._instructions[event.pc]
        self._findings.add("out-of-bounds", at, None, message, fix, causes=["LDS"], witness=witness)

    def _broken_rule(self, event: Any) -> None:
        name: Hazard = "scalar offset"
        if event.kind == Event.UNEQUAL_HALVES:
            name, fix = "WMMA halves", "give every 16 lanes the same A and B"
            message = f"RDNA3 wants lanes 0 to 15 of {register_name(int(event.cause))} repeated in the others"
        elif event.kind == Event.NEGATIVE_OFFSET:
            message, fix = f"its offsets add up to {event.cause}, and may not be negative", "subtract from the base"
        else:
            message = f"the card rounds its base and each offset down to {event.cause} bytes before it adds them"
            fix = "add them first, or align each"
        self._findings.add_hazard(name, self._instructions[event.pc], None, message, fix, is_certain=False)
