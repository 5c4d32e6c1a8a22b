"""Queues of AQL packets. Each has a thread that plays the command processor, and runs its packets in order."""

import os
import signal
import struct
import threading
import time

from _rdnasim.errors import InputError
from emu.codegen.state import LDS_APERTURE, SCRATCH_APERTURE
from emu.device.hsa import PACKET, QUEUE_BYTES
from emu.engine.memory import Allocation
from emu.errors import GuestFault
from emu.hosts.bridge.process import Process
from emu.hosts.hsa.api import GPU, U32, Handles, HsaError, Status, u64
from emu.hosts.hsa.arena import Arena
from emu.hosts.hsa.callbacks import Callbacks
from emu.hosts.hsa.launches import Launcher
from emu.hosts.hsa.packets import INVALID, BarrierPacket, completion_of, parse
from emu.hosts.hsa.signals import DOORBELL, Condition, Signals, Wait
from emu.hosts.program.card import ProgramCard

MAX_PACKETS = 1 << 17

_HEADER = struct.Struct("<IIQQI4xQ24xII")  # amd_queue_t, as far as the apertures
_READ_INDEX = 16  # among its words
_RUNS_KERNELS = 1
_CLOSING = 1 << 62  # rung on the doorbell


class Queue:
    def __init__(self, memory: Allocation, size: int, doorbell: int, on_error: int, data: int) -> None:
        self.memory, self.size, self.doorbell, self.on_error, self.data = memory, size, doorbell, on_error, data
        self.has_failed = False  # from then on its kernels are not run, but nobody is left waiting for them
        self.is_closed = False


class Queues:
    def __init__(
        self,
        process: Process,
        card: ProgramCard,
        arena: Arena,
        signals: Signals,
        callbacks: Callbacks,
        launcher: Launcher,
    ) -> None:
        self._process, self._card, self._arena = process, card, arena
        self._signals, self._callbacks, self._launcher = signals, callbacks, launcher
        self._queues = Handles[Queue](Status.INVALID_QUEUE)  # by address

    def hsa_queue_create(
        self, agent: int, size: U32, kind: U32, on_error: int, data: int, scratch_bytes: U32, lds_bytes: U32, out: int
    ) -> None:
        if agent != GPU or size.bit_count() != 1 or size > MAX_PACKETS:
            raise HsaError(Status.INVALID_ARGUMENT)
        memory = self._arena.allocate(QUEUE_BYTES + size * PACKET.size, "the queue")
        queue = self._queues[memory.address] = Queue(memory, size, self._signals.create(-1, DOORBELL), on_error, data)
        ring, number = memory.address + QUEUE_BYTES, queue.doorbell
        fields = kind, _RUNS_KERNELS, ring, queue.doorbell, size, number, LDS_APERTURE, SCRATCH_APERTURE
        _HEADER.pack_into(memory.data.data, 0, *fields)
        memory.data[QUEUE_BYTES :: PACKET.size] = INVALID
        threading.Thread(target=self._serve, args=(queue,), daemon=True).start()
        self._process.write(out, u64(memory.address))

    def hsa_queue_destroy(self, address: int) -> None:
        queue = self._queues.take(address)
        queue.is_closed = True
        self._signals.add(queue.doorbell, _CLOSING)
        self._arena.free(queue.memory)

    def hsa_amd_queue_set_priority(self) -> None:
        """Queues run side by side, so none has to yield."""

    def hsa_amd_queue_cu_set_mask(self) -> None:
        """It changes no result, only the time."""
        if self._card.settings.time or self._card.settings.trace is not None:
            self._card.unsupported("a stream with a mask of compute units, under --time or --trace")
            raise HsaError(Status.ERROR)

    def _serve(self, queue: Queue) -> None:
        memory, number = queue.memory.data.data, 0
        words = memory.cast("Q")
        while True:
            if self._signals.value(queue.doorbell) < number:
                self._signals.wait_any([Wait(queue.doorbell, Condition.NOT_LESS, number)])
            start = QUEUE_BYTES + number % queue.size * PACKET.size
            while memory[start] == INVALID and not queue.is_closed:  # a later packet's writer has rung first
                time.sleep(1e-4)
            if queue.is_closed:
                return self._signals.hsa_signal_destroy(queue.doorbell)
            packet = bytes(memory[start : start + PACKET.size])
            began, completion = self._execute(queue, number, packet, start), completion_of(packet)
            number += 1
            memory[start], words[_READ_INDEX] = INVALID, number
            self._signals.complete(completion, began)

    def _execute(self, queue: Queue, number: int, data: bytes, start: int) -> float:
        """Gives the time at which the packet's work began."""
        began = self._card.nanoseconds
        try:
            packet = parse(data)
            if completion := completion_of(data):
                self._signals.require(completion)
            if isinstance(packet, BarrierPacket):
                self._await(packet)
                return self._card.nanoseconds
            if not queue.has_failed:
                address = queue.memory.address
                self._launcher.run(packet, address + start, address, number, has_rivals=len(self._queues) > 1)
        except GuestFault:  # the card has told of it
            self._fail(queue, Status.EXCEPTION)
        except (HsaError, InputError) as error:
            self._card.fault("a queue", f"packet {number} of a queue: {error}")
            self._fail(queue, Status.INVALID_PACKET_FORMAT)
        return began

    def _await(self, barrier: BarrierPacket) -> None:
        for waits in [[wait] for wait in barrier.waits] if barrier.needs_all else filter(None, [barrier.waits]):
            self._signals.wait_any(waits)

    def _fail(self, queue: Queue, status: Status) -> None:
        """What comes of it is libamdhip64's to say: ROCm 6 aborts, and ROCm 7 gives the program an error."""
        queue.has_failed = True
        if queue.on_error:
            self._callbacks.call(queue.on_error, status, queue.memory.address, queue.data)
        else:
            os.kill(self._process.pid, signal.SIGABRT)
