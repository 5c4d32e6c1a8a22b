"""The host's end of ROCm's host calls, by which a wave prints and asks for memory.

A wave takes a packet from the buffer's free stack, fills it in, pushes it on the ready stack, and rings the doorbell.
It then waits until the host has cleared the packet's ready flag. The layout is that of `ockl`'s hostcall_impl.cl.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from emu.codegen.state import MAX_LANES, record
from emu.device.printf import message_text
from emu.engine.memory import AddressSpace

_BUFFER = record(*((name, np.uint64) for name in ("headers", "payloads", "doorbell", "free", "ready", "index_mask")))
_HEADER = record(("next", np.uint64), ("lanes", np.uint64), ("service", np.uint32), ("control", np.uint32))
_SIGNAL = record(("kind", np.int64), ("value", np.int64), ("mailbox", np.uint64), ("rest", np.uint64, 5))
_LANE_WORDS = 8
_PAYLOAD_BYTES = MAX_LANES * _LANE_WORDS * 8
_PACKETS = 1 << 13  # more than there are waves in flight: a wave takes for granted that one is free
_USER_SIGNAL, _READY = 1, 1
_PRINTF, _DEVICE_MEMORY = 2, 3
_OTHER_SERVICES = {1: "to call a function", 4: "to report for the address sanitizer"}
_BEGINS, _ENDS = 1, 2  # in a message's descriptor, which has its count of words at bit 5 and its number at bit 8


def new_buffer(space: AddressSpace) -> int:
    """Gives its address."""
    sizes = [_BUFFER.itemsize + 16, 2 * _SIGNAL.itemsize, _PACKETS * _HEADER.itemsize, _PACKETS * _PAYLOAD_BYTES]
    allocation = space.allocate(sum(sizes), "the buffer for host calls")
    buffer, signal, headers, payloads = (allocation.address + sum(sizes[:part]) for part in range(len(sizes)))
    space.view(buffer, _BUFFER.itemsize).view(_BUFFER)[0] = headers, payloads, signal, 1, 0, _PACKETS - 1
    # A signal with a mailbox makes the wave interrupt the host.
    space.view(signal, _SIGNAL.itemsize).view(_SIGNAL)[0] = _USER_SIGNAL, 0, signal + _SIGNAL.itemsize, 0
    space.view(headers, sizes[2]).view(_HEADER)["next"][1:-1] = np.arange(2, _PACKETS)  # 0 ends a stack
    return buffer


def ready_headers(space: AddressSpace, address: int) -> dict[int, NDArray[np.void]]:
    """Of the packets on the ready stack of the buffer at `address`, by index, the oldest first."""
    headers, _, _, _, top, mask = space.view(address, _BUFFER.itemsize).view(_BUFFER)[0].item()
    found: dict[int, NDArray[np.void]] = {}
    while top and (index := top & mask) not in found:
        found[index] = space.view(headers + index * _HEADER.itemsize, _HEADER.itemsize).view(_HEADER)
        top = int(found[index]["next"][0])
    return dict(reversed(found.items()))


def is_answered(header: NDArray[np.void]) -> bool:
    return not header["control"][0] & _READY


class HostCalls:
    """Serves the buffer at `address`, whoever made it. No wave may run meanwhile."""

    def __init__(self, space: AddressSpace, address: int, write: Callable[[int, bytes], None]) -> None:
        self._space, self._address, self._write = space, address, write
        self._messages: dict[int, bytearray] = {}
        self._begun = 0

    def serve(self) -> None:
        buffer = self._space.view(self._address, _BUFFER.itemsize).view(_BUFFER)
        payloads, packets = int(buffer["payloads"][0]), ready_headers(self._space, self._address)
        buffer["ready"] = 0
        for index, header in packets.items():
            _, lanes, service, control = header[0].item()
            payload = self._space.view(payloads + index * _PAYLOAD_BYTES, _PAYLOAD_BYTES).view(np.uint64)
            for lane in range(lanes.bit_length()):
                if lanes >> lane & 1:
                    payload[lane * _LANE_WORDS] = self._answer(service, payload[lane * _LANE_WORDS :][:_LANE_WORDS])
            header["control"] = control & ~_READY

    def _answer(self, service: int, words: NDArray[np.uint64]) -> int:
        if service == _PRINTF:
            return self._continue_message(int(words[0]), words[1:])
        if service == _DEVICE_MEMORY:
            return self._manage_memory(int(words[0]), int(words[1]))
        wish = _OTHER_SERVICES.get(service, f"for service {service}")
        raise InputError(f"the kernel asks the host {wish}, which rdnasim does not provide")

    def _continue_message(self, descriptor: int, words: NDArray[np.uint64]) -> int:
        """Gives the descriptor for the next piece; or, after the last, the count of bytes printed."""
        number = descriptor >> 8
        if descriptor & _BEGINS:
            number = self._begun = self._begun + 1
            self._messages[number] = bytearray()
        if number not in self._messages:
            raise InputError("the kernel goes on with a printf that it has not begun")
        self._messages[number] += words[: descriptor >> 5 & 7].tobytes()
        if not descriptor & _ENDS:
            return number << 8 | descriptor & 0xFF & ~_BEGINS
        stream, text = message_text(bytes(self._messages.pop(number)))
        self._write(stream, text)
        return len(text)

    def _manage_memory(self, freed: int, size: int) -> int:
        if not freed:
            try:
                return self._space.allocate(size, "memory from the kernel's malloc").address
            except InputError:
                return 0
        allocation = self._space.find(freed)
        if allocation is None or allocation.address != freed:
            raise InputError(f"the kernel frees the address {freed:#x}, which malloc did not give")
        self._space.unmap(allocation)
        return 0
