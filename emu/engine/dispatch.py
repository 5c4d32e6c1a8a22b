"""One launch, as the hardware sees it. The HSA ABI is one way to fill it in, and PM4's registers are another."""

from dataclasses import dataclass
from math import prod

from isa.kernel import Kernel

Triple = tuple[int, int, int]


@dataclass(frozen=True)
class Dispatch:
    """`kernel` holds the RSRC words, and its code lies at `load_base + kernel.entry_address`."""

    kernel: Kernel
    grid: Triple  # in workgroups
    block: Triple
    lds_bytes: int  # static and dynamic
    load_base: int  # the guest address of the kernel's image
    buffer_bytes: int = 0  # of all its buffers
    user_sgprs: tuple[int, ...] = ()
    scratch_bytes: int = 0  # of each lane
    origin: Triple = (0, 0, 0)  # the id of the first workgroup
    last_block: Triple | None = None  # the threads of the last workgroup along each axis, if that one is partial

    @property
    def groups(self) -> int:
        return prod(self.grid)

    @property
    def waves_per_group(self) -> int:
        """Of a whole workgroup."""
        return -(-prod(self.block) // self.kernel.descriptor.wave_size)

    def group_id(self, number: int) -> Triple:
        """Of the workgroup that starts as this number, with x counting fastest."""
        (width, height, _), (x, y, z) = self.grid, self.origin
        return x + number % width, y + number // width % height, z + number // width // height
