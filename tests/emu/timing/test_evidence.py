"""The manual shows nothing as a test that a parameter was fitted to."""

import re

from emu.timing.chips.gpus import GPUS
from scripts.chart_times import TABLE, groups_of, read_cases, summary


def test_each_published_time_that_a_parameter_names_is_marked_as_fitted():
    sources = {each.source for gpu in GPUS.values() for each in gpu.parameters.values() if each.evidence == "fitted"}
    named = set(re.findall(r"[\w-]+", " ".join(sources)))
    marks = [case.is_fitted for case in read_cases() if case.name in named]
    assert len(marks) > 15 and all(marks)


def test_the_manual_sums_up_the_table():
    page = TABLE.with_name("accuracy.md").read_text()
    for title, group in groups_of(read_cases()).items():
        assert f"| {title} {summary(group)}" in page


def test_a_family_claims_no_evidence_from_another():
    assert GPUS["7900xtx"].parameters["l0_latency"].evidence == "fitted"
    assert {GPUS[name].parameters["l0_latency"].evidence for name in ("8060s", "9070xt")} == {"guessed"}


def test_only_a_replay_has_the_slow_arguments_of_the_hosts_that_captured():
    card, sibling = GPUS["9060xt"], GPUS["9070xt"]
    assert card.parameters == sibling.parameters
    assert card.as_captured().parameters["scalar_delay"].value > 5 * card.parameters["scalar_delay"].value
