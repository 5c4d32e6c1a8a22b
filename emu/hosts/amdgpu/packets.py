"""PM4, the command processor's language: how packets are framed, and what they are called."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from _rdnasim.errors import InputError

Span = tuple[int, int]  # of a command buffer: its address, and its dwords

MARKER = 0x52444E41  # the z origin of an empty dispatch whose x and y are the handle of the bound pipeline

_FILLER, _ONE_DWORD_NOP = 0x80000000, 0xFFFF1000


class PacketType(IntEnum):
    NOP = 0x10
    SET_BASE = 0x11
    CLEAR_STATE = 0x12
    INDEX_BUFFER_SIZE = 0x13
    DISPATCH_DIRECT = 0x15
    DISPATCH_INDIRECT = 0x16
    ATOMIC_MEM = 0x1E
    SET_PREDICATION = 0x20
    COND_EXEC = 0x22
    DRAW_INDIRECT = 0x24
    DRAW_INDEX_INDIRECT = 0x25
    INDEX_BASE = 0x26
    DRAW_INDEX_2 = 0x27
    CONTEXT_CONTROL = 0x28
    DRAW_INDIRECT_MULTI = 0x2C
    DRAW_INDEX_AUTO = 0x2D
    NUM_INSTANCES = 0x2F
    DRAW_INDEX_OFFSET_2 = 0x35
    WRITE_DATA = 0x37
    DRAW_INDEX_INDIRECT_MULTI = 0x38
    WAIT_REG_MEM = 0x3C
    INDIRECT_BUFFER = 0x3F
    COPY_DATA = 0x40
    PFP_SYNC_ME = 0x42
    EVENT_WRITE = 0x46
    RELEASE_MEM = 0x49
    DISPATCH_MESH_INDIRECT_MULTI = 0x4C
    DISPATCH_TASKMESH_GFX = 0x4D
    DISPATCH_MESH_DIRECT = 0x4E
    DMA_DATA = 0x50
    ACQUIRE_MEM = 0x58
    LOAD_SH_REG_INDEX = 0x63
    SET_CONTEXT_REG = 0x69
    SET_SH_REG = 0x76
    SET_UCONFIG_REG = 0x79
    SET_UCONFIG_REG_INDEX = 0x7A
    SET_SH_REG_INDEX = 0x9B
    EVENT_WRITE_ZPASS = 0xB1
    SET_CONTEXT_REG_PAIRS = 0xB8
    SET_CONTEXT_REG_PAIRS_PACKED = 0xB9
    SET_SH_REG_PAIRS = 0xBA
    SET_SH_REG_PAIRS_PACKED = 0xBB
    SET_SH_REG_PAIRS_PACKED_N = 0xBD
    SET_UCONFIG_REG_PAIRS = 0xBE


class Packet(NamedTuple):
    address: int
    opcode: int
    body: list[int]

    @property
    def name(self) -> str:
        return next((known.name for known in PacketType if known == self.opcode), f"with opcode {self.opcode:#04x}")

    @property
    def end(self) -> int:
        return self.address + 4 + 4 * len(self.body)


def packets(words: list[int], address: int) -> Iterator[Packet]:
    """Of the command buffer that lies at `address`."""
    index = 0
    while index < len(words):
        header, here = words[index], address + 4 * index
        index += 1
        if header in (_FILLER, _ONE_DWORD_NOP):
            continue
        length = (header >> 16 & 0x3FFF) + 1
        if header >> 30 != 3:
            raise InputError(f"the PM4 header {header:#010x} at {here:#x} is not of type 3")
        packet = Packet(here, header >> 8 & 0xFF, words[index : index + length])
        if len(packet.body) < length:
            raise InputError(f"the PM4 packet {packet.name} at {here:#x} runs past the end of its command buffer")
        index += length
        yield packet
