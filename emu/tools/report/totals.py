"""What one pass through a capture adds up, by instruction."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emu.tools.report.account import CAUSE_LABELS, Account, Entries, executes
from sqtt.scan import MOVE, NONE

MAX_FOLLOWED = 200_000  # moves of the busiest wave that are kept


class Totals:
    """The last entry of each table is for the issues whose instruction is unknown."""

    def __init__(self, account: Account) -> None:
        self._size = size = len(account.instructions) + 1
        counts = account.capture.traced_table["count"]
        self._busiest_wave, self._kept = int(counts.argmax()) if len(counts) else NONE, [np.zeros(0, MOVE)]
        self._stretches = np.zeros(size + 1, np.int64)  # how many more runs of instructions start than end before each
        self._issuing = np.zeros(size, np.int64)
        self.causes = np.zeros((size, len(CAUSE_LABELS)), np.int64)
        self.executions = np.zeros(size, np.int64)  # in a unit
        self.jumps = Counter[tuple[int, int]]()  # steps to another instruction than the next; a wave starts from NONE

    def add(self, entries: Entries) -> None:
        moves, parts = entries.moves, entries.parts
        instruction, before = (moves[name].astype(np.int64) for name in ("instruction", "before"))
        known, is_first = instruction != NONE, moves["number"] == 0
        entered = instruction - moves["hints"]
        np.add.at(self._stretches, entered[known], 1)
        np.add.at(self._stretches, instruction[known] + 1, -1)
        # An issue owns its cycle unless the next one shares it, so it is the next move that tells.
        np.add.at(self._issuing, before[(moves["cycle"] > moves["since"]) & ~is_first], 1)
        np.add.at(self.executions, instruction[executes(moves)], 1)
        cells = instruction[parts["row"]] * len(CAUSE_LABELS) + parts["cause"]
        np.add.at(self.causes.reshape(-1), cells, parts["cycles"])
        jumped = known & ((entered != before + 1) | is_first)
        steps, counts = np.unique(before[jumped] * self._size + entered[jumped], return_counts=True)
        self.jumps.update(
            {divmod(step, self._size): n for step, n in zip(steps.tolist(), counts.tolist(), strict=True)}
        )
        if len(kept := np.flatnonzero((moves["wave"] == self._busiest_wave) & (moves["number"] < MAX_FOLLOWED))):
            self._kept.append(moves.take(kept))

    @property
    def hits(self) -> NDArray[np.int64]:
        """Of the known instructions, those without a token too."""
        return np.cumsum(self._stretches)[: self._size - 1]

    @property
    def cycles(self) -> NDArray[np.int64]:
        """Of the known instructions: those of its issues, and of the stall before each."""
        cycles: NDArray[np.int64] = (self._issuing + self.causes.sum(axis=1))[:-1]
        return cycles

    @property
    def busiest(self) -> NDArray[Any]:
        """The first moves of the wave with the most."""
        return np.concatenate(self._kept, dtype=MOVE)
