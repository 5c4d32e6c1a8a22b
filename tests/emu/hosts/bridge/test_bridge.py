"""The program here is another Python, which calls a toy forwarder through ctypes."""

import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from emu.hosts.bridge import library
from emu.hosts.bridge.library import Forwarder
from emu.hosts.bridge.route import forwarding

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the bridge needs Linux")

TOY = Forwarder("toy", Path(__file__).with_name("toy.c"), "tests.emu.hosts.bridge.toy:Toy")
PRELUDE = """
import ctypes, os, threading
from ctypes import c_long as word
def toy(name, *arguments):
    function = getattr(ctypes.CDLL(None), "toy_" + name)
    function.restype = word
    return function(*[word(value) if isinstance(value, int) else value for value in arguments])
"""


def run(script):
    with forwarding(TOY, {}) as variables:
        command = [sys.executable, "-S", "-c", PRELUDE + script]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=120)


def test_calls_memory_callbacks_and_shared_pages():
    done = run("""
print(toy("sum", *range(1, 11)))
text = ctypes.create_string_buffer(b"wave" * 3000)
print(toy("upper", text), text.value == b"WAVE" * 3000, toy("upper", 8))
print(toy("apply", ctypes.CFUNCTYPE(word, word)(lambda x: toy("sum", *[x] * 10)), 4))
ctypes.memset(toy("page"), 77, 1)
print(toy("peek"))
""")
    assert done.stdout.split() == ["55", "0", "True", "-1", "41", "77"]


def test_threads_are_answered_at_once_and_a_child_has_its_own_server():
    done = run("""
met = []
threads = [threading.Thread(target=lambda: met.append(toy("meet"))) for _ in range(4)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
first = toy("server")
if not os.fork():
    os._exit(toy("server") != first)
print(sorted(met), os.waitstatus_to_exitcode(os.wait()[1]), toy("server") == first)
""")
    assert done.stdout == "[0, 1, 2, 3] 1 True\n"


def test_a_crash_in_the_middle_of_a_call_closes_the_server(capfd):
    done = run("print(toy('server'), flush=True); toy('hang')")
    assert done.returncode == -signal.SIGSEGV
    assert not Path("/proc", done.stdout.strip()).exists()
    assert capfd.readouterr().err == "closed\n"


def test_a_bug_in_the_server_ends_the_program(capfd):
    done = run("toy('bug')")
    assert done.returncode == 70
    assert "has lost its emulated card" in done.stderr
    assert "KeyError: 'a bug'" in capfd.readouterr().err


def test_a_server_ends_when_exec_is_killed():
    program = PRELUDE + "print(toy('server'), flush=True); input()"
    host = f"""
import os, subprocess, sys
from tests.emu.hosts.bridge.test_bridge import TOY, forwarding
with forwarding(TOY, {{}}) as variables:
    subprocess.run([sys.executable, "-S", "-c", {program!r}], env=os.environ | variables)
"""
    root = Path(__file__).parents[4]
    with subprocess.Popen(
        [sys.executable, "-c", host], stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=root
    ) as exec_:
        server = os.pidfd_open(int(exec_.stdout.readline()))
        exec_.kill()
        assert select.select([server], [], [], 60)[0]
        exec_.stdin.write(b"\n")
        os.close(server)


def test_a_program_that_never_calls_starts_no_server(capfd):
    assert run("print(1)").stdout == "1\n"
    assert capfd.readouterr().err == ""


def test_with_no_compiler_there_is_one_warning(monkeypatch, tmp_path, capfd):
    monkeypatch.setenv("RDNASIM_CACHE", str(tmp_path))
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(library, "bundled_clang", lambda: None)
    assert run("print(1)").stdout == "1\n"
    assert "uses toy will find no card: there is no C compiler" in capfd.readouterr().err


def test_ziglang_builds_it_where_the_system_cannot(monkeypatch, tmp_path):
    pytest.importorskip("ziglang")
    monkeypatch.setenv("RDNASIM_CACHE", str(tmp_path))
    monkeypatch.setenv("PATH", "")
    assert run("print(toy('sum', *[2] * 10))").stdout == "20\n"
