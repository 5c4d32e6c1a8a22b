"""What a device keeps from launch to launch, and how a launch is set up on it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self

import numpy as np

from _rdnasim.errors import InputError
from emu.device import hsa
from emu.device.arguments import Arguments, Value, hidden_arguments
from emu.device.arrays import DeviceArrays, Loans
from emu.device.modules import Images
from emu.device.options import LaunchOptions
from emu.device.services import SERVICES, Services
from emu.engine.launch import Launch
from emu.engine.memory import AddressSpace, Allocation
from emu.timing.chips.gpus import GpuSource, gpu_for, gpu_named
from emu.timing.memory.contents import Contents
from isa import Kernel
from isa.targets import Target

_SEGMENT_GRANULE = 256  # compilers load past the last argument


class DeviceState:
    """`emu.Device` is this, with the tools on top. `beside` is a device, of any card, whose memory it is to share."""

    def __init__(self, gpu: GpuSource, beside: "DeviceState | None" = None, *, alone: bool = False) -> None:
        self.gpu = gpu_named(gpu)
        self.memory: AddressSpace = beside.memory if beside else AddressSpace()
        self.arrays: DeviceArrays = beside.arrays if beside else DeviceArrays(self.memory)
        self.images = Images(self.arrays)
        # A launch that stands alone has none: it finds them as if it had just run.
        self.caches: Contents | None = None if alone else Contents.empty(self.gpu)
        self.cycle = 0  # the clock: how long its timed launches have taken
        self._services: dict[str, int] = {}  # their addresses, by the kind of hidden argument
        self._idle_segments: defaultdict[int, list[tuple[Allocation, memoryview]]] = defaultdict(list)  # by size

    @classmethod
    def for_kernel(cls, kernel: Kernel, gpu: GpuSource | None = None) -> Self:
        """A temporary device, for a launch that stands alone."""
        return cls.for_target(kernel.target, gpu)

    @classmethod
    def for_target(cls, target: Target, gpu: GpuSource | None = None) -> Self:
        return cls(gpu_for(target, gpu), alone=True)

    @contextmanager
    def launching(self, kernel: Kernel, values: Sequence[Value], options: LaunchOptions) -> Iterator[Launch]:
        """A launch by the HSA ABI. Arrays that are not the device's are lent to it, up to the end of the block."""
        if kernel.is_shader:
            raise InputError(
                f"{kernel.name} is a PAL shader, which takes its inputs from a graphics driver. "
                "It cannot be run, but it can be disassembled, and its captures replayed"
            )
        if options.lds_bytes < 0:
            raise InputError(f"the dynamic LDS size must not be negative, and is {options.lds_bytes}")
        (x, y, z), block = options.shapes(kernel)
        base, loans = self.images.base_of(kernel), Loans(self.arrays)
        try:
            arguments = Arguments(kernel, values, loans.address, kernel.descriptor.lds_bytes + options.lds_bytes)
            threads = x * block[0], y * block[1], z * block[2]
            segment, memory = self._segment(len(arguments.segment))
            packet = hsa.Packet(threads, block, arguments.lds_bytes, hsa.scratch_bytes_of(kernel), segment.address)
            launch = self._launch(kernel, base, packet, arguments, segment, loans.bytes, options.max_instructions)
            memory[:] = bytes(len(memory))
            memory[: len(arguments.segment)] = arguments.segment
            memory[-hsa.PACKET.size :] = packet.to_bytes(base + (kernel.descriptor_address or 0))
            try:
                yield launch
            finally:
                self._idle_segments[segment.size].append((segment, memory))
            loans.copy_back()
        finally:
            loans.end(kernel.name)

    def _launch(
        self,
        kernel: Kernel,
        base: int,
        packet: hsa.Packet,
        arguments: Arguments,
        segment: Allocation,
        buffer_bytes: int,
        limit: int | None,
    ) -> Launch:
        packet_address = segment.address + segment.size - hsa.PACKET.size
        queue, hidden = packet_address - hsa.QUEUE_BYTES, hidden_arguments(kernel)
        services = {kind: self._service(kind) for kind in hidden if kind in SERVICES}
        if hidden:
            arguments.fill_hidden(hsa.hidden_values(kernel, packet) | services | {"hidden_queue_ptr": queue})
        dispatch = hsa.dispatch_of(
            kernel, base, packet, packet_address=packet_address, queue=queue, buffer_bytes=buffer_bytes
        )
        return Launch(dispatch, self.memory, Services(kernel, self.memory, services), limit)

    def _service(self, kind: str) -> int:
        if kind not in self._services:
            self._services[kind] = SERVICES[kind](self.memory)
        return self._services[kind]

    def _segment(self, argument_bytes: int) -> tuple[Allocation, memoryview]:
        """Read-only memory for the arguments, a queue and a packet; and our own way to write it."""
        size = (argument_bytes // _SEGMENT_GRANULE + 1) * _SEGMENT_GRANULE + hsa.QUEUE_BYTES + hsa.PACKET.size
        try:
            return self._idle_segments[size].pop()
        except IndexError:
            memory = memoryview(bytearray(size))
            return self.memory.map(np.frombuffer(memory.toreadonly(), np.uint8), "the kernel's arguments"), memory
