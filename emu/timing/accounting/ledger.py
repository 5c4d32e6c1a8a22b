"""What the model writes down as it goes: stalls by cause, and the traced SIMD's events."""

from _rdnasim.jit import jit
from emu.timing.accounting.stalls import Cause
from emu.timing.machine import Machine, Record, Request
from sqtt.layout import Kind

HEADROOM = 2048  # records that a buffer keeps spare: more than one cycle of a WGP, or one launch, adds
SALU_EXECUTED, VALU_EXECUTED = 1, 2  # ALUEXEC's bits


@jit
def hold(m: Machine, wave: Record, until: int, cause: int) -> None:
    """Keep a wave from issuing before `until`. The cycles that this adds are put down to `cause`."""
    cycles = until - wave.ready
    if cycles > 0:
        wave.ready, wave.cause = until, cause
        m.stalls[wave.instruction, cause] += cycles
        if wave.trace_number >= 0:
            _log_run(m, wave, cycles, cause)


@jit
def hold_for_memory(m: Machine, wave: Record, until: int, cause: int, waste: int) -> None:
    """Likewise, but for the percentage `waste`: put down to bank conflicts, or if negative to uncoalesced access."""
    if waste and until > wave.ready:
        wasted = (until - wave.ready) * abs(waste) // 100
        hold(m, wave, wave.ready + wasted, Cause.LDS_CONFLICTS.value if waste > 0 else Cause.UNCOALESCED.value)
    hold(m, wave, until, cause)


@jit
def _log_run(m: Machine, wave: Record, cycles: int, cause: int) -> None:
    control = m.control[0]
    if control.run_count < len(m.runs):  # only thousands of hints in a row can use up the headroom
        run = m.runs[control.run_count]
        run.wave, run.issue, run.cycles, run.cause = wave.trace_number, wave.issues, cycles, cause
        control.run_count += 1
    if control.run_count > len(m.runs) - HEADROOM:
        control.requests |= Request.FLUSH.value


@jit
def emit(m: Machine, simd: Record, kind: int, cycle: int, slot: int, value: int) -> None:
    control = m.control[0]
    event = m.events[control.event_count]
    event.kind, event.cycle, event.slot, event.value = kind, cycle, slot, value
    event.engine, event.sa, event.wgp, event.simd = simd.engine, simd.sa, simd.wgp, simd.number
    control.event_count += 1
    if control.event_count > len(m.events) - HEADROOM:
        control.requests |= Request.FLUSH.value


@jit
def emit_alu_exec(m: Machine, simd: Record, cycle: int, unit_bit: int) -> None:
    """The SALU and the VALU share a token when they execute in the same cycle."""
    control = m.control[0]
    place = cycle % len(control.alu_events)
    index = control.alu_events[place]
    event = m.events[index]
    shares = index < control.event_count and event.kind == Kind.ALUEXEC.value
    if shares and event.cycle == cycle and event.engine == simd.engine:
        event.value |= unit_bit
    else:
        control.alu_events[place] = control.event_count
        emit(m, simd, Kind.ALUEXEC.value, cycle, 0, unit_bit)
