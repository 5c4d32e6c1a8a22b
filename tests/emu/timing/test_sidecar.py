import json
from dataclasses import replace

import numpy as np
import pytest

from emu.timing.accounting.sidecar import SIDECAR, SidecarWriter, read_sidecar
from emu.timing.accounting.stalls import RUN, TALLY, Cause
from emu.tools.replay.stalls import stalls_of
from sqtt import TraceWarning
from tests.emu.tools.report.handmade import summing


def with_header(data, **entries):
    line, _, frame = data.partition(b"\n")
    return json.dumps(json.loads(line) | entries).encode() + b"\n" + frame


def test_chunks_come_back_by_wave_and_small():
    writer, tallies = SidecarWriter(), np.zeros((3, 2), TALLY)
    tallies[2, 1] = (4, 128, 4, 32)
    waves = [1 << 24, 0, 1]  # the first of engine 1, and two of engine 0
    for first in (0, 20_000):
        writer.add(
            np.array([(wave, issue, 4, Cause.DELAY) for issue in range(first, first + 20_000) for wave in waves], RUN)
        )
    data = writer.finish([2, 1], tallies, 0.25)
    stalls = read_sidecar(data, 3, 10**6)
    assert stalls.runs.tolist() == [(wave, issue, 4, Cause.DELAY) for wave in range(3) for issue in range(40_000)]
    assert (stalls.tallies.tolist(), stalls.barrier_share) == (tallies.tolist(), 0.25)
    assert len(data) < stalls.runs.nbytes / 100


def test_causes_go_by_name():
    data = with_header(summing().sidecars[SIDECAR], causes=["BARRIER"] * len(Cause))
    assert set(read_sidecar(data, 9, 10**6).runs["cause"].tolist()) == {Cause.BARRIER}


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda data: data[:-9], "damaged"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "damaged"),
        (lambda data: with_header(data, version=2), "its version is 2"),
        (lambda data: with_header(data, runs=10**12), "more stalls than"),
        (lambda data: with_header(data, tallies=[[99, 0, 1, 1, 1, 1]]), "another capture"),
    ],
)
def test_an_unusable_file_is_ignored_with_a_warning(damage, reason):
    capture = summing()
    with pytest.warns(TraceWarning, match=reason):
        assert stalls_of(replace(capture, sidecars={SIDECAR: damage(capture.sidecars[SIDECAR])})).inferred
