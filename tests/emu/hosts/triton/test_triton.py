"""The real Triton, with its own AMD compiler, on the emulated card."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.parts import require

require(find_spec("triton") and find_spec("torch"), "Triton and PyTorch are not installed")

SCRIPT = [sys.executable, Path(__file__).with_name("script.py")]
CASES = "softmax_of_a_view", "product_by_descriptors", "atomic_on_the_last_half", "view_reaches_its_storage"
CASES += "autotuning", "benchmark", "fault"


@pytest.fixture(scope="module", params=["gfx1100", "gfx1201"])
def done(request, tmp_path_factory):
    """One card by `exec`, and the other by the setting."""
    summary = tmp_path_factory.mktemp("triton") / "summary.json"
    command, environment = [*SCRIPT, *CASES], os.environ | {"TRITON_CACHE_DIR": str(summary.parent)}
    if request.param == "gfx1201":
        command = [sys.executable, "-m", "emu.cli", "exec", "--gpu=9070xt", "--summary", summary, "--", *command]
    else:
        environment["TRITON_DEFAULT_BACKEND"] = "rdnasim"
    child = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert child.stdout, child.stderr
    return SimpleNamespace(arch=request.param, status=child.returncode, summary=summary, **json.loads(child.stdout))


def test_kernels_give_pytorchs_results(done):
    assert done.softmax_of_a_view == done.arch
    assert done.product_by_descriptors is True
    assert done.atomic_on_the_last_half == [0, 0, 3]


def test_the_bounds_of_a_view_are_its_storages(done):
    assert done.view_reaches_its_storage is True
    assert "at offset 512 of the storage of x, which has 512 bytes" in done.fault


def test_autotune_takes_the_quickest_and_runs_it_once(done):
    assert done.autotuning == [1, 5]


def test_do_bench_gives_the_cards_time(done):
    small, again, large = done.benchmark
    assert 0 < small == again < large
    assert 50 < 8 * 2**20 / large / 1e6 < 2500  # GB/s, between a slow card's memory and the Infinity Cache


def test_exec_counts_the_kernels_and_the_fault(done):
    if done.arch == "gfx1100":
        assert (done.status, done.summary.exists()) == (0, False)
        return
    summary = json.loads(done.summary.read_bytes())
    calls = {row["name"]: row["calls"] for row in summary["kernels"]}
    assert calls == {"softmax_kernel": 1, "product_kernel": 1, "count_kernel": 1, "shift_kernel": 4, "tuned_kernel": 1}
    assert (done.status, [each["kernel"] for each in summary["faults"]]) == (1, ["shift_kernel"])


def test_triton_is_left_alone_unless_we_are_chosen():
    script = "import sys, triton.testing as t; print(t.do_bench.__module__, 'emu.engine' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "triton.testing False\n"
