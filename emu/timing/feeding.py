"""More steps for the waves whose ring has run dry."""

from _rdnasim.jit import jit, trailing_zeros
from emu.paths import try_refill
from emu.timing.accounting.stalls import Cause
from emu.timing.constants import SIMDS_PER_WGP
from emu.timing.core.barriers import Workgroup
from emu.timing.core.head import hold
from emu.timing.core.sequencer import prepare
from emu.timing.core.wave import ResidentWave
from emu.timing.model import Model, Request
from emu.timing.workers import await_earlier_turns


@jit
def feed_starved(m: Model) -> None:
    """Between two cycles of a WGP. No wave moves on while Python helps, so that changes nothing in the model."""
    worker = m.crew.own[0]
    while worker.starved:
        await_earlier_turns(m.crew)
        wave = m.waves[m.starved[worker.starved - 1]]
        if not worker.is_refilled and _is_dry(m, wave) and not try_refill(m.paths, wave.group):
            worker.requests |= Request.REFILL.value
            worker.is_refilled = True
            return
        worker.starved -= 1
        worker.is_refilled, group = False, m.groups[wave.group]
        left, group.stranded = group.stranded | 1 << wave.member, 0
        while left:
            _resume(m, group, m.waves[wave.group * m.job[0].group_waves + trailing_zeros(left)])
            left &= left - 1


@jit
def _resume(m: Model, group: Workgroup, wave: ResidentWave) -> None:
    """If it is still dry, its source waits at a barrier for the others, and one of their refills will bring more."""
    if _is_dry(m, wave):
        group.stranded |= 1 << wave.member
        return
    wave.starved, wgp = False, m.wgps[wave.simd // SIMDS_PER_WGP]
    hold(m.ledger, wave.head, wgp.now + 1, Cause.BARRIER.value)
    prepare(m, wave)
    wgp.next = min(wgp.next, m.simds[wave.simd].contest.next)


@jit
def _is_dry(m: Model, wave: ResidentWave) -> bool:
    return bool(wave.head.taken == m.rings.written[wave.index])
