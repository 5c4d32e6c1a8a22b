"""examples/blur.comp, as docs/vulkan.md goes through it, on a lower image."""

import json
from pathlib import Path

import numpy as np

from tests.emu.hosts.amdgpu.running import require_vulkan

require_vulkan()

SHADER = Path(__file__).parents[4] / "examples" / "blur.comp"
LAUNCH = SHADER, "--grid=2,4", "--arg=rand:u8:96x300x4", "--arg=zeros:u8:96x300x4", "--arg=i32:2"


def test_it_blurs_and_leaves_waves_idle(cli, tmp_path):
    saves = [f"--save={index}={tmp_path / f'{index}.npy'}" for index in range(2)]
    assert cli("run", *LAUNCH, *saves, "--no-timing")[0] == 0
    source, result = (np.load(tmp_path / f"{index}.npy") for index in range(2))
    padded = np.pad(source.astype(float), [(2, 2), (0, 0), (0, 0)], "edge")
    expected = sum(weight * padded[tap:][:96] for tap, weight in enumerate([1, 2, 3, 2, 1])) / 9
    assert abs(result - expected).max() < 0.5
    report = cli("report", *LAUNCH)[1]
    assert "one wave works on after the rest have ended" in report
    assert "VGPRs" in report.partition("\nOccupancy\n")[2].partition("\n")[0]


def test_its_vgprs_limit_occupancy_until_it_is_mended(cli):
    assert json.loads(cli("occupancy", SHADER, "--json")[1])["limiter"] == "vgprs"
    mended = "--block-b=64", "--constant-b=ROWS=4", "--grid-b=5,24"
    status, out, _ = cli("diff", *LAUNCH, *mended, "--no-timing")
    assert status == 0 and "byte-identical" in out
    assert ["limited", "by", "vgprs", "wave", "slots"] in map(str.split, out.splitlines())
