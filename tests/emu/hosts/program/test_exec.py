"""`rdnasim exec` and its tools, whatever the route in."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import sqtt

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="exec needs Linux")

EXEC = [sys.executable, "-m", "emu.cli", "exec"]
PROGRAM = ["--", sys.executable, Path(__file__).with_name("program.py")]


def rdnasim_exec(*arguments, **options):
    return subprocess.run([*EXEC, *arguments], capture_output=True, text=True, **options)


def test_the_program_keeps_its_streams_and_its_status():
    done = rdnasim_exec("--", "sh", "-c", 'cat; echo "$0"; exit 7', "a $b; c", input="given\n")
    assert (done.returncode, done.stdout) == (7, "given\na $b; c\n")
    assert done.stderr == "rdnasim: 0 launches on an emulated 7900xtx\n"


def test_without_time_it_says_once_that_the_clock_means_nothing():
    done = rdnasim_exec(*PROGRAM)
    assert (done.returncode, done.stdout.split()[0]) == (0, "8.0")
    assert done.stderr.count("means nothing without --time") == 1
    assert done.stderr.splitlines()[-1].split()[:2] == ["scale", "3"]


def test_time_goes_to_the_clock_the_table_and_the_timeline(tmp_path):
    done = rdnasim_exec("--gpu=9070xt", "--time", "--summary=s.json", "--out=out", *PROGRAM, cwd=tmp_path)
    [row] = json.loads((tmp_path / "s.json").read_bytes())["kernels"]
    assert (row["name"], row["calls"], row["share"], row["occupancy"]) == ("scale", 3, 1, 16)
    assert row["bound"]
    assert float(done.stdout.split()[1]) / 1e6 == pytest.approx(row["milliseconds"])
    events = json.loads((tmp_path / "out/timeline.json").read_bytes())["traceEvents"]
    assert [each["args"]["time"] for each in events if each["name"] == "scale"] == ["in full", "in full", "repeated"]


def test_a_large_launch_is_estimated_and_executed_once(tmp_path):
    done = rdnasim_exec("--time", "--budget=10000", "--out=.", *PROGRAM, "count", "count", "count", cwd=tmp_path)
    assert done.stdout.split()[0] == "9008.0"
    events = [each for each in json.loads((tmp_path / "timeline.json").read_bytes())["traceEvents"] if "dur" in each]
    assert [each["args"]["time"] for each in events[3:]] == ["estimated", "estimated", "repeated"]
    assert events[4]["dur"] == pytest.approx(events[3]["dur"], rel=0.1)


def test_a_finding_fails_the_run_and_changes_no_result():
    done = rdnasim_exec("--check", *PROGRAM, "race", "race")
    assert (done.returncode, done.stdout.split()[0]) == (1, "8.0")
    assert (done.stderr.count("finding in race"), done.stderr.count("finding in scale")) == (1, 0)


def test_a_kind_of_finding_can_be_muted():
    kinds = "--mute=lds-race", "--mute=global-race"
    assert rdnasim_exec("--check", *kinds, *PROGRAM, "race").returncode == 0
    assert "no kind or hazard 'races'" in rdnasim_exec("--check", "--mute=races", *PROGRAM).stderr


def test_a_fault_fails_the_run_even_if_the_program_hides_it():
    done = rdnasim_exec("--", "sh", "-c", '"$0" "$1" stray 2>/dev/null; true', *PROGRAM[1:])
    assert done.returncode == 1
    assert "3 launches, 1 fault" in done.stderr


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    out = tmp_path_factory.mktemp("exec") / "a folder"
    done = rdnasim_exec("--trace=^sc", "--save=al", "--calls=2", "--out", out, *PROGRAM, "race", "race")
    assert done.returncode == 0, done.stderr
    return out


def test_the_matching_calls_are_traced_and_saved(outputs, cli):
    assert sorted(path.name for path in outputs.iterdir()) == ["0001-scale", "0001-scale.launch", "timeline.json"]
    assert sqtt.Capture.open(outputs / "0001-scale").synthetic
    assert cli("report", outputs / "0001-scale")[0] == 0


def test_a_saved_launch_stands_alone(outputs, cli, tmp_path):
    saved = outputs / "0001-scale.launch"
    assert cli("run", saved, "--save", f"0={tmp_path / 'x.npy'}")[0] == 0
    assert np.load(tmp_path / "x.npy").view(np.float32).tolist() == [4] * 256
    assert [cli(command, saved)[0] for command in ("check", "estimate", "occupancy")] == [0, 0, 0]
    for body, status in (("x[get_global_id(0)] += x[get_global_id(0)];", 0), ("x[get_global_id(0)] *= 3;", 1)):
        (tmp_path / "other.cl").write_text(f"kernel void scale(global float *x) {{ {body} }}")
        assert cli("diff", saved, tmp_path / "other.cl")[0] == status
    assert cli("run", saved, "--grid=2")[0] == 2


@pytest.mark.parametrize("keep", [0, 3, 200, -8])
def test_a_saved_launch_that_is_cut_short_is_refused(outputs, cli, tmp_path, keep):
    (tmp_path / "cut.launch").write_bytes((outputs / "0001-scale.launch").read_bytes()[:keep])
    status, _, err = cli("run", tmp_path / "cut.launch", "--no-timing")
    assert status == 2
    assert "damaged" in err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--trace=k", "--", "true"], "name a folder for them with --out"),
        (["--trace=(", "--out=o", "--", "true"], "no regular expression"),
        (["--calls=3-2", "--", "true"], "write it as N or N-M"),
        (["--gpu=voodoo", "--", "true"], "7900xtx"),
        (["--", "./no such program"], "cannot run ./no such program"),
    ],
)
def test_bad_options(cli, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, _, err = cli("exec", *options)
    assert status == 2
    assert message in err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_nothing_behind(number, tmp_path):
    script = (
        "import subprocess as s; print((child := s.Popen(['setsid', 'sleep', '600'])).pid, flush=True); child.wait()"
    )
    command, environment = [*EXEC, "--", sys.executable, "-c", script], os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, start_new_session=True) as child:
        stray = psutil.Process(int(child.stdout.readline()))
        child.send_signal(number)
        assert child.wait() == 128 + number
    assert not stray.is_running()
    assert not any(tmp_path.iterdir())


def test_a_tinygrad_script_needs_no_import():
    script = "from tinygrad import Tensor; print((Tensor([1, 2]) * 3).tolist())"
    environment = {name: value for name, value in os.environ.items() if name != "DEV"} | {"PARALLEL": "0"}
    done = rdnasim_exec("--gpu=780m", "--", sys.executable, "-c", script, env=environment)
    assert done.stdout == "[3, 6]\n"
    assert "1 launch on an emulated 780m" in done.stderr
