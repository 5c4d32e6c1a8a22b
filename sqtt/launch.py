"""A dispatch as its register tokens show it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from sqtt.layout import Kind, Layout
from sqtt.tokens import Tokens, decode_pieces, generation_of, select

Triple = tuple[int, int, int]

# Compute registers, as REG tokens number them.
_NUM_THREAD_X, _PGM_LO, _PGM_HI, _RSRC1, _RSRC2, _RSRC3 = 0x07, 0x0C, 0x0D, 0x12, 0x13, 0x28
USER_DATA = (0xC342, 0xC343)
_LDS_LOW, _LDS_MASK, _LDS_UNIT = 15, 0x1FF, 512  # RSRC2's LDS_SIZE
_DISPATCH = 2  # REG_INIT's type; its data is then COMPUTE_DISPATCH_INITIATOR
_COMPUTE_ENABLE, _USUAL_INITIATOR, _WAVE32 = 0x1, 0x45, 0x8000
_MARKER_HAS_GRID = 1 << 31  # an RGP event marker: this word, two of ids, then the grid
_COMPUTE_ME = 1


@dataclass(frozen=True)
class TracedLaunch:
    """What the command processor set up for one dispatch."""

    address: int  # of the kernel's first instruction
    grid: Triple | None  # in workgroups; a stream shows it only if the driver adds it
    block: Triple
    wave_size: int
    rsrc1: int = 0
    rsrc2: int = 0
    rsrc3: int = 0
    lds_bytes: int = 0  # takes the place of RSRC2's field, rounded up to its unit
    cycle: int = 0

    def token_bits(self, layout: Layout) -> Iterator[tuple[Kind, int]]:
        """The tokens that announce this dispatch, in the order of a real capture."""
        register = layout.formats[Kind.REG]
        marker = (_MARKER_HAS_GRID, 0, 0, *self.grid) if self.grid else ()
        for index, word in enumerate(marker):
            yield Kind.REG, register.pack(me=_COMPUTE_ME, address=USER_DATA[index % 2], data=word)
        lds_size = min(-(-self.lds_bytes // _LDS_UNIT), _LDS_MASK)
        for address, data in {
            _PGM_LO: self.address >> 8,
            _PGM_HI: self.address >> 40,
            _RSRC1: self.rsrc1,
            _RSRC2: self.rsrc2 & ~(_LDS_MASK << _LDS_LOW) | lds_size << _LDS_LOW,
            _RSRC3: self.rsrc3,
            **dict(enumerate(self.block, _NUM_THREAD_X)),
        }.items():
            yield Kind.REG, register.pack(me=_COMPUTE_ME, compute=1, address=address, data=data)
        initiator = _USUAL_INITIATOR | (_WAVE32 if self.wave_size == 32 else 0)
        yield Kind.REG_INIT, layout.formats[Kind.REG_INIT].pack(me=_COMPUTE_ME, type=_DISPATCH, data=initiator)


@dataclass(frozen=True)
class Announcement:
    """A launch, and where a stream holds it."""

    launch: TracedLaunch
    token: int  # the index of its REG_INIT
    pipe: int  # see `pipes`


def pipes(tokens: Tokens) -> list[int]:
    """Which of the command processor's pipes each token belongs to."""
    numbers: list[int] = (tokens.field("me") % 2 * 4 + tokens.field("pipe")).tolist()
    return numbers


def find_launches(tokens: Tokens) -> list[Announcement]:
    """Every dispatch that the stream announces, in order."""
    indices = np.flatnonzero((tokens.kind == Kind.REG) | (tokens.kind == Kind.REG_INIT))
    writes = tokens.take(indices)
    columns = (writes.field(name).tolist() for name in ("type", "compute", "address", "data"))
    registers: list[dict[int, int]] = [{} for _ in range(8)]
    user_data: list[list[int]] = [[] for _ in range(8)]
    found = []
    for index, pipe, type_, compute, address, data in zip(indices.tolist(), pipes(writes), *columns, strict=True):
        if compute == 1:
            registers[pipe][address] = data
        elif address in USER_DATA:
            user_data[pipe].append(data)
        elif type_ == _DISPATCH and data & _COMPUTE_ENABLE:
            launch = _launch(registers[pipe], user_data[pipe], data, int(tokens.cycle[index]))
            found.append(Announcement(launch, index, pipe))
            user_data[pipe].clear()
    return found


def last_launch(streams: Iterable[bytes]) -> TracedLaunch | None:
    """Every shader engine announces every dispatch, so the shortest stream that shows one will do."""
    for stream in sorted(filter(generation_of, streams), key=len):
        if found := find_launches(select(decode_pieces(stream), Kind.REG, Kind.REG_INIT)):
            return found[-1].launch
    return None


def _launch(registers: dict[int, int], user_data: list[int], initiator: int, cycle: int) -> TracedLaunch:
    marker = user_data[-6:]
    grid = marker[3:] if len(marker) == 6 and marker[0] & _MARKER_HAS_GRID and marker[0] % 16 == 0 else None
    x, y, z = (registers.get(_NUM_THREAD_X + axis, 1) & 0xFFFF for axis in range(3))
    rsrc2 = registers.get(_RSRC2, 0)
    return TracedLaunch(
        address=registers.get(_PGM_LO, 0) << 8 | (registers.get(_PGM_HI, 0) & 0xFF) << 40,
        grid=(grid[0], grid[1], grid[2]) if grid else None,
        block=(x, y, z),
        wave_size=32 if initiator & _WAVE32 else 64,
        rsrc1=registers.get(_RSRC1, 0),
        rsrc2=rsrc2,
        rsrc3=registers.get(_RSRC3, 0),
        lds_bytes=(rsrc2 >> _LDS_LOW & _LDS_MASK) * _LDS_UNIT,
        cycle=cycle,
    )
