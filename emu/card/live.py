"""Tracing kernels on a card, through tinygrad's AMD runtime."""

import os
from dataclasses import replace
from functools import partialmethod
from pathlib import Path
from typing import Any
from unittest.mock import patch

from tinygrad.device import BufferSpec, Device, TinyELF
from tinygrad.helpers import DEV, Context

from emu.card.repeats import captures_of_runs
from emu.errors import GuestFault
from emu.timing.constants import cu_of
from isa import InputError, Kernel
from isa.targets import target_named
from sqtt import Capture

SIMDS = 4  # of the first WGP, one of which is traced
RUNS = 200  # to a submission
ATTEMPTS = 10
ARGUMENT_BYTES = 4096

_DRIVER = Path("/dev/kfd")
_ENGINE = 0
_MASK_REGISTERS = 8  # one for each shader engine that a chip may have
_WRITE_POINTER_UNIT, _WRITE_POINTER_MASK = 32, (1 << 29) - 1
# Trace instructions on the first shader engine, where `_record` keeps the work. No kind of token is left out: the
# register tokens tell the runs of a submission apart.
_TRACING = {"PROFILE": 1, "SQTT": 1, "SQTT_ITRACE_SE_MASK": 1 << _ENGINE, "SQTT_LIMIT_SE": 0, "SQTT_TOKEN_EXCLUDE": 0}


class Card:
    """The first AMD card, or what `DEV` names instead. Raises `InputError` with what is missing."""

    def __init__(self, simd: int = 0) -> None:
        if not 0 <= simd < SIMDS:
            raise InputError(f"the SIMD to trace must be from 0 to {SIMDS - 1}, and is {simd}")
        self.simd = simd
        self.is_mock = bool(DEV.target("AMD").interface.startswith("MOCK"))
        self._device = _open_device()
        self.target = target_named(self._device.arch)
        self._argument = self._device.allocator.alloc(ARGUMENT_BYTES, BufferSpec(nolru=True))

    def trace(self, kernel: Kernel, *, block: int = 32, runs: int = RUNS) -> list[Capture]:
        """Run one workgroup `runs` times, and give a capture of each run that reached the traced SIMD.

        The kernel's one argument is `ARGUMENT_BYTES` of zeros. The mock's captures are marked as synthetic.
        """
        self._device.allocator._copyin(self._argument, memoryview(bytearray(ARGUMENT_BYTES)))
        with Context(**_TRACING, SQTT_SIMD_SEL=self.simd):
            program = self._device.runtime(TinyELF(kernel.file, kernel.name, DEV.target("AMD"), ()))
            template = Capture(
                arch=self.target.name,
                kernel_name=kernel.name,
                code_object=kernel.file,
                streams={},
                grid=(1, 1, 1),
                block=(block, 1, 1),
                wave_size=kernel.descriptor.wave_size,
                load_base=program.prog_addr - kernel.entry_address,
                synthetic=self.is_mock,
                notes={"origin": {"device": "tinygrad's mock" if self.is_mock else self.target.name}},
            )
            for _ in range(ATTEMPTS):
                # The mock keeps one dispatch of a recording, and would hand the others to later recordings.
                try:
                    stream = self._record(program, template, 1 if self.is_mock else runs)
                except Exception as error:  # a card that faults or hangs, or an instruction that the mock lacks
                    raise GuestFault(f"the device could not run {kernel.name}: {error}") from error
                if captures := captures_of_runs(replace(template, streams={_ENGINE: stream})):
                    return captures
        raise InputError(f"no wave of {kernel.name} reached SIMD {self.simd} in {ATTEMPTS} submissions; try another")

    def _record(self, program: Any, launch: Capture, runs: int) -> bytes:
        device, arguments = self._device, program.fill_kernargs((self._argument,))
        queue = device.hw_compute_queue_t().wait(device.timeline_signal, device.timeline_value - 1)
        queue.sqtt_start(device.sqtt_buffers)
        for engine in range(_MASK_REGISTERS):
            mask = cu_mask(self.simd, launch.kernel.descriptor.wgp_mode) if engine == _ENGINE else 0
            queue.wreg(getattr(queue.gc, f"regCOMPUTE_STATIC_THREAD_MGMT_SE{engine}"), mask)
        for _ in range(runs):
            queue.exec(program, arguments, launch.grid, launch.block)  # each waits for the one before to end
        queue.sqtt_stop(device.sqtt_wptrs).signal(device.timeline_signal, device.next_timeline()).submit(device)
        device.synchronize()

        buffer, units = device.sqtt_buffers[_ENGINE], device.sqtt_wptrs.cpu_view().view(fmt="I")[_ENGINE]
        if device.target[:2] == (11, 0):  # these chips count from address 0, the later ones from the buffer's start
            units -= buffer.va_addr // _WRITE_POINTER_UNIT
        stream = bytearray(min((units & _WRITE_POINTER_MASK) * _WRITE_POINTER_UNIT, buffer.size))
        if stream:
            device.allocator._copyout(memoryview(stream), buffer)
        return bytes(stream)


def cu_mask(simd: int, wgp_mode: bool) -> int:
    """The compute units of the first WGP that a workgroup needs in order to reach `simd`."""
    return 0b11 if wgp_mode else 1 << cu_of(simd)


def _open_device() -> Any:
    target = DEV.target("AMD")
    # Left to choose, tinygrad would go on to its own driver, which takes the card away from the system's.
    if not target.interface:
        if not _DRIVER.exists():
            raise InputError(f"there is no AMD card to trace: {_DRIVER} is missing, which Linux's amdgpu driver makes")
        if not os.access(_DRIVER, os.R_OK | os.W_OK):
            raise InputError(f"this user may not open {_DRIVER}; join the group that owns it, usually `render`")
        target = replace(target, interface="KFD")
    try:
        from tinygrad.runtime.ops_amd import KFDIface

        # tinygrad would pin the clocks itself, with sudo. That is the user's decision.
        check_only = partialmethod(KFDIface.require_profile_mode, can_set_mode=False)
        with Context(DEV=target, **_TRACING), patch.object(KFDIface, "require_profile_mode", check_only):
            device = Device["AMD"]
    except Exception as error:  # tinygrad reports by assertions and exception groups too
        raise InputError(_why_not_open(error)) from error
    if not device.sqtt_enabled:
        raise InputError("this process has already opened the AMD device without tracing")
    return device


def _why_not_open(error: Exception) -> str:
    if "stable power state" in str(error):
        return (
            "the card's clocks are not pinned, which tracing needs: as root, write profile_standard to "
            "/sys/class/drm/card*/device/power_dpm_force_performance_level"
        )
    return f"tinygrad cannot open the AMD card: {type(error).__name__}: {error}"
