"""Following waves through a rule that depends only on their paths.

A rule is a function from a state and an instruction to the next state. Waves and loop iterations meet the same
stretch of code in the same state again and again, so each such pair is worked out once, and then looked up.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

State = TypeVar("State", bound=Hashable)

NEW_WAVE = -1  # in place of a stretch
STRETCH_SHIFT = 32  # a stretch is `first << STRETCH_SHIFT | end`, as indices into the program

_MOST_TRANSITIONS = 1 << 16


@dataclass(slots=True)
class _Node(Generic[State]):
    state: State
    after: "dict[int, _Node[State]]" = field(default_factory=dict)


class Automaton(Generic[State]):
    def __init__(self, start: State, step: Callable[[State, int], State]) -> None:
        self._start, self._step = _Node(start), step
        self._nodes = {start: self._start}
        self._waves: dict[int, _Node[State]] = {}
        self._transitions = 0

    def follow(self, waves: Iterable[int], stretches: Iterable[int]) -> None:
        at = self._waves
        for wave, stretch in zip(waves, stretches, strict=True):
            at[wave] = (
                self._start if stretch == NEW_WAVE else at[wave].after.get(stretch) or self._learn(at[wave], stretch)
            )

    def _learn(self, node: _Node[State], stretch: int) -> _Node[State]:
        if self._transitions == _MOST_TRANSITIONS:
            for known in self._nodes.values():
                known.after.clear()
            self._nodes, self._transitions = {self._start.state: self._start}, 0
        state = node.state
        for index in range(*divmod(stretch, 1 << STRETCH_SHIFT)):
            state = self._step(state, index)
        self._transitions += 1
        node.after[stretch] = self._nodes.setdefault(state, _Node(state))
        return node.after[stretch]
