"""Loading and launching what Triton has compiled."""

import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from triton import runtime
from triton.backends.driver import decompose_descriptor, expand_signature
from triton.runtime import _allocation

import isa
from emu.device.modules import LoadedModule
from emu.device.options import LaunchOptions
from emu.hosts.program.card import ProgramCard
from emu.hosts.triton.bench import measurement
from emu.hosts.triton.tensors import Extent, Mappings, extent_of, live_extents
from emu.timing.constants import SIMDS_PER_WGP, SLOTS
from isa.targets import MAX_BLOCK_THREADS, MAX_LDS_BYTES

_FLOAT_CODES = {"fp16": "<e", "fp32": "<f", "f32": "<f", "fp64": "<d"}
_ALLOCATORS = {"global": _allocation._allocator, "profile": _allocation._profile_allocator}


class Function(NamedTuple):
    kernel: isa.Kernel
    loader: "Loader"


class Loader:
    """What Triton calls its driver's `utils`."""

    def __init__(self, card: ProgramCard) -> None:
        self.card, self.mappings, self.lock = card, Mappings(card.device.memory), threading.Lock()

    def get_device_properties(self, device: int) -> dict[str, object]:
        """As HIP gives them, to which a multiprocessor is a WGP."""
        gpu = self.card.device.gpu
        return {
            "arch": gpu.arch,
            "warpSize": 32,
            "multiprocessor_count": gpu.wgps,
            "max_shared_mem": MAX_LDS_BYTES,
            "max_num_regs": gpu.target.vgprs_per_simd * 32 * SIMDS_PER_WGP,
            "max_threads_per_sm": SLOTS * 32 * SIMDS_PER_WGP,
            "sm_clock_rate": gpu.clock_mhz * 1000,
            "mem_clock_rate": round(gpu.memory_gb_per_second * 4e6 / gpu.memory_bus_bits),  # kHz, at two bits a cycle
            "mem_bus_width": gpu.memory_bus_bits,
            "cooperativeLaunch": 1,
        }

    def load_binary(self, name: str, binary: bytes, shared: int, device: int) -> tuple[object, Function, int, int, int]:
        """The module, the function, its VGPRs, its spilled dwords, and its most threads."""
        module = LoadedModule(isa.load(binary), self.card.device.images)
        kernel = module.kernel(name)
        needs = kernel.descriptor
        threads = kernel.max_block_threads or MAX_BLOCK_THREADS
        return module, Function(kernel, self), needs.vgprs, needs.scratch_bytes // 4, threads

    def unload_module(self, module: LoadedModule) -> None:
        """Its image stays: the collector calls this at any moment, even in the middle of a launch."""


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        names = getattr(getattr(source, "fn", None), "arg_names", None)
        self._names = [names[key] if names and isinstance(key, int) else str(key) for key in source.signature]
        self._types, self._metadata = list(source.signature.values()), metadata
        self._makes_pointers: bool | None = None

    def __call__(
        self,
        x: int,
        y: int,
        z: int,
        stream: int,
        function: Function,
        packed_metadata: object,
        launch_metadata: object,
        enter: Callable[[object], None] | None,
        leave: Callable[[object], None] | None,
        *arguments: object,
    ) -> None:
        if enter:
            enter(launch_metadata)
        if x * y * z > 0:
            scratch = [(f"the {kind} scratch", "*i8", self._scratch(kind, x * y * z)) for kind in _ALLOCATORS]
            given = zip(self._names, self._types, arguments, strict=True)
            self._launch(function, (x, y, z), [*(leaf for each in given for leaf in _leaves(*each)), *scratch])
        if leave:
            leave(launch_metadata)

    def _scratch(self, kind: str, groups: int) -> object:
        size, alignment = (getattr(self._metadata, f"{kind}_scratch_{what}") for what in ("size", "align"))
        return _ALLOCATORS[kind].get()(size * groups, alignment, 0) if size else None

    def _launch(self, function: Function, grid: Sequence[int], leaves: list[tuple[str, str, Any]]) -> None:
        (kernel, loader), metadata = function, self._metadata
        extents: list[Extent] = []
        values = [_encoded(name, type_, value, extents) for name, type_, value in leaves]
        if self._makes_pointers is None:
            self._makes_pointers = _makes_pointers(metadata.hash, kernel.name)
        if self._makes_pointers or any(type_[0] == "*" and isinstance(value, int) for _, type_, value in leaves):
            extents += live_extents()
        options = LaunchOptions(grid, metadata.num_warps * metadata.warp_size, metadata.shared)
        card, measured = loader.card, measurement.get()
        with loader.lock:
            loader.mappings.change_to(extents)
            with card.device.launching(kernel, values, options) as launch:
                if measured is None:
                    card.submit(launch)
                elif measured.executes:
                    measured.nanoseconds.append(card.submit(launch, timed=True))
                else:
                    measured.estimates.append(card.estimate(launch))


def _makes_pointers(digest: str, name: str) -> bool:
    """Whether the kernel's IR casts a number to a pointer. Without the IR, it may."""
    path = runtime.cache.get_cache_manager(digest).get_file(f"{name[:150]}.ttgir")
    return path is None or b"tt.int_to_ptr" in Path(path).read_bytes()


def _leaves(name: str, type_: Any, value: Any) -> Iterator[tuple[str, str, Any]]:
    """The kernel's own arguments: tuples and tensor descriptors are taken apart, and constants are left out."""
    if isinstance(type_, str) and type_.startswith("tensordesc"):
        type_, value = tuple(expand_signature([type_], None, "tensordesc")), decompose_descriptor(value)
    if isinstance(type_, tuple):
        for member_type, member in zip(type_, value, strict=True):
            yield from _leaves(name, member_type, member)
    elif type_ != "constexpr":
        yield name, type_, value


def _encoded(name: str, type_: str, value: Any, extents: list[Extent]) -> bytes:
    if type_[0] == "*":
        if not isinstance(value, int | None):
            extents.append(extent_of(value, name))
            value = value.data_ptr()
        return int(value or 0).to_bytes(8, "little")
    if type_ == "bf16":  # cut short, as Triton's own launcher does it
        return _float_bytes("<f", value)[2:]
    if type_ in _FLOAT_CODES:
        return _float_bytes(_FLOAT_CODES[type_], value)
    size = max(int(type_[1:]) // 8, 1)
    return (int(value) % (1 << 8 * size)).to_bytes(size, "little")


def _float_bytes(code: str, value: float) -> bytes:
    with np.errstate(over="ignore"):
        return bytes(np.array(value, code).tobytes())
