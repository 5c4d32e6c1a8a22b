"""Two captures of one kernel, side by side."""

from dataclasses import asdict, dataclass
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.display import as_text
from _rdnasim.errors import InputError
from isa.kernel import Program
from sqtt.capture import Capture
from sqtt.layout import Kind
from sqtt.ops import token_name
from sqtt.scan import NONE
from sqtt.waves import Wave


@dataclass(frozen=True)
class Divergence:
    """The earliest issue, by the first capture's clock, at which the two differ."""

    kind: str  # "path", "token" or "gap"
    wave: int  # an index into the first capture's waves
    issue: int  # an index into that wave's issues
    cycle: int  # from that wave's start
    pc: int | None
    instruction: str | None
    first: str
    second: str


@dataclass(frozen=True)
class OpcodeError:
    """The gaps that end in one opcode."""

    opcode: str
    gaps: int
    wrong: int
    error: int  # the sum of the differences' sizes, in cycles
    bias: int  # the sum of the differences: positive where the second capture is slower
    worst_pc: int


@dataclass(frozen=True)
class Comparison:
    """How well the second capture agrees with the first. A share is None where there is nothing to count.

    A gap is the time between two consecutive issues of a wave. `exact` and `stalls` leave out those that end in a wait.
    """

    waves: tuple[int, int]
    cycles: tuple[int, int]
    issues: int  # in the first capture; those that the second lacks count against every share
    tokens: float | None  # issues with the same token and op
    exact: float | None  # gaps equal to the cycle
    stalls: float | None  # the same, of the first capture's gaps of more than a cycle
    lifetime_error: float | None  # the median over waves
    divergence: Divergence | None
    opcodes: list[OpcodeError]  # largest error first

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        return as_text(self)


def counterparts(first: Capture, second: Capture) -> list[int | None]:
    """The number in `second` of each traced wave of `first`: by order of start, per engine if both used the same."""
    ours, theirs = first.traced_table["engine"], second.traced_table["engine"]
    if first.traced_engines != second.traced_engines:
        ours, theirs = np.zeros_like(ours), np.zeros_like(theirs)
    queues = {engine: iter(np.flatnonzero(theirs == engine).tolist()) for engine in np.unique(ours).tolist()}
    return [next(queues[engine], None) for engine in ours.tolist()]


def paired_waves(first: Capture, second: Capture) -> list[tuple[Wave, Wave | None]]:
    others = (None if number is None else second.waves[number] for number in counterparts(first, second))
    return list(zip(first.waves, others, strict=True))


def shared_issues(wave: Wave, other: Wave | None) -> int:
    """For how many issues the two follow the same path."""
    if other is None:
        return 0
    length = min(len(wave.issues), len(other.issues))
    differs = wave.issues["instruction"][:length] != other.issues["instruction"][:length]
    return int(differs.argmax()) if differs.any() else length


def same_code(first: Capture, second: Capture) -> Program | None:
    """The program of both, if it is known. Captures of different code are refused."""
    if first.program and second.program:
        ours, theirs = ([each.code for each in program.instructions] for program in (first.program, second.program))
        if ours != theirs or first.target.generation != second.target.generation:
            raise InputError(
                f"{first.label} and {second.label} are captures of different code; `rdnasim diff` compares two versions"
            )
    elif first.program or second.program:
        raise InputError(f"{(second if first.program else first).label} lacks the code that the other capture has")
    return first.program


def compare(first: Capture, second: Capture) -> Comparison:
    """Measure `second`, a prediction or a repeat, against `first`."""
    program = same_code(first, second)
    pairs = paired_waves(first, second)
    hits, totals = np.zeros(3, np.int64), np.zeros(3, np.int64)  # tokens, gaps, stalls
    by_instruction = np.zeros((4, len(program.instructions) if program else 0), np.int64)
    divergences, lifetime_errors = [], []
    for number, (wave, other) in enumerate(pairs):
        shared = shared_issues(wave, other)
        ours, theirs = wave.issues[:shared], (other or wave).issues[:shared]
        same_token = (ours["kind"] == theirs["kind"]) & (ours["op"] == theirs["op"])
        gaps = np.diff(wave.issues["cycle"])
        excess = np.diff(theirs["cycle"]) - np.diff(ours["cycle"])
        counted = wave.issues["kind"][1:] != Kind.IMMEDIATE
        stalled = counted & (gaps > 1)
        totals += len(wave.issues), counted.sum(), stalled.sum()
        hits += same_token.sum(), *((chosen[: len(excess)] & (excess == 0)).sum() for chosen in (counted, stalled))
        known = ours["instruction"][1:] != NONE
        for row, values in zip(by_instruction, (1, excess[known] != 0, abs(excess[known]), excess[known]), strict=True):
            np.add.at(row, ours["instruction"][1:][known], values)
        same_token[1:] &= excess == 0
        at = shared if same_token.all() else int(same_token.argmin())
        if at < max(len(wave.issues), len(other.issues) if other else 0):
            cycle = int(wave.issues["cycle"][min(at, len(wave.issues) - 1)])
            divergences.append((cycle - first.first_cycle(wave.engine), number, at, shared))
        if wave.end is not None and wave.end > wave.start:
            lifetime = other.end - other.start if other and other.end is not None else 0
            lifetime_errors.append(abs(lifetime / (wave.end - wave.start) - 1))
    tokens, exact, stalls = (int(hit) / int(total) if total else None for hit, total in zip(hits, totals, strict=True))
    return Comparison(
        waves=(len(first.waves), len(second.waves)),
        cycles=(first.cycles, second.cycles),
        issues=int(totals[0]),
        tokens=tokens,
        exact=exact,
        stalls=stalls,
        lifetime_error=median(lifetime_errors) if lifetime_errors else None,
        divergence=_divergence(first, pairs, *min(divergences)) if divergences else None,
        opcodes=_opcode_errors(program, by_instruction) if program else [],
    )


def _divergence(
    capture: Capture, pairs: list[tuple[Wave, Wave | None]], cycle: int, number: int, at: int, shared: int
) -> Divergence:
    (wave, other), program = pairs[number], capture.program

    def instruction_at(side: Wave | None) -> Any:
        index = side.issues["instruction"][at] if side and at < len(side.issues) else NONE
        return program.instructions[index] if program and index != NONE else None

    if other is None or at == shared:
        kind = "path"
        sides = [f"{found.address:#x}" if (found := instruction_at(side)) else "nothing" for side in (wave, other)]
    else:
        kind = "token"
        issues = (side.issues[at] for side in (wave, other))
        sides = [token_name(capture.target.generation, issue["kind"], issue["op"]) for issue in issues]
        if all(wave.issues[at][name] == other.issues[at][name] for name in ("kind", "op")):
            kind = "gap"
            sides = [f"{side.issues['cycle'][at] - side.issues['cycle'][at - 1]:,}" for side in (wave, other)]
            sides = [f"{gap} cycle{'s' * (gap != '1')}" for gap in sides]
    found = instruction_at(wave)
    since_start = cycle + capture.first_cycle(wave.engine) - wave.start
    return Divergence(kind, number, at, since_start, found and found.address, found and str(found), *sides)


def _opcode_errors(program: Program, by_instruction: NDArray[np.int64]) -> list[OpcodeError]:
    members: dict[str, list[int]] = {}
    for index in np.flatnonzero(by_instruction[0]).tolist():
        members.setdefault(program.instructions[index].opcode.name, []).append(index)
    errors = []
    for name, indices in members.items():
        gaps, wrong, error, bias = by_instruction[:, indices].sum(axis=1).tolist()
        if wrong:
            worst = program.instructions[indices[by_instruction[2, indices].argmax()]]
            errors.append(OpcodeError(name, gaps, wrong, error, bias, worst.address))
    return sorted(errors, key=lambda each: -each.error)
