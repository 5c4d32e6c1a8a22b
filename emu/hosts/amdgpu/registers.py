"""The shader registers that set up a compute dispatch."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from emu.device.shaders import Shaders
from emu.engine.dispatch import Dispatch, Triple

# As packets number them: in dwords from the first shader register.
START, NUM_THREAD, PGM_LO, PGM_HI, RSRC1, RSRC2 = 0x204, 0x207, 0x20C, 0x20D, 0x212, 0x213
TMPRING_SIZE, RSRC3, USER_DATA = 0x218, 0x228, 0x240
# The bits of a dispatch's initiator.
PARTIAL_GROUPS, START_AT_ZERO, IN_THREADS, WAVE32 = 1 << 1, 1 << 2, 1 << 5, 1 << 15


def _triple(values: Iterable[int]) -> Triple:
    x, y, z = values
    return x, y, z


class ComputeRegisters:
    def __init__(self, shaders: Shaders) -> None:
        self._shaders, self._values = shaders, defaultdict[int, int](int)

    def write(self, first: int, values: Iterable[int]) -> None:
        self._values.update(enumerate(values, first & 0xFFFF))

    def _read(self, first: int, length: int) -> list[int]:
        return [self._values[number] for number in range(first, first + length)]

    def origin(self, initiator: int) -> Triple:
        return (0, 0, 0) if initiator & START_AT_ZERO else _triple(self._read(START, 3))

    @property
    def _code_address(self) -> int:
        return (self._values[PGM_HI] & 0xFF) << 40 | self._values[PGM_LO] << 8

    def label_shader(self, label: str) -> None:
        self._shaders.label(self._code_address, label)

    def dispatch(self, ends: Sequence[int], initiator: int) -> Dispatch | None:
        """None if it is empty. The packet gives where the grid ends, and not its size."""
        origin, threads = self.origin(initiator), self._read(NUM_THREAD, 3)
        block, last_block = _triple(word & 0x1FFF for word in threads), None
        if initiator & IN_THREADS and all(block):
            last_block = _triple((end - 1) % size + 1 for end, size in zip(ends, block, strict=True))
            ends = [-(-end // size) for end, size in zip(ends, block, strict=True)]
        elif initiator & PARTIAL_GROUPS:
            last_block = _triple(word >> 16 or size for word, size in zip(threads, block, strict=True))
        grid = _triple(end - start for start, end in zip(origin, ends, strict=True))
        if min(grid) <= 0:
            return None
        rsrc1, rsrc2, rsrc3 = (self._values[number] for number in (RSRC1, RSRC2, RSRC3))
        kernel = self._shaders.at(self._code_address, rsrc1, rsrc2, rsrc3, 32 if initiator & WAVE32 else 64)
        wave_scratch_bytes = 256 * (self._values[TMPRING_SIZE] >> 12 & 0x3FFFF) * (rsrc2 & 1)
        return Dispatch(
            kernel,
            grid,
            block,
            kernel.descriptor.lds_bytes,
            self._code_address - kernel.entry_address,
            user_sgprs=tuple(self._read(USER_DATA, rsrc2 >> 1 & 31)),
            scratch_bytes=wave_scratch_bytes // kernel.descriptor.wave_size,
            origin=origin,
            last_block=None if last_block == block else last_block,
        )
