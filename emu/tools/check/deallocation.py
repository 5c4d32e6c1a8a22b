"""MSG_DEALLOC_VGPRS, with which a wave gives back its VGPRs and its scratch while its last stores are under way."""

from functools import cache
from typing import NamedTuple

from emu.tools.check.findings import Findings
from emu.tools.check.waits import drain_text
from isa import Instruction, Kernel
from isa.classes import Counter, counters_of, immediate_of, waits_of
from isa.instruction import VGPR0

_DEALLOCATE_VGPRS = 3
_CAPACITY = 63  # of the store counter


class Holdings(NamedTuple):
    scratch_store: int | None = None  # the latest, while it may be under way
    younger: int = 0  # stores since
    given_back_at: int | None = None


def _deallocates(instruction: Instruction) -> bool:
    return instruction.opcode.name == "s_sendmsg" and immediate_of(instruction) & 0xFF == _DEALLOCATE_VGPRS


def may_deallocate(kernel: Kernel) -> bool:
    return any(map(_deallocates, kernel.program.instructions))


class Deallocation:
    start = Holdings()

    def __init__(self, kernel: Kernel, findings: Findings) -> None:
        self._instructions, self._generation = kernel.program.instructions, kernel.target.generation
        self._findings = findings
        self.step = cache(self._step)

    def _step(self, state: Holdings, index: int) -> Holdings:
        instruction = self._instructions[index]
        if state.given_back_at is not None:
            if max(instruction.reads | instruction.writes, default=0) >= VGPR0:
                message = self._instructions[state.given_back_at]
                problem = f"it uses a VGPR, and the wave gave them back at {message.address:#x}"
                self._findings.add_hazard("deallocation", instruction, message, problem, "send the message after it")
            return state
        if _deallocates(instruction):
            if state.scratch_store is not None:
                store = self._instructions[state.scratch_store]
                problem = f"it frees the wave's scratch, to which the store at {store.address:#x} may be under way"
                fix = f"take the message out, or put {drain_text(self._generation, Counter.STORE)} before it"
                self._findings.add_hazard("deallocation", instruction, store, problem, fix)
            return Holdings(given_back_at=index)
        is_store = Counter.STORE in counters_of(instruction)
        if is_store and instruction.opcode.name.startswith("scratch_"):
            return Holdings(index)
        if state.scratch_store is None or waits_of(instruction).get(Counter.STORE, _CAPACITY) <= state.younger:
            return self.start
        return state._replace(younger=state.younger + is_store)
