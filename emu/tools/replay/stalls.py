"""The causes of a capture's stalls: from its sidecar, or else from a replay."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from emu.timing.accounting.sidecar import SIDECAR, read_sidecar
from emu.timing.accounting.stalls import RUN, Stalls
from emu.tools.replay import replay
from sqtt.capture import Capture
from sqtt.errors import warn

MOST_REPLAYED_BYTES = 4 << 20  # to infer stalls: a replay takes about 50 times the memory of its streams
SAMPLED_BYTES = 1 << 20  # of a capture that has more


def stalls_of(capture: Capture) -> Stalls:
    """Why the traced waves did not issue. A capture from a card does not say, so there they come from a replay."""
    if capture.synthetic and SIDECAR in capture.sidecars:
        try:
            stored = _stored(capture)
            if all(_fit(runs, capture).all() for runs in stored.blocks()):
                return stored
            reason = "it does not fit the trace"
        except ValueError as error:
            reason = str(error)
        warn(f"{capture.label}: {SIDECAR} is ignored, and stall causes are inferred, because {reason}")
    is_large = sum(len(capture.streams[engine]) for engine in capture.traced_engines) > MOST_REPLAYED_BYTES
    head = capture.head(SAMPLED_BYTES) if is_large else capture
    runs = _stored(replay(head, memory="captured")).runs if head.traced_engines else np.zeros(0, RUN)
    runs = runs[_fit(runs, head)]
    numbers = np.flatnonzero(np.isin(_identities(capture), _identities(head)))
    runs["wave"] = numbers[runs["wave"]]
    replayed, issues = (int(each.traced_table["count"].sum()) for each in (head, capture))
    return Stalls(lambda: iter([runs]), inferred=True, replayed_share=replayed / issues if issues else 1)


def _identities(capture: Capture) -> NDArray[np.int64]:
    """A number for each traced wave that does not depend on how much of the streams is read."""
    rows = (engine << 32 | np.flatnonzero(capture.waves_of(engine)["count"]) for engine in capture.traced_engines)
    return np.concatenate([np.zeros(0, np.int64), *rows])


def _stored(capture: Capture) -> Stalls:
    table = capture.traced_table
    cycles = int((table["end"] - table["start"]).sum())
    return read_sidecar(capture.sidecars[SIDECAR], len(capture.kernel.program.instructions), cycles + len(table))


def _fit(runs: NDArray[Any], capture: Capture) -> NDArray[np.bool_]:
    issues = capture.traced_table["count"]
    fits: NDArray[np.bool_] = (runs["wave"] >= 0) & (runs["wave"] < len(issues)) & (runs["cycles"] > 0)
    fits[fits] = (runs["issue"][fits] >= 0) & (runs["issue"][fits] <= issues[runs["wave"][fits]])
    return fits
