import os
import subprocess
import sys
from pathlib import Path

import pytest

import isa

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="exec needs Linux")


def test_a_program_with_its_own_python_gets_hsas_errors_and_is_never_left_waiting():
    barrier, unknown_kernel, unknown_type, unknown_signal = (
        "03",
        "02000100010001000100000001",
        "07",
        "0300000000000000ff",
    )
    packets = barrier, barrier, barrier, unknown_kernel, unknown_type, unknown_signal
    command = [
        sys.executable,
        "-m",
        "emu.cli",
        "exec",
        "--",
        sys.executable,
        Path(__file__).with_name("raw.py"),
        *packets,
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=Path(__file__).parents[4])
    assert done.stdout.splitlines() == [
        "before hsa_init 0x100b",
        "unsupported 0x1000",
        "bad pointer 0x1001",
        "bad handle 0x1006",
        "timed out at 0",
        *["queue error 0x1009"] * 3,
        "packets read 6",
    ]
    assert done.stderr.splitlines()[:5] == [
        "rdnasim: not supported: a function of HSA (hsa_soft_queue_create)",
        "rdnasim: hsa_signal_create: the program has no memory at the 8 bytes from 0x8",
        "fault: packet 3 of a queue: a dispatch names a kernel at 0x0, where none is loaded",
        "fault: packet 4 of a queue: a packet of type 7 is not supported",
        "fault: packet 5 of a queue: there is no signal at 0xff",
    ]
    assert done.returncode == 1


CAPPED = "sh", "-c", 'ulimit -v 1000000 && exec "$@"', "sh"  # so the queues' addresses are used again
COUNTER = """
kernel void f(global int *count) { __atomic_fetch_add(count, 1, __ATOMIC_RELAXED); }
"""


def test_each_damaged_dispatch_runs_or_is_a_fault_and_the_card_goes_on(tmp_path):
    (source := tmp_path / "f.cl").write_text(COUNTER)
    (code := tmp_path / "f.hsaco").write_bytes(isa.load(source, arch="gfx1100").kernel().file)
    program = sys.executable, Path(__file__).with_name("damaged_dispatches.py"), code, "1", "300"
    command = [sys.executable, "-m", "emu.cli", "exec", "--max-instructions", "20000", "--", *CAPPED, *program]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, cwd=Path(__file__).parents[4])
    assert "Traceback" not in done.stderr
    errors, threads = map(int, done.stdout.split())
    assert threads == 16 * 8 * 2
    assert 50 < errors == done.stderr.count("fault: ") < 280


def test_a_program_with_the_address_sanitizer_starts_and_keeps_its_options(tmp_path):
    (source := tmp_path / "main.c").write_text("int main(int count) { int two[2]; return two[count + 1]; }")
    if subprocess.run(f"cc -fsanitize=address {source.name}", shell=True, cwd=tmp_path).returncode:
        pytest.skip("no compiler here has the address sanitizer")
    command = [sys.executable, "-m", "emu.cli", "exec", "--", tmp_path / "a.out"]
    done = subprocess.run(command, env=os.environ | {"ASAN_OPTIONS": "exitcode=9"}, cwd=Path(__file__).parents[4])
    assert done.returncode == 9
