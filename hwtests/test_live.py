"""Microbenchmarks on a card against the model."""

import numpy as np
import pytest

import sqtt
from emu.card.repeats import most_common, pattern_of
from hwtests.microbenchmarks import MICROBENCHMARKS


def span(capture):
    return np.ptp(np.concatenate([wave.issues["cycle"] for wave in capture.waves]))


@pytest.mark.parametrize("microbenchmark", MICROBENCHMARKS, ids=lambda each: each.name)
def test_the_model_matches_the_card(card, saved_captures, microbenchmark):
    kernel = microbenchmark.kernel(card.target.name)
    real = most_common(card.trace(kernel, block=microbenchmark.block))
    if not card.is_mock:
        real.save(saved_captures / microbenchmark.name)
    predicted = microbenchmark.predict(kernel, card.simd)
    comparison = sqtt.compare(real, predicted)
    story = f"{real.notes['runs_alike']} of {real.notes['runs']} runs went like this one\n{comparison}"

    assert real.waves[0].path().tolist() == predicted.waves[0].path().tolist(), story
    if card.is_mock:
        pytest.skip("the mock ran the right instructions; it has no timing to compare with")
    assert comparison.tokens == 1, story
    if microbenchmark.tolerance:
        assert span(predicted) == pytest.approx(span(real), rel=microbenchmark.tolerance), story
    else:
        assert pattern_of(predicted) == pattern_of(real), story
