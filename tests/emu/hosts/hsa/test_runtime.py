import subprocess
import sys
from pathlib import Path

import pytest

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
