"""Captures whose every cycle is written down here, stall causes included."""

from dataclasses import replace

import numpy as np

from emu.timing.accounting.sidecar import SIDECAR, SidecarWriter
from emu.timing.accounting.stalls import RUN, TALLY, Cause
from sqtt import Kind
from tests.sqtt.traces import NOT_TAKEN, SALU, TAKEN, VALU, WAIT, capture_of, wave_events

SUM = """
    s_mov_b32 s4, 2
top:
    global_load_b32 v1, v0, s[0:1]
    v_add_nc_u32 v0, 4, v0
    s_waitcnt vmcnt(0)
    v_mul_f32 v1, v1, v1
    v_add_f32 v2, v2, v1
    s_sub_u32 s4, s4, 1
    s_cbranch_scc0 top
    s_endpgm
"""


def _trip(last):
    """(gap, token, the cause of the stall)"""
    return [
        (9, (Kind.INST, 33), Cause.BRANCH),
        (1, VALU, None),
        (300, WAIT, Cause.VECTOR_LOAD),
        (1, VALU, None),
        (5, VALU, Cause.DELAY),
        (1, SALU, None),
        (1, last, None),
    ]


STEPS = [(10, SALU, Cause.FETCH), *_trip(TAKEN), *_trip(TAKEN), *_trip(NOT_TAKEN)]
LIFETIME = 10 + 3 * 318 + 4


def sidecars(runs, barrier_share=None):
    writer = SidecarWriter()
    writer.add(np.array(runs, RUN))
    return {SIDECAR: writer.finish([1 + max(run[0] for run in runs)], np.zeros((0, 2), TALLY), barrier_share)}


def explained(*waves, **options):
    """A capture of waves given as (steps, fields of their events), in order of their start."""
    capture = capture_of(*(wave_events([step[:2] for step in steps], **fields) for steps, fields in waves), **options)
    runs = [
        (wave, issue, gap - bool(issue), cause)
        for wave, steps in enumerate(steps for steps, _ in waves if steps)
        for issue, (gap, _, cause) in enumerate([*steps, (4, None, Cause.VALU_RESULT)])
        if cause is not None
    ]
    return replace(capture, sidecars=sidecars(runs))


def summing(steps=STEPS, **options):
    return explained((steps, {}), text=SUM, **options)
