"""What the engine runs: a dispatch, the memory that it sees, and whoever answers its calls."""

from dataclasses import dataclass, field, replace
from math import prod

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from emu.engine.dispatch import Dispatch
from emu.engine.memory import AddressSpace
from isa.objects.elf import align
from isa.targets import LDS_GRANULE, MAX_BLOCK_THREADS, MAX_LDS_BYTES

MAX_GROUPS = 1 << 40  # so that counts of waves and cycles keep to 64 bits
MAX_SCRATCH_BYTES = 256 << 10  # for each lane
MAX_USER_SGPRS = 32

_ALL_GROUPS = np.zeros(0, np.int64)


class Host:
    """The host's side of a launch. This one does nothing."""

    needs_one_thread = False  # it changes the guest's memory without atomics

    @property
    def may_write(self) -> bool:
        """While the kernel runs, so that a wave which spins may only be waiting for it."""
        return False

    def interrupt(self) -> None:
        """A wave has sent MSG_INTERRUPT. Raises `InputError` for a request that cannot be served."""

    def idle(self) -> None:
        """Every wave spins, and this host may yet write what they wait for."""

    def finish(self) -> None:
        """The kernel has ended or faulted."""

    def on(self, fork: AddressSpace) -> "Host":
        """One that serves the same kernel in a fork of its memory, and of which nobody hears."""
        return Host()


@dataclass(frozen=True, eq=False)
class Launch:
    """Raises `InputError` for a dispatch that is past a limit."""

    dispatch: Dispatch
    space: AddressSpace
    host: Host = field(default_factory=Host)
    max_instructions: int | None = None
    sample: NDArray[np.int64] = field(default_factory=lambda: _ALL_GROUPS)  # the only workgroups to run, in order

    def __post_init__(self) -> None:
        _check_limits(self.dispatch)
        if self.max_instructions is not None and not 0 < self.max_instructions < 1 << 62:
            raise InputError(f"the instruction limit must be from 1 to 2^62, and is {self.max_instructions}")

    @property
    def groups(self) -> int:
        return len(self.sample) or self.dispatch.groups

    @property
    def limit(self) -> int:
        """The instructions after which the kernel is taken to have run away."""
        return self.max_instructions or 200_000_000 + 2_000_000 * self.groups * self.dispatch.waves_per_group

    @property
    def lds_bytes(self) -> int:
        """As the card allocates it."""
        return align(self.dispatch.lds_bytes, LDS_GRANULE)

    def fork(self) -> "Launch":
        """The same launch, which leaves this one's memory as it is."""
        return self.moved_to(self.space.fork())

    def moved_to(self, space: AddressSpace) -> "Launch":
        """The same launch, in a copy of its memory."""
        return replace(self, space=space, host=self.host.on(space))


def _check_limits(dispatch: Dispatch) -> None:
    for axis, groups, size in zip("xyz", dispatch.grid, dispatch.block, strict=True):
        if groups < 1 or size < 1:
            raise InputError(f"a dispatch needs at least one workgroup and one thread in {axis}")
        if groups * size >= 1 << 32 or (axis != "x" and groups >= 1 << 16):
            limit = (1 << 32) - 1 if axis == "x" else min((1 << 16) * size - size, (1 << 32) - 1)
            raise InputError(f"the grid has {groups:,} workgroups in {axis}, and the limit is {limit // size:,}")
    if dispatch.groups > MAX_GROUPS:
        raise InputError(f"the grid has {dispatch.groups:,} workgroups in all, and the limit is {MAX_GROUPS:,}")
    last = dispatch.last_block
    if last and not all(0 < part <= size for part, size in zip(last, dispatch.block, strict=True)):
        raise InputError(f"a partial workgroup of {last} threads is no part of one of {dispatch.block}")
    for what, size, limit in (
        ("threads in a workgroup", prod(dispatch.block), MAX_BLOCK_THREADS),
        ("bytes of LDS", dispatch.lds_bytes, MAX_LDS_BYTES),
        ("bytes of scratch for each lane", dispatch.scratch_bytes, MAX_SCRATCH_BYTES),
        ("user SGPRs", len(dispatch.user_sgprs), MAX_USER_SGPRS),
    ):
        if size > limit:
            raise InputError(f"{dispatch.kernel.demangled} needs {size:,} {what}, and the limit is {limit:,}")
