"""Launching what tinygrad has compiled."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cache
from importlib import import_module
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tinygrad.device import Compiled, Program, TinyELF
from tinygrad.helpers import NUM_CPU_THREADS, PROFILE, ContextVar, ProfileRangeEvent, perf_counter_us

import isa
from emu.device.options import LaunchOptions
from emu.device.state import DeviceState
from emu.hosts.program.card import ProgramCard
from emu.hosts.program.settings import is_under_exec
from emu.hosts.tinygrad.memory import Memory
from emu.hosts.tinygrad.recording import KernelLaunch, Recording, recordings
from emu.timing.chips.gpus import gpu_for
from emu.tools.run import Run, RunOptions, run_launch
from isa.targets import Target

# Far above `emu.run`'s default: tinygrad's loops always end, but some take millions of instructions for each wave.
MAX_INSTRUCTIONS = ContextVar("RDNA_MAX_INSTRUCTIONS", 100_000_000_000)
BEAM_BUDGET = ContextVar("RDNA_BEAM_BUDGET", 300_000)  # wave-instructions to time for each candidate

_WORK_ITEMS_PER_THREAD = 1 << 15  # a host thread with less to do costs more than it saves
_MOST_THREADS = 64
_NOT_RECORDING = Recording(timing=False, gpu=None, cold=False)

_dispatch_numbers = itertools.count()


@cache
def _device_for(target: Target) -> DeviceState:
    """Tensors outlive a change of target, so the cards of all targets share one memory."""
    own = ProgramCard.from_environment().device
    if is_under_exec():
        gpu_for(target, own.gpu)
    return own if own.gpu.target == target else DeviceState(gpu_for(target, None), beside=own)


class RDNAProgram(Program):  # type: ignore[misc]
    def __init__(self, dev: Compiled, obj: TinyELF) -> None:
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
        shapes, active = LaunchOptions(grid, block, 0, MAX_INSTRUCTIONS.value), recordings.get()
        recording, device = active[-1] if active else _NOT_RECORDING, _device_for(self._kernel.target)
        if active or self._device.next_is_candidate:  # these stand alone, so that `emu.run` repeats them to the cycle
            device = DeviceState.for_kernel(self._kernel, recording.gpu or device.gpu)
        if self._device.next_is_candidate:
            self._device.next_is_candidate = False
            return self._estimate(device, arguments, shapes)
        if is_under_exec() and not (active or PROFILE):
            return self._submit(arguments, shapes, wait)
        before = tuple(argument.copy() for argument in arguments) if active else ()
        is_traced, began = recording.timing or bool(PROFILE), perf_counter_us()
        threads = min(NUM_CPU_THREADS.value, prod(grid) * prod(block) // _WORK_ITEMS_PER_THREAD, _MOST_THREADS)
        with device.launching(self._kernel, arguments, shapes) as launch:
            is_timed = is_traced or wait
            options = RunOptions(is_timed, is_traced, recording.cold, threads=1 if is_timed else max(threads, 1))
            run = run_launch(device, launch, options)
        recorded = KernelLaunch(self._kernel, before, grid, block, run)
        for each in active:
            each.launches.append(recorded)
        if PROFILE:
            self._profile(run, began)
        return None if run.milliseconds is None else run.milliseconds / 1000

    def _submit(self, arguments: Sequence[Any], shapes: LaunchOptions, wait: bool) -> float | None:
        card = ProgramCard.from_environment()
        with card.device.launching(self._kernel, arguments, shapes) as launch:
            nanoseconds = card.submit(launch)
        if not wait:
            return None
        card.timestamp()
        return nanoseconds / 1e9

    def _estimate(self, device: DeviceState, arguments: Sequence[Any], shapes: LaunchOptions) -> float:
        """BEAM wants only the time, and asks three times for what the model would repeat to the cycle."""
        from emu.tools.estimate import estimate_launch

        key = self._kernel.file, shapes, device.gpu
        if self._device.last_candidate[0] != key:
            try:
                with device.launching(self._kernel, arguments, shapes._replace(max_instructions=None)) as launch:
                    estimate = estimate_launch(device, launch, True, BEAM_BUDGET.value)
            except isa.InputError as error:
                raise RuntimeError(error) from None  # which BEAM takes for a candidate that cannot launch
            self._device.last_candidate = key, estimate.milliseconds / 1000
        return float(self._device.last_candidate[1])

    def _arguments(self, bufs: tuple[Memory, ...], vals: tuple[int, ...]) -> list[NDArray[Any] | np.generic]:
        first_value = len(self._elements) - len(vals)
        # The signature of a kernel written in assembly leaves out the buffers.
        buffer_elements = self._elements[:first_value] if first_value == len(bufs) else ["B"] * len(bufs)
        return [
            *(memory.argument(element) for memory, element in zip(bufs, buffer_elements, strict=True)),
            *(np.dtype(element).type(value) for value, element in zip(vals, self._elements[first_value:], strict=True)),
        ]

    def _profile(self, run: Run, began: Decimal) -> None:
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
