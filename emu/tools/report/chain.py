"""What one wave waited for: the access behind each wait, and the longest chain of dependencies."""

from collections import Counter, defaultdict, deque
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from emu.tools.report.account import executes, stall_of
from emu.tools.report.result import Chain, Link
from isa.analysis.flow import Loop
from isa.classes import counters_of, waits_of
from isa.kernel import Program
from sqtt.scan import NONE

MAX_CHAINED = 10_000  # issues in the stretch whose chain is found
_TURNAROUND = 3  # a wait that stalls for no longer than this found nothing to wait for
_END = -1


class Waits(NamedTuple):
    awaited: dict[int, int]  # by a wait's instruction: the access that held it up for longest in all
    latency: dict[int, int]  # by an access's row: the cycles until its data was there


def follow_waits(program: Program, rows: NDArray[Any]) -> Waits:
    """A trace shows when data arrived only if the wave was waiting. Otherwise the shortest such time is taken."""
    seen = [index for index in np.unique(rows["instruction"]).tolist() if index != NONE]
    raises = {index: counters for index in seen if (counters := counters_of(program.instructions[index]))}
    limits = {index: waits for index in seen if (waits := waits_of(program.instructions[index]))}
    relevant = np.flatnonzero(np.isin(rows["instruction"], [*raises, *limits]))
    pending: defaultdict[int, deque[tuple[int, int, int]]] = defaultdict(deque)
    blame: Counter[tuple[int, int]] = Counter()
    covered, shortest = [], dict[int, int]()
    chosen = rows[relevant]
    columns = relevant, chosen["instruction"], chosen["cycle"], stall_of(chosen), executes(chosen)
    for row, index, cycle, stall, runs in zip(*(column.tolist() for column in columns), strict=True):
        for counter in raises.get(index, ()) if runs else ():
            pending[counter].append((row, index, cycle))
        for counter, limit in limits.get(index, {}).items():
            while len(pending[counter]) > limit:
                access_row, access, issued = pending[counter].popleft()
                waited = stall > _TURNAROUND and len(pending[counter]) == limit
                covered.append((access_row, counter, cycle - issued, waited))
                shortest[counter] = min(shortest.get(counter, cycle - issued), cycle - issued)
                blame[index, access] += stall * waited
    awaited = {wait: access for (wait, access), cycles in reversed(blame.most_common()) if cycles}
    return Waits(awaited, {row: cycles if waited else shortest[counter] for row, counter, cycles, waited in covered})


def critical_chain(
    program: Program, rows: NDArray[Any], alu_latency: NDArray[np.int64], waits: Waits, loop: Loop | None
) -> Chain | None:
    """Through a typical trip of `loop` or, without one, through the wave."""
    first, stop, scope = _stretch(program, rows, loop)
    graph: nx.DiGraph[int] = nx.DiGraph()
    writer: dict[int, int] = {}
    latency = {}
    for row in (first + np.flatnonzero(executes(rows[first:stop]))).tolist():
        instruction = program.instructions[index := rows["instruction"][row]]
        latency[row] = max(waits.latency.get(row, int(alu_latency[index])), 1)
        producers = {writer[register] for register in instruction.reads if register in writer}
        graph.add_weighted_edges_from([(row, _END, latency[row]), *((each, row, latency[each]) for each in producers)])
        writer |= dict.fromkeys(instruction.writes, row)
    if not graph:
        return None
    path = nx.dag_longest_path(graph, topo_order=[*latency, _END])[:-1]
    links = [Link(program.instructions[rows["instruction"][row]].address, latency[row]) for row in path]
    span = rows["cycle"][min(stop, len(rows) - 1)] - rows["cycle"][first]
    return Chain(scope, sum(link.latency for link in links), int(span), links)


def _stretch(program: Program, rows: NDArray[Any], loop: Loop | None) -> tuple[int, int, str]:
    if loop:
        # The header may be a hint, which has no row.
        head = min(
            np.intersect1d(rows["instruction"], list(loop.instructions)),
            key=lambda index: index < loop.header,
            default=NONE,
        )
        tops = np.flatnonzero(rows["instruction"] == head)
        if head != NONE and len(tops) > 1:
            typical = np.argsort(np.diff(rows["cycle"][tops]))[(len(tops) - 2) // 2]
            first, stop = tops[typical : typical + 2].tolist()
            if stop - first <= MAX_CHAINED:
                return first, stop, f"one trip of the loop at {program.instructions[loop.header].address:#x}"
    if len(rows) > MAX_CHAINED:
        return 0, MAX_CHAINED, f"the first {MAX_CHAINED:,} issues of the busiest wave"
    return 0, len(rows), "the busiest wave"
