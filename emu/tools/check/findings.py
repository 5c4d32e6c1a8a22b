"""What a check reports."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from html import escape
from typing import Any, Literal

from isa import Instruction, Kernel

FindingKind = Literal["missing-wait", "lds-race", "uninitialized", "out-of-bounds", "hazard", "deadlock", "fault"]
HintKind = Literal["strict-wait", "bank-conflict", "possible-hazard", "padding"]

_HINTS_SHOWN = 10


@dataclass(frozen=True, slots=True)
class Finding:
    """A fault or a hint. Addresses are those of the code object, as `rdnasim disasm` shows them."""

    kind: FindingKind | HintKind
    pc: int
    instruction: str
    message: str
    fix: str
    other_pc: int | None = None  # the second instruction concerned
    other_instruction: str | None = None
    line: str | None = None  # FILE:LINE of `pc`, where the code has debug information

    def _places(self) -> list[str]:
        """In the order in which they ran."""
        places = [(self.other_pc, self.other_instruction), (self.pc, self.instruction)]
        if self.kind == "uninitialized":
            places.reverse()
        return list(dict.fromkeys(f"{pc:#x}  {text}" for pc, text in places if pc is not None))

    def _heading(self) -> str:
        return f"{self.kind} at {self.pc:#x}" + (f" ({self.line})" if self.line else "")

    def __str__(self) -> str:
        return "\n    ".join([f"{self._heading()}: {self.message}", *self._places(), f"fix: {self.fix}"])


class Findings:
    """Keeps the first of each kind for each pair of places."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, frozenset[int]], Finding] = {}

    def add(
        self, kind: FindingKind | HintKind, at: Instruction, other: Instruction | None, message: str, fix: str
    ) -> None:
        key = kind, frozenset({at.address, (other or at).address})
        if key not in self._found:
            second = (other.address, str(other)) if other else (None, None)
            self._found[key] = Finding(kind, at.address, str(at), message, fix, *second)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self._found.values())

    def __len__(self) -> int:
        return len(self._found)


@dataclass(frozen=True)
class Check:
    """What `check` found. Hints are what would be slow, or is not certain to be wrong."""

    kernel: Kernel
    findings: tuple[Finding, ...]
    hints: tuple[Finding, ...]
    instructions: int  # wave-instructions checked
    workgroups: int  # checked to their end; a sample, a fault or a deadlock leaves some out
    launched_workgroups: int

    def to_dict(self) -> dict[str, Any]:
        """What `rdnasim check --json` prints."""
        return {
            "kernel": self.kernel.name,
            "arch": self.kernel.target.name,
            "findings": [asdict(finding) for finding in self.findings],
            "hints": [asdict(hint) for hint in self.hints],
            "instructions": self.instructions,
            "workgroups": self.workgroups,
            "launched_workgroups": self.launched_workgroups,
        }

    def _summary(self) -> str:
        groups = _count(self.launched_workgroups, "workgroup")
        if self.workgroups < self.launched_workgroups:
            groups = f"{self.workgroups:,} of {groups} finished"
        found = f"{_count(len(self.findings), 'finding')} and {_count(len(self.hints), 'hint')}"
        return f"{self.kernel.name}: {found} in {self.instructions:,} instructions ({groups})"

    def __str__(self) -> str:
        hints = [f"hint: {hint}" for hint in self.hints[:_HINTS_SHOWN]]
        if left := len(self.hints) - len(hints):
            hints.append(f"and {_count(left, 'more hint')}, which --json lists")
        return "\n\n".join([*map(str, self.findings), *hints, self._summary()])

    def __repr__(self) -> str:
        return f"<Check of {self._summary()}>"

    def _repr_html_(self) -> str:
        def item(finding: Finding) -> str:
            places = escape("\n".join(finding._places()))
            heading = f"<b>{escape(finding._heading())}</b>: {escape(finding.message)}"
            return f"<li>{heading}<pre>{places}</pre>Fix: {escape(finding.fix)}</li>"

        findings, hints = (f"<ul>{''.join(map(item, group))}</ul>" for group in (self.findings, self.hints))
        folded = f"<details><summary>Hints</summary>{hints}</details>" if self.hints else ""
        return f"<p>{escape(self._summary())}</p>{findings}{folded}"


def _count(number: int, noun: str) -> str:
    return f"{number or 'no':{',' if number else ''}} {noun}{'s' * (number != 1)}"
