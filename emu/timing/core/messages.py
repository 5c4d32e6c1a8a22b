"""The message port, through which barriers are reached too."""

from _rdnasim.jit import jit
from emu.timing.chips.parameters import CoreParameters
from emu.timing.core.gates import GateState


@jit
def send_message(chip: CoreParameters, gate: GateState, now: int) -> int:
    """Returns when its answer is back."""
    if now == gate.grace:
        gate.opens, gate.grace = gate.opens + chip.message_pair, 0
    else:
        gate.opens, gate.grace = now + chip.message_busy, now + 1
    return now + chip.barrier_release
