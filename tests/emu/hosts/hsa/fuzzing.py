"""What must hold for any 64 bytes in a queue."""

import struct
from contextlib import suppress
from functools import cache
from math import prod

import isa
from emu.device.hsa import dispatch_of
from emu.engine.launch import Launch
from emu.engine.memory import AddressSpace
from emu.hosts.hsa.api import HsaError
from emu.hosts.hsa.packets import BarrierPacket, parse

SEEDS = (
    struct.pack("<HH3H2x3IIIQQ8xQ", 0x1502, 3, 8, 4, 2, 20, 8, 2, 16, 512, 0x7000, 0x8000, 0x9000),
    struct.pack("<H6x5Q8xQ", 0x0103, 0x40, 0, 0x80, 0, 0, 0x9000),
    struct.pack("<H6x5Q8xQ", 0x0105, 0x40, 0, 0x80, 0, 0, 0),
    struct.pack("<HB5xQqqI20xQ", 0x0100, 2, 0x40, -3, -1, 2, 0x9000),
)


@cache
def kernel():
    return isa.assemble("s_endpgm", arch="gfx1100").kernel()


def check(data):
    """It is refused with a message, or it asks for what the card can do."""
    try:
        packet = parse(data[:64].ljust(64, b"\0"))
    except HsaError as error:
        assert str(error)
        return
    if isinstance(packet, BarrierPacket):
        assert len(packet.waits) <= 5 and all(wait.signal for wait in packet.waits)
        return
    with suppress(isa.InputError):
        dispatch = Launch(dispatch_of(kernel(), 0, packet.launch, packet_address=0, queue=0), AddressSpace()).dispatch
        last = dispatch.last_block or dispatch.block
        threads = [
            (groups - 1) * size + rest for groups, size, rest in zip(dispatch.grid, dispatch.block, last, strict=True)
        ]
        assert tuple(threads) == packet.launch.threads
        assert prod(dispatch.block) <= 1024 and dispatch.lds_bytes <= 65536
