"""What the compiled checks need to know of each instruction."""

from collections.abc import Sequence
from enum import IntEnum, auto
from functools import cached_property

import numpy as np

from emu.codegen.state import SCC_SLOT, record
from emu.tools.check.registers import BLOCK_DWORDS, Use, results_of, sources_of
from isa import Instruction, Kernel
from isa.classes import Counter, Unit, class_of, counters_of, is_workgroup_barrier, waits_of
from isa.instruction import EXEC_HI, EXEC_LO, SCC, VGPR0, Space, operands_of
from isa.kernel import allocated_vgprs

_MAX_USES = 40
_ADDRESS_ROLES = ("addr", "saddr", "rsrc", "soffset")
ANY_FLAG, NO_FLAG = -1, -2
_POLLING_LOOP = 256  # instructions, at most
_SWAPS = frozenset(
    f"{name}_{type_}"
    for name in ("ds_cmpstore", "ds_cmpstore_rtn", "ds_storexchg_rtn", "flat_atomic_cmpswap", "flat_atomic_swap")
    for type_ in ("b32", "b64", "f32", "f64")
)


class Access(IntEnum):
    NONE = 0
    READ = auto()
    POLL = auto()  # a read that expects other waves to be writing
    WRITE = auto()  # this and the rest change memory
    ATOMIC = auto()
    SWAP = auto()  # an atomic of which locks are made


PLAN = record(
    # `registers` holds the sources of addresses, the other sources, and the results; these say where each ends.
    ("addresses", np.int64),
    ("sources", np.int64),
    ("results", np.int64),
    ("access", np.int64),
    ("flag", np.int64),  # the address that it has always read, if only that makes it a POLL; before that, ANY_FLAG
    ("lds_limit", np.int64),  # the count of LDS operations that it waits for, or -1
    ("is_prepared", np.bool_),
    ("counts_as_lds", np.bool_),
    ("signals", np.bool_),  # the workgroup's barrier
    ("waits", np.bool_),
    ("ends_stretch", np.bool_),
    ("is_indexed", np.bool_),  # M0 picks its registers
    ("registers", np.int16, _MAX_USES),
    ("bits", np.uint32, _MAX_USES),
    ("passes", np.int64),  # over the LDS banks, summed over the run
    ("conflicts", np.int64),  # those of them that conflicts caused
)


def _access_of(instruction: Instruction) -> Access:
    traits, name = instruction.opcode.traits, instruction.opcode.name
    if name in _SWAPS:
        return Access.SWAP
    if "atomic" in traits or name in ("ds_append", "ds_consume"):
        return Access.ATOMIC
    return Access.WRITE if "store" in traits else Access.READ if "load" in traits else Access.NONE


def _may_reach_lds(instruction: Instruction) -> bool:
    return class_of(instruction).unit in (Unit.LDS, Unit.VMEM) and Counter.LDS in counters_of(instruction)


def _is_barrier(instruction: Instruction, *classes: str) -> bool:
    names_another = any(each.space is Space.CONSTANT for each in instruction.operands)
    return class_of(instruction).name in ("barrier", *classes) and (
        not names_another or is_workgroup_barrier(instruction)
    )


def _may_poll(loop: Sequence[Instruction]) -> bool:
    """It does not write LDS or meet at a barrier, and vector data has a way to reach its branch."""
    writes = any(class_of(each).unit is Unit.LDS and _access_of(each) >= Access.WRITE for each in loop)
    decides = any(class_of(each).unit is Unit.VALU and min(each.writes, default=VGPR0) < VGPR0 for each in loop)
    return decides and not writes and not any(_is_barrier(each, "barrier_wait") for each in loop)


class Plans:
    """`table` has a PLAN for each instruction, which `prepare` fills in when a wave first reaches it."""

    def __init__(self, kernel: Kernel) -> None:
        self._program, self._register_limit = kernel.program, VGPR0 + allocated_vgprs(kernel)
        self.table = np.zeros(len(self._program.instructions) + 1, PLAN)

    def prepare(self, index: int) -> None:
        instruction, plan = self._program.instructions[index], self.table[index]
        if plan.is_prepared:
            return
        access = _access_of(instruction)
        plan.flag = NO_FLAG
        if access is Access.READ and _may_reach_lds(instruction) and index in self._polling_loops:
            # An atomic load of LDS is a plain one. What gives a wait away is a loop that rereads one address.
            address = {use.register for use in sources_of(instruction) if use.role == "addr"}
            access, plan.flag = (
                Access.POLL,
                ANY_FLAG if address & self._polling_loops[index] or not address else NO_FLAG,
            )
        # EXEC is left out, since the twins are never allowed to differ in it.
        sources = [use for use in self._existing(sources_of(instruction)) if use.register not in (EXEC_LO, EXEC_HI)]
        addresses = [use for use in sources if access and (use.role in _ADDRESS_ROLES or not use.role)]
        uses = [*addresses, *(use for use in sources if use not in addresses), *self._existing(results_of(instruction))]
        plan.addresses, plan.sources, plan.results = len(addresses), len(sources), len(uses)
        plan.registers[: len(uses)] = [SCC_SLOT if use.register == SCC else use.register for use in uses]
        plan.bits[: len(uses)] = [use.bits for use in uses]
        plan.access, plan.counts_as_lds = access, _may_reach_lds(instruction)
        plan.lds_limit = waits_of(instruction).get(Counter.LDS, -1)
        plan.signals, plan.waits = _is_barrier(instruction, "barrier_signal"), _is_barrier(instruction, "barrier_wait")
        plan.ends_stretch = plan.waits or class_of(instruction).unit is Unit.BRANCH
        is_block = any(operand.dwords == BLOCK_DWORDS for operand in operands_of(instruction))
        plan.is_prepared, plan.is_indexed = True, is_block or "relative" in instruction.opcode.traits

    def _existing(self, uses: list[Use]) -> list[Use]:
        return [use for use in uses if use.register < self._register_limit]

    @cached_property
    def _polling_loops(self) -> dict[int, set[int]]:
        """For each instruction in a short loop that may be polling: the registers that the loop writes."""
        instructions, loops = self._program.instructions, dict[int, set[int]]()
        for end, branch in enumerate(instructions):
            if class_of(branch).unit is Unit.BRANCH:
                start = self._program.index_at.get(branch.branch_target or -1, end)
                if 0 < end - start < _POLLING_LOOP and _may_poll(instructions[start:end]):
                    written = set[int]().union(*(each.writes for each in instructions[start:end]))
                    loops |= {index: written for index in range(start, end) if index not in loops}
        return loops
