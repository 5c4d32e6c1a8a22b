"""s_delay_alu. It counts from an instruction's issue, however long that then stands in the queue."""

from typing import Annotated

from _rdnasim.jit import jit
from _rdnasim.jit.records import Ints, Record

# Its codes: the 1st to 4th earlier VALU, the 1st to 3rd earlier transcendental, 1 to 3 SALU cycles.
_VALU_DEP, _TRANSCENDENTAL_DEP, _FMA_ACCUMULATION, _SALU_CYCLE = 1, 5, 8, 9
_REMEMBERED = 4


class DueResults(Record):
    """When a wave's latest results of one kind are taken to be due."""

    count: int
    due: Annotated[Ints, _REMEMBERED]


class DelayTimers(Record):
    second_step: int  # to which a hint's second delay applies, or NOBODY
    second_code: int
    last_salu: int
    valu: DueResults
    transcendental: DueResults


@jit
def note_due(results: DueResults, due: int) -> None:
    results.due[results.count % _REMEMBERED] = due
    results.count += 1


@jit
def take_hint(timers: DelayTimers, immediate: int, step: int) -> int:
    """Note the hint's second delay, and give the end of its first."""
    timers.second_step, timers.second_code = step + 1 + (immediate >> 4 & 7), immediate >> 7 & 15
    return delay_end(timers, immediate & 15)


@jit
def delay_end(timers: DelayTimers, code: int) -> int:
    if code >= _SALU_CYCLE:
        return timers.last_salu + 2 + code - _SALU_CYCLE
    if _VALU_DEP <= code < _TRANSCENDENTAL_DEP:
        return _due(timers.valu, code - _VALU_DEP)
    return _due(timers.transcendental, code - _TRANSCENDENTAL_DEP) if 0 < code < _FMA_ACCUMULATION else 0


@jit
def _due(results: DueResults, back: int) -> int:
    return int(results.due[(results.count - 1 - back) % _REMEMBERED])
