"""What the compiled loop looks for: a wave that comes to an instruction, or one that touches a place."""

from collections.abc import Collection
from enum import IntEnum, auto
from typing import Any, NamedTuple

import numpy as np

from _rdnasim.jit import jit
from emu.codegen.state import ADDRESS_MASK, record
from emu.engine.machine import Machine
from emu.tools.check.undefined import is_scratch, scratch_offset
from isa.instruction import VGPR0

MAX_TRIGGERS = 63
MAX_TERMS = 4
ANY = -1  # workgroup, wave or lane; as a result, no lane
LESS, EQUAL, GREATER = 1, 2, 4


class Space(IntEnum):
    CODE = 0
    SGPR = auto()
    VGPR = auto()
    GLOBAL = auto()
    LDS = auto()
    SCRATCH = auto()


class Term(NamedTuple):
    """A register, as an unsigned number, compared with a constant."""

    register: int
    lane: int
    outcomes: int  # those of LESS, EQUAL and GREATER for which it holds
    constant: int


class Trigger(NamedTuple):
    """One in CODE fires before any of its instructions, if all its terms hold. The others fire after."""

    instructions: Collection[int]
    space: Space = Space.CODE
    group: int = ANY
    wave: int = ANY
    lane: int = ANY
    start: int = 0  # of the addresses in memory
    end: int = 0
    terms: tuple[Term, ...] = ()

    def fill(self, row: Any) -> None:
        for name in ("space", "group", "wave", "lane", "start", "end"):
            row[name] = getattr(self, name)
        row.term_count = len(self.terms)
        for index, term in enumerate(self.terms):
            row.terms[index] = term


TRIGGER = record(
    *((name, np.int64) for name in ("space", "group", "wave", "lane", "start", "end", "term_count")),
    ("terms", np.int64, (MAX_TERMS, len(Term._fields))),
)


@jit
def fired_before(machine: Machine, trigger: Any) -> int:
    """A lane in which the terms hold. Whether it is active is for the whole condition to say."""
    slot, number, lanes = machine.control[0].slot, machine.control[0].wave, machine.start.lanes
    for lane in range(lanes):
        holds, varies = True, False
        for term in range(trigger.term_count):
            register, own = trigger.terms[term, 0], trigger.terms[term, 1]
            if register < VGPR0:
                value = np.int64(machine.waves[slot, number].sgprs[register])
            else:
                value = np.int64(
                    machine.vgprs[slot, number, (register - VGPR0) * lanes + (lane if own == ANY else own)]
                )
            constant = trigger.terms[term, 3]
            if not trigger.terms[term, 2] & (LESS if value < constant else EQUAL if value == constant else GREATER):
                holds, varies = False, register >= VGPR0 and own == ANY
                break
        if holds or not varies:
            return lane if holds else ANY
    return ANY


@jit
def fired_after(machine: Machine, trigger: Any) -> int:
    """The lane that touched the place. Where several store to it, the highest wins."""
    if trigger.space == Space.SGPR or trigger.space == Space.VGPR:
        return int(max(trigger.lane, 0))
    access, wave = machine.access[0], machine.waves[machine.control[0].slot, machine.control[0].wave]
    for lane in range(machine.start.lanes - 1, -1, -1):
        if trigger.space == Space.LDS:
            for part in range(access.lds_parts * (access.lds_lanes >> lane & 1)):
                if _overlaps(trigger, int(np.int64(access.lds_addresses[part, lane])), access.bytes):
                    return lane
        elif access.lanes >> lane & 1:
            address = access.addresses[lane]
            if trigger.space == Space.GLOBAL:
                if _overlaps(trigger, address & ADDRESS_MASK, access.bytes):
                    return lane
            elif is_scratch(address):
                is_own = trigger.lane in (ANY, lane)
                if is_own and _overlaps(trigger, scratch_offset(machine, wave, lane), access.bytes):
                    return lane
    return ANY


@jit
def _overlaps(trigger: Any, address: int, size: int) -> bool:
    return bool(address < trigger.end and trigger.start < address + size)
