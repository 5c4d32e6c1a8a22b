"""Replay against the recorded captures under SQTT_CAPTURES."""

import warnings
from collections import defaultdict
from statistics import fmean, median
from typing import NamedTuple

import pytest

import sqtt
from _rdnasim.tables import text_table
from emu.card.discovery import from_captures
from emu.tools.replay import replay


class Accuracy(NamedTuple):
    """As `rdnasim compare` defines them. Each kernel counts once, however often it was captured."""

    tokens: float
    exact: float
    stalls: float
    lifetime_error: float


# A little worse than the model does. Raise them when it improves: `pytest hwtests/ -rP` prints the figures.
LIMITS = {
    "gfx1100": Accuracy(tokens=0.999, exact=0.955, stalls=0.915, lifetime_error=0.115),
    "gfx1200": Accuracy(tokens=0.999, exact=0.865, stalls=0.795, lifetime_error=0.095),
    "gfx1201": Accuracy(tokens=0.999, exact=0.925, stalls=0.845, lifetime_error=0.05),
}
# The examples in tinygrad's repository are three or four short kernels a target, so their averages are other ones.
LIMITS_OF_TINYGRAD_PROFILES = {
    "gfx1100": Accuracy(tokens=0.999, exact=0.96, stalls=0.95, lifetime_error=0.27),
    "gfx1200": Accuracy(tokens=0.999, exact=0.835, stalls=0.75, lifetime_error=0.165),
    "gfx1201": Accuracy(tokens=0.999, exact=0.91, stalls=0.85, lifetime_error=0.09),
}


@pytest.fixture(scope="module")
def captures(captures_root):
    """Those of compute kernels on a card that show instructions."""
    with warnings.catch_warnings(action="ignore", category=sqtt.TraceWarning):
        found = [each for each in sqtt.find_captures(captures_root) if each.synthetic is False and each.abi == "hsa"]
        usable = [each for each in found if each.program and each.waves]
    assert usable, f"no capture under {captures_root} is from a card and has instructions"
    return usable


def pooled(scores):
    def over(average, name):
        values = [value for score in scores if (value := getattr(score, name)) is not None]
        return average(values) if values else None

    return Accuracy(*(over(fmean, name) for name in ("tokens", "exact", "stalls")), over(median, "lifetime_error"))


def accuracy_of(capture):
    core, whole = (sqtt.compare(capture, replay(capture, memory=memory)) for memory in ("captured", "model"))
    return Accuracy(core.tokens, core.exact, core.stalls, whole.lifetime_error)


@pytest.mark.parametrize("arch", LIMITS)
def test_accuracy(captures_root, captures, arch):
    repeats = defaultdict(list)
    for capture in captures:
        if capture.arch == arch:
            repeats[capture.kernel_name, capture.kernel.image].append(accuracy_of(capture))
    if not repeats:
        pytest.skip(f"no capture of {arch}")
    kernels = [(name, pooled(scores)) for (name, _), scores in repeats.items()]
    found = pooled([score for _, score in kernels])
    limit = (LIMITS if any(captures_root.rglob("capture.json")) else LIMITS_OF_TINYGRAD_PROFILES)[arch]
    rows = [(name, *score) for name, score in [*kernels, (arch, found), ("limit", limit)]]
    print(text_table(("kernel", *Accuracy._fields), rows, "<>>>>"))

    assert found.tokens >= limit.tokens
    assert found.exact >= limit.exact
    assert found.stalls is None or found.stalls >= limit.stalls
    assert found.lifetime_error <= limit.lifetime_error


def test_every_opcode_gives_the_token_that_the_table_says(captures):
    assert [sighting for sighting in from_captures(captures) if sighting.verdict == "differs"] == []
