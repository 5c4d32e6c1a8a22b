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


@pytest.mark.parametrize(("version", "why"), [("0.15.0", "is 0.15.0"), ("0.14.0", "has changed since that release")])
def test_another_tinygrad_is_refused(tmp_path, version, why):
    (tmp_path / "tinygrad" / "runtime").mkdir(parents=True)
    for name in ("__init__.py", "runtime/__init__.py", "runtime/ops_amd.py"):
        (tmp_path / "tinygrad" / name).touch()
    (tmp_path / "pyproject.toml").write_text(f'[project]\nname = "tinygrad"\nversion = "{version}"\n')
    done = python("-c", "from emu.cli import main; exit(main(['discover']))", PYTHONPATH=str(tmp_path))
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert f"needs tinygrad 0.14, and the one in {tmp_path} {why}" in done.stderr


def test_the_work_is_kept_to_the_traced_simds_compute_unit():
    live = pytest.importorskip("emu.card.live")
    assert [live.cu_mask(simd, wgp_mode=False) for simd in range(4)] == [0b01, 0b10, 0b01, 0b10]
    assert live.cu_mask(0, wgp_mode=True) == 0b11


def test_that_mask_is_the_last_written_before_a_dispatch(mock):
    program = """
import isa
from emu.card.live import Card
from tinygrad.runtime.ops_amd import AMDComputeQueue
card, masks, wreg = Card(3), {}, AMDComputeQueue.wreg
def spy(queue, register, *values, **fields):
    if "STATIC_THREAD_MGMT" in register.name:
        masks[register.name[-3:]] = values[0]
    wreg(queue, register, *values, **fields)
AMDComputeQueue.wreg = spy
card.trace(isa.assemble("s_nop 0\\ns_endpgm").kernel())
print({name: mask for name, mask in masks.items() if mask}, len(masks))
"""
    done = python("-c", program, **mock)
    assert done.stdout == "{'SE0': 2} 8\n", done.stderr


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
