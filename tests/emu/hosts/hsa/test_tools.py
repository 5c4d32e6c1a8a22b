"""exec's tools on the manual's example, and the other commands on what they write."""

import json
import re
import shutil

import numpy as np
import pytest

import sqtt
from tests.emu.hosts.hsa.running import ROOT, build, execute, rdnasim

KERNELS = [f"count_in_{place}(unsigned char const*, unsigned int*)" for place in ("memory", "lds")]
BYTES = 1 << 18  # that the example counts


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """As a .cpp file, which hipcc must take for HIP."""
    folder = tmp_path_factory.mktemp("hip")
    source = folder / "histogram.cpp"
    shutil.copy(ROOT / "examples/histogram.hip", source)
    return build(source, folder, "--offload-arch=gfx1201")


@pytest.fixture(scope="module")
def out(program):
    return program.with_name("out")


@pytest.fixture(scope="module")
def done(program, out):
    outputs = "--trace", "in_l.s", "--save", "count", "--out", out, "--summary", program.with_name("summary.json")
    done = execute(program, "", "--gpu", "9070xt", "--time", "--check", *outputs)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def rows(done, program):
    return {row["name"]: row for row in json.loads(program.with_name("summary.json").read_text("utf-8"))["kernels"]}


def test_events_the_table_the_summary_and_the_timeline_agree(done, rows, out):
    by_events = [float(time) for time in re.findall(r": right, (\S+) us", done.stdout)]
    events = json.loads((out / "timeline.json").read_text("utf-8"))["traceEvents"]
    spans = {each["name"]: each for each in events if each["ph"] == "X"}
    assert list(rows) == KERNELS  # the slower first
    for (name, row), microseconds in zip(rows.items(), by_events, strict=True):
        assert 1000 * row["milliseconds"] == pytest.approx(microseconds, abs=0.06)
        assert spans[name]["dur"] == pytest.approx(microseconds, abs=0.06)
        assert re.search(rf"{re.escape(name)} +1 +{row['milliseconds']:.4f} .* {row['bound']} +24 +16\n", done.stderr)
    assert spans["host to card"]["args"] == {"bytes": BYTES}


def test_only_the_kernel_that_matches_is_traced_and_its_report_has_source_lines(done, out):
    (folder,) = [each for each in out.iterdir() if each.is_dir()]
    (capture,) = sqtt.find_captures(folder)
    assert (folder.name, capture.grid, capture.block) == ("0002-count_in_lds", (96, 1, 1), (256, 1, 1))
    assert "histogram.cpp:" in rdnasim("report", folder).stdout


def test_a_saved_launch_runs_alone(rows, out, tmp_path):
    launch, instructions = out / "0002-count_in_lds.launch", rows[KERNELS[1]]["instructions"]
    assert rdnasim("run", launch, "--no-timing", "--save", f"1={tmp_path}/bins.npy").returncode == 0
    random = np.random.RandomState(5489)  # as std::mt19937 starts
    expected = np.bincount(random.randint(0, 1 << 32, BYTES, np.uint32) & 0xFF)
    assert np.load(tmp_path / "bins.npy").view(np.uint32).tolist() == expected.tolist()
    assert re.search(f"bank-conflict.*no findings .* {instructions:,} instr", rdnasim("check", launch).stdout, re.S)
    assert json.loads(rdnasim("estimate", launch, "--json").stdout)["instructions"] == instructions


def test_diff_compares_what_two_launches_write_and_not_the_runtimes_own_memory(done, out):
    compared = rdnasim("diff", out / "0001-count_in_memory.launch", out / "0002-count_in_lds.launch")
    assert compared.returncode == 0
    assert compared.stdout.startswith("The outputs are byte-identical")
