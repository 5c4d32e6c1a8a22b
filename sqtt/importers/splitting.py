"""One stream of many dispatches, to a stream for each."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from sqtt.launch import Announcement, TracedLaunch, find_launches, pipes
from sqtt.layout import START_KINDS, Kind
from sqtt.ops import other_simd_ops
from sqtt.tokens import HEADER_BYTES, Tokens, decode, decode_pieces, select
from sqtt.writer import retimed

_ONE_WAVE = (Kind.INST, Kind.VALUINST, Kind.IMM_ONE, Kind.NEW_PC, Kind.SHADER_DATA, Kind.SHADER_DATA_SHORT)
_MANY_WAVES = (Kind.IMMEDIATE, Kind.WAVE_READY)
_REMADE = (Kind.HEADER, Kind.REG, Kind.REG_INIT, Kind.TIME, Kind.MISC, Kind.NOP)
_GRAPHICS_PIPES, _COMPUTE_QUEUE = 4, 6  # on those pipes gfx11's `queue` is the shader stage
_NOBODY = -1
_BUFFER_UNIT = 32  # the hardware writes this many bytes at a time


def split(stream: bytes) -> Iterator[tuple[TracedLaunch | None, bytes]]:
    """Each dispatch that the stream announces. One that has the stream to itself keeps its bytes."""
    for recording in _recordings(stream):
        outline = select(decode_pieces(recording), Kind.HEADER, Kind.REG, Kind.REG_INIT, *START_KINDS)
        announced = find_launches(outline)
        if len(announced) == 0:
            yield None, recording
        elif len(announced) == 1 and (_Owners(outline, announced).of_start != _NOBODY).all():
            yield announced[0].launch, recording
        else:
            tokens = decode(recording)
            announced = find_launches(tokens)
            owners = _Owners(tokens, announced)
            for number, announcement in enumerate(announced):
                yield announcement.launch, retimed(owners.tokens_of(number))


def _recordings(stream: bytes) -> list[bytes]:
    """tinygrad's .rgp files hold whole recordings end to end, and each may stop inside a token."""
    words = np.frombuffer(stream, "<u8", len(stream) // HEADER_BYTES)[:: _BUFFER_UNIT // HEADER_BYTES]
    starts = (np.flatnonzero(words == words[:1]) * _BUFFER_UNIT).tolist() or [0]
    return [stream[start:stop] for start, stop in zip(starts, [*starts[1:], len(stream)], strict=True)]


class _Owners:
    """Which dispatch each token belongs to. A wave belongs to the last one announced on its pipe."""

    def __init__(self, tokens: Tokens, announced: list[Announcement]) -> None:
        self._tokens, self._announced = tokens, announced
        starts = np.flatnonzero(np.isin(tokens.kind, START_KINDS))
        begun = tokens.take(starts)
        pipe = np.array(pipes(begun), np.int64)
        if tokens.generation == 11:
            pipe[(pipe < _GRAPHICS_PIPES) & (begun.field("queue") != _COMPUTE_QUEUE)] = _NOBODY
        keys = np.array([(each.pipe, each.token) for each in announced])
        self.of_start = _Latest(keys[:, 0], keys[:, 1], np.arange(len(announced)))(pipe, starts)
        self._in_slot = _Latest(self._slots(begun), starts, self.of_start)
        ends = np.flatnonzero(tokens.kind == Kind.WAVE_END)
        of_end = self._in_slot(self._slots(tokens.take(ends)), ends)
        # The last entry of these is nobody's.
        self._last = np.array([each.token for each in announced] + [0])
        np.maximum.at(self._last, of_end, ends)
        running = np.zeros(len(self._last), np.int64)
        np.add.at(running, self.of_start, 1)
        np.add.at(running, of_end, -1)
        for number in np.flatnonzero(running[:-1] > 0):  # up to the second dispatch after it, which bounds the work
            self._last[number] = announced[number + 2].token if number + 2 < len(announced) else len(tokens)

    def _slots(self, tokens: Tokens) -> NDArray[np.int64]:
        """A number for each token's wave slot; a token that names no SIMD is of the traced one."""
        sa, wgp, simd = (
            np.where((named := tokens.field(name)) < 0, traced, named)
            for name, traced in self._tokens.traced._asdict().items()
        )
        slots: NDArray[np.int64] = ((sa * 16 + wgp) * 4 + simd) * 32 + tokens.field("slot").clip(0)
        return slots

    def tokens_of(self, number: int) -> Tokens:
        launch, first = self._announced[number].launch, self._announced[number].token
        window = self._tokens.take(slice(first, self._last[number] + 1))
        positions, slots, bits = first + np.arange(len(window)), self._slots(window), window.bits.copy()
        neighbours = (window.kind == Kind.INST) & other_simd_ops(window.generation)[window.field("op")]
        personal = np.isin(window.kind, (*_ONE_WAVE, *START_KINDS, Kind.WAVE_END)) & ~neighbours
        keep = ~np.isin(window.kind, _REMADE) & ((window.kind != Kind.TIMESTAMP) | (window.field("lost") == 1))
        keep[personal] = self._in_slot(slots[personal], positions[personal]) == number
        shared, mask = (
            np.flatnonzero(np.isin(window.kind, _MANY_WAVES)),
            window.layout.formats[Kind.IMMEDIATE].fields["mask"],
        )
        for slot in range(mask.high - mask.low + 1):
            others = self._in_slot(slots[shared] + slot, positions[shared]) != number
            bits[shared[others]] &= ~np.uint64(1 << mask.low + slot)
        keep[shared] = bits[shared] >> np.uint64(mask.low) != 0
        kinds, opening = zip((Kind.HEADER, self._tokens.bits[0]), *launch.token_bits(window.layout), strict=True)
        cycles = np.concatenate([[0], np.full(len(kinds) - 1, launch.cycle), window.cycle[keep]])
        return Tokens(
            window.generation,
            np.concatenate([np.array(kinds, np.uint8), window.kind[keep]]),
            cycles,
            np.concatenate([np.array(opening, np.uint64), bits[keep]]),
            np.zeros(len(cycles), np.uint8),
        )


class _Latest:
    """Looks up the value that a key was last given, at or before a position."""

    def __init__(self, keys: NDArray[np.int64], positions: NDArray[np.int64], values: NDArray[np.int64]) -> None:
        order = np.argsort(keys << 32 | positions)
        self._stamps = np.concatenate([[np.iinfo(np.int64).min], (keys << 32 | positions)[order]])
        self._values = np.concatenate([[_NOBODY], values[order]])

    def __call__(self, keys: NDArray[np.int64], positions: NDArray[np.int64]) -> NDArray[np.int64]:
        found = np.searchsorted(self._stamps, keys << 32 | positions, "right") - 1
        return np.where(self._stamps[found] >> 32 == keys, self._values[found], _NOBODY)
