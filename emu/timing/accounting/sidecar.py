"""The file in which a synthetic capture keeps what no token says: why waves stalled, and what accesses touched.

It is a line of JSON and then one Zstandard frame of blocks. A block is a count and the four columns of that many RUN
records, little-endian, with each `issue` as the step from the one before. Causes go by the names in the first line,
so that `Cause` is free to change.
"""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import zstandard
from numpy.typing import NDArray

from _rdnasim.compression import read_at_most, zstd_reader
from emu.timing.accounting.stalls import RUN, TALLY, TRACE_NUMBER_BITS, Cause, Stalls

SIDECAR = "stalls.bin"
VERSION = 1
MAX_RUNS = 1 << 28
_WAVE, _ISSUE, _CAUSE = (RUN.names.index(name) for name in ("wave", "issue", "cause"))  # type: ignore[union-attr]
_COLUMNS = RUN.itemsize // 4


class SidecarWriter:
    """Compresses runs as they come, or they would take several times the memory of the trace."""

    def __init__(self) -> None:
        self._compressor = zstandard.ZstdCompressor(level=1, write_checksum=True).compressobj()
        self._parts: list[bytes] = []
        self._count = 0

    def add(self, runs: NDArray[Any]) -> None:
        """RUN records in time order, with waves by their trace numbers."""
        if len(runs) == 0:
            return
        rows = runs.view(np.int32).reshape(-1, _COLUMNS)
        columns = rows.take(np.argsort(rows[:, _WAVE], kind="stable"), axis=0).T.astype("<i4", order="C")
        columns[_ISSUE, 1:] = np.diff(columns[_ISSUE])
        self._parts.append(self._compressor.compress(len(runs).to_bytes(4, "little") + columns.tobytes()))
        self._count += len(runs)

    def finish(self, waves_by_engine: Sequence[int], tallies: NDArray[Any], barrier_share: float | None) -> bytes:
        used = np.argwhere(tallies["accesses"]).tolist()
        header = {
            "version": VERSION,
            "causes": [cause.name for cause in Cause],
            "runs": self._count,
            "waves": list(waves_by_engine),
            "tallies": [[*place, *tallies[tuple(place)].tolist()] for place in used],
            "barrier_share": barrier_share,
        }
        return b"".join([json.dumps(header).encode(), b"\n", *self._parts, self._compressor.flush()])


def read_sidecar(data: bytes, instructions: int, most_runs: int) -> Stalls:
    """Raises ValueError, with the reason, for a file that cannot be used."""
    line, _, frame = data.partition(b"\n")
    try:
        header = json.loads(line)
        if header["version"] != VERSION:
            raise _Unusable(f"its version is {header['version']!r:.20}, and this rdnasim reads {VERSION}")
        if not 0 <= header["runs"] <= min(most_runs, MAX_RUNS):
            raise _Unusable("it has more stalls than the trace has cycles, or than the limit")
        firsts = np.cumsum([0, *header["waves"]], dtype=np.int32)
        causes = np.array([Cause[name] for name in header["causes"]], np.int32)
        blocks = partial(_blocks, frame, firsts, causes, header["runs"])
        if sum(map(len, blocks())) != header["runs"]:
            raise ValueError
        tallies, share = np.zeros((instructions, 2), TALLY), header["barrier_share"]
        for instruction, unit, *counts in header["tallies"]:
            tallies[int(instruction), int(unit)] = tuple(counts)
        if (tallies.view(np.int64) < 0).any() or not (share is None or 0 <= share <= 1):
            raise ValueError
    except _Unusable:
        raise
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise ValueError("it is damaged, or belongs to another capture") from error
    return Stalls(blocks, inferred=False, tallies=tallies, barrier_share=share)


class _Unusable(ValueError):
    """Carries a reason of its own."""


def _blocks(frame: bytes, firsts: NDArray[np.int32], causes: NDArray[np.int32], most: int) -> Iterator[NDArray[Any]]:
    """`firsts` has the number of each engine's first traced wave."""
    with zstd_reader(frame) as reader:
        while prefix := read_at_most(reader, 4):
            length = int.from_bytes(prefix, "little")
            if length == 0 or (most := most - length) < 0:
                raise ValueError
            columns = np.frombuffer(read_at_most(reader, length * RUN.itemsize), "<i4").reshape(_COLUMNS, length)
            runs = columns.T.astype(np.int32, order="C").reshape(-1).view(RUN)
            runs["wave"] = firsts[columns[_WAVE] >> TRACE_NUMBER_BITS] + (columns[_WAVE] & (1 << TRACE_NUMBER_BITS) - 1)
            runs["issue"], runs["cause"] = np.cumsum(columns[_ISSUE]), causes[columns[_CAUSE]]
            yield runs
