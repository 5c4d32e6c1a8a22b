"""Where sightings come from: recorded captures, or a card."""

from collections import Counter
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from emu.card.discovery.sightings import Sighting, Tally, token_from
from isa import InputError, Instruction
from isa.classes import NO_TOKEN, Token
from isa.opcodes import opcodes
from sqtt import Capture
from sqtt.scan import NONE

if TYPE_CHECKING:
    from emu.card.live import Card

_RUNS = 16  # a token does not vary, so one run on the traced SIMD will do


def from_captures(captures: Iterable[Capture], pattern: str = "*") -> list[Sighting]:
    """The opcodes that the captures' waves ran, if their names match the shell pattern."""
    tally = Tally(pattern)
    for capture in captures:
        for instruction, token, count in _tokens_in(capture):
            tally.add(instruction, (token,), may_be_masked=True, count=count)
    if not (sightings := tally.sightings()):
        raise InputError(f"no traced wave ran an opcode that matches {pattern}")
    return sightings


def _tokens_in(capture: Capture) -> list[tuple[Instruction, Token, int]]:
    if capture.program is None:
        return []
    counts: Counter[tuple[int, Token]] = Counter()
    for wave in capture.waves:
        is_matched = wave.issues["instruction"] != NONE
        issues = Counter(wave.issues[is_matched][["instruction", "kind", "op"]].tolist())
        counts.update({(index, token_from(kind, op)): count for (index, kind, op), count in issues.items()})
        counts.update((index, NO_TOKEN) for index in set(wave.path().tolist()) - {index for index, _, _ in issues})
        if wave.misfit is not None and not is_matched.all():  # a token that this instruction could not have given
            counts[wave.misfit, token_from(*wave.issues[~is_matched][["kind", "op"]][0].tolist())] += 1
    return [(capture.program.instructions[index], token, count) for (index, token), count in counts.items()]


def from_card(card: "Card", pattern: str = "*", progress: Callable[[int, int], None] | None = None) -> list[Sighting]:
    """Run each opcode whose name matches, in a kernel of its own. `progress` gets those done and the total."""
    from emu.card.discovery.probes import OWN_TOKENS, probe_for
    from emu.card.live import ARGUMENT_BYTES

    chosen = [opcode for opcode in opcodes(card.target) if fnmatchcase(opcode.name, pattern)]
    if not chosen:
        raise InputError(f"no opcode of {card.target.name} matches {pattern}")
    tally = Tally(pattern)
    for done, opcode in enumerate(chosen):
        if progress:
            progress(done, len(chosen))
        probe = probe_for(opcode, card.target, ARGUMENT_BYTES)
        if probe.kernel is None:
            tally.leave_out(probe.instruction)
            continue
        issues = card.trace(probe.kernel, runs=_RUNS)[0].waves[0].issues[OWN_TOKENS]
        tokens = tuple(token_from(kind, op) for kind, op in issues[["kind", "op"]].tolist())
        tally.add(probe.instruction, tokens, may_be_masked=False)
    return tally.sightings()
