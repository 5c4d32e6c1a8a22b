"""The occupancy of a kernel, or of one that is only imagined."""

from dataclasses import replace
from math import prod

from emu.timing.chips.residency import Occupancy
from isa.kernel import Kernel
from isa.sources import VGPR_COUNT
from isa.targets import DEFAULT_TARGET, target_named


def occupancy(
    kernel: Kernel | None = None,
    *,
    arch: str | None = None,
    vgprs: int | None = None,
    lds_bytes: int | None = None,
    block: int | tuple[int, ...] | None = None,
    wave_size: int | None = None,
    wgp_mode: bool | None = None,
) -> Occupancy:
    """The occupancy of a kernel. Each option overrides what the kernel says; `lds_bytes` is the total per workgroup.

    Without a kernel, the defaults are a compiler's: gfx1100, wave32, WGP mode and 256 threads.
    """
    found = Occupancy(DEFAULT_TARGET, vgprs=0, lds_bytes=0, block_threads=256, wave_size=32, wgp_mode=True)
    if kernel:
        needs = kernel.descriptor
        block = block or kernel.required_block or min(kernel.max_block_threads or 256, 256)
        found = replace(found, target=kernel.target, vgprs=min(needs.vgprs, VGPR_COUNT), wave_size=needs.wave_size)
        found = replace(found, lds_bytes=needs.lds_bytes if lds_bytes is None else lds_bytes, wgp_mode=needs.wgp_mode)
    return Occupancy(
        found.target if arch is None else target_named(arch),
        found.vgprs if vgprs is None else vgprs,
        found.lds_bytes if lds_bytes is None else lds_bytes,
        found.block_threads if block is None else block if isinstance(block, int) else prod(block),
        found.wave_size if wave_size is None else wave_size,
        found.wgp_mode if wgp_mode is None else wgp_mode,
    )
