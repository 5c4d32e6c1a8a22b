"""Vulkan programs under `exec`, through the real RADV."""

import re
from functools import cache

import numpy as np
import pytest

from tests.emu.hosts.amdgpu.running import require_vulkan, run

require_vulkan()

# A card of each instruction set, with RADV's name for its chip, and the queue family that its programs use.
CARDS = {"7900xtx": ("NAVI31", 0), "8060s": ("GFX1151", 1), "9070xt": ("GFX1201", 0)}
PROGRAMS = (
    "listing",
    "shaders",
    "grids",
    "transfers",
    "synchronization",
    "timestamps",
    "long_constants",
    "ordered",
    "nested",
)
TIMEOUT, SET, RESET = 2, 3, 4  # of VkResult


@cache
def outcome_on(gpu):
    outcome = run("programs", *PROGRAMS, gpu=gpu, family=CARDS[gpu][1], options=["--time"] * (gpu == "9070xt"))
    assert outcome.status == 0, outcome.errors
    assert "not supported" not in outcome.errors
    return outcome


@pytest.fixture(params=CARDS)
def results(request):
    return outcome_on(request.param).results


@pytest.mark.parametrize("gpu", CARDS)
def test_the_emulated_card_is_the_only_device(gpu):
    (name,) = outcome_on(gpu).results["listing.names"]
    assert f"(RADV {CARDS[gpu][0]})" in name


@pytest.mark.parametrize("lanes", [32, 64])
def test_a_shader_gets_its_inputs(results, lanes):
    i = np.arange(256)
    stack = np.argsort(np.arange(300) * 7 % 300)[i] + i
    expected = np.stack([(i ^ 127) * 5, (i % 40) ** 2 + 77777, stack, i % 128 // lanes], axis=1)
    assert results[f"shaders.wave{lanes}"].tolist() == expected.tolist()


def test_indirect_dispatches_and_those_with_a_base(results):
    expected = np.zeros((4, 4, 4), int)
    expected[0, :3, :2], expected[3, 2:, 1:] = 231, 321
    assert results["grids.sizes"].tolist() == expected.tolist()


def test_copies_fills_and_updates(results):
    expected = np.zeros(80000, int)
    expected[:10], expected[100:37601] = np.arange(1, 11), np.arange(2, 37503)
    expected[25:30], expected[40000:77501], expected[50:52] = 7, 9, (11, 12)
    assert results["transfers.words"].tolist() == expected.tolist()


def test_a_submission_waits_for_a_timeline_that_is_signalled_later(results):
    """The fence, the timeline, the event and the result: before the signal, after it, and after an empty submission."""
    assert results["synchronization.states"].tolist() == [[TIMEOUT, 1, RESET, 0], [0, 8, SET, 3], [0, 9, SET, 3]]


def test_a_secondary_command_buffer_runs_each_time_that_it_is_called(results):
    assert results["nested.words"].tolist() == [10] * 64


def test_timestamps_give_the_modelled_time():
    outcome = outcome_on("9070xt")
    read = outcome.results["timestamps.read"]
    small, large = np.diff(read)
    assert read.tolist() == outcome.results["timestamps.copied"].tolist()
    assert 500 < small < large
    assert large > 2 * 2**20 / 3000  # the bytes that it moves, at more than any cache's rate


def test_a_dispatch_with_other_push_constants_is_timed_again():
    short, long = np.diff(outcome_on("9070xt").results["long_constants.ticks"])
    assert long > 3 * short


def test_shaders_have_the_programs_names_and_the_drivers_stand_apart():
    errors = outcome_on("7900xtx").errors
    for name in ("\nproducer_", "\nconsumer_", "\nshader_", "runtime: radv_internal_"):
        assert name in errors


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("draw", "fault: the PM4 packet DRAW_INDEX_AUTO at "),
        ("wild", "it accesses 4 bytes at address 0x1000, which is outside every buffer"),
    ],
)
def test_a_draw_or_a_fault_loses_the_device(program, message):
    outcome = run("programs", program, gpu="7900xtx")
    assert outcome.status == 1
    assert message in outcome.errors
    assert "VkErrorDeviceLost" in outcome.errors


def test_check_finds_a_missing_barrier_and_no_other():
    outcome = run("programs", "ordered", "nested", "shaders", "grids", "unordered", gpu="9070xt", options=["--check"])
    findings = [line for line in outcome.errors.splitlines() if line.startswith("finding in")]
    assert (outcome.status, len(findings)) == (1, 1), outcome.errors
    assert re.match(r"finding in consumer_\w+: missing-barrier: it reads what producer_\w+ wrote", findings[0])


def test_a_dispatch_is_traced_and_saved(tmp_path, cli):
    options = ["--trace", "consumer", "--save", "consumer", "--out", tmp_path]
    assert run("programs", "unordered", gpu="7900xtx", options=options).status == 0
    (saved,) = tmp_path.glob("*consumer*.launch")
    assert "consumer_" in cli("report", saved.with_suffix(""))[1]
    assert "wave64" in cli("run", saved)[1]
