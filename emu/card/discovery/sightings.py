"""Tokens that were seen, judged against the table."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal, get_args

from isa import Instruction
from isa.classes import IMMEDIATE, NO_TOKEN, Token, TokenKind, class_of, is_skippable, token_of
from sqtt import Kind
from sqtt.ops import BRANCH_NOT_TAKEN, inst_op

Verdict = Literal["differs", "agrees", "masked", "not run"]  # "masked": seen only as EXEC = 0 leaves it, an IMMEDIATE


@dataclass(frozen=True)
class Sighting:
    """An opcode has one for each token that the table gives it: operands can change the token."""

    arch: str
    opcode: str
    table: str
    seen: tuple[str, ...]  # the commonest first
    verdict: Verdict
    instruction: str  # an example: one that differs, if any does


def token_from(kind: int, op: int) -> Token:
    return Token(TokenKind[Kind(kind).name], op)


class Tally:
    """Of the opcodes whose names match a shell pattern. Both halves of a VOPD count."""

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        self._seen: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
        self._examples: dict[tuple[str, str, str], dict[Verdict, Instruction]] = defaultdict(dict)

    def add(self, instruction: Instruction, tokens: tuple[Token, ...], *, may_be_masked: bool, count: int = 1) -> None:
        """`tokens` are all that one execution of the instruction gave."""
        tokens = tokens or (NO_TOKEN,)
        verdict: Verdict = "differs"
        if len(tokens) == 1 and _is_expected(instruction, tokens[0]):
            verdict = "agrees"
        elif tokens == (IMMEDIATE,) and may_be_masked and is_skippable(instruction):
            verdict = "masked"
        for key in self._keys(instruction):
            self._seen[key][" + ".join(_text(instruction, token) for token in tokens)] += count
            self._examples[key].setdefault(verdict, instruction)

    def leave_out(self, instruction: Instruction) -> None:
        for key in self._keys(instruction):
            self._examples[key].setdefault("not run", instruction)

    def sightings(self) -> list[Sighting]:
        found = []
        for key, examples in sorted(self._examples.items()):
            verdict = next(verdict for verdict in get_args(Verdict) if verdict in examples)
            seen = tuple(text for text, _ in self._seen[key].most_common())
            found.append(Sighting(*key, seen, verdict, str(examples[verdict])))
        return found

    def _keys(self, instruction: Instruction) -> list[tuple[str, str, str]]:
        names = {half.opcode.name for half in (instruction, instruction.dual) if half}
        table = _text(instruction, token_of(instruction))
        return [(instruction.target.name, name, table) for name in names if fnmatchcase(name, self._pattern)]


def _is_expected(instruction: Instruction, token: Token) -> bool:
    expected = token_of(instruction)
    match class_of(instruction).name:
        case "branch":
            return token in (expected, expected._replace(op=BRANCH_NOT_TAKEN))
        case "block_write":  # the op counts up with the registers that M0 picks
            return token.kind is expected.kind and token.op >= expected.op
        case "barrier_wait":  # the driver chooses whether it shows
            return token in (expected, IMMEDIATE)
    return token == expected


def _text(instruction: Instruction, token: Token) -> str:
    if token.kind is TokenKind.INST:
        return f"INST {token.op} {inst_op(instruction.target.generation, token.op).name}"
    return "none" if token == NO_TOKEN else token.kind.name
