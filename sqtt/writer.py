"""Timed events to streams, with time tokens where the hardware would put them."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from _rdnasim.jit import entry, jit, never_indexes_from_the_end
from _rdnasim.jit.records import Ints
from sqtt.bits import CURSOR, Words, deposit, put
from sqtt.launch import TracedLaunch
from sqtt.layout import GENERATION_OF_VERSION, SPAN, TIME_BIAS, WAVE32_COUNT_BASE, Kind, Place, layout_of
from sqtt.tokens import MAX_CYCLE, Tokens

__all__ = ["EVENT", "TraceWriter", "TracedLaunch", "retimed"]

# One token to be. Fields that its kind does not have are ignored. `value` is INST's op, the slot mask of IMMEDIATE
# and WAVE_READY, an exec token's source, NEW_PC's address >> 2, a marker, or a starting wave's threads.
EVENT = np.dtype(
    [("cycle", np.int64), ("value", np.int64)]
    + [(name, np.uint8) for name in ("kind", "slot", "engine", "sa", "wgp", "simd", "second_half")],
    align=True,
)
_VALUE_FIELDS = ("op", "mask", "source", "pc", "count", "data")
_PLAIN_FIELDS = ("slot", "sa", "wgp", "simd", "second_half")
_RECIPE = np.dtype(
    [("length", np.int64), ("fixed", np.uint64), ("value_base", np.int64)]
    + [(name, SPAN) for name in ("delta", "value", *_PLAIN_FIELDS)],
    align=True,
)

# The header's other bits, as an RX 7900 XTX and an RX 9070 XT write them.
_HEADER_REST = {11: 0x6890_0000, 12: 0x0913_1008_6870_0000}
_FEW_EVENTS = 1000  # not worth a compile
_FULL_WORDS = 1 << 11
_BUFFER_WORDS = _FULL_WORDS + 3100  # the time tokens of the longest gap take 3,072
_PADDING_BYTES = 32
_IN_THE_PAST = 1
_TIME, _MISC, _TIMESTAMP = int(Kind.TIME), int(Kind.MISC), int(Kind.TIMESTAMP)
# NEW_PC keeps its place among INST tokens: it may share a cycle with the jump before it or the instruction after it.
_RANK = np.array([Kind.INST if kind is Kind.NEW_PC else kind for kind in Kind], np.int64)


class TraceWriter:
    """Encodes a dispatch's events, a chunk at a time, into one stream for each shader engine."""

    def __init__(
        self,
        generation: int,
        *,
        engines: Iterable[int] = (0,),
        traced: Place | Mapping[int, Place] | None = None,
        launch: TracedLaunch | None = None,
        exclude: Collection[Kind] = (),
    ) -> None:
        self._chunks: dict[int, list[bytes]] = {engine: [] for engine in engines}
        self._recipes = _recipes(generation, launch.wave_size if launch else 32).copy()
        self._cursors = np.zeros(max(self._chunks) + 1, CURSOR)
        self._words = np.zeros((len(self._cursors), _BUFFER_WORDS), np.uint64)
        self._held = np.zeros(0, EVENT)
        for engine in self._chunks:
            place = (traced.get(engine) if isinstance(traced, Mapping) else traced) or Place()
            cursor, words = _opening(generation, place, None if Kind.REG in exclude else launch)
            self._cursors[engine], self._words[engine, : len(words)] = cursor, words
        self._recipes["length"][list(exclude)] = 0

    def write(self, events: NDArray[Any], *, until: int | None = None) -> None:
        """Add EVENT records, in any order. Those at or after cycle `until` wait for the events of a later call."""
        events = np.ascontiguousarray(events)
        if len(self._held):
            events = np.concatenate([self._held.view(np.uint8), events.view(np.uint8)]).view(EVENT)
        if len(events) and events["engine"].max() >= len(self._cursors):
            raise ValueError(f"an event is for shader engine {events['engine'].max()}, which has no stream")
        if len(events) and events["cycle"].max() > MAX_CYCLE:
            raise InputError(f"the trace runs past cycle {MAX_CYCLE:,}, which is the limit")
        keys = events["cycle"] * len(Kind) + _RANK.take(events["kind"])
        order = np.argsort(keys, kind="stable")
        due = len(order) if until is None else int(np.searchsorted(keys, until * len(Kind), sorter=order))
        done, bind = np.zeros(1, np.int64), _encode_events.bind_lazily if due <= _FEW_EVENTS else _encode_events.bind
        encode = bind(self._recipes, events, order[:due], done, self._cursors, self._words)
        while done[0] < due:
            if encode() == _IN_THE_PAST:
                late = events[order[done[0]]]
                raise ValueError(f"{Kind(late['kind']).name} at cycle {late['cycle']} comes after a later token")
            self._flush()
        self._held = events.take(order[due:])

    def finish(self) -> dict[int, bytes]:
        """The streams, padded with NOP tokens to the hardware's unit of writing."""
        if len(self._held):
            self.write(np.zeros(0, EVENT))
        self._flush()
        streams = {}
        for engine, chunks in self._chunks.items():
            # The last word is partly filled; the one after it lets readers look ahead.
            size = sum(map(len, chunks)) + 16
            streams[engine] = b"".join([*chunks, self._words[engine, :2].tobytes(), bytes(-size % _PADDING_BYTES)])
            chunks.clear()
        return streams

    def _flush(self) -> None:
        wholes, self._cursors["position"] = np.divmod(self._cursors["position"], 64)
        for engine, whole in enumerate(wholes.tolist()):
            if whole:
                words = self._words[engine]
                if engine in self._chunks:
                    self._chunks[engine].append(words[:whole].tobytes())
                words[0] = words[whole]
                words[1 : whole + 1] = 0


def retimed(tokens: Tokens) -> bytes:
    """A stream of these tokens at their cycles, with new time tokens in place of the ones that were left out."""
    recipes, cursor = _recipes(tokens.generation, 32), np.zeros(1, CURSOR)
    long_gaps = int(tokens.cycle.max(initial=0)) // int(recipes["delta"]["mask"][Kind.TIMESTAMP])
    words = np.zeros(3 * len(tokens) + long_gaps + 8, np.uint64)
    _encode_tokens(recipes, tokens.kind, tokens.cycle, tokens.bits, cursor, words)
    return words[: (int(cursor["position"][0]) // 256 + 2) * 4].tobytes()


@lru_cache(64)
def _opening(generation: int, place: Place, launch: TracedLaunch | None) -> tuple[np.void, Words]:
    """A stream's header and the announcement of its launch, and the cursor after them."""
    layout = layout_of(generation)
    version = next(version for version, known in GENERATION_OF_VERSION.items() if known == generation)
    header = layout.formats[Kind.HEADER].pack(version=version, **place._asdict()) | _HEADER_REST[generation]
    kinds, bits = zip((Kind.HEADER, header), *(launch.token_bits(layout) if launch else ()), strict=True)
    cycles = np.array([0] + [launch.cycle if launch else 0] * (len(kinds) - 1))
    cursor, words = np.zeros(1, CURSOR), np.zeros(_BUFFER_WORDS, np.uint64)
    tokens = np.array(kinds, np.uint8), cycles, np.array(bits, np.uint64)
    _encode_tokens.bind_lazily(_recipes(generation, 32), *tokens, cursor, words)()
    return cursor[0], words[: int(cursor["position"][0]) // 64 + 1].copy()


@cache
def _recipes(generation: int, wave_size: int) -> NDArray[Any]:
    layout, recipes = layout_of(generation), np.zeros(len(Kind), _RECIPE)
    recipes["length"], recipes["value"] = layout.frames["length"], layout.spans(*_VALUE_FIELDS)
    recipes["length"] += 8 * (layout.frames["extension"] != 0)  # an unused extension reads as two NOPs
    for name in ("delta", *_PLAIN_FIELDS):
        recipes[name] = layout.spans(name)
    for kind, token in layout.formats.items():
        recipes["fixed"][kind] = token.pack(me=1) if "count" in token.fields else token.pack()
        recipes["value_base"][kind] = WAVE32_COUNT_BASE if "count" in token.fields and wave_size == 32 else 0
    return recipes


@jit
def _append(recipes: NDArray[Any], kind: Any, cycle: int, bits: Any, cursor: Any, words: Words) -> None:
    """Write a token. If the gap before it does not fit its delta, a time token carries all of the gap."""
    gap, position = cycle - cursor.cycle, cursor.position
    while gap > np.int64(recipes[kind].delta.mask):
        if TIME_BIAS <= gap <= TIME_BIAS + np.int64(recipes[_TIME].delta.mask):
            carrier, carried, delta = _TIME, gap, gap - TIME_BIAS
        else:
            carrier = _MISC if gap <= np.int64(recipes[_MISC].delta.mask) else _TIMESTAMP
            carried = delta = min(gap, np.int64(recipes[carrier].delta.mask))
        put(words, position, recipes[carrier].fixed | deposit(delta, recipes[carrier].delta))
        position += recipes[carrier].length
        gap -= carried
    put(words, position, bits | deposit(max(gap, 0), recipes[kind].delta))
    cursor.cycle, cursor.position = max(cycle, cursor.cycle), position + recipes[kind].length


@entry
@never_indexes_from_the_end
def _encode_events(
    recipes: NDArray[Any], events: NDArray[Any], order: Ints, done: Ints, cursors: NDArray[Any], words: Words
) -> int:
    """Go on after the `done[0]` events that are written, until a buffer is full or one lies _IN_THE_PAST."""
    for number in range(done[0], len(order)):
        event, done[0] = events[order[number]], number
        recipe, cursor = recipes[event.kind], cursors[event.engine]
        if recipe.length == 0:
            continue
        if event.cycle < cursor.cycle:
            return _IN_THE_PAST
        if cursor.position > 64 * _FULL_WORDS:
            return 0
        bits = recipe.fixed | deposit(event.value + recipe.value_base, recipe.value) | deposit(event.slot, recipe.slot)
        if event.sa | event.wgp | event.simd | event.second_half:
            bits |= deposit(event.sa, recipe.sa) | deposit(event.wgp, recipe.wgp) | deposit(event.simd, recipe.simd)
            bits |= deposit(event.second_half, recipe.second_half)
        _append(recipes, np.int64(event.kind), event.cycle, bits, cursor, words[event.engine])
    done[0] = len(order)
    return 0


@entry
def _encode_tokens(
    recipes: NDArray[Any],
    kinds: NDArray[np.uint8],
    cycles: NDArray[np.int64],
    bits: Words,
    cursors: NDArray[Any],
    words: Words,
) -> int:
    for index in range(len(kinds)):
        kind = np.int64(kinds[index])
        delta = recipes[kind].delta
        _append(recipes, kind, cycles[index], bits[index] & ~(delta.mask << delta.low), cursors[0], words)
    return len(kinds)
