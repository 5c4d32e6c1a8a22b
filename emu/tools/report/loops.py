"""The loops of the code that the traced waves ran."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from emu.tools.report.result import Loop
from isa.analysis import flow
from isa.kernel import Program


def loops_run(program: Program, hits: NDArray[np.int64]) -> list[flow.Loop]:
    graph = flow.control_flow(program)
    graph.remove_nodes_from([block for block in graph if not hits[graph.nodes[block]["instructions"]].any()])
    return [loop for loop in flow.loops(graph) if hits[loop.header]]


def main_loop(loops: list[flow.Loop], cycles: NDArray[np.int64]) -> flow.Loop | None:
    """The innermost loop that takes most of the time."""
    major = (loop for loop in loops if 2 * cycles[list(loop.instructions)].sum() > cycles.sum())
    return max(major, key=lambda loop: loop.depth, default=None)


def loop_totals(
    program: Program,
    loops: list[flow.Loop],
    jumps: Mapping[tuple[int, int], int],
    hits: NDArray[np.int64],
    cycles: NDArray[np.int64],
) -> list[Loop]:
    if not loops:
        return []
    # Every step that was taken, and how often: the jumps, and what they leave of each instruction's hits.
    sources, targets, counts = np.array([(*step, count) for step, count in jumps.items()]).T
    indices, fallen_into = np.arange(len(hits)), hits - np.bincount(targets, counts, len(hits)).astype(np.int64)
    sources, targets, counts = (
        np.append(sources, indices - 1),
        np.append(targets, indices),
        np.append(counts, fallen_into),
    )
    is_call = np.array(["call" in each.opcode.traits for each in program.instructions])
    sources = np.where(is_call[targets - 1], targets - 1, sources)  # a return enters no loop
    totals = []
    for loop in loops:
        body = sorted(loop.instructions)
        totals.append(
            Loop(
                pc=program.instructions[loop.header].address,
                last_pc=program.instructions[body[-1]].address,
                depth=loop.depth,
                entries=max(int(counts[np.isin(targets, body) & ~np.isin(sources, body)].sum()), 1),
                trips=int(hits[loop.header]),
                instructions=int(hits[body].sum()),
                cycles=int(cycles[body].sum()),
                share=int(cycles[body].sum()) / max(int(cycles.sum()), 1),
            )
        )
    return totals
