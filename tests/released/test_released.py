"""Programs and files of earlier releases keep working. The fixtures here are never made again."""

import json
from itertools import takewhile
from pathlib import Path

import pytest

import emu
import sqtt
from tests.released.surface import surface

HERE = Path(__file__).parent


def by_position(parameters):
    return list(takewhile(lambda each: not each.startswith("*"), parameters))


def accepts(now, then):
    """Whether each call that fitted `then` means the same to `now`."""
    names = {each.partition("=")[0] for each in then}
    old, new = ([each.partition("=")[0] for each in by_position(side)] for side in (then, now))
    kept = all(each in now or any(other.startswith(f"{each}=") for other in now) for each in then if each != "*")
    added = [each for each in now if each.partition("=")[0] not in names and not each.startswith("*")]
    return new[: len(old)] == old and kept and all("=" in each for each in added)


@pytest.mark.parametrize(
    ("now", "fits"),
    [
        (["a", "b=1", "c=2", "*", "k=0"], True),
        (["a=0", "b=1", "k=0"], True),
        (["b=1", "a", "*", "k=0"], False),
        (["a", "b=2", "*", "k=0"], False),
        (["a", "b=1"], False),
        (["a", "b=1", "*", "k=0", "new"], False),
    ],
)
def test_what_counts_as_a_break(now, fits):
    assert accepts(now, ["a", "b=1", "*", "k=0"]) == fits


@pytest.mark.parametrize("release", sorted(path.stem for path in HERE.glob("*.json")))
def test_the_interface_is_kept(release):
    now, then = surface(), json.loads((HERE / f"{release}.json").read_bytes())
    assert [name for name in then if name not in now] == []
    assert {name: now[name] for name in then if not accepts(now[name], then[name])} == {}


def test_a_capture_that_b931f6d_wrote(cli, tmp_path):
    """Of `rdnasim run examples/saxpy.s --grid 4 --block 64 ... --out`. The figures are what that release read back."""
    folder = HERE / "b931f6d-saxpy"
    capture = sqtt.Capture.open(folder)
    assert (capture.synthetic, capture.arch, capture.grid, capture.block) == (True, "gfx1100", (4, 1, 1), (64, 1, 1))
    assert [(wave.start, wave.end, len(wave.path())) for wave in capture.waves] == [(0, 753, 12)]
    assert "vector store" in emu.report(capture).bottleneck
    assert cli("replay", folder, "--out", tmp_path / "replayed")[0] == 0
    capture.save(tmp_path / "again")
    assert {path.name for path in (tmp_path / "again").iterdir()} == {path.name for path in folder.iterdir()}
