import os
import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

import emu
import isa
from emu.cli import _prompt
from emu.device.options import LaunchOptions
from emu.device.saved import save_launch
from emu.tools.debug.commands import COMMANDS
from tests.emu.tools.debug import fuzzing
from tests.emu.tools.debug.programs import ROUNDS, after_rounds, assembled, rounds

ROOT = Path(__file__).parents[4]


def session(tmp_path, commands, *options, size=64):
    (tmp_path / "rounds.s").write_text(ROUNDS)
    launch = ["rounds.s", "--block=64", f"--arg=zeros:u32:{size}", "--arg=u32:2", *options]
    command, environment = [sys.executable, "-m", "emu.cli", "debug", *launch], os.environ | {"PYTHONPATH": str(ROOT)}
    child = subprocess.run(command, input=commands, cwd=tmp_path, env=environment, capture_output=True)
    return child.returncode, child.stdout.decode(), child.stderr.decode()


def test_a_script_as_windows_saves_it(tmp_path):
    script = "\ufeffbreak rounds.s:10 # add\r\ncontinue\r\n\r\nstepi\r\nprint v1\r\nprint s8\r\nquit\r\nprint 1"
    status, out, _ = session(tmp_path, script.encode())
    assert status == 0 and out.endswith(f"v1 = {{{', '.join(map(str, range(0, 128, 4)))}}}\ns8 = 1\n")


def test_a_bad_command_is_reported_and_the_rest_still_run(tmp_path):
    status, out, errors = session(tmp_path, b"frobnicate\nprint 2 + 3\n", "--ex=print 1")
    assert (status, out) == (2, "1 = 1\n2 + 3 = 5\n") and "there is no command 'frobnicate'" in errors


def test_a_finding_opens_from_the_command_line(tmp_path):
    status, out, _ = session(tmp_path, b"print v3[8]\ncontinue\n", "--finding=1", size=40)
    assert status == 1 and out.startswith("out-of-bounds at") and "v3[8] = 160\nfault: " in out


def test_a_saved_launch(tmp_path):
    device, path = emu.Device(), tmp_path / "rounds.launch"
    arguments = device.zeros(128, np.uint32), np.uint32(3)
    with device.launching(assembled(ROUNDS), arguments, LaunchOptions(2, 64)) as launch:
        save_launch(path, device, launch, "rounds")
    debugger = emu.debug(path)
    debugger.resume()
    assert (debugger["buf0"] == after_rounds(3, 2)).all() and debugger.who("buf0[65]").workgroup == (1, 0, 0)


def test_the_prompt_completes_repeats_and_remembers(tmp_path, monkeypatch):
    monkeypatch.setattr(_prompt, "user_state_path", lambda *_, **__: tmp_path)
    interpreter = rounds()._interpreter
    with create_pipe_input() as keys, create_app_session(keys, DummyOutput()):
        lines = _prompt.typed_lines(interpreter)
        keys.send_text("stepi 2\r")
        interpreter.run(next(lines))
        keys.send_text("\r")
        assert next(lines) == "stepi 2"
        keys.send_text("\x04")
        assert list(lines) == []
    assert "stepi 2" in (tmp_path / "debug_history").read_text()
    assert "reverse-stepi" in interpreter.words(True) and {"store", "arg0"} <= {*interpreter.words(False)}


@pytest.mark.parametrize(
    ("command", "answer"),
    [
        ("p/x s8", "s8 = 0x2"),
        ("p/t u8(5)", "u8(5) = 00000101"),
        ("p/d arg0[1] - 40", "arg0[1] - 40 = -7"),
        ("p arg0[0:3]", "arg0[0:3] = {32, 33, 34}"),
        ("p *&arg0[2]", "= 34"),
        ("p *(unsigned short *)$s[4:5] + 8", "= 34"),
        ("starti\nwave 1\ndelete\nadvance round\np v0[0] + s8", "= 32"),
        ("p $exec", "exec = 4294967295"),
        ("x/2d lds[4]", "0x4:  2  4"),
        ("lane 3\np v4", "v4[3] = 6"),
        ("wave 1\np v0[0]", "v0[0] = 32"),
        ("set var s9 = s8 << 4\np s9", "s9 = 32"),
        ("display s8\ncondition 1\nreverse-continue", "s8 = 1"),
        ("info lanes v0; v4", "31  on    31  62"),
        ("info breakpoints", "s8 == 2"),
        ("list", "=>  20      global_store_b32 v3, v6, s[4:5]"),
    ],
)
def test_answers(command, answer):
    debugger = rounds()
    debugger.command("break store wave 0 if s8 == 2\ncontinue")
    assert answer in str(debugger.command(command))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("p v200", "out of range"),
        ("p v1[32]", "32 lanes"),
        ("p arg0[192]", "no element"),
        ("p mem[8]", "outside every buffer"),
        ("p __import__('os')", "cannot work out"),
        ("wave 2", "no wave 2"),
        ("workgroup 3", "no workgroup 3"),
        ("b store if nothing", "no register"),
        ("re", "may be reverse-continue"),
        ("set 3 = 4", "no register or memory"),
    ],
)
def test_refusals(command, message):
    with pytest.raises(isa.InputError, match=message):
        rounds().command(command)


def test_the_manual_has_every_command():
    page = (ROOT / "docs/debug.md").read_text("utf-8")
    assert [each.names[0] for each in COMMANDS.values() if f"`{each.names[0]}" not in page] == []


def test_shuffled_and_damaged_commands():
    generator, lines = random.Random(0), "\n".join(fuzzing.SEEDS).split("\n")
    words = [*re.findall(r"\w+|\W", " ".join(lines)), "9" * 20, "1e999", "é", "\0"]

    def damaged(line):
        parts = re.findall(r"\w+|\W", line)
        parts[generator.randrange(len(parts))] = "".join(generator.choices(words, k=generator.randrange(3)))
        return "".join(parts) if generator.random() < 0.5 else line

    for script in (*fuzzing.SEEDS, *("\n".join(map(damaged, generator.choices(lines, k=16))) for _ in range(80))):
        fuzzing.check(script.encode())
