"""The dispatch loop of a debugger. Its schedule does not depend on where it stops, so a replay takes the same course.

Waves run at the engine's speed up to an instruction that is *trapped*, which looks unlinked to the engine. Those are
the instructions that a trigger concerns, and the stores to global memory, whose pages a checkpoint must save.
"""

from enum import IntEnum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import entry, jit, trailing_zeros
from emu.codegen.state import record
from emu.engine.groups import choose_slot, start_group
from emu.engine.machine import ENDED, RUNNING, Machine, Stop
from emu.engine.rushing import rush_wave
from emu.engine.waves import run_wave
from emu.paths import FREE
from emu.tools.debug.triggers import MAX_TRIGGERS, fired_after, fired_before

TRAP = 1 << 29  # a reserved bit of MODE, with which every wave disagrees
PAGE_SHIFT = 12
NOBODY = -1

_TURN = 8192  # instructions of one wave
_PAGES_OF_A_STORE = 128


class Outcome(IntEnum):
    AT_TIME = 0
    AT_STEP = auto()  # the wave that is followed is about to execute the instruction asked for...
    WAVE_ENDED = auto()  # ...or never will
    HIT = auto()
    FINISHED = auto()


GOAL = record(
    ("time", np.int64),
    ("group", np.int64),  # with `wave`, the one that is followed
    ("wave", np.int64),
    ("step", np.int64),  # a count of its instructions; if it ends, this becomes its last
    ("stops_at_hits", np.int64),
    ("outcome", np.int64),
    ("hits", np.int64),  # logged
    ("passed_at", np.int64),  # the time whose breakpoints have been looked at
    ("pages", np.int64),  # logged
)
TURN = record(("left", np.int64), ("group_until", np.int64))
HIT = record(*((name, np.int64) for name in ("time", "triggers", "group", "wave", "lane", "instruction")))


class Harness(NamedTuple):
    goal: NDArray[Any]  # one GOAL
    turn: NDArray[Any]  # one TURN
    groups: NDArray[np.int64]  # [slot]: the workgroup that is there, or was last
    has_run: NDArray[np.bool_]  # [slot]: since the last checkpoint
    triggers: NDArray[Any]
    before: NDArray[np.int64]  # [instruction]: a bit for each trigger that is looked at before it executes...
    after: NDArray[np.int64]  # ...and after
    stores: NDArray[np.bool_]  # [instruction]: whether it may write global memory
    hits: NDArray[Any]  # a ring of HITs
    pages: NDArray[np.int64]  # written since they were last taken, with some repeats
    logged_pages: NDArray[np.int64]  # by their low bits, which keeps most repeats out


@entry
def advance(machine: Machine, harness: Harness) -> int:
    """DONE says that `goal.outcome` has come about. Either way, `control` names the wave that executes next."""
    control, goal, turn, hits = machine.control[0], harness.goal[0], harness.turn[0], harness.goal[0].hits
    while True:
        stop = _schedule(machine, harness)
        if goal.stops_at_hits and goal.hits > hits:
            return _reach(goal, Outcome.HIT.value)
        if stop == Stop.DONE or (stop == Stop.DEADLOCK and control.executed < goal.time):
            goal.outcome = Outcome.FINISHED.value
            return stop
        wave = machine.waves[control.slot, control.wave]
        is_followed = harness.groups[control.slot] == goal.group and control.wave == goal.wave
        if is_followed and wave.executed >= goal.step:
            return _reach(goal, Outcome.AT_STEP.value)
        if control.executed >= goal.time:
            return _reach(goal, Outcome.AT_TIME.value)
        if control.executed >= control.pause_at or goal.pages + _PAGES_OF_A_STORE > len(harness.pages):
            return Stop.PAUSED.value
        budget, began = min(turn.left, min(goal.time, control.pause_at) - control.executed), wave.executed
        harness.has_run[control.slot] = True
        stop = _run(machine, harness, wave, min(budget, goal.step - began) if is_followed else budget)
        turn.left -= wave.executed - began
        if stop != Stop.DONE:
            return stop
        if is_followed and wave.state == ENDED:
            goal.step = wave.executed
            _schedule(machine, harness)
            return _reach(goal, Outcome.WAVE_ENDED.value)


@jit
def _reach(goal: Any, outcome: int) -> int:
    goal.outcome = outcome
    return Stop.DONE.value


@jit
def _schedule(machine: Machine, harness: Harness) -> int:
    """PAUSED, once a wave has the turn. To call it again changes nothing."""
    control, turn, numbers = machine.control[0], harness.turn[0], machine.paths.group
    while True:
        slot, waves = control.slot, machine.waves[control.slot]
        if numbers[slot] == FREE:
            start_group(machine, slot)
            if numbers[slot] != FREE:
                harness.groups[slot], harness.has_run[slot] = numbers[slot], True
            elif control.resident == 0:
                return Stop.DONE.value
        if numbers[slot] != FREE and turn.group_until == 0:
            control.wave, turn.left, turn.group_until = 0, _TURN, control.executed + _TURN * len(waves)
        if numbers[slot] != FREE and machine.groups[slot].live == 0:
            control.resident, control.finished = control.resident - 1, control.finished + 1
        elif numbers[slot] != FREE:
            if turn.left and waves[control.wave].state == RUNNING:
                return Stop.PAUSED.value
            if control.executed < turn.group_until:
                for ahead in range(1, len(waves) + 1):
                    if waves[(control.wave + ahead) % len(waves)].state == RUNNING:
                        control.wave, turn.left = (control.wave + ahead) % len(waves), _TURN
                        return Stop.PAUSED.value
                return Stop.DEADLOCK.value
        choose_slot(machine)
        turn.group_until = 0


@jit
def _run(machine: Machine, harness: Harness, wave: Any, budget: int) -> int:
    """Up to the budget, or a hit."""
    control, goal, until, hits = machine.control[0], harness.goal[0], wave.executed + budget, harness.goal[0].hits
    while wave.executed < until and wave.state == RUNNING and goal.hits == hits:
        if machine.ops[wave.pc].mode_mask & TRAP:
            stop = _run_trapped(machine, harness, wave)
            if stop != Stop.DONE or goal.pages + _PAGES_OF_A_STORE > len(harness.pages):
                return stop
        elif budget == 1:  # a single step leaves its addresses in `access`
            return run_wave(machine, control.slot, control.wave, 1)
        else:
            stop = rush_wave(machine, control.slot, control.wave, until - wave.executed)
            if stop != Stop.UNLINKED or not machine.ops[wave.pc].mode_mask & TRAP:
                return stop
    return Stop.DONE.value


@jit
def _run_trapped(machine: Machine, harness: Harness, wave: Any) -> int:
    control, goal, pc = machine.control[0], harness.goal[0], wave.pc
    op, access, time = machine.ops[pc], machine.access[0], control.executed
    if harness.before[pc] and goal.passed_at != time:
        goal.passed_at = time
        if _look(machine, harness, pc, time, True) and goal.stops_at_hits:
            return Stop.DONE.value
    access.lanes = access.lds_lanes = 0
    op.mode_mask ^= TRAP
    stop = run_wave(machine, control.slot, control.wave, 1)
    op.mode_mask ^= TRAP
    if control.executed > time:
        if harness.stores[pc]:
            _log_pages(harness, access, machine.start.lanes)
        if harness.after[pc]:
            _look(machine, harness, pc, time, False)
    return stop


@jit
def _look(machine: Machine, harness: Harness, pc: int, time: int, is_before: bool) -> bool:
    control, goal, fired, lane = machine.control[0], harness.goal[0], 0, NOBODY
    group, candidates = harness.groups[control.slot], harness.before[pc] if is_before else harness.after[pc]
    while candidates:
        index = trailing_zeros(candidates) % MAX_TRIGGERS
        candidates &= candidates - 1
        trigger = harness.triggers[index]
        if trigger.group in (NOBODY, group) and trigger.wave in (NOBODY, control.wave):
            found = fired_before(machine, trigger) if is_before else fired_after(machine, trigger)
            if found != NOBODY:
                fired, lane = fired | 1 << index, found
    if fired:
        hit = harness.hits[goal.hits % len(harness.hits)]
        hit.time, hit.triggers, hit.instruction = time, fired, pc
        hit.group, hit.wave, hit.lane = group, control.wave, lane
        goal.hits += 1
    return fired != 0


@jit
def _log_pages(harness: Harness, access: Any, lanes: int) -> None:
    """Usually all lanes are active, and their addresses differ only within a page."""
    left, first, spread = access.lanes, access.addresses[0], 0
    for lane in range(lanes):
        spread |= access.addresses[lane] ^ first
    if left == ~(-2 << lanes - 1) and spread >> PAGE_SHIFT == 0:
        _log_bytes(harness, first, (first | spread) + access.bytes)
        return
    while left:
        address = access.addresses[trailing_zeros(left)]
        left &= left - 1
        _log_bytes(harness, address, address + access.bytes)


@jit
def _log_bytes(harness: Harness, start: int, end: int) -> None:
    goal = harness.goal[0]
    for page in range(start >> PAGE_SHIFT, (end - 1 >> PAGE_SHIFT) + 1):
        place = page & len(harness.logged_pages) - 1
        if harness.logged_pages[place] != page:
            harness.logged_pages[place] = harness.pages[goal.pages] = page
            goal.pages += 1
