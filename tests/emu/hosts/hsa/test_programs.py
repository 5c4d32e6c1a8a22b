"""HIP programs, on ROCm's own libamdhip64."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.emu.hosts.hsa.running import ROOT, build, command, execute

FEATURES = """copies memory_limits streams symbols runtime_compilation graphs managed pinned waiting_for_the_host
    virtual_memory textures cooperative printing heap threads_and_children""".split()  # noqa: SIM905
# From AMD's specifications. HIP counts WGPs as multiprocessors.
CARDS = {
    "7900xtx": "AMD Radeon RX 7900 XTX, gfx1100, 48 WGPs, 2500 MHz, 24 GiB, 384 bits, L2 6 MiB, wave32",
    "9070xt": "AMD Radeon RX 9070 XT, gfx1201, 32 WGPs, 2970 MHz, 16 GiB, 256 bits, L2 8 MiB, wave32",
}
GREETING = "thread 5 of block 0 has 0.25"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(Path(__file__).with_name("features.hip"), tmp_path_factory.mktemp("hip"))


@pytest.mark.parametrize("gpu", CARDS)
def test_every_feature(program, gpu):
    done = execute(program, " ".join(["properties", *FEATURES]), "--gpu", gpu)
    lines = done.stdout.splitlines()
    assert done.returncode == 0, done.stdout + done.stderr
    assert [line for line in lines if not line.endswith(" done")] == [CARDS[gpu], GREETING]
    assert [line.removesuffix(" done") for line in lines if line.endswith(" done")] == ["properties", *FEATURES]
    assert done.stderr.count("rdnasim: ") == 1  # the table's heading, and no warning


def test_what_is_not_supported_fails_with_one_line_each_and_untimed_events_are_told_of_once(program):
    done = execute(program, "unsupported unsupported heir timing timing")
    assert done.returncode == 0
    assert done.stderr.splitlines()[:3] == [
        "rdnasim: not supported: memory that is shared between processes (hsa_amd_ipc_memory_create)",
        "rdnasim: not supported: HIP in a child of fork, once its parent has used it",
        "rdnasim: the program reads the card's time, which means nothing without --time",
    ]
    assert done.stderr.count("rdnasim: ") == 4


def test_a_warning_is_one_line_with_advice_that_fits_a_program(program):
    warning, heading, *_ = execute(program, "missing_lds").stderr.splitlines()
    assert warning.startswith("rdnasim: warning: stage(int*) touches LDS up to byte 128, and has 0 bytes")
    assert "the launch's shared memory" in warning
    assert heading.startswith("rdnasim: ")


def test_events_give_the_modelled_time_of_what_lies_between_them(program, tmp_path):
    done = execute(program, "timing", "--time", "--summary", tmp_path / "summary.json")
    summary = json.loads((tmp_path / "summary.json").read_text("utf-8"))
    (kernel,) = [each for each in summary["kernels"] if each["name"].startswith("add")]
    assert float(done.stdout.split()[0]) == pytest.approx(1e6 * kernel["milliseconds"], abs=2)
    assert "means nothing" not in done.stderr


def test_under_check_printf_prints_once_and_sound_code_has_no_finding(program):
    cases = "printing symbols managed pinned graphs streams waiting_for_the_host heap cooperative"
    done = execute(program, cases, "--check")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(GREETING) == 1


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("overrun", r"kernel add\(.*at offset 40 of the device buffer at \w+, which has 40 bytes"),
        ("use_after_free", r"kernel add\(.*in the device buffer at \w+, and that was freed"),
        ("assertion", r"Device-side assertion `threadIdx.x < limit' failed.*kernel insist\("),
    ],
)
def test_a_fault_names_the_kernel_and_the_place(program, case, message):
    done = execute(program, case)
    assert done.returncode == 1
    assert re.search(message, done.stderr, re.DOTALL), done.stderr
    assert done.stdout == ""


def test_a_finding_fails_the_run_and_is_told_once(program, tmp_path):
    done = execute(program, "race", "--check", "--summary", tmp_path / "summary.json")
    summary = json.loads((tmp_path / "summary.json").read_text("utf-8"))
    assert (done.returncode, summary["status"], done.stdout) == (1, 0, "race done\n")
    assert [(each["kernel"], each["kind"]) for each in summary["findings"]] == [("swap_halves(int*)", "lds-race")]
    assert re.search(r"lds-race at \w+ \(.*features.hip:\d+\)", done.stderr)


def test_a_program_without_code_for_the_card_is_told_so(program):
    warning = "features has no code for the card's gfx1151, only for gfx1100, gfx1201; choose a card with --gpu"
    assert warning in execute(program, "properties", "--gpu", "8060s").stderr


@pytest.mark.parametrize(
    ("victim", "number"), [("terminal", signal.SIGINT), ("program", signal.SIGSEGV)], ids=["ctrl-c", "crash"]
)
def test_an_end_in_the_middle_of_a_kernel_leaves_nothing_behind(program, tmp_path, victim, number):
    """The program has a child, which has a session and a running kernel of its own."""
    options = {"env": os.environ | {"TMPDIR": str(tmp_path)}, "start_new_session": True, "cwd": ROOT}
    with subprocess.Popen(command(program, "orphan endless waiting"), stdout=subprocess.PIPE, **options) as exec_:
        assert [exec_.stdout.readline() for _ in range(2)] == [b"orphan done\n", b"endless done\n"]
        started = psutil.Process(exec_.pid).children(recursive=True)
        if victim == "terminal":
            os.killpg(exec_.pid, number)
        else:
            next(each for each in started if "orphan" in each.cmdline()).send_signal(number)
        try:
            assert exec_.wait(60) == 128 + number
        finally:
            exec_.terminate()
    assert len(started) == 4  # each process, and its server
    assert [each for each in started if each.is_running()] == []
    assert list(tmp_path.iterdir()) == []
