"""The compile cache is only ever a saving."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import emu
import isa
from _rdnasim import cache
from emu.engine import handlers

SCRIPT = """
import emu, isa, numpy as np
out = np.zeros(32, np.uint32)
code = "s_load_b64 s[0:1], s[0:1], 0\\nv_lshlrev_b32 v0, 2, v0\\nglobal_store_b32 v0, v0, s[0:1]\\ns_endpgm"
emu.run(isa.assemble(code), out, timing=False)
assert out.tolist() == list(range(0, 128, 4))
"""


def start(folder, script=SCRIPT):
    return subprocess.Popen([sys.executable, "-c", script], env=os.environ | {"RDNASIM_CACHE": str(folder)})


def entries(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """A cache that three processes filled at once."""
    folder = tmp_path_factory.mktemp("cache")
    assert [child.wait() for child in [start(folder) for _ in range(3)]] == [0, 0, 0]
    return folder


def test_processes_share_it(filled):
    before = {file: file.stat().st_mtime_ns for file in entries(filled)}
    assert len(before) == 5  # the loop, and four handlers
    assert start(filled).wait() == 0
    assert before == {file: file.stat().st_mtime_ns for file in entries(filled)}


def test_damaged_entries_are_made_again(filled, tmp_path):
    shutil.copytree(filled, tmp_path, dirs_exist_ok=True)
    whole = entries(tmp_path / "handlers")
    files = list(whole)
    damage = [b"", whole[files[1]][:100], whole[files[2]][:-9] + b"123456789", whole[files[0]]]
    for file, data in zip(files, damage, strict=True):
        file.write_bytes(data)
    assert start(tmp_path).wait() == 0
    assert entries(tmp_path / "handlers") == whole


def test_a_folder_that_cannot_be_written_costs_only_time(tmp_path, monkeypatch):
    (tmp_path / "home").write_text("a file, below which not even root can make a folder")
    monkeypatch.setenv("RDNASIM_CACHE", str(tmp_path / "home" / "cache"))
    builds = []
    for _ in range(2):
        assert cache.cached("kind", "key", lambda: builds.append(1) or b"made") == b"made"
    assert len(builds) == 2


@pytest.mark.skipif(not hasattr(os, "getuid"), reason="the spare folder needs POSIX owners")
@pytest.mark.parametrize("is_known", [True, False], ids=["read-only", "unknown"])
def test_without_a_home_a_private_temporary_folder_serves(tmp_path, monkeypatch, is_known):
    def usual(*_, **__):
        if not is_known:
            raise RuntimeError("could not determine the home directory")
        return Path(__file__, "cache")

    monkeypatch.delenv("RDNASIM_CACHE", raising=False)
    monkeypatch.setattr("platformdirs.user_cache_path", usual)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    cache.store("kind", "key", b"made")
    assert cache.fetch("kind", "key") == b"made"
    next(tmp_path.iterdir()).chmod(0o777)
    assert cache.fetch("kind", "key") is None


@pytest.mark.parametrize(
    "change",
    [
        "import llvmlite.binding as b; b.get_host_cpu_name = lambda: 'generic'",
        "import llvmlite; llvmlite.__version__ = '0'",
    ],
    ids=["another CPU", "another LLVM"],
)
def test_another_host_shares_no_entry(filled, tmp_path, change):
    shutil.copytree(filled, tmp_path, dirs_exist_ok=True)
    assert start(tmp_path, change + SCRIPT).wait() == 0
    assert len(entries(tmp_path)) == 2 * len(entries(filled))


def test_changed_semantics_get_new_handlers(tmp_path, monkeypatch):
    code = isa.assemble("s_endpgm")
    emu.run(code, timing=False)
    shutil.copytree(Path(emu.semantics.__file__).parent, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(emu.semantics, "__file__", str(tmp_path / "__init__.py"))
    assert handlers._sources.__wrapped__() == handlers._sources()
    (tmp_path / "integer.py").write_text("# upgraded")
    assert handlers._sources.__wrapped__() != handlers._sources()
