"""A program that launches the kernel `f` of a code object through damaged packets: FILE SEED COUNT."""

import ctypes
import random
import struct
import sys
from ctypes import byref, c_uint64
from pathlib import Path

library = ctypes.CDLL("libhsa-runtime64.so.1")
DEVICE_POOL, KERNEL_OBJECT = 0xB010, 22


def call(name, *arguments):
    return getattr(library, f"hsa_{name}")(*[c_uint64(each) if isinstance(each, int) else each for each in arguments])


def made(name, *arguments):
    result = c_uint64()
    assert call(name, *arguments, byref(result)) == 0, name
    return result.value


agents, errors = [], []
on_error = ctypes.CFUNCTYPE(None, ctypes.c_int)(errors.append)
call("init")
call("iterate_agents", ctypes.CFUNCTYPE(ctypes.c_int, c_uint64)(lambda agent: agents.append(agent) or 0), 0)
code, executable = Path(sys.argv[1]).read_bytes(), made("executable_create_alt", 0, 0, 0)
reader = made("code_object_reader_create_from_memory", code, len(code))
made("executable_load_agent_code_object", executable, agents[1], reader, 0)
kernel = made(
    "executable_symbol_get_info", made("executable_get_symbol_by_name", executable, b"f.kd", 0), KERNEL_OBJECT
)
arguments, signal = made("amd_memory_pool_allocate", DEVICE_POOL, 64, 0), made("signal_create", 0, 0, 0)
counter = c_uint64.from_address(arguments + 8)
c_uint64.from_address(arguments).value = arguments + 8
sound = struct.pack("<HH3H2x3IIIQQ8xQ", 0x1502, 3, 8, 4, 1, 16, 8, 2, 16, 512, kernel, arguments, signal)


def launch(packet):
    """On a new queue, since one that has failed runs no more kernels."""
    queue = made("queue_create", agents[1], 2, 0, on_error, 0, 0, 0)
    ring, doorbell = struct.unpack("<8xQQ", ctypes.string_at(queue, 24))
    call("signal_store_relaxed", signal, 1)
    ctypes.memmove(ring, bytes(packet), 64)
    call("signal_store_screlease", doorbell, 0)
    call("signal_wait_scacquire", signal, 0, 0, -1)
    call("queue_destroy", queue)


chance = random.Random(int(sys.argv[2]))
for _ in range(int(sys.argv[3])):
    packet = bytearray(sound)
    for _ in range(chance.randint(1, 3)):  # neither the type nor the signal: the wait might then rightly never end
        packet[chance.randrange(1, 56)] = chance.choice((0, 1, 255, chance.randrange(256)))
    launch(packet)
counter.value = 0
launch(sound)
print(len(errors), counter.value)
