"""The device as tinygrad finds it."""

import os
import shutil
import sys
from dataclasses import replace
from typing import Any

from tinygrad.device import Compiled, Device, ProfileDeviceEvent
from tinygrad.helpers import DEV

from emu.hosts.program.card import ProgramCard
from emu.hosts.tinygrad.memory import RDNAAllocator
from emu.hosts.tinygrad.program import RDNAProgram
from emu.hosts.tinygrad.renderer import RDNALLVMRenderer

NAME = "RDNA"


class RDNADevice(Compiled):  # type: ignore[misc]
    def __init__(self, device: str) -> None:
        card = ProgramCard.from_environment().device
        super().__init__(device, RDNAAllocator(self, card), [RDNALLVMRenderer], RDNAProgram, arch=card.gpu.arch)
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
