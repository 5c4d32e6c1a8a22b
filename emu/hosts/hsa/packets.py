"""AQL packets, the 64 bytes that a program writes into a queue. The layouts are those of hsa.h and hsa_ext_amd.h."""

import struct
from typing import NamedTuple

from emu.device.hsa import PACKET, Packet
from emu.engine.dispatch import Triple
from emu.hosts.hsa.api import HsaError, Status
from emu.hosts.hsa.signals import Condition, Wait

VENDOR, INVALID, KERNEL_DISPATCH, BARRIER_AND, AGENT_DISPATCH, BARRIER_OR = range(6)  # the first byte

_AMD_BARRIER_VALUE = 2  # the third byte of a vendor's packet
_BARRIER = struct.Struct("<8x5Q16x")
_BARRIER_VALUE = struct.Struct("<8xQqqI28x")


class KernelPacket(NamedTuple):
    launch: Packet
    descriptor: int  # the kernel's address


class BarrierPacket(NamedTuple):
    waits: tuple[Wait, ...]
    needs_all: bool


def parse(packet: bytes) -> KernelPacket | BarrierPacket:
    if packet[0] == KERNEL_DISPATCH:
        _, setup, *sizes, scratch_bytes, lds_bytes, descriptor, arguments, _, _ = PACKET.unpack(packet)
        if not (rank := setup & 3):
            raise _bad("a dispatch has no dimensions")
        block, threads = _triple(sizes[:rank]), _triple(sizes[3 : 3 + rank])
        return KernelPacket(Packet(threads, block, lds_bytes, scratch_bytes, arguments), descriptor)
    if packet[0] in (BARRIER_AND, BARRIER_OR):
        signals = _BARRIER.unpack(packet)
        return BarrierPacket(tuple(Wait(signal) for signal in signals if signal), packet[0] == BARRIER_AND)
    if packet[0] == VENDOR and packet[2] == _AMD_BARRIER_VALUE:
        signal, other, mask, condition = _BARRIER_VALUE.unpack(packet)
        if condition > max(Condition) or mask not in (-1, (1 << 63) - 1):
            raise _bad(f"a barrier with condition {condition} and mask {mask:#x} is not supported")
        return BarrierPacket((Wait(signal, Condition(condition), other),) * bool(signal), True)
    kind = f"AMD's packet of format {packet[2]}" if packet[0] == VENDOR else f"a packet of type {packet[0]}"
    raise _bad(f"{kind} is not supported")


def completion_of(packet: bytes) -> int:
    """The signal that says when it is done, or 0. Every kind has it in the same place."""
    return int.from_bytes(packet[-8:], "little")


def _triple(sizes: list[int]) -> Triple:
    x, y, z, *_ = *sizes, 1, 1
    return x, y, z


def _bad(message: str) -> HsaError:
    return HsaError(Status.INVALID_PACKET_FORMAT, message)
