"""The loops of the code that the traced waves ran."""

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
    paths: list[NDArray[np.int32]],
    hits: NDArray[np.int64],
    cycles: NDArray[np.int64],
) -> list[Loop]:
    if not loops:
        return []
    # Every step that was taken, and how often. -1 stands before a wave's first instruction.
    size = len(program.instructions)
    steps = np.concatenate([np.append(-1, path)[:-1].astype(np.int64) * size + path for path in paths])
    steps, counts = np.unique(steps, return_counts=True)
    sources, targets = np.divmod(steps, size)
    is_call = np.array(["call" in each.opcode.traits for each in program.instructions])
    sources = np.where(is_call[targets - 1] & (sources != targets - 1), targets - 1, sources)  # a return enters no loop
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
