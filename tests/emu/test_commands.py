"""What every command promises: one message, a known exit status, and nothing lost."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
import warnings
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

import pytest

import emu
import isa
import sqtt

COMMAND = [sys.executable, "-m", "emu.cli"]
LOOP = "s_mov_b32 s4, 3000\ntop: v_add_f32 v1, 1.0, v1\ns_sub_u32 s4, s4, 1\ns_cbranch_scc0 top\ns_endpgm"
WRITERS = [
    "run k.s --arg zeros:u8:99999 --save 0={}",
    "asm k.s -o {}",
    "report trace --html {}",
    "export trace --to perfetto --out {}",
    "export trace --to tinygrad --out {}",
]
FOLDER_WRITERS = ["run k.s --out {}", "export trace --to rocprof --out {}", "replay trace --out {}"]
WAVE_TOKENS = (sqtt.Kind.HEADER, sqtt.Kind.WAVE_START, sqtt.Kind.WAVE_END)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's limits and devices")


@pytest.fixture(scope="module")
def capture():
    return emu.run(isa.assemble(LOOP)).capture


@pytest.fixture(autouse=True)
def workplace(capture, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.s").write_text(LOOP)
    capture.save("trace")


def files():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


def child(*arguments, **options):
    return subprocess.run([*COMMAND, *arguments], **{"stdout": subprocess.PIPE} | options, stderr=subprocess.PIPE)


@pytest.mark.parametrize("command", WRITERS + FOLDER_WRITERS)
@pytest.mark.parametrize("place", ["loop", "x" * 300, "k.s/below", "trace/se0.sqtt"], ids=lambda place: place[:14])
def test_a_bad_destination_is_one_message(cli, command, place):
    Path("loop").symlink_to("loop")
    before = files()
    status, out, error = cli(*command.format(place).split())
    assert (status, out, error.count("\n"), files()) == (2, "", 1, before)
    assert place in error


def test_no_output_replaces_its_input(cli):
    cli("export", "trace", "--to", "tinygrad", "--out", "p.pkl")
    before = files()
    for command in (
        WRITERS[0].format("./k.s"),
        "report p.pkl --html p.pkl",
        "export p.pkl#0 --to perfetto --out p.pkl",
    ):
        status, _, error = cli(*command.split())
        assert (status, "it is the input" in error, files()) == (2, True, before)


def test_the_longest_name_can_be_written(cli):
    assert cli("asm", "k.s", "-o", "x" * 255)[0] == 0
    assert isa.load("x" * 255).kernel_names == ("kernel",)


@linux_only
@pytest.mark.parametrize("command", WRITERS + FOLDER_WRITERS)
def test_a_write_that_fails_leaves_the_earlier_output(cli, command):
    arguments, limits = command.format("earlier").split(), resource.getrlimit(resource.RLIMIT_FSIZE)
    assert cli(*arguments)[0] == 0
    before = files()
    resource.setrlimit(resource.RLIMIT_FSIZE, (300, limits[1]))
    try:
        status, _, error = cli(*arguments)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, "File too large" in error, files()) == (2, True, before)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda stream: b"", "it is empty"),
        (lambda stream: stream[: len(stream) // 2], "cut short"),
        (lambda stream: sqtt.decode(stream).of(*WAVE_TOKENS).encode(), "on a traced SIMD"),
    ],
    ids=["empty", "cut", "no traced wave"],
)
def test_every_reader_takes_a_damaged_trace_with_a_warning(cli, capture, damage, cause):
    replace(capture, streams={0: damage(capture.streams[0])}, sidecars={}).save("damaged")
    exports = (f"export damaged --to {viewer} --out {viewer}" for viewer in ("perfetto", "tinygrad", "rocprof"))
    for command in ("decode damaged", "report damaged", "replay damaged", "compare trace damaged", *exports):
        with warnings.catch_warnings(action="default"):
            status, out, error = cli(*command.split(), "--json")
        assert (status, type(json.loads(out)), cause in error) == (0, dict, True), command


def test_a_defect_is_not_taken_for_a_finding(cli, monkeypatch):
    monkeypatch.setattr("emu.cli.check.check_launch", lambda *_, **__: 1 / 0)
    status, _, error = cli("check", "k.s")
    assert (status, error.count("\n"), "ZeroDivisionError" in error) == (70, 1, True)


@linux_only
def test_standard_output_that_is_full_or_unread():
    with Path("/dev/full").open("wb") as full:
        done = child("disasm", "k.s", stdout=full)
    assert (done.returncode, done.stderr) == (2, b"error: cannot write the output: No space left on device\n")
    with subprocess.Popen([*COMMAND, "decode", "trace"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as reader:
        reader.stdout.close()
        assert (reader.wait(), b"error" in reader.stderr.read().lower()) == (141, False)


def test_a_name_that_the_terminal_cannot_show():
    shutil.copytree("trace", "café")
    done = child("decode", "café", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stdout[:10]) == (0, b"# caf\\xe9:")


@linux_only
@pytest.mark.parametrize(("cap", "buffer"), [(2 << 30, "zeros:f32:2000000000"), (200 << 20, "zeros:f32:1")])
def test_a_cap_on_memory(cap, buffer):
    done = child("run", "k.s", "--arg", buffer, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap)))
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)
    assert b"not enough memory" in done.stderr


@pytest.fixture
def hearing_ctrl_c():
    """A test run in the background starts with the signal ignored."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


@pytest.mark.usefixtures("hearing_ctrl_c")
def test_ctrl_c_leaves_the_earlier_capture(cli, monkeypatch):
    interrupting = nullcontext(lambda *_: signal.raise_signal(signal.SIGINT))
    monkeypatch.setattr("emu.cli.run.progress_bar", lambda _: interrupting)
    before = files()
    status, out, _ = cli("run", "k.s", "--grid", 2000, "--out", "trace")
    assert (status, out, files()) == (130, "", before)


@pytest.mark.usefixtures("hearing_ctrl_c")
def test_ctrl_c_that_a_library_drops_comes_again(cli, monkeypatch):
    def deaf(*_, **__):
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        for _ in range(1000):
            time.sleep(0.01)

    monkeypatch.setattr("emu.cli.check.check_launch", deaf)
    assert cli("check", "k.s")[0] == 130
