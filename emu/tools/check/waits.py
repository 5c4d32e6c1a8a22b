"""Registers used before their load is certain to have returned, and waits that are stricter than any use needs.

A count of N lets N operations stay under way. Vector loads and LDS operations each return in order, so one is done
if at least N younger ones of its kind have issued. Scalar loads return in any order: only a count of zero covers
them, and where they share a counter with LDS they push no LDS operation out. A flat access is in both queues.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from emu.tools.check.findings import Findings
from emu.tools.check.registers import WHOLE, first_name, halves_of, results_of, sources_of
from isa import Instruction, Kernel
from isa.classes import Counter, Unit, class_of, counters_of, waits_of

_CAPACITY = 63  # a full counter holds back the next issue, so anything older is done
_RDNA3_NAMES = {Counter.LOAD: "vmcnt", Counter.LDS: "lgkmcnt"}
_RDNA4_NAMES = {Counter.LOAD: "loadcnt", Counter.LDS: "dscnt", Counter.SCALAR: "kmcnt", Counter.SAMPLE: "samplecnt"}
_FENCE_CLASSES = ("cache_invalidate", "cache_write_back", "get_register", "barrier_wait")
_COHERENCE_MODIFIERS = ("glc", "dlc", "scope")
_NO_WAIT = -1


class Flight(NamedTuple):
    """An operation that nothing has relied on yet."""

    issuer: int
    counter: Counter
    younger: int = 0  # of its queue; zero for one that returns in any order
    wait: int = _NO_WAIT  # the latest that covered it, or else the latest that was too weak to
    slack: int | None = None  # the highest count with which that wait would have covered it, if it did


Flights = tuple[Flight, ...]  # oldest first


@dataclass(frozen=True, slots=True)
class _Facts:
    reads: int  # two bits for each register
    writes: int
    clobbers: int  # what it may disturb until it is done: a D16 load from memory puts back the other half
    counters: tuple[Counter, ...]
    in_order: bool
    is_sample: bool
    limits: Mapping[Counter, int]
    is_fence: bool  # the waits before it may be there to order memory


def wait_text(generation: int, limits: Mapping[Counter, int]) -> str:
    if generation == 11:
        return "s_waitcnt " + " ".join(f"{_RDNA3_NAMES[counter]}({count})" for counter, count in limits.items())
    return " and ".join(f"s_wait_{_RDNA4_NAMES[counter]} {count}" for counter, count in limits.items())


def drain_text(generation: int, counter: Counter) -> str:
    if counter is Counter.STORE:
        return "s_waitcnt_vscnt null, 0" if generation == 11 else "s_wait_storecnt 0"
    return wait_text(generation, {counter: 0})


class Waits:
    start: Flights = ()

    def __init__(self, kernel: Kernel, findings: Findings) -> None:
        self._instructions, self._generation = kernel.program.instructions, kernel.target.generation
        self._findings, self._facts = findings, cache(self._facts_of)
        self._needed: dict[tuple[int, Counter], int] = {}  # the highest count that would have served every use

    def _facts_of(self, index: int) -> _Facts:
        instruction = self._instructions[index]
        kind, results = class_of(instruction), results_of(instruction)
        is_fence = (
            kind.unit is Unit.MESSAGE
            or kind.name in _FENCE_CLASSES
            or "atomic" in instruction.opcode.traits
            or any(name in instruction.modifiers for name in _COHERENCE_MODIFIERS)
        )
        return _Facts(
            halves_of(sources_of(instruction)),
            halves_of(results),
            halves_of(use._replace(bits=WHOLE) if kind.unit is Unit.VMEM else use for use in results),
            tuple(counter for counter in counters_of(instruction) if counter in _RDNA4_NAMES),
            kind.unit in (Unit.LDS, Unit.VMEM),
            kind.name == "image_sample",
            waits_of(instruction),
            is_fence,
        )

    def step(self, flights: Flights, index: int) -> Flights:
        facts = self._facts(index)
        if facts.limits:
            return tuple(self._after_wait(flight, index, facts.limits) for flight in flights)
        if relied_on := [flight for flight in flights if self._relies_on(facts, flight)]:
            self._report(index, [flight for flight in relied_on if flight.slack is None])
            flights = self._without(flights, relied_on)
        if facts.counters and facts.in_order:
            aged = (
                flight._replace(younger=flight.younger + 1)
                if flight.counter in facts.counters and self._facts(flight.issuer).in_order
                else flight
                for flight in flights
            )
            flights = tuple(flight for flight in aged if flight.younger < _CAPACITY)
        if facts.writes or facts.in_order:
            flights += tuple(Flight(index, counter) for counter in facts.counters)
        return flights

    def _after_wait(self, flight: Flight, index: int, limits: Mapping[Counter, int]) -> Flight:
        if flight.counter not in limits:
            return flight
        if flight.younger < limits[flight.counter]:
            return flight._replace(wait=index) if flight.slack is None else flight
        if flight.slack is None and self._facts(flight.issuer).writes:
            self._needed.setdefault((index, flight.counter), _CAPACITY)
        return flight._replace(wait=index, slack=flight.younger)

    def _relies_on(self, facts: _Facts, flight: Flight) -> bool:
        load = self._facts(flight.issuer)
        if load.writes & facts.reads or (facts.is_fence and flight.slack is not None):
            return True
        if not load.clobbers & facts.writes:
            return False
        # A load may follow another into a register if they write in order. RDNA4's vector loads only count in order,
        # and so do RDNA3's samples among its other loads.
        same_queue = load.in_order and facts.in_order and facts.counters == load.counters
        in_any_order = load.is_sample != facts.is_sample or (
            self._generation == 12 and not {Counter.LOAD, Counter.SAMPLE}.isdisjoint(load.counters)
        )
        return not same_queue or (in_any_order and bool(load.writes & facts.writes))

    def _without(self, flights: Flights, relied_on: list[Flight]) -> Flights:
        """What is left once these are done. A missing wait counts as put in, so that it is reported once."""
        for done in relied_on:
            if done.slack is not None:
                key = done.wait, done.counter
                self._needed[key] = min(self._needed.get(key, _CAPACITY), done.slack)
            flights = tuple(flight for flight in flights if not self._implies(done, flight))
        return flights

    @staticmethod
    def _implies(done: Flight, flight: Flight) -> bool:
        if flight.counter != done.counter:
            return False
        if done.slack is None:
            return flight.younger >= done.younger
        return flight.wait == done.wait and flight.slack is not None and flight.slack >= done.slack

    def _report(self, index: int, late: list[Flight]) -> None:
        if not late:
            return
        worst = min(reversed(late), key=lambda flight: flight.younger)
        user, load = self._instructions[index], self._instructions[worst.issuer]
        facts, loaded = self._facts(index), self._facts(worst.issuer)
        verb, used = ("reads", facts.reads) if facts.reads & loaded.writes else ("overwrites", facts.writes)
        register, which = first_name(used & loaded.clobbers), f"which the load at {load.address:#x}"
        if used & loaded.writes:
            message = f"it {verb} {register}, {which} may not have written yet"
        else:
            message = f"it writes one half of {register}, {which} may undo when it writes the other"
        if worst.wait != _NO_WAIT:
            wait = self._instructions[worst.wait]
            why = "" if loaded.in_order else ", as scalar loads return in any order"
            message += f"; `{wait}` at {wait.address:#x} does not cover that{why}"
        limits = {
            flight.counter: min(each.younger for each in late if each.counter == flight.counter) for flight in late
        }
        fix = f"put {wait_text(self._generation, limits)} before it"
        self._findings.add("missing-wait", user, load, message, fix)

    def add_hints(self, hints: Findings) -> None:
        """They hold together: a use is always charged to the last wait before it."""
        for index in sorted({index for index, _ in self._needed}):
            limits = self._facts(index).limits
            needed = {counter: self._needed.get((index, counter), limit) for counter, limit in limits.items()}
            if needed != limits and set(limits) <= set(_RDNA4_NAMES):
                self._add_hint(hints, self._instructions[index], needed)

    def _add_hint(self, hints: Findings, wait: Instruction, needed: Mapping[Counter, int]) -> None:
        enough = {counter: count for counter, count in needed.items() if count < _CAPACITY}
        message = "on the paths that ran, it waits for loads that are not used before the next wait"
        fix = f"{wait_text(self._generation, enough)} would do" if enough else "it could go"
        hints.add("strict-wait", wait, None, message, fix)
