"""Small traces, written by hand, for the tests of everything that reads them."""

import numpy as np

import isa
from sqtt import Capture, Kind
from sqtt.launch import TracedLaunch
from sqtt.writer import EVENT, TraceWriter

BASE = 0x7000_0000_0000

LOOP = """
    s_mov_b32 s4, 2
top:
    v_add_f32 v1, v1, v0
    s_delay_alu instid0(VALU_DEP_1)
    v_mul_f32 v1, v1, v1
    s_sub_u32 s4, s4, 1
    s_cbranch_scc0 top
    s_nop 0
    s_endpgm
"""
SALU, VALU, WAIT = (Kind.INST, 0), (Kind.VALUINST, 0), (Kind.IMM_ONE, 0)
TAKEN, NOT_TAKEN = (Kind.INST, 3), (Kind.INST, 4)
# Two passes through LOOP: (cycles since the token before, token).
LOOP_TOKENS = [
    (10, SALU),
    (1, VALU),
    (5, VALU),
    (1, SALU),
    (2, TAKEN),
    (8, VALU),
    (5, VALU),
    (1, SALU),
    (2, NOT_TAKEN),
    (3, WAIT),
]
LOOP_PATH = [0, 1, 2, 3, 4, 5, 1, 2, 3, 4, 5, 6, 7]
LOOP_LIFETIME = 42


def event(cycle, kind, value=0, **fields):
    record = np.zeros(1, EVENT)
    for name, content in {"cycle": cycle, "kind": kind, "value": value, **fields}.items():
        record[name] = content
    return record


def wave_events(tokens=LOOP_TOKENS, start=100, ends=True, **fields):
    events, cycle = [event(start, Kind.WAVE_START, 32, **fields)], start
    for gap, (kind, value) in tokens:
        cycle += gap
        events.append(event(cycle, kind, value, **fields))
    return np.concatenate([*events, event(cycle + 4, Kind.WAVE_END, **fields)] if ends else events, dtype=EVENT)


def capture_of(*events, text=LOOP, arch="gfx1100", block=(32, 1, 1), name="loop", **options):
    """`options` go to the writer."""
    kernel = isa.assemble(text, arch=arch).kernel()
    launch = TracedLaunch(BASE + kernel.entry_address, (1, 1, 1), block, 32)
    writer = TraceWriter(kernel.target.generation, launch=launch, **options)
    writer.write(np.concatenate(events or [wave_events()], dtype=EVENT))
    return Capture(
        arch=arch,
        kernel_name=name,
        code_object=kernel.file,
        streams=writer.finish(),
        grid=launch.grid,
        block=block,
        wave_size=32,
        load_base=BASE,
        synthetic=True,
    )


def stream_of(*tokens):
    """A stream from (bits, length) pairs, with no help from the encoder."""
    value = position = 0
    for bits, length in tokens:
        value |= bits << position
        position += length
    return value.to_bytes(-(-position // 256) * 32, "little")


GFX11_HEADER, GFX12_HEADER = (0x11 | 3 << 7, 64), (0x11 | 4 << 7 | 1 << 59, 64)


def without_time_tokens(tokens):
    """What is left can be moved in time, and then `retimed`."""
    return tokens.take(~np.isin(tokens.kind, (Kind.TIME, Kind.MISC, Kind.TIMESTAMP, Kind.NOP)))
