"""What the compiled checks need to know of each instruction."""

from enum import IntEnum, auto
from typing import Any

import numpy as np

from _rdnasim.jit import jit
from emu.codegen.state import SCC_SLOT, ZERO_SLOT, record
from emu.tools.check.coherence import invalidates_l0, invalidates_l1, looks_atomic, scope_in_loop, scope_of
from emu.tools.check.polls import Polls
from emu.tools.check.registers import BLOCK_DWORDS, Use, results_of, sources_of
from isa import Instruction, Kernel
from isa.classes import Counter, Unit, class_of, counters_of, is_workgroup_barrier, waits_of
from isa.instruction import EXEC_HI, EXEC_LO, SCC, VGPR0, Space, operands_of
from isa.kernel import allocated_vgprs

# The queues in which a wave's memory operations wait. Scalar loads and the sampler's count as done at once.
IN_LDS, LOADS, STORES, AT_ONCE = range(QUEUES := 4)
QUEUE_COUNTERS = Counter.LDS, Counter.LOAD, Counter.STORE

_MAX_USES = 40
_ADDRESS_ROLES = ("addr", "saddr", "rsrc", "soffset")
_ANY_FLAG, _NO_FLAG = -1, -2
_NO_LIMIT = 1 << 30
_SWAPS = ("swap", "cmpstore", "storexchg")
_BIT_LOCKS = ("_or_", "_and_")  # if they return


class Access(IntEnum):
    NONE = 0
    READ = auto()
    POLL = auto()  # a read that expects other waves to be writing
    WRITE = auto()  # this and the rest change memory
    ATOMIC = auto()
    SWAP = auto()  # an atomic of which locks are made


class Rule(IntEnum):
    """What the values of its operands must obey."""

    NONE = 0
    REPEATED_LANES = auto()
    SCALAR_ADDRESS = auto()


PLAN = record(
    # `registers` holds the sources of addresses, the other sources, and the results; these say where each ends.
    ("addresses", np.int64),
    ("sources", np.int64),
    ("results", np.int64),
    ("access", np.int64),
    ("rule", np.int64),
    ("is_prepared", np.bool_),
    ("is_counted", np.bool_),  # `order` needs to see it
    ("may_reach_global", np.bool_),
    ("ends_stretch", np.bool_),
    ("is_indexed", np.bool_),  # M0 picks its registers
    ("registers", np.int16, _MAX_USES),
    ("bits", np.uint32, _MAX_USES),
    # For `order`
    ("queues", np.int64),  # a bit for each that it joins
    ("queue", np.int64),  # the one that says when its access to global memory is done
    ("limits", np.int64, QUEUES),  # the operations that it lets stay under way
    ("signals", np.bool_),  # the workgroup's barrier
    ("waits", np.bool_),
    ("invalidates_l0", np.bool_),
    ("invalidates_l1", np.bool_),
    # For races
    ("is_atomic", np.bool_),  # or is a store that looks it
    ("is_guess", np.bool_),  # a read for a compare-and-swap, where a stale value does no harm
    ("scope", np.int64),
    ("own_scope", np.int64),  # without the invalidates of the loop in which it polls
    ("flag", np.int64),  # the address that it has always read, if only that makes it a POLL
    # For `operands`
    ("factor_registers", np.int64),  # the first of its sources
    ("base_sgpr", np.int64),
    ("offset_sgpr", np.int64),
    ("offset", np.int64),
    ("alignment", np.int64),
    # Gathered over the run
    ("passes", np.int64),  # over the LDS banks
    ("conflicts", np.int64),  # those of them that conflicts caused
    ("unwritten_at", np.int64),  # the first address of unwritten device memory that it read
)


@jit
def note_address(plan: Any, address: int) -> None:
    """A read whose address moves is no poll."""
    if plan.flag == _ANY_FLAG:
        plan.flag = address
    elif plan.flag != _NO_FLAG and plan.flag != address:
        plan.flag, plan.access, plan.scope = _NO_FLAG, Access.READ.value, plan.own_scope


def _access_of(instruction: Instruction) -> Access:
    traits, name = instruction.opcode.traits, instruction.opcode.name
    if "atomic" in traits or name in ("ds_append", "ds_consume"):
        locks = _SWAPS + (_BIT_LOCKS if instruction.operand("dst") else ())
        return Access.SWAP if any(part in name for part in locks) else Access.ATOMIC
    return Access.WRITE if "store" in traits else Access.READ if "load" in traits else Access.NONE


def _is_barrier(instruction: Instruction, *classes: str) -> bool:
    names_another = any(each.space is Space.CONSTANT for each in instruction.operands)
    return class_of(instruction).name in ("barrier", *classes) and (
        not names_another or is_workgroup_barrier(instruction)
    )


class Plans:
    """`table` has a PLAN for each instruction, which `prepare` fills in when a wave first reaches it."""

    def __init__(self, kernel: Kernel) -> None:
        self._program, self._register_limit = kernel.program, VGPR0 + allocated_vgprs(kernel)
        self._polls = Polls(kernel.program)
        self.table = np.zeros(len(self._program.instructions) + 1, PLAN)

    def prepare(self, index: int) -> None:
        instruction, plan = self._program.instructions[index], self.table[index]
        if plan.is_prepared:
            return
        if access := _access_of(instruction):
            self._plan_access(plan, index, access)
        self._plan_registers(plan, instruction)
        if class_of(instruction).unit not in (Unit.VALU, Unit.SALU):
            _plan_order(plan, instruction)
            _plan_rule(plan, instruction)
        plan.is_prepared, plan.ends_stretch = True, plan.waits or class_of(instruction).unit is Unit.BRANCH

    def _plan_access(self, plan: Any, index: int, access: Access) -> None:
        instructions = self._program.instructions
        instruction = instructions[index]
        plan.access, plan.flag = access, _NO_FLAG
        plan.scope = plan.own_scope = scope_of(instruction)
        plan.may_reach_global = class_of(instruction).unit is not Unit.LDS
        plan.is_atomic = access > Access.WRITE or (access is Access.WRITE and looks_atomic(instructions, index))
        if access is Access.READ and (loop := self._polls.loop_of(index)):
            address = {use.register for use in sources_of(instruction) if use.role in _ADDRESS_ROLES}
            if not address or any(address & each.writes for each in loop):
                plan.flag = _ANY_FLAG
            plan.access, plan.scope = Access.POLL, scope_in_loop(instruction, loop)

    def _plan_registers(self, plan: Any, instruction: Instruction) -> None:
        # EXEC is left out, since the twins are never allowed to differ in it.
        sources = [use for use in self._existing(sources_of(instruction)) if use.register not in (EXEC_LO, EXEC_HI)]
        addresses = [use for use in sources if plan.access and (use.role in _ADDRESS_ROLES or not use.role)]
        uses = [*addresses, *(use for use in sources if use not in addresses), *self._existing(results_of(instruction))]
        plan.addresses, plan.sources, plan.results = len(addresses), len(sources), len(uses)
        plan.registers[: len(uses)] = [SCC_SLOT if use.register == SCC else use.register for use in uses]
        plan.bits[: len(uses)] = [use.bits for use in uses]
        plan.factor_registers = sum(use.role in ("src0", "src1") and use.register >= VGPR0 for use in sources)
        is_block = any(operand.dwords == BLOCK_DWORDS for operand in operands_of(instruction))
        plan.is_indexed = is_block or "relative" in instruction.opcode.traits

    def _existing(self, uses: list[Use]) -> list[Use]:
        return [use for use in uses if use.register < self._register_limit]


def _plan_order(plan: Any, instruction: Instruction) -> None:
    counters = counters_of(instruction) if class_of(instruction).unit in (Unit.LDS, Unit.VMEM) else ()
    queues, limits = [queue for queue, each in enumerate(QUEUE_COUNTERS) if each in counters], waits_of(instruction)
    if plan.may_reach_global and not queues:
        queues = [AT_ONCE]
    plan.queues, plan.queue = sum(1 << queue for queue in queues), max(queues, default=AT_ONCE)
    plan.limits = [*(limits.get(counter, _NO_LIMIT) for counter in QUEUE_COUNTERS), 0]
    plan.signals, plan.waits = _is_barrier(instruction, "barrier_signal"), _is_barrier(instruction, "barrier_wait")
    plan.invalidates_l0, plan.invalidates_l1 = invalidates_l0(instruction), invalidates_l1(instruction)
    plan.is_counted = any((queues, limits, plan.signals, plan.waits, plan.invalidates_l0, plan.invalidates_l1))


def _plan_rule(plan: Any, instruction: Instruction) -> None:
    unit, base, offset = class_of(instruction).unit, instruction.operand("saddr"), instruction.operand("soffset")
    if unit is Unit.WMMA and instruction.target.generation == 11:
        plan.rule = Rule.REPEATED_LANES
    elif unit is Unit.SMEM and plan.access and base:
        plan.rule, plan.offset = Rule.SCALAR_ADDRESS, instruction.modifiers.get("offset", 0)
        plan.base_sgpr, plan.offset_sgpr = base.index, offset.index if offset else ZERO_SLOT
        plan.alignment = {"8": 1, "16": 2}.get(instruction.opcode.name.rpartition("_")[2][1:], 4)
