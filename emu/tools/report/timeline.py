"""A capture as strips of painted segments: one strip for each wave, and one for each unit of a traced SIMD."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emu.tools.report.account import Account
from emu.tools.report.units import UNIT_LABELS, Costs, costs_of, executed_rows
from isa.classes import Unit
from sqtt import Capture
from sqtt.scan import NONE

# Paints: 0 for nothing, then one for each unit, one for an unknown instruction, and one for each cause.
_FIRST_UNIT_PAINT = 1
FIRST_CAUSE_PAINT = _FIRST_UNIT_PAINT + len(Unit) + 1
_SHOWN_UNITS = [unit for unit in Unit if unit not in (Unit.SEQUENCER, Unit.BRANCH, Unit.MESSAGE, Unit.SMEM)]
ROWS = [
    *({"label": UNIT_LABELS[unit], "wave": False} for unit in _SHOWN_UNITS),
    *({"label": f"slot {slot}", "wave": True} for slot in range(32)),
]

_Segments = tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]  # lengths, paints, instructions


class Track(NamedTuple):
    label: str
    inferred: bool
    strips: list[dict[str, Any]]  # the waves' first, in order; each is `count` segments from number `first`
    lengths: NDArray[np.int64]
    paints: NDArray[np.int64]
    instructions: NDArray[np.int64]


def track_of(capture: Capture, account: Account) -> Track:
    costs = costs_of(capture.kernel, account) if capture.program else Costs(*[np.zeros(0, np.int64)] * 3)
    segments, owners = _wave_segments(account, costs)
    bounds = np.searchsorted(owners, account.firsts).tolist()
    strips = [
        {"engine": wave.engine, "row": len(_SHOWN_UNITS) + wave.slot, "wave": number}
        | {"start": wave.start - capture.first_cycle(wave.engine), "first": first, "count": stop - first}
        for number, (wave, first, stop) in enumerate(zip(capture.waves, bounds, bounds[1:], strict=False))
    ]
    parts, first = [segments], bounds[-1]
    for engine, row, busy in _unit_segments(capture, account, costs):
        strips.append({"engine": engine, "row": row, "start": 0, "first": first, "count": len(busy[0])})
        parts.append(busy)
        first += len(busy[0])
    lengths, paints, instructions = (np.concatenate(column) for column in zip(*parts, strict=True))
    return Track(f"{capture.label} ({capture.origin})", account.inferred, strips, lengths, paints, instructions)


def _wave_segments(account: Account, costs: Costs) -> tuple[_Segments, NDArray[np.int64]]:
    """Each row's stalls and then its issue; and the row of each segment."""
    issues = np.setdiff1d(np.arange(len(account.rows)), account.firsts[1:] - 1, assume_unique=True)
    instruction = account.rows["instruction"]
    units = np.append(costs.unit, len(Unit))[instruction[issues]]
    units[~account.rows["executes"][issues]] = Unit.SEQUENCER
    owners = np.concatenate([account.parts["row"], issues])
    order = np.argsort(owners, kind="stable")
    lengths = np.concatenate([account.parts["cycles"], account.rows["own"][issues]])
    paints = np.concatenate([FIRST_CAUSE_PAINT + account.parts["cause"], _FIRST_UNIT_PAINT + units])
    return (lengths[order], paints[order], instruction[owners[order]]), owners[order]


def _unit_segments(capture: Capture, account: Account, costs: Costs) -> Iterator[tuple[int, int, _Segments]]:
    """Idle and busy in turn. A unit takes each instruction at its issue, or as soon after as it is free."""
    rows, engines = executed_rows(capture, account)
    units = costs.unit[rows["instruction"]]
    for engine in np.unique(engines).tolist():
        for row, unit in enumerate(_SHOWN_UNITS):
            own = np.flatnonzero((engines == engine) & (units == unit))
            if len(own):
                own = own[np.argsort(rows["cycle"][own], kind="stable")]
                issued, busy = rows["cycle"][own] - capture.first_cycle(engine), costs.busy[rows["instruction"][own]]
                work = np.cumsum(busy)
                done = work + np.maximum.accumulate(issued - work + busy)
                breaks = np.flatnonzero(done[:-1] < (done - busy)[1:])
                edges = np.column_stack([(done - busy)[np.append(0, breaks + 1)], done[np.append(breaks, -1)]]).ravel()
                paints = np.tile([0, _FIRST_UNIT_PAINT + unit], len(edges) // 2)
                yield engine, row, (np.diff(edges, prepend=0), paints, np.full(len(edges), NONE))
