"""What is left behind when a process is killed, and what a fork takes along."""

import os
import signal
import subprocess
import sys
import time

import pytest

from _rdnasim.files import write_file
from _rdnasim.processes import running


def is_alive(process):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(process)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def ends(process):
    deadline = time.monotonic() + 30
    while is_alive(process) and time.monotonic() < deadline:
        time.sleep(0.02)
    return not is_alive(process)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_tool_dies_with_its_parent(number):
    script = """from _rdnasim.processes import running
with running(["sh", "-c", "echo $$; exec sleep 100"], 100) as tool:
    print(tool.stdout.readline().decode(), end="", flush=True)
    tool.wait()"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        tool = int(parent.stdout.readline())
        assert is_alive(tool)
        parent.send_signal(number)
    assert ends(tool)


def test_a_slow_tool_is_stopped():
    with pytest.raises(TimeoutError), running(["sleep", "100"], 0.05) as tool:
        tool.stdout.read()


def test_the_next_run_clears_what_a_killed_one_left(tmp_path):
    script = """import sys, pathlib
from _rdnasim.temporary import scratch_folder, temporary_beside
with scratch_folder() as folder:
    (folder / "copy").touch()
    temporary_beside(pathlib.Path(sys.argv[1], "out")).touch()
    print(flush=True)
    input()"""
    (tmp_path / ".mine.tmp").touch()
    command, pipes = [sys.executable, "-c", script, tmp_path], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}, **pipes) as other:
        other.stdout.readline()
        write_file(tmp_path / "result", b"")
        assert len(list(tmp_path.iterdir())) == 4
        other.kill()
    write_file(tmp_path / "result", b"")
    assert sorted(path.name for path in tmp_path.iterdir()) == [".mine.tmp", "result"]


@pytest.mark.parametrize("module, slow", [("isa.kernel", "decode"), ("emu.engine.handlers", "load_function")])
def test_a_fork_while_another_thread_holds_a_lock(module, slow):
    script = f"""import os, signal, threading, time
import emu, isa, {module} as module
inside, function = threading.Event(), module.{slow}
def slowly(*arguments):
    if not inside.is_set():
        inside.set()
        time.sleep(0.3)
    return function(*arguments)
module.{slow} = slowly
def work():
    emu.run(isa.assemble("s_mov_b32 s4, 1\\ns_endpgm").kernel(), timing=False)
threading.Thread(target=work).start()
inside.wait()
if not (child := os.fork()):
    signal.alarm(100)
    work()
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=200)
