"""Asks the host's caches for a WGP's state ahead of its turn. No cycle depends on this.

A full card's state is many times the host's L2, so each turn would begin with hundreds of misses, one after the other.
"""

from _rdnasim.jit import jit, prefetch, trailing_zeros
from emu.paths import STEP
from emu.timing.constants import SIMDS_PER_WGP
from emu.timing.core.operand_cache import Scoreboard
from emu.timing.core.wave import ResidentWave
from emu.timing.model import Model, Simd

_LINE = 64
_FEW_WAVES = 128  # whose state stays in the host's caches
_SIMD_BYTES, _WAVE_BYTES, _STEP_BYTES = Simd.dtype.itemsize, ResidentWave.dtype.itemsize, STEP.itemsize
_BUSY_SIMD_BYTES = Simd.offset_of("history")
_BUSY_WAVE_BYTES = ResidentWave.offset_of("registers") + Scoreboard.offset_of("sgprs") + 2 * _LINE
_BUSY_VGPRS = 32


@jit
def prefetch_turn(m: Model, wgp: int, stride: int, horizon: int) -> None:
    """The WGP's waves that may issue before `horizon`, and the SIMDs of the worker's next WGP."""
    if len(m.waves) <= _FEW_WAVES:
        return
    for simd in range(wgp * SIMDS_PER_WGP, (wgp + 1) * SIMDS_PER_WGP):
        contest, standing = m.simds[simd].contest, 0
        for wanting in contest.wanting:
            standing |= wanting
        while standing:
            rank = trailing_zeros(standing)
            standing &= standing - 1
            if not contest.distant >> rank & 1 or contest.ready[rank] < horizon:
                _prefetch_wave(m, int(contest.ranked[rank]))
        _prefetch_bytes(
            m.simds.ctypes.data + (simd + stride * SIMDS_PER_WGP) % len(m.simds) * _SIMD_BYTES, _BUSY_SIMD_BYTES
        )


@jit
def _prefetch_wave(m: Model, index: int) -> None:
    ring, vgprs = m.rings.steps.shape[1], m.vgprs.shape[1]
    _prefetch_bytes(m.waves.ctypes.data + index * _WAVE_BYTES, _BUSY_WAVE_BYTES)
    _prefetch_bytes(m.vgprs.ctypes.data + index * vgprs * 8, min(vgprs, _BUSY_VGPRS) * 8)
    _prefetch_bytes(m.rings.steps.ctypes.data + (index * ring + m.rings.taken[index] % ring) * _STEP_BYTES, 3 * _LINE)


@jit
def _prefetch_bytes(address: int, size: int) -> None:
    for offset in range(0, size, _LINE):
        prefetch(address + offset)
