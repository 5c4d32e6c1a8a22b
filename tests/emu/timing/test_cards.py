"""The known cards, a user's clock, and cards described in files."""

import random
import re
from pathlib import Path

import numpy as np
import pytest

import emu
import isa
from emu.timing.chips.gpus import GPUS, gpu_for, gpu_named
from isa.targets import TARGETS
from tests.emu.timing.card_fuzzing import SEEDS, check
from tests.isa.test_fuzz import mutated

SOURCE = "kernel void double_it(global uint *x) { x[get_global_id(0)] *= 2; }"
W7800 = """base = "w7900"  # which has 96 CUs
name = "W7800"
engines = 5
wgps_per_engine = 7
infinity_cache_mib = 64
memory_bus_bits = 256
memory_gb_per_second = 576.0
"""


def written(folder, data):
    path = folder / "mine.toml"
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def doubled(gpu, arch):
    x = np.arange(256, dtype=np.uint32)
    result = emu.run(isa.compile_source(SOURCE, arch=arch), x, grid=4, block=64, gpu=gpu, trace=False)
    assert x.tolist() == list(range(0, 512, 2))
    return result


@pytest.mark.parametrize("arch", TARGETS)
def test_each_target_has_a_card_of_its_own(arch):
    assert gpu_for(TARGETS[arch]).arch == arch


@pytest.mark.parametrize(("arch", "card"), [("gfx1152", "860m"), ("gfx1153", "820m")])
def test_the_smallest_chips_run(arch, card):
    assert f"{card} at" in str(doubled(None, arch))


def test_the_manual_lists_every_card():
    rows = re.findall(r"^\| `(\w+)` \| (gfx.*) \|$", (Path(__file__).parents[3] / "docs/cards.md").read_text(), re.M)
    figures = "compute_units clock_mhz l2_mib infinity_cache_mib memory_gib memory_bus_bits memory_gb_per_second"
    assert rows == [
        (name, " | ".join([card.arch, *(f"{getattr(card, figure):,}" for figure in figures.split())]))
        for name, card in GPUS.items()
    ]


def test_a_clock_follows_the_name():
    result = doubled("9070XT@1000", "gfx1201")
    assert result.milliseconds == result.cycles / 1e6


@pytest.mark.parametrize(
    ("gpu", "message"),
    [
        ("4090", "4090 is not a known GPU; the known ones are 7900xtx, "),
        ("7600@2.5GHz", "7600@2.5GHz: clock_mhz must be a whole number from 100 to 10,000"),
        ("7600@0", "clock_mhz must be"),
        ("absent.toml", "absent.toml: No such file"),
        ("r9700", "the r9700 cannot run gfx1100 code; those that can are 7900xtx, "),
    ],
)
def test_a_bad_choice_of_card_is_named(gpu, message):
    with pytest.raises(isa.InputError, match=message):
        gpu_for(TARGETS["gfx1100"], gpu)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_changes_its_base(tmp_path, encoding):
    path = written(tmp_path, W7800.replace("\n", "\r\n").encode(encoding))
    card = gpu_named(f"{path}@1800")
    assert (card.name, card.arch, card.compute_units, card.channels, card.l2_mib) == ("W7800", "gfx1100", 70, 16, 6)
    assert card.clock_mhz == 1800
    assert "W7800 at 2495 MHz" in str(doubled(path, "gfx1100"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("engines = 2", "it must name the card that it starts from"),
        ('base = "h100"', "h100 is not a known GPU"),
        ("base = 7600", "base must be one line"),
        ('base = "7600"\ncus = 3', "'cus' is not a property of a card; those are base, "),
        ('base = "7600"\nengines = true', "engines must be a whole number from 1 to 8"),
        ('base = "7600"\nl2_mib = nan', "l2_mib must be a number from 0.125 to 64"),
        ('base = "7600"\nmemory_bus_bits = 100', "memory_bus_bits must be a multiple of 16"),
        ('base = "7600"\nengines = ', "it is not valid TOML"),
        ("a = " + "[" * 5000, "it is not valid TOML"),
        ("\0\1\2\3\4", "it is not valid TOML"),
        ("#" * 70_000, "70,000 bytes is more than the limit"),
    ],
    ids=range(11),
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, message):
    with pytest.raises(isa.InputError, match=f"mine.toml: {message}"):
        gpu_named(written(tmp_path, text))


def test_a_damaged_file_gives_a_card_that_runs_or_a_message(tmp_path):
    dice = random.Random(0)
    files = [*SEEDS, *(mutated(dice.choice(SEEDS), SEEDS, dice) for _ in range(300))]
    accepted = [check(data, tmp_path / "mine.toml") for data in files]
    assert all(accepted[: len(SEEDS)]) and 10 < sum(accepted) < 150


def test_extreme_figures_give_a_card_that_runs_or_a_message(tmp_path):
    keys = "engines wgps_per_engine clock_mhz l2_mib infinity_cache_mib memory_bus_bits memory_gb_per_second name"
    values = ["0", "1", "3", "8", "32", "512", "10_000", "0.125", "1e-9", "-1", "inf", "9" * 5000, '"\\n"', "[]", "{}"]
    files = [f'base = "7900xtx"\n{key} = {value}'.encode() for key in keys.split() for value in values]
    assert sum(check(data, tmp_path / "mine.toml") for data in files) == 3 + 3 + 2 + 5 + 8 + 2 + 6  # by the manual


def test_a_target_stands_for_its_first_card():
    assert [emu.Device(name).gpu.name for name in ("gfx1100", "GFX1201@2000")] == ["7900xtx", "9070xt"]
