"""The driver. Every `import triton` imports this module, so the emulator is imported only when it has been chosen."""

import os
from collections.abc import Callable
from types import ModuleType
from typing import Any

from triton.backends import compiler, driver


class RDNADriver(driver.DriverBase):  # type: ignore[misc]
    def __init__(self) -> None:
        from emu.hosts.program.card import ProgramCard
        from emu.hosts.triton.launcher import Launcher, Loader

        self._card = ProgramCard.from_environment()
        self.utils, self.launcher_cls = Loader(self._card), Launcher

    @classmethod
    def is_active(cls) -> bool:
        return os.environ.get("TRITON_DEFAULT_BACKEND") == "rdnasim"

    def get_current_target(self) -> Any:
        return compiler.GPUTarget("hip", self._card.device.gpu.arch, 32)

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: int) -> None:
        if device != 0:
            raise ValueError(f"rdnasim emulates one card, and there is no device {device}")

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def get_device_interface(self) -> ModuleType:
        from emu.hosts.triton import events

        return events

    def get_benchmarker(self) -> Callable[..., object]:
        from emu.hosts.triton.bench import rank_candidate

        return rank_candidate

    def map_python_to_cpp_type(self, ty: str) -> str:
        from triton.backends.amd.driver import ty_to_cpp

        return str(ty_to_cpp(ty))


def _replace_benchmarks(testing: ModuleType) -> None:
    """Triton's own repeat a kernel for a tenth of a second of the card's time, which would take hours here."""
    from emu.hosts.triton import bench

    vars(testing).update(do_bench=bench.do_bench, do_bench_cudagraph=bench.do_bench_cudagraph)


if RDNADriver.is_active():
    import wrapt

    wrapt.register_post_import_hook(_replace_benchmarks, "triton.testing")
