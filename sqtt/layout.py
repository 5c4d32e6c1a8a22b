"""The SQTT tokens of gfx11 and gfx12. The decoder and the encoder both work from these declarations."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

TIME_BIAS = 4  # what the hardware adds to a TIME token's delta
WAVE32_COUNT_BASE = 95  # WAVE_START's `count` is this plus a wave32's threads, or a wave64's threads
WAVE_SLOTS = 16  # of a SIMD
GENERATION_OF_VERSION = {3: 11, 4: 12}


class Kind(IntEnum):
    """A token's type. The values follow the order in which the hardware writes the tokens of one cycle."""

    HEADER = 0
    REG = 1
    REG_INIT = 2
    EVENT = 3
    EVENT_SYNC = 4
    INST = 5
    NEW_PC = 6
    VALUINST = 7
    WAVE_READY = 8
    IMMEDIATE = 9
    IMM_ONE = 10
    SHADER_DATA = 11
    SHADER_DATA_SHORT = 12
    EXEC_POPCOUNT1 = 13
    EXEC_POPCOUNT3 = 14
    UTIL_COUNTER = 15
    WAVE_END = 16
    WAVE_ALLOC = 17
    WAVE_START = 18
    WAVE_START_EXT = 19
    ALUEXEC = 20
    VMEMEXEC = 21
    TIME = 22
    MISC = 23
    TIMESTAMP = 24
    NOP = 25


ISSUE_KINDS = (Kind.INST, Kind.VALUINST, Kind.IMMEDIATE, Kind.IMM_ONE)
START_KINDS = (Kind.WAVE_START, Kind.WAVE_START_EXT)


class Place(NamedTuple):
    """A SIMD within its shader engine."""

    sa: int = 0
    wgp: int = 0
    simd: int = 0


class Field(NamedTuple):
    high: int  # inclusive
    low: int

    @property
    def mask(self) -> int:
        return (1 << self.high - self.low + 1) - 1

    def read(self, bits: int) -> int:
        return bits >> self.low & self.mask


@dataclass(frozen=True)
class TokenFormat:
    prefix: str  # the low bits that name the type, highest first
    size: int  # in bits
    fields: Mapping[str, Field]
    extensible: bool = False  # if the bit after it is set, that byte is part of it

    def pack(self, **values: int) -> int:
        bits = int(self.prefix, 2)
        for name, value in values.items():
            bits |= (value & self.fields[name].mask) << self.fields[name].low
        return bits

    def but(self, size: int | None = None, **fields: int | tuple[int, int]) -> "TokenFormat":
        return TokenFormat(self.prefix, size or self.size, {**self.fields, **_token("", 0, **fields).fields})


def _token(prefix: str, size: int, **fields: int | tuple[int, int]) -> TokenFormat:
    spans = {name: Field(bits, bits) if isinstance(bits, int) else Field(*bits) for name, bits in fields.items()}
    return TokenFormat(prefix, size, spans)


# fmt: off
_WAVE_START = _token("01100", 32, delta=(6, 5), sa=7, simd=(9, 8), wgp=(12, 10), slot=(17, 13), pipe=(22, 21), me=23,
                     count=(31, 25))
_WAVE_END = _token("10101", 20, delta=(7, 5), sa=8, simd=(10, 9), wgp=(13, 11), slot=(19, 15))
_EVENT = _token("01100001", 24, delta=(10, 8), type=(13, 12), pipe=(15, 14), me=(17, 16), id=(23, 18))
_GFX11 = {
    Kind.HEADER: _token("0010001", 64, version=(12, 7), simd=(14, 13), wgp=(17, 15), sa=19, f64_rate=(31, 28),
                        f64_derate=(35, 33)),
    Kind.REG: _token("1001", 64, delta=(6, 4), pipe=(8, 7), me=(10, 9), compute=15, address=(31, 16), data=(63, 32)),
    Kind.REG_INIT: _token("1110001", 64, delta=(9, 7), pipe=(15, 14), me=(17, 16), type=(19, 18), data=(51, 20)),
    Kind.EVENT: _EVENT,
    Kind.EVENT_SYNC: TokenFormat("11100001", 32, _EVENT.fields),
    Kind.INST: _token("010", 20, delta=(6, 4), second_half=7, slot=(12, 8), op=(19, 13)),
    Kind.NEW_PC: _token("0100001", 64, delta=(10, 8), slot=(15, 11), pc=(61, 16), error=62),
    Kind.VALUINST: _token("011", 12, delta=(5, 3), second_half=6, slot=(11, 7)),
    Kind.WAVE_READY: _token("10100", 24, delta=(7, 5), mask=(23, 8)),
    Kind.IMMEDIATE: _token("00100", 24, delta=(7, 5), mask=(23, 8)),
    Kind.IMM_ONE: _token("1101", 12, delta=(6, 4), slot=(11, 7)),
    Kind.SHADER_DATA: TokenFormat("00110", 52, _WAVE_END.fields).but(data=(51, 20)),
    Kind.SHADER_DATA_SHORT: TokenFormat("10110", 28, _WAVE_END.fields).but(data=(27, 20)),
    Kind.UTIL_COUNTER: _token("0110001", 48, delta=(8, 7)),
    Kind.WAVE_END: _WAVE_END,
    Kind.WAVE_ALLOC: _token("00101", 20, delta=(7, 5)),
    Kind.WAVE_START: _WAVE_START.but(queue=(20, 18)),
    Kind.WAVE_START_EXT: TokenFormat("11100", 48, _WAVE_START.fields),
    Kind.ALUEXEC: _token("1110", 8, delta=(5, 4), source=(7, 6)),
    Kind.VMEMEXEC: _token("1111", 8, delta=(5, 4), source=(7, 6)),
    Kind.TIME: _token("1000", 8, delta=(7, 4)),
    Kind.MISC: _token("1010001", 24, delta=(15, 7), spm=16, gc_rinse=17, save_context=19, stall_start=20, stall_end=21,
                      didt_stall_start=22, didt_stall_end=23),
    Kind.TIMESTAMP: _token("0000001", 48, lost=8, realtime=9, delta=(47, 12)),
    Kind.NOP: _token("0000", 4),
}

_WAVE_START_12 = _WAVE_START.but(wgp=(13, 10), slot=(19, 15), pipe=(21, 20), me=22)
_SHADER_DATA_12 = _token("0000110", 56, delta=(9, 7), sa=10, simd=(12, 11), wgp=(16, 13), slot=(21, 17), data=(53, 22))
_GFX12 = _GFX11 | {
    Kind.HEADER: _GFX11[Kind.HEADER].but(exclude_barrier_wait=59),
    Kind.INST: _token("010", 20, delta=(5, 3), second_half=6, slot=(11, 7), op=(19, 12)),
    Kind.NEW_PC: _GFX11[Kind.NEW_PC].but(72, pc=(70, 16), error=71),
    Kind.SHADER_DATA: _SHADER_DATA_12,
    Kind.SHADER_DATA_SHORT: TokenFormat("1000110", 32, _SHADER_DATA_12.fields).but(data=(29, 22)),
    Kind.EXEC_POPCOUNT1: _token("1100110", 24, delta=(9, 7)),
    Kind.EXEC_POPCOUNT3: _token("010110", 48, delta=(8, 6)),
    Kind.WAVE_END: _WAVE_END.but(wgp=(14, 11)),
    Kind.WAVE_ALLOC: _GFX11[Kind.WAVE_ALLOC].but(24),
    Kind.WAVE_START: _WAVE_START_12,
    Kind.WAVE_START_EXT: TokenFormat("11100", 40, _WAVE_START_12.fields, extensible=True),
    Kind.TIMESTAMP: _token("0000001", 64, realtime=7, lost=8, delta=(63, 12)),
}
# fmt: on

# Where a field stands in a token's low 64 bits. The mask is 0 where the token has no such field.
SPAN = np.dtype([("low", np.uint64), ("mask", np.uint64)], align=True)
# How to read or write the framing of one kind of token. `length` is 0 for a first byte that names no token.
# `keep` masks the token's bits, `realtime` the one that voids its delta, and `extension` the one that adds a byte.
FRAME = np.dtype(
    [("kind", np.int64), ("length", np.int64), ("delta", SPAN)]
    + [(name, np.uint64) for name in ("keep", "realtime", "extension")],
    align=True,
)


@dataclass(frozen=True)
class Layout:
    """One generation's tokens, and the same as tables for compiled code."""

    generation: int
    formats: Mapping[Kind, TokenFormat]

    def spans(self, *names: str) -> NDArray[Any]:
        """SPAN by kind, of the first of these fields that the kind has."""
        table = np.zeros(len(Kind), SPAN)
        for kind, token in self.formats.items():
            if field := next((token.fields[name] for name in names if name in token.fields), None):
                table[kind] = field.low, field.mask & (1 << 64 - field.low) - 1
        return table

    @cached_property
    def frames(self) -> NDArray[Any]:
        """FRAME by kind."""
        table = np.zeros(len(Kind), FRAME)
        table["delta"] = self.spans("delta")
        realtime = self.spans("realtime")
        table["realtime"] = realtime["mask"] << realtime["low"]
        for kind, token in self.formats.items():
            table["kind"][kind], table["length"][kind] = kind, token.size
            table["keep"][kind] = (1 << min(token.size, 64)) - 1
            table["extension"][kind] = token.extensible << token.size
        return table

    @cached_property
    def frames_by_first_byte(self) -> NDArray[Any]:
        table = np.zeros(256, FRAME)
        for kind, token in self.formats.items():
            table[int(token.prefix, 2) :: 1 << len(token.prefix)] = self.frames[kind]
        return table


@cache
def layout_of(generation: int) -> Layout:
    return Layout(generation, {11: _GFX11, 12: _GFX12}[generation])
