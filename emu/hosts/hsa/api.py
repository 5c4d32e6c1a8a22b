"""What every part of the HSA interface shares: statuses, handles, and the types of arguments.

A part is a class, and each of its methods that is named `hsa_...` is the function of that name in ROCm's `hsa.h` or
`hsa_ext_amd.h`. It returns nothing for success, and raises `HsaError` otherwise.
"""

import itertools
import struct
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import Annotated, TypeVar

from emu.hosts.bridge.process import Process

# An argument that is narrower than a word, with the mask that finds it there.
U32 = Annotated[int, 0xFFFFFFFF]
U16 = Annotated[int, 0xFFFF]

PAGE = 4096
CPU, GPU = 0xA000, 0xA100  # the agents' handles

_T = TypeVar("_T")


class Status(IntEnum):
    SUCCESS = 0
    INFO_BREAK = 1
    INVALID_MEMORY_POOL = 40
    ERROR = 0x1000
    INVALID_ARGUMENT = 0x1001
    INVALID_ALLOCATION = 0x1003
    INVALID_AGENT = 0x1004
    INVALID_SIGNAL = 0x1006
    INVALID_QUEUE = 0x1007
    OUT_OF_RESOURCES = 0x1008
    INVALID_PACKET_FORMAT = 0x1009
    NOT_INITIALIZED = 0x100B
    INVALID_ISA = 0x100F
    INVALID_CODE_OBJECT = 0x1010
    INVALID_EXECUTABLE = 0x1011
    INVALID_SYMBOL_NAME = 0x1013
    EXCEPTION = 0x1016
    INVALID_EXECUTABLE_SYMBOL = 0x1019
    INVALID_CODE_OBJECT_READER = 0x1021
    IMAGE_FORMAT_UNSUPPORTED = 0x3000
    IMAGE_SIZE_UNSUPPORTED = 0x3001
    IMAGE_PITCH_UNSUPPORTED = 0x3002


class HsaError(Exception):
    """The program gets the status, and the user the message, if there is one."""

    def __init__(self, status: int, message: str = "") -> None:
        super().__init__(message)
        self.status = status


class Handles(dict[int, _T]):
    """Things that the program knows by a number. Looking up a wrong one is its error."""

    _numbers = itertools.count(0x10000, 16)

    def __init__(self, invalid: Status, things: Mapping[int, _T] | None = None) -> None:
        super().__init__(things or {})
        self._invalid = invalid

    def __missing__(self, handle: int) -> _T:
        raise HsaError(self._invalid)

    def add(self, thing: _T) -> int:
        self[handle := next(self._numbers)] = thing
        return handle

    def take(self, handle: int) -> _T:
        thing = self[handle]
        del self[handle]
        return thing


def u32(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}I", *values)


def u64(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def signed(word: int) -> int:
    return word - (word >> 63 << 64)


def lookup(attributes: Mapping[int, bytes], attribute: int) -> bytes:
    """The answer to one of the `get_info` functions."""
    if attribute not in attributes:
        raise HsaError(Status.INVALID_ARGUMENT, f"attribute {attribute:#x} is not supported")
    return attributes[attribute]


def iterate(process: Process, callback: int, calls: Iterable[tuple[int, ...]]) -> None:
    """Call the program for each, until it returns a status of its own."""
    for arguments in calls:
        if status := process.call(callback, *arguments) & 0xFFFFFFFF:
            raise HsaError(status)
