"""`emu.Device`: a device's state, with the tools that launch kernels on it."""

from collections.abc import Collection, Sequence
from functools import partial
from operator import index
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

import isa
from _rdnasim.files import PathLike
from emu.device.arguments import Value
from emu.device.cases import case_of
from emu.device.kernels import KernelSource, kernel_of, load_for
from emu.device.modules import LoadedModule
from emu.device.options import LaunchOptions, Shape
from emu.device.state import DeviceState
from emu.engine.executor import Progress
from emu.timing.chips.gpus import GpuSource, gpu_for
from emu.tools.run import Run, RunOptions, run_launch
from isa import CodeObject, InputError

if TYPE_CHECKING:
    from emu.tools.check.result import Check
    from emu.tools.debug.debugger import Debugger
    from emu.tools.estimate import Estimate
    from sqtt import Kind


class Device(DeviceState):
    """A card that outlives its launches: its memory, its modules' globals, its caches and its clock.

    `run`, `estimate`, `check` and `debug` take what the functions of those names take, but for `gpu`. An array of the
    device is passed as a pointer into its buffer. Any other array is lent to the device for that launch alone.
    """

    def __init__(self, gpu: GpuSource = "7900xtx") -> None:
        super().__init__(gpu)

    def __repr__(self) -> str:
        return f"<Device {self.gpu.name} ({self.gpu.arch})>"

    def array(self, values: ArrayLike, *, name: str | None = None) -> NDArray[Any]:
        """A copy in device memory, which lasts until it is freed. A fault calls it by `name`."""
        source = np.asarray(values)
        array = self.zeros(source.shape, source.dtype, name=name)
        array[...] = source
        return array

    def zeros(self, shape: Shape, dtype: DTypeLike = np.float32, *, name: str | None = None) -> NDArray[Any]:
        """Like `array`. The host gives memory only to the pages that are touched."""
        return self.arrays.zeros(tuple(map(index, np.atleast_1d(np.asarray(shape, object)))), dtype, name)

    def empty(self, shape: Shape, dtype: DTypeLike = np.float32, *, name: str | None = None) -> NDArray[Any]:
        """Like `zeros`, with undefined contents: `check` reports a kernel that depends on them."""
        from emu.tools.check.unwritten import mark_unwritten

        mark_unwritten(array := self.zeros(shape, dtype, name=name))
        return array

    def address(self, array: NDArray[Any]) -> int:
        """The pointer to the first element of a device array, of a slice of one, or of a module's symbol."""
        if not isinstance(array, np.ndarray) or (address := self.arrays.address(array)) is None:
            raise InputError("that is not an array of this device; `Device.array` makes one, and slices of it are too")
        return address

    def free(self, array: NDArray[Any]) -> None:
        """From now on, a kernel that touches the buffer faults."""
        self.address(array)
        self.arrays.free(array)

    def load(
        self,
        source: CodeObject | PathLike | bytes,
        *,
        wave_size: int | None = None,
        wgp_mode: bool | None = None,
        flags: str | Sequence[str] = (),
    ) -> LoadedModule:
        """What `isa.load` takes, for this card. Each loading has globals of its own."""
        if not isinstance(source, CodeObject):
            source = load_for(self.gpu, partial(isa.load, source, wave_size=wave_size, wgp_mode=wgp_mode, flags=flags))
        gpu_for(source.target, self.gpu)
        return LoadedModule(source, self.images)

    def run(
        self,
        kernel: KernelSource,
        *arguments: Value,
        grid: Shape = 1,
        block: Shape | None = None,
        lds_bytes: int = 0,
        timing: bool = True,
        trace: bool = True,
        cold: bool = False,
        traced_simd: tuple[int, int, int] = (0, 0, 0),
        cu_mask: int | Sequence[int] | None = None,
        exclude: Collection["Kind"] = (),
        threads: int = 1,
        max_instructions: int | None = None,
        progress: Progress | None = None,
    ) -> Run:
        """A timed run finds the caches as the timed runs before it left them, unless it is `cold`."""
        options = LaunchOptions(grid, block, lds_bytes, max_instructions)
        with self.launching(kernel_of(kernel, self.gpu), arguments, options) as launch:
            wanted = RunOptions(timing, trace, cold, traced_simd, exclude, threads, cu_mask)
            return run_launch(self, launch, wanted, progress)

    def estimate(
        self,
        kernel: KernelSource,
        *arguments: Value,
        grid: Shape = 1,
        block: Shape | None = None,
        lds_bytes: int = 0,
        cold: bool = False,
        budget: int | None = None,
        max_instructions: int | None = None,
        progress: Progress | None = None,
    ) -> "Estimate":
        """Leaves the device as it was."""
        from emu.tools.estimate import DEFAULT_BUDGET, estimate_launch

        options = LaunchOptions(grid, block, lds_bytes, max_instructions)
        with self.launching(kernel_of(kernel, self.gpu), arguments, options) as launch:
            return estimate_launch(self, launch, cold, DEFAULT_BUDGET if budget is None else budget, progress)

    def check(
        self,
        kernel: KernelSource,
        *arguments: Value,
        grid: Shape = 1,
        block: Shape | None = None,
        lds_bytes: int = 0,
        sample: int | None = None,
        mute: Collection[str] = (),
        max_instructions: int | None = None,
        progress: Progress | None = None,
    ) -> "Check":
        """Leaves the device as it was."""
        from emu.tools.check.run import check_launch

        options = LaunchOptions(grid, block, lds_bytes, max_instructions)
        with self.launching(kernel_of(kernel, self.gpu), arguments, options) as launch:
            return check_launch(launch, sample, progress, mute=mute)

    def debug(
        self,
        kernel: KernelSource,
        *arguments: Value,
        grid: Shape = 1,
        block: Shape | None = None,
        lds_bytes: int = 0,
        max_instructions: int | None = None,
    ) -> "Debugger":
        """Leaves the device as it was. The debugger reads the device's arrays, so change none while it is in use."""
        from emu.tools.debug.debugger import Debugger

        options = LaunchOptions(grid, block, lds_bytes, max_instructions)
        with case_of(self, kernel_of(kernel, self.gpu), arguments, options) as case:
            return Debugger(case)
