"""Whatever a saved launch's header says, the outcome is a run, a fault or a refusal."""

import json

import numpy as np
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

import emu
import isa
from emu.device.options import LaunchOptions
from emu.device.saved import save_launch

SAXPY = "kernel void k(global float *y, global float *x, float a) { y[get_local_id(0)] += a * x[get_local_id(0)]; }"
NUMBERS = st.integers(-2, 70) | st.integers(0, 66).map(lambda bits: 1 << bits)
ODDITIES = st.recursive(
    st.none() | NUMBERS | st.floats() | st.text(max_size=3), lambda each: st.lists(each, max_size=4)
)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path, device = tmp_path_factory.mktemp("saved") / "saxpy.launch", emu.Device()
    kernel = isa.compile_source(SAXPY).kernel()
    y, x = (device.array(np.full(64, value, np.float32)) for value in (1, 3))
    with device.launching(kernel, [y, x, 2.0], LaunchOptions(1, 64)) as launch:
        save_launch(path, device, launch, "saxpy")
    return path


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], list):
            yield from places(node[key])


def test_it_holds_the_memory_from_before(saved, cli, tmp_path):
    assert cli("run", saved, "--no-timing", "--save", f"0={tmp_path / 'y.npy'}")[0] == 0
    assert np.load(tmp_path / "y.npy").view(np.float32).tolist() == [7] * 64


@settings(max_examples=300)
@given(st.data())
def test_a_changed_header_is_no_defect(saved, cli, data):
    line, _, rest = zstandard.decompress(saved.read_bytes(), 1 << 20).partition(b"\n")
    header = json.loads(line)
    found = list(places(header))
    node, key = found[data.draw(st.integers(0, len(found) - 1))]
    node[key] = data.draw(NUMBERS | ODDITIES)
    (changed := saved.with_name("changed.launch")).write_bytes(
        zstandard.compress(f"{json.dumps(header)}\n".encode() + rest)
    )
    status, _, err = cli("run", changed, "--no-timing", "--max-instructions=10000")
    assert status in (0, 1, 2), err
