"""What a check reports."""

from dataclasses import asdict, dataclass
from html import escape
from typing import Any

from emu.tools.check.findings import Finding
from isa import Kernel

_HINTS_SHOWN = 10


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
            "findings": [_as_dict(finding) for finding in self.findings],
            "hints": [_as_dict(hint) for hint in self.hints],
            "instructions": self.instructions,
            "workgroups": self.workgroups,
            "launched_workgroups": self.launched_workgroups,
        }

    @property
    def summary(self) -> str:
        groups = _count(self.launched_workgroups, "workgroup")
        if self.workgroups < self.launched_workgroups:
            groups = f"{self.workgroups:,} of {groups} finished"
        found = f"{_count(len(self.findings), 'finding')} and {_count(len(self.hints), 'hint')}"
        return f"{self.kernel.demangled}: {found} in {self.instructions:,} instructions ({groups})"

    def __str__(self) -> str:
        hints = [f"hint: {hint}" for hint in self.hints[:_HINTS_SHOWN]]
        if left := len(self.hints) - len(hints):
            hints.append(f"and {_count(left, 'more hint')}, which --json lists")
        return "\n\n".join([*map(str, self.findings), *hints, self.summary])

    def __repr__(self) -> str:
        return f"<Check of {self.summary}>"

    def _repr_html_(self) -> str:
        def item(finding: Finding) -> str:
            places = escape("\n".join(finding._places()))
            heading = f"<b>{escape(finding._heading())}</b>: {escape(finding.message)}"
            return f"<li>{heading}<pre>{places}</pre>Fix: {escape(finding.fix)}</li>"

        findings, hints = (f"<ul>{''.join(map(item, group))}</ul>" for group in (self.findings, self.hints))
        folded = f"<details><summary>Hints</summary>{hints}</details>" if self.hints else ""
        return f"<p>{escape(self.summary)}</p>{findings}{folded}"


def _as_dict(finding: Finding) -> dict[str, Any]:
    return asdict(finding) | {"witness": finding.witness and finding.witness._asdict()}


def _count(number: int, noun: str) -> str:
    return f"{number or 'no':{',' if number else ''}} {noun}{'s' * (number != 1)}"
