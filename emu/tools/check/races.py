"""Saying what two accesses lack between them, and how to put it in."""

from collections.abc import Hashable
from typing import Any

from numpy.typing import NDArray

from emu.engine.launch import Launch
from emu.tools.check.coherence import Scope
from emu.tools.check.findings import FindingKind, Findings, HintKind
from emu.tools.check.places import address_text, witness_of
from emu.tools.check.plans import AT_ONCE, IN_LDS, QUEUE_COUNTERS, Access
from emu.tools.check.shadow import Event, Gap
from emu.tools.check.waits import drain_text
from isa.classes import Counter

RACES: dict[int, FindingKind | HintKind] = {
    Event.LDS_RACE: "lds-race",
    Event.UNPREPARED_FLAG: "lds-race",
    Event.POSSIBLE_LDS_RACE: "possible-race",
    Event.GLOBAL_RACE: "global-race",
    Event.POSSIBLE_RACE: "possible-race",
    Event.STALE_READ: "stale-read",
    Event.POSSIBLE_STALE_READ: "possible-race",
}
_BARRIERS = {11: "s_barrier", 12: "s_barrier_signal -1 and s_barrier_wait -1"}
_SCOPES = {Scope.WGP: "scope:SCOPE_SE", Scope.DEVICE: "scope:SCOPE_DEV"}
_RDNA3_INVALIDATES = {Scope.WGP: "buffer_gl0_inv", Scope.DEVICE: "buffer_gl1_inv and buffer_gl0_inv"}


class Races:
    def __init__(self, launch: Launch, plans: NDArray[Any], findings: Findings) -> None:
        self._launch, self._plans, self._findings = launch, plans, findings
        kernel = launch.dispatch.kernel
        self._instructions, self._generation = kernel.program.instructions, kernel.target.generation
        self._group_scope = Scope.WGP if kernel.descriptor.wgp_mode else Scope.CU

    def add(self, event: Any) -> None:
        kind, ours, theirs = RACES[event.kind], self._plans[event.pc], self._plans[event.cause]
        at, other = self._instructions[event.pc], self._instructions[event.cause]
        is_in_lds = event.kind in (Event.LDS_RACE, Event.POSSIBLE_LDS_RACE, Event.UNPREPARED_FLAG)
        scope = self._group_scope if event.group == event.other_group else Scope.DEVICE
        causes: list[Hashable] = [at.address, other.address]
        if event.gap != Gap.NO_ORDER:
            causes.append((event.gap, event.gap_pc))
        elif scope != Scope.DEVICE or event.kind in (Event.STALE_READ, Event.POSSIBLE_STALE_READ):
            causes.append((event.gap, event.synchronised_at))
        if kind == "global-race" and (narrow := self._narrow_flag(event, scope)):
            kind, lack, fix = "stale-read", *narrow
        elif kind == "stale-read":
            lack, fix = ", and a cache may still hold the old value", self._invalidate(event, scope)
        elif event.kind == Event.POSSIBLE_STALE_READ:
            lack = ", and it invalidated too early, though nothing has read the old value into a cache since"
            fix = self._invalidate(event, scope)
        elif kind == "possible-race" and min(ours.access, theirs.access) > Access.WRITE:
            lack, fix = ", and the scope of these atomics leaves out other workgroups", f"give them {_SCOPES[scope]}"
        else:
            lack, fix = self._missing_order(event, IN_LDS if is_in_lds else theirs.queue, scope)
            fix = f"unless the read is atomic, {fix}" if kind == "possible-race" else fix
        message, witness = self._meeting(event, is_in_lds, lack), witness_of(self._launch, event)
        self._findings.add(kind, at, other, message, fix, causes=causes, witness=witness)

    def _meeting(self, event: Any, is_in_lds: bool, lack: str) -> str:
        ours, theirs = (
            "writes" if self._plans[pc].access >= Access.WRITE else "reads" for pc in (event.pc, event.cause)
        )
        place = f"LDS address {event.address:#x}" if is_in_lds else address_text(self._launch, int(event.address))
        group, other_group = (self._launch.dispatch.group_id(int(each)) for each in (event.group, event.other_group))
        other = f"wave {event.other_wave}" + f" of workgroup {other_group}" * (group != other_group)
        earlier = self._instructions[event.cause].address
        return f"wave {event.wave} {ours} {place}, which {other} {theirs} at {earlier:#x}{lack} (workgroup {group})"

    def _narrow_flag(self, event: Any, scope: Scope) -> tuple[str, str] | None:
        """One of the two is plainly meant for a flag, and stays in a cache that the other wave does not share."""
        reader, writer = sorted((event.pc, event.cause), key=lambda pc: self._plans[pc].access)
        read, bypass = self._plans[reader], "glc" if self._generation == 11 else _SCOPES.get(scope)
        if read.access == Access.POLL and read.scope < scope and event.gap == Gap.NO_ORDER:
            address = self._instructions[reader].address
            return f", and the poll at {address:#x} may hit its cache for ever", f"give the poll {bypass}"
        if read.access == Access.POLL and self._plans[writer].scope < scope <= read.scope:
            address = self._instructions[writer].address
            return ", and the store's scope leaves out the wave that polls", f"give the store at {address:#x} {bypass}"
        return None

    def _invalidate(self, event: Any, scope: Scope) -> str:
        invalidate = _RDNA3_INVALIDATES[scope] if self._generation == 11 else f"global_inv {_SCOPES[scope]}"
        after = f" after {self._instructions[event.synchronised_at].address:#x}," * int(event.synchronised_at >= 0)
        return f"put {invalidate}{after} before it"

    def _missing_order(self, event: Any, queue: int, scope: Scope) -> tuple[str, str]:
        wait = drain_text(self._generation, Counter.LOAD if queue == AT_ONCE else QUEUE_COUNTERS[queue])
        if event.gap == Gap.FLAG_NOT_AWAITED:
            read = f"{self._instructions[event.synchronised_at].address:#x}"
            return f", before its read of the flag at {read} is done", f"wait for {read} first, and then invalidate"
        if event.gap != Gap.NO_ORDER:
            verb, what = ("reaches", "barrier") if event.gap == Gap.BARRIER_TOO_EARLY else ("sets", "flag")
            place = f"the {what} at {self._instructions[event.gap_pc].address:#x}"
            return f" and has not waited for when it {verb} {place}", f"put {wait} before {place}"
        if scope == Scope.DEVICE:
            fix = "give each workgroup its own bytes, use atomics, or release and acquire a flag at the device's scope"
            return ", and nothing orders the two", fix
        return ", with no barrier between", f"put {wait}, then {_BARRIERS[self._generation]}, between them"
