"""Tracing on a card, as far as that goes without one: tinygrad's mock runs the same driver calls in this process."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
without_a_card = pytest.mark.skipif(Path("/dev/kfd").exists(), reason="this machine has an AMD card")


def python(*arguments, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "DEV"} | variables
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, env=environment, capture_output=True, text=True)


@pytest.fixture
def mock():
    if not os.environ.get("TINYGRAD_CHECKOUT"):
        pytest.skip("set TINYGRAD_CHECKOUT to a checkout of tinygrad, which has the mock AMD device; it needs clang")
    return {"PYTHONPATH": os.environ["TINYGRAD_CHECKOUT"], "DEV": "MOCK+AMD"}


@without_a_card
def test_the_hardware_tests_fail_and_say_why():
    done = python("-m", "pytest", "hwtests/test_live.py", SQTT_HW="1")
    assert done.returncode == 1
    assert "there is no AMD card to trace: /dev/kfd is missing" in done.stdout + done.stderr


@without_a_card
def test_discover_says_why(cli):
    status, _, error = cli("discover")
    assert status == 2
    assert "/dev/kfd is missing" in error


def test_a_simd_that_does_not_exist(cli):
    assert cli("discover", "--simd", 4) == (2, "", "error: the SIMD to trace must be from 0 to 3, and is 4\n")


def test_the_hardware_tests_run_on_the_mock_and_save_nothing(mock, tmp_path):
    chosen = "observed-chain-04 or latency-transcendental or barrier-4"
    done = python("-m", "pytest", "hwtests/test_live.py", "-k", chosen, SQTT_HW="1", SQTT_HW_OUT=str(tmp_path), **mock)
    assert done.returncode == 0, done.stdout
    assert "SKIPPED [3]" in done.stdout
    assert "the mock ran the right instructions" in done.stdout
    assert not any(tmp_path.iterdir())


def test_many_runs_go_in_one_submission_and_the_mocks_are_marked(mock):
    program = """
import isa
from emu.card.live import Card
from test.mockgpu.amd.emu import sqtt_traces
card, kernel = Card(), isa.assemble("s_nop 0\\ns_endpgm").kernel()
print(card.trace(kernel)[0].synthetic)
card.is_mock = False
card.trace(kernel, runs=5)
print(len(sqtt_traces))
"""
    done = python("-c", program, **mock)
    assert done.stdout == "True\n4\n", done.stderr  # the mock hands over one of the five, and keeps the rest


def test_discover_on_the_mock(mock):
    program = "from emu.cli import main; main(['discover', '--opcode', 's_[sn]*p', '--json'])"
    result = json.loads(python("-c", program, **mock).stdout)
    assert result["source"] == "tinygrad's mock, not a card"
    assert {each["opcode"]: each["seen"] for each in result["opcodes"]} == {
        "s_nop": ["IMMEDIATE"],
        "s_sleep": ["IMMEDIATE"],
    }
