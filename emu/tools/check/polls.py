"""Finding the loads by which a wave waits for another. An atomic load may be a plain instruction, so its loop tells."""

from collections.abc import Sequence
from functools import cached_property

from isa import Instruction
from isa.analysis.flow import successors
from isa.classes import Unit, class_of
from isa.kernel import Program

_LONGEST_LOOP, _PEELED = 256, 32  # instructions


class Polls:
    def __init__(self, program: Program) -> None:
        self._program = program

    def loop_of(self, index: int) -> Sequence[Instruction]:
        """The loop in which this load polls, or whose first turn a compiler has peeled off as this load; or none."""
        instructions, load = self._program.instructions, self._program.instructions[index]
        for twin, each in enumerate(instructions[index : index + _PEELED], index):
            loop = self._loops.get(twin)
            is_alike = (each.opcode, each.modifiers) == (load.opcode, load.modifiers)
            polls = loop and is_alike and self._decides(twin, loop)
            if loop and polls and (twin == index or self._decides(index, range(index, loop.start))):
                return instructions[loop.start : loop.stop]
        return ()

    @cached_property
    def _loops(self) -> dict[int, range]:
        """For each instruction in a short loop that neither writes LDS nor meets at a barrier: the innermost."""
        instructions, loops = self._program.instructions, dict[int, range]()
        for end, branch in enumerate(instructions):
            if class_of(branch).unit is Unit.BRANCH:
                start = self._program.index_at.get(branch.branch_target or -1, end)
                if 0 < end - start < _LONGEST_LOOP and not any(map(_is_work, instructions[start:end])):
                    loops = dict.fromkeys(range(start, end), range(start, end + 1)) | loops
        return loops

    def _decides(self, load: int, loop: range) -> bool:
        """Whether the value can reach a branch of the loop. Unoptimised code takes it there through the stack."""
        instructions, reached = self._program.instructions, dict[int, frozenset[int]]()
        pending = [(load + 1, instructions[load].writes)]
        while pending:
            index, carriers = pending.pop()
            if index in loop and not carriers <= (known := reached.get(index, frozenset())):
                reached[index], each = carriers | known, instructions[index]
                if carriers.isdisjoint(each.reads):
                    carriers -= each.writes
                elif "conditional" in each.opcode.traits or each.opcode.name.startswith(
                    ("scratch_store", "flat_store")
                ):
                    return True
                else:
                    carriers |= each.writes
                pending += [(following, carriers) for following in successors(self._program, index)]
        return False


def _is_work(instruction: Instruction) -> bool:
    kind, writes = class_of(instruction), not instruction.opcode.traits.isdisjoint({"store", "atomic"})
    return kind.name in ("barrier", "barrier_wait") or (kind.unit is Unit.LDS and writes)
