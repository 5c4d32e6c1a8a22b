"""The bitcode that a wheel brings. `.ci/install` builds a real one, and runs it without numba."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from _rdnasim.jit import entry, shipped

ROOT = Path(__file__).parents[1]
LAYOUTS = """
import json, emu, isa
from _rdnasim.jit.entry import ENTRIES, compile_eagerly
from wheelbuild.loops import use_every_loop

def show():
    print(json.dumps({f"{each.__module__}.{each.__name__}": len(each._compiled) for each in ENTRIES}))

compile_eagerly()
use_every_loop()
show()
for arch, wave_size in [("gfx1100", 64), ("gfx1201", 32)]:
    kernel = isa.assemble("ds_store_b32 v0, v0\\ns_endpgm", arch=arch, wave_size=wave_size)
    emu.report(emu.run(kernel, grid=100, block=128).capture)
    for tool in (emu.estimate, emu.check):
        tool(kernel, grid=100, block=128)
show()
"""


@entry
def triple(value):
    return 3 * value


def test_the_build_compiles_every_loop_for_all_the_types_that_it_meets():
    done = subprocess.run([sys.executable, "-c", LAYOUTS], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    built, met = map(json.loads, done.stdout.splitlines())
    sources = (file for package in ("isa", "sqtt", "emu") for file in (ROOT / package).rglob("*.py"))
    assert len(built) == sum(file.read_text("utf-8").count("\n@entry\n") for file in sources)
    assert [name for name, layouts in built.items() if not layouts] == []
    assert met == built


def test_the_class_of_a_record_does_not_hide_its_bitcode():
    plain, wider = (np.dtype([("a", kind), ("b", "u1")], align=True) for kind in ("i4", "i8"))
    names = [shipped.file_name(triple, ("array", each, 1)) for each in (plain, np.dtype((np.record, plain)), wider)]
    assert names[0] == names[1] != names[2]


def test_shipped_bitcode_serves_until_the_installation_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("RDNASIM_CACHE", str(tmp_path / "build"))
    assert triple(2) == 6
    [(layout, bitcode)] = triple.fresh_bitcode()
    (tmp_path / shipped.file_name(triple.python, layout)).write_bytes(bitcode)
    monkeypatch.setattr(shipped, "FOLDER", tmp_path)
    monkeypatch.setenv("RDNASIM_CACHE", str(tmp_path / "user"))
    installed = entry(triple.python)
    assert installed(5) == 15
    assert list(installed.fresh_bitcode()) == []
    monkeypatch.setattr(shipped, "_installation", lambda: "edited")
    assert shipped.bitcode_of(triple.python, layout) is None
