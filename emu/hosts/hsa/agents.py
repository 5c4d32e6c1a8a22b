"""What the system, the host and the card say of themselves."""

import os
import struct
from hashlib import blake2b

from emu.hosts.bridge.process import Process
from emu.hosts.hsa.api import CPU, GPU, U16, U32, Handles, HsaError, Status, iterate, lookup, u32, u64
from emu.hosts.hsa.images import MAX_SIDE, MAX_SLICES
from emu.hosts.hsa.pools import Pools
from emu.hosts.hsa.queues import MAX_PACKETS
from emu.hosts.program.card import ProgramCard
from emu.timing.chips.gpus import Gpu, Level
from isa.targets import MAX_BLOCK_THREADS

_ISA = 0xA200
_MEMORY_AVAILABLE, _TIMESTAMP = 0xA015, 2
_NO, _YES = b"\0", b"\1"
_IMAGES = 0b10  # among the bits of extensions

_SYSTEM = {
    0: struct.pack("<H", 1),  # the version of HSA
    1: struct.pack("<H", 1),
    3: u64(1_000_000_000),  # timestamps in a second
    4: u64((1 << 64) - 1),  # the longest wait
    5: u32(0),  # little-endian
    6: u32(1),  # 64-bit pointers
    7: bytes(128),  # extensions
    0x201: _YES,  # managed memory
    0x202: _NO,  # all the host's memory can be reached
    0x203: _NO,  # MWAITX
    0x204: _NO,  # DMA-BUF
    0x205: _YES,  # virtual memory management
    0x206: _NO,  # XNACK
    0x207: struct.pack("<H", 1),  # the version of AMD's extensions
    0x208: struct.pack("<H", 6),
}

_IMAGE_LIMITS = {
    0x3000: u32(MAX_SIDE),  # 1D
    0x3001: u32(MAX_SIDE),  # 1D arrays
    0x3002: u32(0xFFFFFFFF),  # 1D buffers
    0x3003: u32(MAX_SIDE, MAX_SIDE),  # 2D
    0x3004: u32(MAX_SIDE, MAX_SIDE),  # 2D arrays
    0x3007: u32(MAX_SIDE, MAX_SIDE, MAX_SLICES),  # 3D
    0x3008: u32(MAX_SLICES),  # layers
    0x3009: u32(128),  # images that a kernel can read
    0x300A: u32(64),  # and write
    0x300B: u32(16),  # samplers
    0x300C: u32(256),  # bytes to which linear rows are aligned
}


def _text(text: str, size: int = 64) -> bytes:
    return text.encode()[: size - 1].ljust(size, b"\0")


def _common(node: int) -> dict[int, bytes]:
    return {
        3: u32(1),  # 64-bit pointers
        5: u32(2),  # rounds to nearest
        16: u32(node),
        17: u32(node),  # the kind of device: CPU or GPU
        21: _SYSTEM[0],
        22: _SYSTEM[1],
        0xA004: u32(node),
    }


def _host() -> dict[int, bytes]:
    return _common(0) | {
        0: _text("CPU"),
        1: _text("CPU"),  # vendor
        2: u32(0),  # runs no kernels
        4: u32(1),  # the full profile
        20: bytes(128),  # extensions
        0xA002: u32(os.cpu_count() or 1),
        0xA009: _text("CPU"),
        0xA011: _text("CPU-XX", 21),
    }


def _card(gpu: Gpu, registers: int) -> dict[int, bytes]:
    transfers_per_clock = 8 if gpu.integrated else 16  # LPDDR5, GDDR6
    memory_mhz = round(8000 * gpu.memory_gb_per_second / gpu.memory_bus_bits / transfers_per_clock)
    identity = {
        0: _text(gpu.arch),
        1: _text("AMD"),
        2: u32(1),  # runs kernels
        4: u32(0),  # the base profile
        19: u64(_ISA),
        20: bytes([_IMAGES]).ljust(128, b"\0"),
        0xA000: u32(gpu.pci_id),
        0xA006: u32(3 << 8),  # its place on the bus
        0xA009: _text(gpu.product),
        0xA00E: u64(registers, registers + 4),  # which the host writes to flush its writes to the card
        0xA00F: u32(0),  # PCI domain
        0xA011: _text(f"GPU-{blake2b(gpu.product.encode(), digest_size=8).hexdigest()}", 21),
        0xA012: u32(0),  # ASIC revision
        0xA013: _NO,  # the host reaches managed memory on the card without moving it
        0xA113: u64(CPU),  # the nearest
        0xA114: u64(gpu.integrated),
        0xA115: u64(0),  # extensions of AQL
    }
    limits = {
        6: u32(32),  # lanes
        7: struct.pack("<3H", *[MAX_BLOCK_THREADS] * 3),
        8: u32(MAX_BLOCK_THREADS),
        9: u32(*[0xFFFFFFFF] * 3),  # threads along each axis of a grid
        10: u32(0xFFFFFFFF),
        12: u32(128),  # queues
        13: u32(64),  # packets in one, at least
        14: u32(MAX_PACKETS),
        15: u32(0),  # a queue may have many writers
        24: _YES,  # fast f16
        0xA010: _YES,  # cooperative launches
        0xA116: u64(4 << 30),  # the scratch of all waves
        0xA117: u64(0),  # the part of it that is reclaimed in the background
    }
    hardware = {
        18: u32(*map(gpu.cache_bytes, (Level.L0, Level.L2, Level.INFINITY_CACHE)), 0),
        0xA001: u32(128),  # a cache line
        0xA002: u32(gpu.compute_units),
        0xA003: u32(gpu.clock_mhz),
        0xA007: u32(gpu.memory_bus_bits),
        0xA008: u32(memory_mhz),
        0xA00A: u32(32),  # waves in a CU
        0xA00B: u32(2),  # SIMDs in a CU
        0xA00C: u32(gpu.engines),
        0xA00D: u32(2),  # shader arrays in an engine
        0xA014: u32(gpu.compute_units),  # that a cooperative launch may use
        0xA016: u64(100_000_000),  # the rate of wall_clock64()
        0xA10A: u32(2),  # DMA engines
        0xA10B: u32(0),  # more of them, for XGMI
        0xA111: u32(1),  # compute dies
    }
    return _common(1) | identity | limits | hardware | _IMAGE_LIMITS


class Agents:
    def __init__(self, process: Process, card: ProgramCard, pools: Pools, registers: int) -> None:
        self._process, self._card, self._pools = process, card, pools
        gpu = card.device.gpu
        self._agents = Handles(Status.INVALID_AGENT, {CPU: _host(), GPU: _card(gpu, registers)})
        name = f"amdgcn-amd-amdhsa--{gpu.arch}\0".encode()
        self._isas = Handles(Status.INVALID_ISA, {_ISA: {0: u32(len(name)), 1: name}})

    def hsa_system_get_info(self, attribute: U32, out: int) -> None:
        value = u64(round(self._card.nanoseconds)) if attribute == _TIMESTAMP else lookup(_SYSTEM, attribute)
        self._process.write(out, value)

    def hsa_system_extension_supported(self, extension: U16, major: U16, minor: U16, out: int) -> None:
        self._process.write(out, _NO)

    def hsa_agent_extension_supported(self, extension: U16, agent: int, major: U16, minor: U16, out: int) -> None:
        self._process.write(out, _NO)

    def hsa_system_get_major_extension_table(self) -> None:
        """libamdhip64 asks for the loader's as it starts and does without, so this is refused in silence."""
        raise HsaError(Status.ERROR)

    def hsa_iterate_agents(self, callback: int, data: int) -> None:
        iterate(self._process, callback, [(agent, data) for agent in self._agents])

    def hsa_agent_get_info(self, agent: int, attribute: U32, out: int) -> None:
        if (agent, attribute) == (GPU, _MEMORY_AVAILABLE):
            self._process.write(out, u64(self._pools.free_device_bytes))
        else:
            self._process.write(out, lookup(self._agents[agent], attribute))

    def hsa_agent_iterate_isas(self, agent: int, callback: int, data: int) -> None:
        iterate(self._process, callback, [(_ISA, data)] * (agent == GPU))

    def hsa_isa_get_info_alt(self, isa: int, attribute: U32, out: int) -> None:
        self._process.write(out, lookup(self._isas[isa], attribute))
