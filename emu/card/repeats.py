"""Many runs of one kernel in one recording, and what most of them did."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from isa import InputError
from sqtt import Capture, Kind, TraceWarning
from sqtt.importers.splitting import split
from sqtt.tokens import generation_of


class Pattern(NamedTuple):
    """What is the same in two runs that went alike. Cycles count from the first issue; wave slots are left out."""

    issues: tuple[tuple[tuple[int, int, int], ...], ...]  # for each traced wave: cycle, kind of token, and op
    executions: tuple[int, ...]  # the cycles of the ALUEXEC tokens


def captures_of_runs(recording: Capture) -> list[Capture]:
    """A capture of each dispatch whose waves reached the traced SIMD and ended. The recording has one stream."""
    [(engine, stream)] = recording.streams.items()
    if generation_of(stream) != recording.target.generation:
        raise InputError(
            f"the device's trace of {recording.kernel_name} does not start with a header of {recording.arch}"
        )
    runs = [replace(recording, streams={engine: part}) for _, part in split(stream)]
    with warnings.catch_warnings(action="ignore", category=TraceWarning):  # that a run missed the SIMD
        return [run for run in runs if run.waves and all(wave.end is not None for wave in run.waves)]


def pattern_of(capture: Capture) -> Pattern:
    first = min(int(wave.issues["cycle"][0]) for wave in capture.waves)
    issues = (wave.issues[["cycle", "kind", "op"]].tolist() for wave in capture.waves)
    executions = capture.tokens(capture.waves[0].engine).of(Kind.ALUEXEC).cycle - first
    return Pattern(
        tuple(tuple((cycle - first, kind, op) for cycle, kind, op in wave) for wave in issues),
        tuple(executions.tolist()),
    )


def most_common(runs: Sequence[Capture]) -> Capture:
    """The first run with the commonest pattern. Its notes say how many had it."""
    patterns = [pattern_of(run) for run in runs]
    [(commonest, count)] = Counter(patterns).most_common(1)
    typical = runs[patterns.index(commonest)]
    return replace(typical, notes={**typical.notes, "runs": len(runs), "runs_alike": count})
