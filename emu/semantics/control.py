"""Branches, calls, barriers, and the instructions that only concern time."""

from collections.abc import Callable
from functools import partial

from emu.codegen.access import Memory
from emu.codegen.operands import Op
from emu.codegen.state import GROUP, Fields, Status
from emu.codegen.values import BOOL, U64, Value, constant, select
from emu.semantics.registry import instruction, refuse, without_effect
from isa.instruction import VCC_LO

WORKGROUP_BARRIER = -1

without_effect("""
    s_nop v_nop v_pipeflush ds_nop s_version s_clause s_delay_alu s_setprio s_sleep s_sleep_var s_wakeup
    s_waitcnt s_waitcnt_{depctr,vscnt,vmcnt,expcnt,lgkmcnt} s_wait_{alu,idle,event}
    s_wait_{load,store,sample,bvh,exp,ds,km}cnt s_wait_{load,store}cnt_dscnt
    s_{inc,dec}perflevel s_set_inst_prefetch_distance s_atc_probe{,_buffer}
    s_prefetch_{inst,data}{,_pc_rel} s_buffer_prefetch_data
    s_{icache,dcache,gl1}_inv buffer_gl{0,1}_inv global_{inv,wb,wbinv}
""")
refuse("s_code_end v_illegal s_subvector_loop_{begin,end}", "it is an illegal instruction")
refuse("s_rfe_b64 s_endpgm_saved s_sendmsghalt", "it belongs in a trap handler")
refuse("s_endpgm_ordered_ps_done ds_{add,sub}_gs_reg_rtn", "it belongs in a graphics shader")
refuse("ds_bvh_stack_{rtn_b32,push4_pop1_rtn_b32,push8_pop1_rtn_b32,push8_pop2_rtn_b64}", "ray tracing is not executed")
refuse("ds_gws_{init,barrier,sema_v,sema_p,sema_br,sema_release_all} ds_ordered_count", "a dispatch here has no GDS")
refuse("s_alloc_vgpr", "a compute dispatch is not in dynamic VGPR mode")
refuse("s_barrier_{init,join,leave}", "these chips have no named barriers")


def _returns(status: Status, op: Op) -> None:
    op.status = status


instruction("s_endpgm")(partial(_returns, Status.END))
instruction("s_branch")(partial(_returns, Status.BRANCH))
instruction("s_barrier")(partial(_returns, Status.BARRIER))


def _branch_if(condition: Callable[[Op], Value], op: Op) -> None:
    op.status = select(condition(op), Status.BRANCH, Status.NEXT)


for suffixes, condition in {
    "scc0": lambda op: ~op.scc,
    "scc1": lambda op: op.scc,
    "vccz": lambda op: op.scalar(VCC_LO, op.lanes) == 0,
    "vccnz": lambda op: op.scalar(VCC_LO, op.lanes) != 0,
    "execz": lambda op: op.exec == 0,
    "execnz": lambda op: op.exec != 0,
    "cdbg{sys,user,sys_or_user,sys_and_user}": lambda op: constant(False, BOOL),  # no debugger is attached
}.items():
    instruction(f"s_cbranch_{suffixes}")(partial(_branch_if, condition))


@instruction("s_getpc_b64")
def link(op: Op) -> None:
    op.write("dst", op.wave.get("load_base") + op.record.get("next_address"))


@instruction("s_setpc_b64")
def jump(op: Op) -> None:
    op.wave.set("jump_address", op.read("src0"))
    op.status = Status.JUMP


@instruction("s_swappc_b64")
def call_indirectly(op: Op) -> None:
    jump(op)
    link(op)


@instruction("s_call_b64")
def call(op: Op) -> None:
    link(op)
    op.status = Status.BRANCH


@instruction("s_ttracedata{,_imm}")
def mark_trace(op: Op) -> None:
    """The value travels to the timing model as a scalar load's address does."""
    value = op.read("simm16") & 255 if "simm16" in op.operands else op.m0
    Memory(op, writing=False).note(value.to(U64), constant(0, U64), 0)


@instruction("s_setkill")
def kill(op: Op) -> None:
    op.status = select((op.read("simm16") & 1) != 0, Status.END, Status.NEXT)


@instruction("s_sethalt")
def halt(op: Op) -> None:
    op.status = select((op.read("simm16") & 1) != 0, Status.HALT, Status.NEXT)


@instruction("s_trap")
def trap(op: Op) -> None:
    debugger_only = 3  # the trap handler returns at once if none is attached
    number = op.read("simm16") & (255 if op.form.generation == 11 else 15)
    op.status = select(number == debugger_only, Status.NEXT, Status.TRAP)


def _at_barrier(status: Status, op: Op) -> None:
    """Only the workgroup's barrier can be reached from a kernel; the others do nothing."""
    number = op.bits("src0" if "src0" in op.operands else "simm16")
    op.status = select((number & 31) == (WORKGROUP_BARRIER & 31), status, Status.NEXT)


instruction("s_barrier_signal")(partial(_at_barrier, Status.BARRIER_SIGNAL))
instruction("s_barrier_wait")(partial(_at_barrier, Status.BARRIER_WAIT))


@instruction("s_barrier_signal_isfirst")
def signal_and_ask(op: Op) -> None:
    op.set_scc((Fields(GROUP, op.wave.get("group")).get("signalled") == 0) & (op.wave.get("group_waves") > 1))
    _at_barrier(Status.BARRIER_SIGNAL, op)


@instruction("s_get_barrier_state")
def barrier_state(op: Op) -> None:
    group = Fields(GROUP, op.wave.get("group"))
    op.write("dst", (group.get("signalled") << 16) | (group.get("live") << 4) | 1)
