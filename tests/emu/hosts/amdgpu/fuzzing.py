"""What must hold for any bytes as a command buffer, or as the descriptors of an image, a sampler and a buffer."""

import struct
from contextlib import suppress
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np

import isa
from emu.device.shaders import Shaders
from emu.device.state import DeviceState
from emu.engine.dispatch import Dispatch
from emu.engine.launch import Launch
from emu.engine.memory import AddressSpace
from emu.errors import GuestFault
from emu.hosts.amdgpu import processor, registers
from emu.hosts.amdgpu.packets import PacketType
from emu.tools.run import RunOptions, run_launch

COMMANDS, SHADER, DATA, READ_ONLY, PAGE = 0x10000, 0x20000, 0x30000, 0x40000, 4096
END = struct.pack("<I", 0xBF9F0000) * 5  # s_code_end


def packet(kind, *body):
    return struct.pack(f"<{1 + len(body)}I", 3 << 30 | len(body) - 1 << 16 | kind << 8, *body)


SET_UP = (
    packet(PacketType.SET_SH_REG, registers.PGM_LO, SHADER >> 8, 0)
    + packet(PacketType.SET_SH_REG_PAIRS, registers.RSRC1, 3, registers.RSRC2, 2 << 1)
    + packet(PacketType.SET_SH_REG, registers.NUM_THREAD, 8, 4, 1)
)
PACKET_SEEDS = (
    SET_UP + packet(PacketType.DISPATCH_DIRECT, 2, 1, 1, registers.WAVE32 | 1),
    SET_UP + packet(PacketType.WRITE_DATA, 5 << 8, DATA, 0, 3, 2, 1) + packet(PacketType.DISPATCH_INDIRECT, DATA, 0, 1),
    packet(PacketType.DMA_DATA, 2 << 29, 7, 0, DATA, 0, 64) + packet(PacketType.DMA_DATA, 0, DATA, 0, DATA + 64, 0, 8),
    packet(PacketType.COPY_DATA, 9 | 5 << 8, 0, 0, DATA, 0) + packet(PacketType.WAIT_REG_MEM, 19, DATA, 0, 0, 0, 4),
    packet(PacketType.COND_EXEC, DATA, 0, 0, 2) + packet(PacketType.EVENT_WRITE, 7) + packet(PacketType.ACQUIRE_MEM, 0),
    packet(PacketType.INDIRECT_BUFFER, COMMANDS + 16, 0, 8)
    + packet(PacketType.RELEASE_MEM, 0, 2 << 29, DATA, 0, 1, 2, 0),
    packet(PacketType.SET_BASE, 1, DATA, 0) + packet(PacketType.LOAD_SH_REG_INDEX, DATA, 0, registers.USER_DATA, 3),
    packet(PacketType.SET_SH_REG_PAIRS_PACKED, 2, registers.START << 16 | registers.RSRC3, 0, 1),
)


class Guarded:
    """Pages for the card, between host bytes that nothing may touch."""

    def __init__(self, space):
        self._host, self.pages = np.full(9 * PAGE, 0xA5, np.uint8), {}
        for number, address in enumerate((COMMANDS, SHADER, DATA, READ_ONLY)):
            page = self.pages[address] = self._host[(2 * number + 1) * PAGE :][:PAGE]
            page[:] = 0
            shown = page.view()
            shown.flags.writeable = address != READ_ONLY
            space.map(shown, f"page {number}", address)

    def check(self):
        assert (self._host.reshape(9, PAGE)[::2] == 0xA5).all()
        assert not self.pages[READ_ONLY].any()


class Listener:
    """A back end that checks each dispatch, and runs none."""

    def __init__(self, space):
        self.space, self.dispatches = space, []

    def run(self, dispatch):
        self.dispatches.append(Launch(dispatch, self.space).dispatch)
        assert min(dispatch.grid) > 0 and 0 < np.prod(dispatch.block) <= 1024 and dispatch.lds_bytes <= 65536

    def moved(self, size, kind):
        assert 0 < size <= PAGE

    def drain(self):
        pass

    def ticks(self):
        return 1


def execute(data):
    """The dispatches of a command buffer, and the memory after it."""
    space = AddressSpace()
    memory, backend, data = Guarded(space), Listener(space), data[: min(len(data), PAGE) // 4 * 4]
    for address, contents in ((COMMANDS, data), (SHADER, struct.pack("<I", 0xBFB00000) + END)):
        memory.pages[address][: len(contents)] = np.frombuffer(contents, np.uint8)
    shaders = Shaders(space, isa.targets.target_named("gfx1100"))
    try:
        with patch.object(processor, "PATIENCE_SECONDS", 0):
            processor.Processor(space, shaders, backend, str).execute(COMMANDS, len(data) // 4)
    finally:
        memory.check()
    return backend.dispatches, memory.pages[DATA]


def check_packets(data):
    """It is executed, or refused with a message."""
    try:
        execute(data)
    except isa.InputError as error:
        assert "PM4" in str(error) or "command buffer" in str(error) or "cannot reach" in str(error), error


# The first byte picks the family and one of these. Then come s[0:15], and three numbers that make the coordinates.
ACCESSES = (
    "image_load_mip v[8:11], [v1, v2, v3], s[0:7] dmask:0xf dim:SQ_RSRC_IMG_2D",
    "image_store v[0:3], [v1, v2, v3], s[0:7] dmask:0xf dim:SQ_RSRC_IMG_3D",
    "image_atomic_xor v0, [v1, v2], s[0:7] dmask:0x1 dim:SQ_RSRC_IMG_1D_ARRAY",
    "image_get_resinfo v[8:11], v1, s[0:7] dmask:0xf dim:SQ_RSRC_IMG_2D_ARRAY",
    "image_sample_l v[8:11], [v1, v2, v3], s[0:7], s[8:11] dmask:0xf dim:SQ_RSRC_IMG_2D",
    "buffer_store_format_xyzw v[0:3], v[1:2], s[8:11], s12 idxen offen",
    "buffer_store_b128 v[0:3], v[1:2], s[8:11], s12 idxen offen",
    "s_buffer_load_b128 s[16:19], s[8:11], s12",
)
_IMAGES = (
    (DATA >> 8, 46 << 20 | 3 << 30, 1 | 7 << 14, 0xFAC | 9 << 28),
    (DATA >> 8, 46 << 17 | 3 << 30, 1 | 7 << 14, 0xFAC | 9 << 28),
)
_SAMPLER, _BUFFER = (2 | 2 << 3, 0xFFF << 12, 1 << 20 | 1 << 22, 0), (DATA, 16 << 16, 64, 0xFAC | 46 << 12)
DESCRIPTOR_SEEDS = tuple(
    struct.pack("<B16I", number, *_IMAGES[number % 2], 0, 0, 0, 0, *(_SAMPLER if number < 10 else _BUFFER), 0, 1, 0, 0)
    for number in range(2 * len(ACCESSES))
)


@cache
def _kernel(number):
    coordinates = "".join(f"v_mul_lo_u32 v{1 + axis}, v0, s{13 + axis}\n" for axis in range(3))
    text = f"{coordinates}{ACCESSES[number // 2]}\nv_mov_b32 v11, 0\ns_endpgm"
    kernel = isa.assemble(text, arch=("gfx1100", "gfx1201")[number % 2]).kernel()
    return replace(kernel, descriptor=replace(kernel.descriptor, rsrc2=16 << 1))  # user SGPRs, and no ids


def access(data):
    """The page that the seeds' descriptors name, after the access."""
    number, *words = struct.unpack("<B16I", data[:65].ljust(65, b"\0"))
    kernel = _kernel(number % (2 * len(ACCESSES)))
    device = DeviceState.for_kernel(kernel)
    memory, base = Guarded(device.memory), device.images.base_of(kernel)
    dispatch = Dispatch(kernel, (1, 1, 1), (32, 1, 1), 0, base, user_sgprs=tuple(words))
    try:
        run_launch(device, Launch(dispatch, device.memory), RunOptions(timing=False))
    finally:
        memory.check()
    return memory.pages[DATA]


def check_descriptors(data):
    """The access stays within the card's writable memory, or it faults."""
    with suppress(GuestFault):
        access(data)
