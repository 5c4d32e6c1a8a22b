import os
import subprocess
import sys
from importlib import import_module

import emu
from benchmarks import cases


def rdnasim(*command, **environment):
    command = [sys.executable, "-m", "emu.cli", *command]
    return subprocess.run(command, env=os.environ | environment, check=True, capture_output=True, text=True)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_python_gives_the_same_results_and_trace_as_compiled_code(tmp_path):
    (kernel := tmp_path / "gemm.hsaco").write_bytes(cases.gemm().kernel.file)
    arguments = [f"--arg={fill}:f32:256x256" for fill in ("zeros", "rand", "rand")]
    for disabled in "01":
        outputs = ["--out", tmp_path / disabled / "trace", "--save", f"0={tmp_path / disabled / 'c.npy'}"]
        rdnasim("run", kernel, *arguments, *outputs, NUMBA_DISABLE_JIT=disabled)
    assert contents(tmp_path / "0") == contents(tmp_path / "1")
    assert {"c.npy", "se0.sqtt"} <= contents(tmp_path / "0").keys()


def test_a_change_to_compiled_code_in_mid_run_leaves_the_trace_alone(monkeypatch):
    case, entries = cases.gemm(), import_module("_rdnasim.jit.entry")
    expected = emu.run(case.kernel, *case.arguments()).capture
    find_native, calls = entries.Entry._native, []

    def as_if_never_compiled(self, arguments, *, may_compile):
        calls.append((self.python.__name__, may_compile))
        return find_native(self, arguments, may_compile=True) if may_compile else None

    monkeypatch.setattr(entries.Entry, "_native", as_if_never_compiled)
    monkeypatch.setattr(entries._Lazy, "patience", 0.1)
    capture = emu.run(case.kernel, *case.arguments()).capture
    assert (capture.streams, capture.sidecars) == (expected.streams, expected.sidecars)
    assert ("advance", True) in calls[calls.index(("advance", False)) :]
