"""A program that uses HSA itself, with no ROCm: it writes each packet that its arguments spell, and waits for it."""

import ctypes
import struct
import sys
from ctypes import byref, c_uint64

hsa = ctypes.CDLL("libhsa-runtime64.so.1")
signal, queue, agents = c_uint64(), c_uint64(), []
on_agent = ctypes.CFUNCTYPE(ctypes.c_int, c_uint64)(lambda agent: agents.append(agent) or 0)
on_error = ctypes.CFUNCTYPE(None, ctypes.c_int)(lambda status: print(f"queue error {status:#x}"))

print(f"before hsa_init {hsa.hsa_iterate_agents(on_agent, None):#x}")
assert hsa.hsa_init() == hsa.hsa_iterate_agents(on_agent, None) == 0
print(f"unsupported {hsa.hsa_soft_queue_create():#x}")
print(f"bad pointer {hsa.hsa_signal_create(1, 0, None, c_uint64(8)):#x}")
print(f"bad handle {hsa.hsa_signal_destroy(c_uint64(8)):#x}")
assert hsa.hsa_signal_create(c_uint64(0), 0, None, byref(signal)) == 0
print("timed out at", hsa.hsa_signal_wait_scacquire(signal, 0, c_uint64(1), c_uint64(1000)))
assert hsa.hsa_queue_create(c_uint64(agents[1]), 2, 0, on_error, None, 0, 0, byref(queue)) == 0
ring, doorbell = struct.unpack("<8xQQ", ctypes.string_at(queue.value, 24))
for text in sys.argv[1:]:
    number = hsa.hsa_queue_add_write_index_relaxed(queue, c_uint64(1))
    hsa.hsa_signal_store_relaxed(signal, c_uint64(1))
    ctypes.memmove(ring + number % 2 * 64, bytes.fromhex(text).ljust(56, b"\0") + bytes(signal), 64)
    hsa.hsa_signal_store_screlease(c_uint64(doorbell), c_uint64(number))
    hsa.hsa_signal_wait_scacquire(signal, 0, c_uint64(0), c_uint64(-1))
print("packets read", hsa.hsa_queue_load_read_index_scacquire(queue))
