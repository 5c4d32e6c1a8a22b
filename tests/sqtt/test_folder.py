import errno
import json
import shutil
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest

from isa import InputError
from sqtt import Capture, TraceWarning
from tests.sqtt.traces import LOOP_PATH, capture_of, wave_events

FORMAT_1 = Path(__file__).parent / "format1"


def contents(capture):
    return capture.kernel_name, capture.code_object, dict(capture.streams), dict(capture.sidecars)


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(FORMAT_1, tmp_path / "a café"))


def edit(folder, **entries):
    path = folder / "capture.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | entries))


def test_format_1_opens_forever():
    """Never make this fixture again: it stands for the folders that users have."""
    capture = Capture.open(FORMAT_1)
    assert (capture.arch, capture.kernel_name, capture.synthetic, capture.block) == (
        "gfx1100",
        "loop",
        True,
        (32, 1, 1),
    )
    assert [(wave.start, wave.end, wave.path().tolist()) for wave in capture.waves] == [(100, 142, LOOP_PATH)]


def test_what_is_saved_comes_back(tmp_path):
    capture = replace(capture_of(), sidecars={"extra.bin": b"\1\2"}, notes={"gpu": "7900xtx"})
    capture.save(tmp_path / "deep" / "out")
    opened = Capture.open(tmp_path / "deep" / "out")
    assert (contents(opened), opened.notes, opened.name) == (contents(capture), capture.notes, "out")
    manifest = json.loads((tmp_path / "deep" / "out" / "capture.json").read_text())
    assert (manifest["format"], manifest["synthetic"]) == (1, True)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"format": 2}, "format 2 is not one that this rdnasim reads"),
        ({"arch": "gfx942"}, "gfx942 is not an RDNA3 or RDNA4 target"),
        ({"block": "64"}, "\"block\" is '64'; expected one to three whole numbers"),
        ({"wave_size": 48}, "expected 32 or 64"),
    ],
)
def test_a_bad_manifest_is_refused(folder, cli, entries, message):
    edit(folder, **entries)
    status, out, err = cli("decode", folder)
    assert (status, out) == (2, "")
    assert message in err
    assert "capture.json" in err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_a_manifest_saved_on_windows(folder, encoding):
    path = folder / "capture.json"
    path.write_bytes(path.read_text().replace('"loop"', '"größe"').replace("\n", "\r\n").encode(encoding))
    assert Capture.open(folder).kernel_name == "größe"


def test_whole_numbers_with_a_point(folder):
    edit(folder, format=1.0, block=[32.0])
    assert Capture.open(folder).block == (32, 1, 1)


def test_saving_again_drops_old_members_and_keeps_the_users_files(folder):
    replace(capture_of(engines=(0, 1)), sidecars={"old.bin": b"1"}).save(folder)
    (folder / "notes.txt").write_text("mine")
    capture_of().save(folder)
    assert sorted(path.name for path in folder.iterdir()) == ["capture.json", "kernel.hsaco", "notes.txt", "se0.sqtt"]


def test_a_stream_that_the_manifest_does_not_list_is_the_users(folder):
    capture_of().save(folder)
    (folder / "se9.sqtt").write_bytes(b"mine")
    capture_of(wave_events(start=7)).save(folder)
    with pytest.warns(TraceWarning, match="se9.sqtt is left out"):
        assert list(Capture.open(folder).streams) == [0]
    with pytest.raises(InputError, match=r"se9\.sqtt there is not part of a capture"):
        capture_of(engines=(0, 9)).save(folder)
    assert (folder / "se9.sqtt").read_bytes() == b"mine"


def test_code_that_the_user_added_is_read_and_kept(tmp_path):
    capture = capture_of()
    replace(capture, code_object=b"").save(tmp_path)
    (tmp_path / "kernel.hsaco").write_bytes(capture.code_object)
    replace(capture, code_object=b"").save(tmp_path)
    assert Capture.open(tmp_path).waves[0].path().tolist() == LOOP_PATH


def test_nothing_but_a_synthetic_capture_is_replaced(tmp_path, folder):
    (tmp_path / "thesis.tex").write_text("years of work")
    edit(folder, synthetic=False)
    before = contents(Capture.open(folder))
    for path, why in [(tmp_path, "other files"), (tmp_path / "thesis.tex", "it is a file"), (folder, "from hardware")]:
        with pytest.raises(InputError, match=why):
            capture_of(wave_events(start=7)).save(path)
    assert (tmp_path / "thesis.tex").read_text() == "years of work"
    assert contents(Capture.open(folder)) == before


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_failure_at_any_step_leaves_the_old_capture_or_the_new(tmp_path, monkeypatch, failure):
    old = replace(capture_of(engines=(0, 1)), kernel_name="old", sidecars={"a.bin": b"old"})
    new = replace(capture_of(wave_events(start=7)), kernel_name="new", sidecars={"b.bin": b"new"})
    seen = []
    for fatal in count():
        old.save(tmp_path / "out")
        steps = count()

        def failing(method, fatal=fatal, steps=steps):
            def call(*arguments, **options):
                if next(steps) == fatal:
                    raise failure
                return method(*arguments, **options)

            return call

        with monkeypatch.context() as patch:
            for name in ("write_bytes", "rename", "replace", "unlink", "mkdir", "rmdir"):
                patch.setattr(Path, name, failing(getattr(Path, name)))
            try:
                new.save(tmp_path / "out")
                break
            except (KeyboardInterrupt, InputError):
                pass
        seen.append([contents(old), contents(new)].index(contents(Capture.open(tmp_path / "out"))))
    assert seen == sorted(seen)
    assert set(seen) == {0, 1}
