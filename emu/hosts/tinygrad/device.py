"""The device as tinygrad sees it: memory, programs, and events for its profiler."""

import ctypes
import itertools
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from importlib import import_module
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tinygrad.device import Allocator, BufferSpec, Compiled, Device, ProfileDeviceEvent, Program, TinyELF
from tinygrad.helpers import DEV, NUM_CPU_THREADS, PROFILE, ContextVar, ProfileRangeEvent, perf_counter_us

import emu
import isa
from emu.hosts.tinygrad.recording import KernelLaunch, Recording, recordings
from emu.hosts.tinygrad.renderer import RDNALLVMRenderer
from isa.targets import DEFAULT_TARGET

NAME = "RDNA"
# Far above `emu.run`'s default: tinygrad's loops always end, but some take millions of instructions for each wave.
MAX_INSTRUCTIONS = ContextVar("RDNA_MAX_INSTRUCTIONS", 100_000_000_000)
BEAM_BUDGET = ContextVar("RDNA_BEAM_BUDGET", 300_000)  # wave-instructions to time for each candidate

# tinygrad promises LLVM buffers that are aligned to this, and so LLVM may widen a load up to the next multiple.
_ALIGNMENT = 32
_WORK_ITEMS_PER_THREAD = 1 << 15  # a host thread with less to do costs more than it saves
_MOST_THREADS = 64
_NOT_RECORDING = Recording(timing=False, gpu=None, cold=False)

_dispatch_numbers = itertools.count()


class Memory(NamedTuple):
    """A buffer, or a view of one."""

    room: NDArray[np.uint8]  # from its first byte to the end of the allocation
    size: int

    def argument(self, element: str) -> NDArray[Any]:
        return self.room[: self.size + -self.size % _ALIGNMENT].view(element)


class RDNAAllocator(Allocator):  # type: ignore[misc]
    def _alloc(self, size: int, options: BufferSpec) -> Memory:
        if options.external_ptr is not None:
            return Memory(np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(options.external_ptr)), size)
        return Memory(np.zeros(size + _ALIGNMENT, np.uint8), size)

    def _offset(self, buf: Memory, size: int, offset: int) -> Memory:
        return Memory(buf.room[offset:], size)

    def _as_buffer(self, src: Memory) -> memoryview:
        return src.room[: src.size].data

    def _copyin(self, dest: Memory, src: memoryview) -> None:
        self._as_buffer(dest)[:] = src.cast("B")

    def _copyout(self, dest: memoryview, src: Memory) -> None:
        dest.cast("B")[:] = self._as_buffer(src)


class RDNAProgram(Program):  # type: ignore[misc]
    def __init__(self, dev: "RDNADevice", obj: TinyELF) -> None:
        self._device, self._profile_key = dev, obj.profile_key
        kernel = isa.load(obj.lib, arch=obj.target.arch or dev.renderer.target.arch).kernel()
        self._kernel = replace(kernel, name=obj.name)  # what tinygrad assembles has no symbols
        # Types that NumPy lacks, such as bfloat16, are given as their bits.
        self._elements = [dtype.fmt or f"u{dtype.itemsize}" for _, _, dtype, _ in obj.signature]

    def __call__(
        self,
        *bufs: Memory,
        global_size: tuple[int, ...] = (1, 1, 1),
        local_size: tuple[int, ...] | None = None,
        vals: tuple[int, ...] = (),
        wait: bool = False,
        timeout: int | None = None,  # for a card that hangs; here the instruction limit ends a runaway kernel
    ) -> float | None:
        """Run the kernel, and give its modelled time in seconds if it was timed."""
        if 0 in global_size:  # a symbolic shape can be empty
            return 0.0
        grid, block, arguments = tuple(global_size), tuple(local_size or (1, 1, 1)), self._arguments(bufs, vals)
        active = recordings.get()
        options = active[-1] if active else _NOT_RECORDING
        if self._device.next_is_candidate:
            self._device.next_is_candidate = False
            return self._estimate(arguments, grid, block, options.gpu)
        before = tuple(argument.copy() for argument in arguments) if active else ()
        is_traced = options.timing or bool(PROFILE)
        began = perf_counter_us()
        run = emu.run(
            self._kernel,
            *arguments,
            grid=grid,
            block=block,
            gpu=options.gpu,
            timing=is_traced or wait,
            trace=is_traced,
            cold=options.cold,
            threads=max(
                1, min(NUM_CPU_THREADS.value, prod(grid) * prod(block) // _WORK_ITEMS_PER_THREAD, _MOST_THREADS)
            ),
            max_instructions=MAX_INSTRUCTIONS.value,
        )
        launch = KernelLaunch(self._kernel, before, grid, block, run)
        for recording in active:
            recording.launches.append(launch)
        if PROFILE:
            self._profile(run, began)
        return None if run.milliseconds is None else run.milliseconds / 1000

    def _estimate(
        self, arguments: Sequence[Any], grid: tuple[int, ...], block: tuple[int, ...], gpu: str | None
    ) -> float:
        """BEAM wants only the time, and asks three times for what the model would repeat to the cycle."""
        key = self._kernel.file, grid, block, gpu
        if self._device.last_candidate[0] != key:
            try:
                estimate = emu.estimate(
                    self._kernel, *arguments, grid=grid, block=block, gpu=gpu, cold=True, budget=BEAM_BUDGET.value
                )
            except isa.InputError as error:
                raise RuntimeError(error) from None  # which BEAM takes for a candidate that cannot launch
            self._device.last_candidate = key, estimate.milliseconds / 1000
        return self._device.last_candidate[1]

    def _arguments(self, bufs: tuple[Memory, ...], vals: tuple[int, ...]) -> list[NDArray[Any] | np.generic]:
        first_value = len(self._elements) - len(vals)
        # The signature of a kernel written in assembly leaves out the buffers.
        buffer_elements = self._elements[:first_value] if first_value == len(bufs) else ["B"] * len(bufs)
        return [
            *(memory.argument(element) for memory, element in zip(bufs, buffer_elements, strict=True)),
            *(np.dtype(element).type(value) for value, element in zip(vals, self._elements[first_value:], strict=True)),
        ]

    def _profile(self, run: "emu.Run", began: Decimal) -> None:
        from sqtt.exporters.tinygrad import profile_events

        assert run.capture is not None
        assert run.milliseconds is not None
        ended = began + Decimal(run.milliseconds * 1000)
        Compiled.profile_events.append(
            ProfileRangeEvent(self._device.device, self._kernel.name, began, ended, self._profile_key)
        )
        for module, name, attributes in profile_events(run.capture, next(_dispatch_numbers)):
            event = object.__new__(getattr(import_module(module), name))  # as unpickling an exported profile would
            vars(event).update(attributes)
            if self._profile_key and "profile_key" in attributes:
                vars(event)["profile_key"] = self._profile_key  # links the trace to the kernel's rewrites
            Compiled.profile_events.append(event)


class RDNADevice(Compiled):  # type: ignore[misc]
    def __init__(self, device: str) -> None:
        super().__init__(device, RDNAAllocator(self), [RDNALLVMRenderer], RDNAProgram, arch=DEFAULT_TARGET.name)
        self.next_is_candidate = False
        self.last_candidate: tuple[object, float] = None, 0.0  # its launch, and its time
        Compiled.profile_events.append(ProfileDeviceEvent(device))

    def invalidate_caches(self) -> None:
        """BEAM calls this before each run of a candidate, and nothing else does."""
        self.next_is_candidate = True


class CPUDevice(RDNADevice):
    """Stands in for tinygrad's CPU device where that cannot open, for want of clang.

    Whatever the default device, tinygrad goes there to read constants, such as `Tensor.arange(4)`, and sharded tensors.
    """

    @property
    def renderer(self) -> Any:
        return Device[NAME].renderer


def register() -> None:
    """tinygrad finds device X as the class XDevice in the module `tinygrad.runtime.ops_x`."""
    sys.modules[f"tinygrad.runtime.ops_{NAME.lower()}"] = sys.modules[__name__]
    if shutil.which(os.environ.get("CC", "clang")) is None:
        sys.modules.setdefault("tinygrad.runtime.ops_cpu", sys.modules[__name__])
    first, *others = DEV.value
    if not first.device:
        DEV.value = [replace(first, device=NAME), *others]
