"""What the driver says of itself and of the card. The layouts are those of amdgpu_drm.h and xf86drm.h."""

import errno
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from emu.hosts.amdgpu.buffers import GTT, VRAM, Buffers
from emu.hosts.amdgpu.ioctls import AMDGPU, Unsupported, failure, ioctl
from emu.hosts.bridge.process import Process
from emu.timing.chips.gpus import Gpu, Level

TICKS_PER_MICROSECOND = 100  # of timestamps
GRAPHICS, COMPUTE = 0, 1  # kinds of ring

_VERSION = 3, 59, 0  # of the interface, as in Linux 6.12
_CAPABILITIES = {0x13: 1, 0x14: 1}  # synchronization objects, with timelines
_RINGS = {GRAPHICS: 0b1, COMPUTE: 0b1111}
_ADDRESS_CONFIG = 0x263E  # of the register GB_ADDR_CONFIG
_FIRMWARE_VERSION, _FIRMWARE_FEATURES = 2600, 29

# Mesa knows a chip by its family and the range that its revision is in.
_CHIPS = {
    "gfx1100": (145, 0x01),
    "gfx1101": (145, 0x20),
    "gfx1102": (145, 0x10),
    "gfx1103": (148, 0x01),
    "gfx1150": (150, 0x01),
    "gfx1151": (150, 0xC1),
    "gfx1152": (150, 0x40),
    "gfx1153": (150, 0x50),
    "gfx1200": (152, 0x40),
    "gfx1201": (152, 0x50),
}


def _device_info(gpu: Gpu) -> bytes:
    family, revision = _CHIPS[gpu.arch]
    units = np.zeros((4, 4), "<u4")  # a mask of the CUs of each shader array
    for engine, array in np.ndindex(gpu.engines, 2):
        units[engine % 4, engine // 4 * 2 + array] = (1 << 2 * ((gpu.wgps_per_engine + 1 - array) // 2)) - 1
    back_ends, units_per_array = 4 * gpu.engines, 2 * -(-gpu.wgps_per_engine // 2)
    transfers_per_clock, memory_type = (4, 12) if gpu.integrated else (16, 9)  # LPDDR5 or GDDR6
    memory_khz = int(8e6 * gpu.memory_gb_per_second / gpu.memory_bus_bits / transfers_per_clock)
    l0, scalar, l1, l2 = (gpu.cache_bytes(level) >> 10 for level in (Level.L0, Level.SCALAR, Level.L1, Level.L2))
    parts: list[tuple[Any, ...]] = [
        ("7I", gpu.pci_id, 0, revision, gpu.pci_revision, family, gpu.engines, 2),
        ("I2Q", 1000 * TICKS_PER_MICROSECOND, 1000 * gpu.clock_mhz, memory_khz),
        ("I4x64s", gpu.compute_units, units.tobytes()),
        ("4I", (1 << back_ends) - 1 & 0xFFFFFFFF, back_ends, 8, 4),  # then graphics contexts, and PCIe's generation
        ("3Q", gpu.integrated | 8, 2 << 20, 1 << 47),  # flags (8: samplers round as Vulkan says), and the low addresses
        ("3I4x2I56x", 4096, 2 << 20, 4096, memory_type, gpu.memory_bus_bits),  # alignment, fragment and page
        (
            "4I12xI64x",
            32,
            gpu.target.vgprs_per_simd,
            units_per_array,
            gpu.channels,
            16,
        ),  # a wave's lanes first, and PCIe's last
        ("2Q32x", 0xFFFF_8000_0000_0000, 0xFFFF_FFFF_FFE0_0000),  # the high addresses
        ("6IQ", l0, 1, scalar, 32, l1, l2, gpu.cache_bytes(Level.INFINITY_CACHE)),
    ]
    return b"".join(struct.pack(f"<{layout}", *values) for layout, *values in parts)


class Identity:
    def __init__(self, process: Process, gpu: Gpu, buffers: Buffers, ticks: Callable[[], int]) -> None:
        self._process, self._gpu, self._buffers, self._ticks = process, gpu, buffers, ticks

    def describe(self, address: int, node: int) -> None:
        """Write a drmDevice: an AMD card on the PCI bus, whose one node is the program's open file `node`."""
        nodes, bus, device, path = (address + offset for offset in (32, 56, 64, 80))
        gpu, render_node_only = self._gpu, 1 << 2
        self._process.pack("<QiiQQ3Q", address, nodes, render_node_only, 0, bus, device, *[path] * 3)
        self._process.pack("<H3B", bus, 0xFFFF, 0, 0, 0)  # in a domain that no real card has
        self._process.pack("<4HB", device, 0x1002, gpu.pci_id, 0x1002, 0, gpu.pci_revision)
        self._process.write(path, f"/proc/self/fd/{node}".encode())

    @ioctl(0x00, "16x6Q", "3i4x6Q")
    def version(self, *rooms_and_addresses: int) -> tuple[int, ...]:
        fields, given = list(_VERSION), iter(rooms_and_addresses)
        for text, room, address in zip((b"amdgpu", b"0", b"rdnasim"), given, given, strict=True):
            self._process.write(address, text[:room])
            fields += len(text), address
        return tuple(fields)

    @ioctl(0x05, "", "i", at=4)
    def is_authenticated(self) -> tuple[int]:
        return (0,)  # as a render node is not

    @ioctl(0x11)
    def authenticate_another(self) -> None:
        raise failure(errno.EACCES)  # only a display's master may

    @ioctl(0x0C, "Q", "Q", at=8)
    def capability(self, number: int) -> tuple[int]:
        return (_CAPABILITIES.get(number, 0),)

    @ioctl(AMDGPU + 0x05, "QIII")
    def query(self, address: int, room: int, query: int, subject: int) -> None:
        self._process.write(address, self._answer(query, subject)[:room])

    def _answer(self, query: int, subject: int) -> bytes:
        gpu, used = self._gpu, self._buffers.used
        match query:
            case 0x00:  # whether acceleration works
                return struct.pack("<I", 1)
            case 0x02:  # a kind of ring
                major, minor, step = gpu.target.generation, int(gpu.arch[5]), int(gpu.arch[6])
                return struct.pack(
                    "<2I8x4I", major, minor, 32, 32, _RINGS.get(subject, 0), major << 16 | minor << 8 | step
                )
            case 0x03:  # how many of that kind
                return struct.pack("<I", subject in _RINGS)
            case 0x05:
                return struct.pack("<Q", self._ticks())
            case 0x0E:
                return struct.pack("<2I", _FIRMWARE_VERSION, _FIRMWARE_FEATURES)
            case 0x10 | 0x11 | 0x17:  # the use of VRAM, of GTT, and of the VRAM that the host can map, which is all
                return struct.pack("<Q", used[GTT if query == 0x11 else VRAM])
            case 0x14:  # the sizes of those three heaps
                return struct.pack("<Q", gpu.memory_bytes) * 3
            case 0x15 if subject == _ADDRESS_CONFIG:  # 256 bytes to a pipe, and the logs of its pipes and packers
                pipes = min(gpu.channels - 1, 31).bit_length()
                return struct.pack("<I", pipes | pipes << 8)
            case 0x16:
                return _device_info(gpu)
            case 0x19:  # of each heap: total, usable, used, and the largest allocation
                size = gpu.memory_bytes
                return b"".join(struct.pack("<4Q", size, size, used[heap], size) for heap in (VRAM, VRAM, GTT))
            case 0x21 | 0x22:  # video codecs, and the most command buffers in a submission; Mesa does without
                raise failure(errno.EINVAL)
            case 0x23:  # the last page fault, of which our own message has said more
                return bytes(16)
        raise Unsupported(f"the query {query:#x} of AMDGPU_INFO")
