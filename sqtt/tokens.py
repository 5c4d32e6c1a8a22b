"""A stream of bytes to arrays of tokens, and back."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from _rdnasim.jit import entry
from sqtt.bits import Words, extract, peek, put, zeroed_words
from sqtt.layout import GENERATION_OF_VERSION, TIME_BIAS, Kind, Layout, Place, layout_of

MAX_TOKENS = 250_000_000
MAX_CYCLE = (1 << 48) - 1  # a day; a damaged stream's time stops here
HEADER_BYTES = 8
_SHORT_STREAM = 8 << 20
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
        words = zeroed_words(int(np.bincount(self.kind, minlength=len(Kind)) @ frames["length"]))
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
    generation = generation_of(stream)
    if generation is None and len(stream) >= HEADER_BYTES:
        raise InputError(f"not an SQTT stream of gfx11 or gfx12: it starts with {stream[:HEADER_BYTES].hex(' ')}")
    frames = layout_of(generation or 11).frames_by_first_byte
    size = 8 * len(stream) if generation else 0
    words = zeroed_words(8 * len(stream))
    words.view(np.uint8)[: len(stream)] = np.frombuffer(stream, np.uint8)
    # Memory that is never touched costs nothing, so a short stream gets room for all NOPs and is read only once.
    room = size // 4 if len(stream) <= _SHORT_STREAM else _count(np.ascontiguousarray(frames["length"]), words, size)
    if room > MAX_TOKENS:
        raise InputError(f"a stream of {len(stream):,} bytes has more tokens than the limit of {MAX_TOKENS:,}")
    columns = np.empty(room, np.uint8), np.empty(room, np.int64), np.empty(room, np.uint64), np.zeros(room, np.uint8)
    cursor = np.array([size])
    count = _unpack(frames, words, cursor, time_bias, *columns)
    for column in columns:
        column.resize(count, refcheck=False)
    tokens, end = Tokens(generation or 11, *columns), int(cursor[0])
    following = int.from_bytes(stream[end // 8 : end // 8 + 2], "little") >> end % 8 & 255
    return replace(
        tokens, tail=bytes(stream[end // 8 :]), unreadable=end + 8 <= size and not frames["length"][following]
    )


@entry
def _count(sizes: NDArray[np.int64], words: Words, end: int) -> int:
    count = position = 0
    while True:
        size = sizes[peek(words, position) & np.uint64(255)]
        position += size
        if size == 0 or position > end or count > MAX_TOKENS:
            return count
        count += 1


@entry
def _unpack(
    frames: NDArray[Any],
    words: Words,
    cursor: NDArray[np.int64],
    time_bias: int,
    kinds: NDArray[np.uint8],
    cycles: NDArray[np.int64],
    bits: Words,
    top_bits: NDArray[np.uint8],
) -> int:
    """How many tokens there are. `cursor` holds the stream's length in bits, and then the end of the last token."""
    position = cycle = index = 0
    end = cursor[0]
    while index < len(kinds):
        window = peek(words, position)
        frame = frames[window & np.uint64(255)]
        if frame.length == 0 or position + frame.length > end:
            break
        if not window & frame.realtime:
            cycle = min(cycle + extract(window, frame.delta) + time_bias * (frame.kind == _TIME), MAX_CYCLE)
        kinds[index], cycles[index], bits[index] = frame.kind, cycle, window & frame.keep
        if frame.length > 64:
            top_bits[index] = peek(words, position + 64) & np.uint64(255)
        position += frame.length
        index += 1
    cursor[0] = position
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
        position += frames[kinds[index]].length
    return position
