"""A stream of bytes to arrays of tokens, and back."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from _rdnasim.jit import entry
from sqtt.bits import CURSOR, Words, extract, peek, put, zeroed_words
from sqtt.layout import GENERATION_OF_VERSION, TIME_BIAS, Kind, Layout, Place, layout_of

MAX_TOKENS = 250_000_000
MAX_CYCLE = (1 << 48) - 1  # a day; a damaged stream's time stops here
HEADER_BYTES = 8
PIECE_BYTES = 1 << 18
_LONGEST_TOKEN_BYTES = 9
_TIME = int(Kind.TIME)


@dataclass(frozen=True, slots=True)
class Token:
    """One token, for reading."""

    kind: Kind
    cycle: int
    fields: dict[str, int]

    def __str__(self) -> str:
        shown = (
            f"{name}={value:#x}" if name in ("address", "data", "mask", "pc") else f"{name}={value}"
            for name, value in self.fields.items()
            if name != "delta"
        )
        return f"{self.cycle:>10}  {self.kind.name:<12} {' '.join(shown)}".rstrip()


@dataclass(frozen=True, eq=False, repr=False)
class Tokens:
    """The tokens of one shader engine's stream, as arrays. Indexing and iterating give `Token` objects."""

    generation: int
    kind: NDArray[np.uint8]
    cycle: NDArray[np.int64]
    bits: NDArray[np.uint64]
    top_bits: NDArray[np.uint8]  # bits 71:64, which only gfx12's NEW_PC has
    tail: bytes = b""  # from the byte in which the last whole token ends: part of a token, or what could not be read
    unreadable: bool = False  # the tail starts with bits that name no token

    @property
    def layout(self) -> Layout:
        return layout_of(self.generation)

    @property
    def traced(self) -> Place:
        """The SIMD whose instructions the stream shows, by its header."""
        headers = self.kind[:1] == Kind.HEADER
        return Place(*(self[0].fields[name] for name in Place._fields)) if headers.any() else Place()

    def of(self, *kinds: Kind) -> "Tokens":
        """Only the tokens of these kinds."""
        wanted = np.zeros(len(Kind), bool)
        wanted[list(kinds)] = True
        return self.take(np.flatnonzero(wanted[self.kind]))

    def take(self, selection: NDArray[Any] | slice) -> "Tokens":
        """The tokens that a NumPy index selects."""
        columns = (column[selection] for column in (self.kind, self.cycle, self.bits, self.top_bits))
        return Tokens(self.generation, *map(np.ascontiguousarray, columns))  # type: ignore[arg-type]

    def field(self, name: str) -> NDArray[np.int64]:
        """A field of every token, or -1 where its kind has none of that name."""
        spans = self.layout.spans(name)
        if not spans["mask"].any():
            raise InputError(f"no gfx{self.generation} token has a field called {name!r}")
        mask = spans["mask"][self.kind]
        return np.where(mask, (self.bits >> spans["low"][self.kind] & mask).view(np.int64), -1)

    def counts(self) -> dict[str, int]:
        """How many tokens there are of each kind."""
        return {Kind(kind).name: int(count) for kind, count in enumerate(np.bincount(self.kind)) if count}

    def encode(self) -> bytes:
        """The stream that decodes to these tokens' bits, tail included."""
        frames = self.layout.frames
        longest = frames["length"] + 8 * (frames["extension"] != 0)
        words = zeroed_words(int(np.bincount(self.kind, minlength=len(Kind)) @ longest))
        end = _pack(frames, self.kind, self.bits, self.top_bits, words)
        return words.view(np.uint8)[: end // 8 if self.tail else -(-end // 8)].tobytes() + self.tail

    def __len__(self) -> int:
        return len(self.kind)

    def __getitem__(self, index: int) -> Token:
        kind, bits = Kind(self.kind[index]), int(self.bits[index]) | int(self.top_bits[index]) << 64
        fields = {name: field.read(bits) for name, field in self.layout.formats[kind].fields.items()}
        return Token(kind, int(self.cycle[index]), fields)

    def __iter__(self) -> Iterator[Token]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<{len(self):,} gfx{self.generation} tokens>"


def generation_of(stream: bytes) -> int | None:
    """11 or 12 by the stream's header; None if it starts with no header of theirs."""
    header, start = layout_of(11).formats[Kind.HEADER], int.from_bytes(stream[:2], "little")
    if start % (1 << len(header.prefix)) != header.pack():
        return None
    return GENERATION_OF_VERSION.get(header.fields["version"].read(start))


def decode(stream: bytes, *, time_bias: int = TIME_BIAS) -> Tokens:
    """Read a raw SQTT stream as far as it can be read.

    `time_bias=8` gives the cycles that tinygrad's decoder showed before it was corrected.
    """
    if 2 * len(stream) > MAX_TOKENS and sum(map(len, decode_pieces(stream))) > MAX_TOKENS:
        raise InputError(f"a stream of {len(stream):,} bytes has more tokens than the limit of {MAX_TOKENS:,}")
    return next(decode_pieces(stream, time_bias=time_bias, piece_bytes=len(stream)))


def decode_pieces(stream: bytes, *, time_bias: int = TIME_BIAS, piece_bytes: int | None = None) -> Iterator[Tokens]:
    """The same tokens, a piece at a time and at least one. The last piece has the tail."""
    generation = generation_of(stream)
    if generation is None and len(stream) >= HEADER_BYTES:
        raise InputError(f"not an SQTT stream of gfx11 or gfx12: it starts with {stream[:HEADER_BYTES].hex(' ')}")
    frames, cursor, start = layout_of(generation or 11).frames_by_first_byte, np.zeros(1, CURSOR), 0
    while True:
        data = np.frombuffer(stream, np.uint8)[start : start + (piece_bytes or PIECE_BYTES) + _LONGEST_TOKEN_BYTES]
        is_last = start + len(data) == len(stream)
        words = zeroed_words(8 * len(data))
        words.view(np.uint8)[: len(data)] = data
        # Memory that is never touched costs nothing, so there is room for all NOPs.
        room = min(2 * len(data), MAX_TOKENS + 1) if generation else 0
        columns = np.empty(room, "u1"), np.empty(room, "i8"), np.empty(room, "u8"), np.zeros(room, "u1")
        stop = 8 * (len(data) if is_last else len(data) - _LONGEST_TOKEN_BYTES)
        count = _unpack(frames, words, cursor, stop, 8 * len(data), time_bias, *columns)
        for column in columns:
            column.resize(count, refcheck=False)
        tokens, end = Tokens(generation or 11, *columns), int(cursor["position"][0])
        start, cursor["position"] = start + end // 8, end % 8
        if is_last or end < stop:
            following = int.from_bytes(stream[start : start + 2], "little") >> end % 8 & 255
            unreadable = bool(generation) and end + 8 <= 8 * len(data) and not frames["length"][following]
            yield replace(tokens, tail=bytes(stream[start:]), unreadable=unreadable)
            return
        yield tokens


def select(pieces: Iterable[Tokens], *kinds: Kind) -> Tokens:
    """The tokens of these kinds in a stream's pieces."""
    chosen = [piece.of(*kinds) for piece in pieces]
    columns = zip(*((each.kind, each.cycle, each.bits, each.top_bits) for each in chosen), strict=True)
    return Tokens(chosen[0].generation, *map(np.concatenate, columns))  # type: ignore[arg-type]


@entry
def _unpack(
    frames: NDArray[Any],
    words: Words,
    cursors: NDArray[Any],
    stop: int,
    end: int,
    time_bias: int,
    kinds: NDArray[np.uint8],
    cycles: NDArray[np.int64],
    bits: Words,
    top_bits: NDArray[np.uint8],
) -> int:
    """Read the tokens that start before bit `stop` and end by bit `end`, and say how many there are."""
    cursor = cursors[0]
    position, cycle, index = cursor.position, cursor.cycle, 0
    while position < stop and index < len(kinds):
        window = peek(words, position)
        frame = frames[window & np.uint64(255)]
        length, keep = frame.length, frame.keep
        if window & frame.extension:
            length, keep = length + 8, keep << np.uint64(8) | np.uint64(255)
        if length == 0 or position + length > end:
            break
        if not window & frame.realtime:
            cycle = min(cycle + extract(window, frame.delta) + time_bias * (frame.kind == _TIME), MAX_CYCLE)
        kinds[index], cycles[index], bits[index] = frame.kind, cycle, window & keep
        if length > 64:
            top_bits[index] = peek(words, position + 64) & np.uint64(255)
        position += length
        index += 1
    cursor.position, cursor.cycle = position, cycle
    return index


@entry
def _pack(
    frames: NDArray[Any], kinds: NDArray[np.uint8], bits: Words, top_bits: NDArray[np.uint8], words: Words
) -> int:
    position = 0
    for index in range(len(kinds)):
        put(words, position, bits[index])
        if top_bits[index]:
            put(words, position + 64, np.uint64(top_bits[index]))
        frame = frames[kinds[index]]
        position += frame.length + (8 if bits[index] & frame.extension else 0)
    return position
